"""What inference and reification share: from a description of an op to its rule's answer."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from dimwise.algebra import Cond, Expr, TooLarge, show
from dimwise.api.single_op.attributes import Attributes, WatchedKey, attribute_text, read_regions
from dimwise.engine.single import Answer, solve_op
from dimwise.errors import InputError, ShapeError
from dimwise.ir.graph import Operation, OpKey, Region, make_op_key
from dimwise.ir.types import Type, shaped_type, tuple_type
from dimwise.results.records import Conflict
from dimwise.rules.apply import view
from dimwise.rules.facts import Options
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import BUILT_IN, Registry, Rule, builtin, within_bounds
from dimwise.rules.results import Usually, results_of
from dimwise.rules.users.gathering import Rules, registry_for
from dimwise.rules.values import AbstractValue

OPEN = "!dimwise.open"  # in a type, stands for an element type that is not known
UNDECLARED = shaped_type(None, OPEN)


@dataclass(frozen=True)
class Declared:
    """What the caller says of a result. `sizes` has a formula for some of the `?` of its type."""

    type: Type = UNDECLARED
    sizes: Sequence[Expr | None] = ()


@dataclass
class Call:
    """`given` holds facts about the symbols in the operands."""

    name: str
    operands: Sequence[tuple[Type, AbstractValue]]
    attributes: Attributes = None
    results: Sequence[Declared] | None = None
    regions: Sequence[str] | str = ()
    rules: Rules = ()
    options: Options = field(default_factory=Options)
    given: Sequence[tuple[Cond, str]] = ()

    def solve(self) -> Answer:
        if not isinstance(self.name, str):
            raise InputError(f"an op's name is a text such as 'stablehlo.add', not {type(self.name).__name__}")
        registry, regions = registry_for(self.rules), read_regions(self.regions)
        types, attributes = [declared for declared, _ in self.operands], attribute_text(self.attributes)
        bare = make_op_key(self.name, types, (), attributes)
        results = _results(bare, _rule(registry, bare), regions, self.results)
        op_key = WatchedKey(make_op_key(self.name, types, [result.type for result in results], attributes))
        rule = _rule(registry, op_key)
        if rule.shapes is None and rule.flow is not None and not regions and "@" not in attributes:
            raise InputError(f"the results of {self.name} depend on its regions; give them in `regions`")
        op = Operation(op_key, _names("operand", len(types)), _names("result", len(results)), regions=regions)
        values = [value for _, value in self.operands]
        seen = partial(_view, op, results)
        try:
            answer = solve_op(op, rule, values, seen, [*self.given, *self._bounds()], registry, self.options)
        except Conflict as conflict:
            raise ShapeError(_explain(op, conflict)) from None
        except TooLarge:
            raise InputError(f"the formulas given to {self.name} are too large") from None
        for name, meant in () if answer.stuck else op_key.misspellings():
            raise InputError(f"{self.name} has no attribute or field {name!r}; did you mean {meant}?")
        return answer

    def _bounds(self) -> list[tuple[Cond, str]]:
        return [
            (within, f"the type of operand {index} has a bound")
            for index, (declared, value) in enumerate(self.operands)
            for within in within_bounds(declared, value.dims)
        ]


def _names(role: str, count: int) -> list[str]:
    return [f"%{role}{index}" for index in range(count)]


def _rule(registry: Registry, op_key: OpKey) -> Rule:
    try:
        rule = registry.lookup(op_key)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{op_key.name} does not have the operands and attributes that its rule expects") from None
    if rule is None or op_key.name.startswith("@"):
        close = difflib.get_close_matches(op_key.name, [*builtin.rules, *registry.rules], 1, 0.85)
        hint = f"did you mean {close[0]}?" if close and close[0] != op_key.name else "give one in `rules`"
        raise InputError(f"there is no rule for the op {op_key.name[:80]}; {hint}")
    return rule


def _results(
    op_key: OpKey, rule: Rule, regions: Sequence[Region], given: Sequence[Declared] | None
) -> Sequence[Declared]:
    try:
        found = results_of(op_key, regions) if rule.result_count is None else Usually(rule.result_count)
    except (LookupError, TypeError):
        found = None
    if given is not None:
        if isinstance(found, int) and not isinstance(found, Usually) and found != len(given):
            raise InputError(f"{op_key.name} has {found} result{'' if found == 1 else 's'} here, not {len(given)}")
        return given
    if found is None and rule.source != BUILT_IN:
        found = 1
    if found is None:
        needs = "its `regions`, or " if rule.flow is not None and "@" not in op_key.properties else ""
        raise InputError(f"{op_key.name} does not say how many results it has; give {needs}their number in `results`")
    return [Declared()] * found if isinstance(found, int) else [Declared(_without_sizes(like)) for like in found]


def _without_sizes(declared: Type) -> Type:
    if declared.kind == "tuple":
        return tuple_type([_without_sizes(part) for part in declared.parts])
    return shaped_type(None, declared.element) if declared.shaped else declared


def _view(op: Operation, results: Sequence[Declared], operands: Sequence[AbstractValue]) -> Op:
    """A tensor of unknown rank declares only its element type, so the rule sees that result as not built yet."""
    types = [None if r.type.shape is None and r.type.kind == "tensor" else r.type for r in results]
    seen = view(op.key, operands, types, op.regions)
    for value, declared in zip(seen.results, results, strict=True):
        value.element = declared.type.element
        if declared.sizes:
            value.dims = tuple(size if n is None else n for size, n in zip(value, declared.sizes, strict=True))
    for value in seen.operands + seen.results:
        _leave_open(value)
    return seen


def _leave_open(value: Value) -> None:
    if value.element is not None and OPEN in value.element:
        value.element, value.encoding = None, value.encoding or None
    for part in value.parts:
        _leave_open(part)


def _explain(op: Operation, conflict: Conflict) -> str:
    origin = conflict.origin
    inner = f" ({origin.op.name}, in a region)" if origin.op not in (None, op) and origin.op is not None else ""
    sides = f", but the sizes are {show(origin.sides[0])} and {show(origin.sides[1])}" if origin.sides else ""
    return f"{op.name}{inner}: {origin.reason}{sides}".replace(f"x{OPEN}", "x_").replace(OPEN, "_")
