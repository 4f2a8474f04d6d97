"""Which rule an op has. The registry is keyed by op name, and a dialect's rules load on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from dimwise.algebra import Cond, Expr
from dimwise.ir.dialects import Hook, dialect_of, load_dialect
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import OpKey
from dimwise.ir.syntax import as_name
from dimwise.ir.types import Type
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value

ShapeRule = Callable[[Op, Facts], None]
FlowRule = Callable[[Op, Facts, Flow], None]
EdgeRule = Callable[[Op, Facts], Sequence[tuple[Cond, Sequence[Value]]]]
Adapter = Callable[["Rule", OpKey], "Rule | None"]
BUILT_IN = "built in"

_RETURNING_BY_CONVENTION = ("return", "returnvalue", "yield", "output")
_F = TypeVar("_F")


@dataclass(frozen=True)
class Rule:
    """All that is known of an op.

    Attributes:
        shapes: relates operands and results. Its outcome is remembered.
        flow: relates them through regions or calls, in place of `shapes`.
        body: says how the regions run, for an op whose results do not depend on that.
        edges: for each successor of a terminator, when it is taken and with what.
        pure: the op does nothing but give its results, so it may go if they are unused.
        adapt: gives the rule for one op key, where the op's types decide what it does.
        result_count: how many results the op has, if a user's signature says so.
        first_yielded: set for a terminator, which yields its operands from this position on.
    """

    shapes: ShapeRule | None = None
    flow: FlowRule | None = None
    body: FlowRule | None = None
    edges: EdgeRule | None = None
    pure: bool = False
    source: str = BUILT_IN
    adapt: Adapter | None = None
    result_count: int | None = None
    first_yielded: int | None = None


class Registry:
    """Rules by op name, or by `@target` for custom calls. What is not found here is looked up in `parent`."""

    def __init__(self, parent: Registry | None = None) -> None:
        self.parent = parent
        self.rules: dict[str, Rule] = {}

    def find(self, key: str) -> Rule | None:
        if self.parent is None:
            load_dialect(dialect_of(key.removeprefix("@")), "rules")
        return self.rules.get(key) or (self.parent.find(key) if self.parent else None)

    def lookup(self, op_key: OpKey) -> Rule | None:
        general = self.find(op_key.name)
        if general is not None and general.adapt is not None:
            general = general.adapt(general, op_key)
        target = target_of(op_key)
        return (self.find(target) if target else None) or general

    def returns_operands(self, terminator: OpKey) -> bool:
        """Whether its region yields them. It might as well throw them, or pass them to a tail call.

        Our dialects declare their `terminators`. Users declare theirs with any rule, or with a conventional name.
        """
        if (rule := builtin.find(terminator.name)) is not None:
            return rule.first_yielded is not None
        return self.find(terminator.name) is not None or terminator.name.lower().endswith(_RETURNING_BY_CONVENTION)


builtin = Registry()

# Hooks that dialects fill, so that the engine names none.
target_attributes: dict[str, str] = {}  # op name -> the attribute that holds its target
symbol_attributes: set[str] = set()  # argument attributes whose value names the integer passed there
encoding_bounds = Hook[Callable[[Type], Sequence[int | None]]]("types")  # encoding name -> greatest size by axis
# By dialect: the values of a function that may have been changed in place by the time that they are used.
changed_in_place = Hook[Callable[[SymbolTable, Function], frozenset[str]]]("rules")


def target_of(op_key: OpKey) -> str | None:
    attribute = target_attributes.get(op_key.name)
    return f"@{as_name(str(op_key.get(attribute)))}" if attribute else None


def bounds_of(declared: Type) -> Sequence[int | None]:
    read = declared.encoding and encoding_bounds.find(declared.encoding.lstrip("#").partition("<")[0])
    return read(declared) if read else ()


def within_bounds(declared: Type, dims: Sequence[Expr] | None) -> list[Cond]:
    """That each size keeps to the bound that the type's encoding gives it."""
    return [size <= bound for size, bound in zip(dims or (), bounds_of(declared), strict=False) if bound is not None]


def _register(part: str, names: Iterable[str], pure: bool | None) -> Callable[[_F], _F]:
    def decorate(function: _F) -> _F:
        for name in names:
            entry = builtin.rules.get(name, Rule())
            changes = {part: function, "pure": entry.pure if pure is None else pure}
            builtin.rules[name] = replace(entry, **changes)  # type: ignore[arg-type]
        return function

    return decorate


def rule(*names: str, pure: bool = True) -> Callable[[ShapeRule], ShapeRule]:
    return _register("shapes", names, pure)


def flow_rule(*names: str, pure: bool = True) -> Callable[[FlowRule], FlowRule]:
    """`pure` speaks of the op itself; what its regions or its callee do is found separately."""
    return _register("flow", names, pure)


def body_rule(*names: str) -> Callable[[FlowRule], FlowRule]:
    return _register("body", names, None)


def edge_rule(*names: str) -> Callable[[EdgeRule], EdgeRule]:
    return _register("edges", names, True)


def adapts(*names: str) -> Callable[[Adapter], Adapter]:
    return _register("adapt", names, None)


def declare(names: Iterable[str], *rules: ShapeRule, pure: bool = True) -> None:
    """Gives ops their traits, or other ready-made rules. With none, it says that the op has no shape facts."""
    rule(*names, pure=pure)(combine(*rules))


def no_facts(op: Op, facts: Facts) -> None:
    """The rule of an op that says nothing of shapes."""


def terminators(*names: str, first_yielded: int = 0) -> None:
    """These ops end a region, which yields their operands. They have no shape facts."""
    builtin.rules.update(dict.fromkeys(names, Rule(no_facts, pure=True, first_yielded=first_yielded)))


def combine(*rules: ShapeRule) -> ShapeRule:
    def each(op: Op, facts: Facts) -> None:
        for one in rules:
            one(op, facts)

    return rules[0] if len(rules) == 1 else each
