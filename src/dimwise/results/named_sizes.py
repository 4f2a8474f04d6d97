"""What a model says of its inputs by giving several sizes one name."""

from __future__ import annotations

from dimwise.algebra import Cond, Expr
from dimwise.ir.dimension_names import dimension_names
from dimwise.results.inputs import Inputs


def alike_by_name(inputs: Inputs) -> tuple[tuple[Cond, str], ...]:
    """Every analysis of the model assumes that they are equal."""
    first: dict[str, tuple[Expr, str]] = {}
    facts = []
    for name, argument, axis in dimension_names(inputs.function):
        size = inputs.dims(argument, 0)[axis]
        place = f"{inputs.names.arguments[argument] or f'arg{argument}'}.shape[{axis}]"
        other, other_place = first.setdefault(name, (size, place))
        if other is not size:
            facts.append((size == other, f"{other_place} and {place} are both named {name}"))
    return tuple(facts)
