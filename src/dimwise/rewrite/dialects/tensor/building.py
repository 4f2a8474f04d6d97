"""Ops that make, cast or update a tensor."""

from __future__ import annotations

from dimwise.rewrite.dialects.tensor.sizes import (
    Shape,
    drop_settled_sizes,
    read_lists,
    reshape_operand,
    settled,
    shape_of,
    static_part,
    tie,
    write_lists,
)
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rules.floats import exact_number


@refiner("tensor.cast")
def cast(draft: Draft) -> None:
    # A cast follows anyway if the operand does not have the wanted type.
    draft.replace(draft.operands)


@refiner("tensor.empty", "tensor.generate")
def sized_by_operands(draft: Draft) -> None:
    drop_settled_sizes(draft, 0)


@refiner("tensor.splat")
def splat(draft: Draft) -> None:
    drop_settled_sizes(draft, 1)


@refiner("tensor.from_elements")
def from_elements(draft: Draft) -> None:
    """Floats computed from settled sizes become a constant, as integers do, so that plain StableHLO is left."""
    (declared,), numbers = draft.types, [exact_number(slot.known) for slot in draft.operands]
    # The sign of a zero is not tracked.
    if draft.is_hlo(declared) and len(declared.shape or ()) <= 1 and numbers and all(numbers):
        listed = ", ".join(f"{number:.17e}" for number in numbers)
        value = f"dense<{listed if len(numbers) == 1 else f'[{listed}]'}> : {declared}"
        draft.replace(draft.emit(f"{draft.hlo}.constant", [], [declared], {"value": value}))


@refiner("tensor.insert")
def insert(draft: Draft) -> None:
    tie(draft, 1)


@refiner("tensor.pad")
def pad(draft: Draft) -> None:
    low, high = map(settled, read_lists(draft, 1, "static_low", "static_high"))
    write_lists(draft, 1, static_low=low, static_high=high)
    shape = shape_of(draft.types[0])
    for axis, parts in enumerate(
        zip(static_part(low), shape_of(draft.operands[0].type), static_part(high), strict=True)
    ):
        if None not in parts:
            shape[axis] = sum(part or 0 for part in parts)
    draft.types = [draft.types[0].with_shape(shape)]


def _slices_shape(draft: Draft, whole: int, rank: int, attribute: str) -> Shape:
    """The one shape of this rank that the verifier takes for the slices. The indices follow operand `whole`."""
    axes, batch = draft.ints(attribute), shape_of(draft.operands[whole + 1].type)[:-1]
    sizes = shape_of(draft.operands[whole].type)
    reduced = rank < len(batch) + len(sizes)
    return batch + [1 if axis in axes else size for axis, size in enumerate(sizes) if not (reduced and axis in axes)]


@refiner("tensor.gather")
def gather(draft: Draft) -> None:
    (result,) = draft.types
    draft.types = [result.with_shape(_slices_shape(draft, 0, len(shape_of(result)), "gather_dims"))]


@refiner("tensor.scatter")
def scatter(draft: Draft) -> None:
    tie(draft, 1)
    reshape_operand(draft, 0, _slices_shape(draft, 1, len(shape_of(draft.operands[0].type)), "scatter_dims"))
