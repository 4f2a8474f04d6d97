"""Slices and indices along one dimension."""

from __future__ import annotations

from typing import NamedTuple

from dimwise.algebra import ZERO, Expr, ceildiv, choice, lift, maximum, minimum
from dimwise.rules.facts import Facts, Size

_ENDLESS = 1 << 62  # No size is this large. Exporters write "to the end" as 2**63 - 1, give or take a little.


class Slice(NamedTuple):
    """The indices `start + i*step` for `0 <= i < length`. `start` means nothing where the length is 0."""

    start: Expr
    step: Expr
    length: Expr


def clamped_start(start: Expr, length: Size, extent: Expr) -> Expr:
    """Where a slice of a fixed length really starts, if it is moved to lie within the dimension."""
    return minimum(maximum(start, 0), extent - length)


def from_end(facts: Facts, index: Size, extent: Expr) -> Expr:
    """The index, with a negative one counted from the end."""
    index = lift(index)
    return index if facts.surely(index >= 0) else choice(index >= 0, index, index + extent)


def element_index(facts: Facts, index: Size, extent: Expr) -> Expr:
    """As `from_end`, for an index that must name an element."""
    facts.require((-extent <= index) & (extent > index), "an index must lie within its dimension")
    return from_end(facts, index, extent)


def python_slice(
    facts: Facts, extent: Expr, start: Size | None, stop: Size | None, step: Size = 1, *, keeps_first: bool = False
) -> Slice:
    """`x[start:stop:step]`: negative indices count from the end, and those out of range are clamped.

    Going backward from before the first element gives nothing in Python. With `keeps_first` it gives the first
    element, as in ONNX.
    """
    step = lift(step)
    facts.require(step != 0, "a slice's step cannot be 0")
    first, last = (None if index is None else _position(facts, lift(index), extent) for index in (start, stop))
    forward = _forward(facts, extent, first, last, step)
    if facts.surely(step >= 0):
        return forward
    if keeps_first and first is not None:
        first = maximum(first, 0)
    # Going backward is going forward over the mirrored dimension.
    first, last = (None if index is None else extent - 1 - index for index in (first, last))
    mirrored = _forward(facts, extent, first, last, -step)
    return Slice(
        choice(step >= 0, forward.start, extent - 1 - mirrored.start),
        step,
        choice(step >= 0, forward.length, mirrored.length),
    )


def _position(facts: Facts, index: Expr, extent: Expr) -> Expr:
    if index.value is not None and abs(index.value) >= _ENDLESS:
        return extent if index.value > 0 else lift(-1)
    return from_end(facts, index, extent)


def _forward(facts: Facts, extent: Expr, start: Expr | None, stop: Expr | None, step: Expr) -> Slice:
    starts = [ZERO] if start is None else [start] if facts.surely(start >= 0) else [start, ZERO]
    stops = [extent] if stop is None else [stop] if facts.surely(stop <= extent) else [stop, extent]
    # One flat minimum reads better than a difference of clamps: x[-3:] has min(n, 3) elements, not n - max(n - 3, 0).
    length = ceildiv(minimum(*(end - begin for end in stops for begin in starts)), step)
    return Slice(maximum(*starts), step, length if facts.surely(length >= 0) else maximum(length, 0))
