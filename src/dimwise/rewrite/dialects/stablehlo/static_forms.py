"""Dynamic ops become their static forms once their shape operands are settled."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.types import Type, shaped_type
from dimwise.rewrite.building import Slot
from dimwise.rewrite.dialects.stablehlo.names import dialect_of, hlo_refiner, ints_text
from dimwise.rewrite.draft import Draft
from dimwise.rewrite.forms import literal
from dimwise.rules.registry import bounds_of


def _is_static(draft: Draft, operands: int) -> bool:
    return not draft.wanted[0].dynamic and not any(slot.type.dynamic for slot in draft.operands[:operands])


@hlo_refiner("dynamic_broadcast_in_dim")
def dynamic_broadcast_in_dim(draft: Draft) -> None:
    if _is_static(draft, 1):
        draft.rename("broadcast_in_dim")
        draft.drop("known_expanding_dimensions", "known_nonexpanding_dimensions")
        del draft.operands[1:]


@hlo_refiner("dynamic_reshape")
def dynamic_reshape(draft: Draft) -> None:
    if _is_static(draft, 1):
        draft.rename("reshape")
        del draft.operands[1:]


@hlo_refiner("dynamic_iota")
def dynamic_iota(draft: Draft) -> None:
    if _is_static(draft, 0):
        draft.rename("iota")
        draft.operands.clear()


def _move_to_attributes(draft: Draft, static_name: str, *names: str) -> bool:
    """Turns the last operands into attributes, if they are all settled."""
    settled = [values for slot in draft.operands[-len(names) :] if (values := slot.constant) is not None]
    if len(settled) < len(names):
        return False
    draft.rename(static_name)
    del draft.operands[-len(names) :]
    for name, values in zip(names, settled, strict=True):
        draft.set(name, ints_text(draft, values))
    return True


@hlo_refiner("dynamic_pad")
def dynamic_pad(draft: Draft) -> None:
    _move_to_attributes(draft, "pad", "edge_padding_low", "edge_padding_high", "interior_padding")


@hlo_refiner("dynamic_gather")
def dynamic_gather(draft: Draft) -> None:
    _move_to_attributes(draft, "gather", "slice_sizes")


@hlo_refiner("dynamic_conv")
def dynamic_conv(draft: Draft) -> None:
    padding = draft.operands[2].constant
    if padding is not None:
        draft.rename("convolution")
        draft.set("padding", literal(padding, shaped_type([len(padding) // 2, 2], "i64")))
        del draft.operands[2:]


@hlo_refiner("real_dynamic_slice")
def real_dynamic_slice(draft: Draft) -> None:
    if _move_to_attributes(draft, "slice", "start_indices", "limit_indices", "strides"):
        return
    source, starts, _, strides = draft.operands
    steps, element, dialect = strides.constant, starts.type.element, dialect_of(draft)
    if not _is_static(draft, 2) or steps is None or element == "index":
        return
    # Only the start is left open. A strided slice is cut from the stretch that it spans.
    spans = [
        (size - 1) * step + 1 if size else 0 for size, step in zip(draft.wanted[0].shape or (), steps, strict=True)
    ]
    if any(span > (room or 0) for span, room in zip(spans, source.type.shape or (), strict=True)):
        return
    corner = []
    for axis in range(len(spans)):
        one = _slice(draft, starts, [axis], [axis + 1], [1], shaped_type([1], element))
        corner += draft.emit(f"{dialect}.reshape", [one], [shaped_type([], element)])
    if set(steps) <= {1}:
        draft.rename("dynamic_slice")
        draft.set("slice_sizes", ints_text(draft, spans))
        draft.operands = [source, *corner]
    else:
        sizes, spanned = {"slice_sizes": ints_text(draft, spans)}, draft.wanted[0].with_shape(spans)
        (stretch,) = draft.emit(f"{dialect}.dynamic_slice", [source, *corner], [spanned], sizes)
        draft.replace([_slice(draft, stretch, [0] * len(spans), spans, steps, draft.wanted[0])])


def _slice(
    draft: Draft, source: Slot, starts: Sequence[int], limits: Sequence[int], strides: Sequence[int], result: Type
) -> Slot:
    lists = {"start_indices": starts, "limit_indices": limits, "strides": strides}
    properties = {name: ints_text(draft, values) for name, values in lists.items()}
    return draft.emit(f"{dialect_of(draft)}.slice", [source], [result], properties)[0]


@hlo_refiner("set_dimension_size")
def set_dimension_size(draft: Draft) -> None:
    source, wanted, axis = draft.operands[0], draft.wanted[0], draft.attr("dimension")
    room, sizes = [size or 0 for size in source.type.shape or ()], [size or 0 for size in wanted.shape or ()]
    if _is_static(draft, 1) and sizes[axis] <= room[axis]:
        cut = source if sizes == room else _slice(draft, source, [0] * len(room), sizes, [1] * len(room), wanted)
        draft.replace([cut])
    elif dict(enumerate(bounds_of(draft.form.operand_types[0]))).get(axis) is not None:
        # The new size may exceed the present one, up to the bound, which a sharper type would lose.
        draft.retype(0, draft.form.operand_types[0])


@hlo_refiner("convert")
def convert(draft: Draft) -> None:
    declared = draft.form.operand_types[0], draft.form.result_types[0]
    if draft.operands[0].type is draft.wanted[0] and declared[0] is not declared[1]:
        draft.replace(draft.operands)
