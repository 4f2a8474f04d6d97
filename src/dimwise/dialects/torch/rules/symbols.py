"""What the exporter says of sizes: `torch.symbolic_int` and `torch.bind_symbolic_shape`.

What it says of the arguments is the author's assumption. What it says of other values must agree with the ops, and
may have been learnt from a check that comes later, so it is no ground for removing one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, substitute
from dimwise.ir.graph import Operation
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op
from dimwise.rules.registry import flow_rule, rule

BIND, SYMBOL = "torch.bind_symbolic_shape", "torch.symbolic_int"
MAP = "shape_expressions"
_UNENFORCED = 2  # PyTorch writes this least value for sizes that may as well be 0 or 1.
_UNBOUNDED = 1 << 62
_BOUND = "the exporter bound this shape"


class _Binding(NamedTuple):
    """A size of an argument, and the exporter's formula for it."""

    size: Expr
    formula: Expr


@rule(BIND, pure=False)
def bind(op: Op, facts: Facts) -> None:
    facts.equal(op.operand, apply_map(op.attr(MAP), (), [facts.scalar(symbol) for symbol in op.operands[1:]]), _BOUND)


@flow_rule(SYMBOL)
def symbolic_int(op: Op, facts: Facts, flow: Flow) -> None:
    name, function = str(op.attr("symbol_name")), flow.enclosing()
    symbols: dict[str, Symbol] = {}

    def symbol(called: str) -> Expr:
        return symbols.setdefault(called, Symbol(called, SymbolKind.NAMED, (len(symbols),))).expr

    def named(value: str) -> Expr:
        maker = function.makers.get(value)
        return symbol(str(maker.key.get("symbol_name")) if maker else value)

    bindings = [
        _Binding(*pair)
        for binder, sizes in _bound_arguments(flow)
        for pair in zip(sizes, apply_map(binder.key.get(MAP), (), [*map(named, binder.operands[1:])]), strict=False)
    ]
    values, own = _solved(bindings), symbol(name).atom
    if not isinstance(own, Symbol) or own not in values:
        # No argument has it as a size. A binding may say which result does, or the name is a formula such as `4*s0`.
        value, state = facts.unknown("the exporter has a symbol for it", -_UNBOUNDED, _UNBOUNDED), facts.require
    else:
        # A callee's arguments are not the author's to choose.
        value, state = values[own], facts.given if function.public else facts.require
        facts.context.name_size(name, value)
        for size, bound in bindings:
            if own in bound.symbols and bound.symbols <= values.keys():
                state(size == substitute(bound, values), _BOUND)
    for condition in _range(op, value):
        state(condition, f"the exporter declared this range for {name}")
    facts.contents(op.result, [value])


def _bound_arguments(flow: Flow) -> Iterator[tuple[Operation, tuple[Expr, ...]]]:
    entry = flow.enclosing().body[0]
    arguments = set(entry.arguments)
    for op in entry.ops:
        if op.key.name == BIND and op.operands[0] in arguments:
            value = flow.trace(op.operands[0])[0]
            if value is not None and value.dims is not None:
                yield op, value.dims


def _solved(bindings: list[_Binding]) -> dict[Symbol, Expr]:
    """Each symbol from the simplest size in which it is the only one left, as `s` is in `4*s + 1`."""
    values: dict[Symbol, Expr] = {}
    for size, formula in sorted(bindings, key=lambda b: (len(b.formula.symbols), b.formula.atom is None)):
        missing = formula.symbols - values.keys()
        for atom, times in formula.linear_atoms():
            if isinstance(atom, Symbol) and missing == {atom}:
                rest = formula.plus(atom.expr, -times)
                if atom not in rest.symbols:
                    values[atom] = (size - substitute(rest, values)) // times
    return values


def _range(op: Op, value: Expr) -> Iterator[Cond]:
    low, high = op.int("min_val"), op.int("max_val")
    if low > -_UNBOUNDED:
        yield value >= (0 if low == _UNENFORCED else low)
    if high < _UNBOUNDED:
        yield value <= high
