"""What follows from a reshape's keeping the number of elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from dimwise.algebra import Expr, SymbolKind, all_of, choice, equal_products, floordiv_nonzero, implies, lift, product
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import hole

SAME_COUNT = "a reshape must keep the number of elements"


def same_count(facts: Facts, before: Sequence[Expr], after: Sequence[Expr], reason: str = SAME_COUNT) -> None:
    """The two shapes have equally many elements."""
    after = [facts.resolve(size) for size in after]
    # Where run-time data gives just one of the new sizes, the old sizes determine it.
    varying = [size for size in after if size.value is None]
    rest = prod(size.value for size in after if size.value is not None)
    if len(varying) == 1 and rest > 0 and varying[0].atom is not None:
        symbols = varying[0].symbols
        if any(symbol.source is hole or symbol.kind >= SymbolKind.SCALAR for symbol in symbols):
            facts.equal(varying[0], product(before) // rest, reason)
    if len(before) == 1 or all(size.value is not None for size in before):
        facts.equal(product(before), product(after), reason)
    else:
        facts.require(equal_products(before, after), reason)


def reshaped(facts: Facts, before: Sequence[Expr], entries: Sequence[Size], *, zero_copies: bool = False) -> list[Expr]:
    """The new shape, where one entry may be -1 for "what is left over".

    With `zero_copies`, an entry of 0 stands for the old size at its position, as in ONNX.
    """
    sizes = [lift(entry) for entry in entries]
    if zero_copies:
        sizes = [_copied(facts, before, entry, axis) for axis, entry in enumerate(sizes)]
    count, after = product(before), list(sizes)
    surely_open = [axis for axis, size in enumerate(sizes) if facts.surely(size < 0)]
    for axis in surely_open or [axis for axis, size in enumerate(sizes) if not facts.decide(size >= 0)]:
        size, others = sizes[axis], sizes[:axis] + sizes[axis + 1 :]
        facts.require(size >= -1, "a new size cannot be less than -1")
        facts.require(
            implies(size < 0, all_of(other >= 1 for other in others)),
            "-1 stands for one size only if all the other new sizes are positive",
        )
        rest = product(others)
        if surely_open or (rest.value is not None and rest.value > 0):
            after[axis] = floordiv_nonzero(count, rest)
        elif any(symbol.kind == SymbolKind.DATA for symbol in size.symbols):
            after[axis] = facts.unknown("it is read from run-time data")
        else:
            after[axis] = choice(size >= 0, size, floordiv_nonzero(count, rest))
        facts.require((size < 0) | (size == after[axis]), SAME_COUNT)
    same_count(facts, before, after)
    return after


def _copied(facts: Facts, before: Sequence[Expr], entry: Expr, axis: int) -> Expr:
    if axis >= len(before):
        facts.require(entry != 0, "0 stands for an old size, and there is none at its position")
    elif not facts.surely((entry != 0) | (before[axis] == 0)):
        return choice(entry == 0, before[axis], entry)
    return entry
