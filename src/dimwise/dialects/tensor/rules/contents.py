"""Single elements of small tensors, and the bodies that compute one for each index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product as cartesian
from math import prod

from dimwise.algebra import Expr, Symbol, SymbolKind, lift, substitute
from dimwise.ir.graph import OpKey, Region
from dimwise.ir.types import element_count
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow, Operands
from dimwise.rules.op import Value
from dimwise.rules.tables import MAX_TABULATED, has_contents, pick
from dimwise.rules.values import AbstractValue, known


def is_known_number(element: Value) -> bool:
    """For a value that becomes one element. A vector or a shape has contents too, but is no number."""
    return has_contents(element) and not element.shaped and not (element.element or "").startswith("!")


def holds_elements_like(facts: Facts, container: Value, element: Value) -> None:
    """The one's element type is the other's whole type, even if that is a vector."""
    if element.type is not None and element.shaped:
        facts.element(container, element.type.text)
    else:
        facts.element(container, element)


def element_at(value: Value, point: Sequence[Expr]) -> AbstractValue:
    """One element, as an argument for a body."""
    columns = value.fractions or (value.contents,)
    if not columns[0] or len(columns[0]) > MAX_TABULATED:
        return known()
    position = lift(0)
    for size, index in zip(value, point, strict=True):
        position = position * size + index
    picked = [(pick(column or (), position),) for column in columns]
    return known((), picked[0], denominators=picked[1] if value.fractions else None)


def may_hold_sizes(op_key: OpKey) -> bool:
    """Whether the results are tensors of the kind in which programs compute shapes."""
    return bool(op_key.result_types) and all(
        (declared.width or declared.element == "f64")
        and declared.shape is not None
        and len(declared.shape) <= 1
        and (declared.element == "index" or not declared.dynamic)
        and (element_count(declared.shape) or 0) <= MAX_TABULATED
        for declared in op_key.result_types
    )


def tabulate(
    results: Sequence[Value], facts: Facts, flow: Flow, body: Region, arguments: Callable[[list[Expr]], Operands]
) -> None:
    """Runs a body that yields one element of each result for each index, and gives the results those elements."""
    indices: list[Expr] = []

    def remember(given: list[Expr]) -> Operands:
        indices.extend(given)
        return arguments(given)

    counts = [facts.resolve(size) for size in results[0]]
    # Symbols that the body makes come later than this one. They stand for another value at each index.
    boundary = facts.unknown("it marks the start of a body").symbols
    yielded = flow.repeat(body, counts, remember)
    shape = [facts.constant(count) for count in counts]
    sizes = [size for size in shape if size is not None]
    if len(sizes) < len(shape) or prod(sizes) > MAX_TABULATED:
        return
    symbols = [index.atom for index in indices if isinstance(index.atom, Symbol)]
    start = min(symbol.place for symbol in boundary)
    moments = [dict(zip(symbols, map(lift, point), strict=True)) for point in cartesian(*map(range, sizes))]
    for result, element in zip(results, yielded, strict=False):
        mentioned = {symbol for leaf in element.leaves() for symbol in leaf.symbols}.difference(symbols)
        if element.contents is None or any(s.kind == SymbolKind.DATA and s.place >= start for s in mentioned):
            continue
        above = tuple(substitute(element.contents[0], moment) for moment in moments)
        if element.denominators is None:
            result.contents = above
        else:
            result.fractions = above, tuple(substitute(element.denominators[0], moment) for moment in moments)
