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
    """The new size may exceed the present one, up to the bound, and then brings back what was cut off before."""
    source, wanted, axis = draft.operands[0], draft.wanted[0], draft.attr("dimension")
    (declared, _), (result,) = draft.form.operand_types, draft.form.result_types
    bounds = dict(enumerate(bounds_of(declared)))
    if not wanted.dynamic and source.type.dynamic and (bound := bounds.get(axis)) is not None:
        source = _at_its_bound(draft, draft.cast(source, declared), axis, bound)
    if source.type.dynamic or (bounds and source.type.element.startswith("!")):
        if bounds.get(axis) is not None:
            draft.retype(0, declared)
        return
    sizes = [size or 0 for size in source.type.shape or ()]
    room = [bounds.get(i) or size for i, size in enumerate(sizes)]
    # Where the result was declared static, a smaller size is still XLA's to keep track of.
    padded = result.shape is not None and result.shape[axis] is not None
    new = None if wanted.shape is None else wanted.shape[axis]
    if new is not None and new > room[axis]:  # only a size without a bound can be set beyond it
        draft.keep_declared()
        return
    settled = new is not None and (not padded or draft.operands[1].constant == [new])
    sizes[axis] = (new or 0) if settled else room[axis]
    resized = _cut(draft, _padded(draft, source, room), sizes)
    if settled:
        draft.replace([resized])
    else:
        draft.operands[0] = resized


def _at_its_bound(draft: Draft, source: Slot, axis: int, bound: int) -> Slot:
    whole = draft.wanted[0].with_shape([bound if i == axis else n for i, n in enumerate(draft.wanted[0].shape or ())])
    size = draft.constant([bound], draft.operands[1].type)
    return draft.emit(draft.name, [source, size], [whole], {"dimension": f"{axis} : i64"})[0]


def _padded(draft: Draft, source: Slot, sizes: Sequence[int]) -> Slot:
    extra = [size - (present or 0) for size, present in zip(sizes, source.type.shape or (), strict=True)]
    if not any(extra):
        return source
    element, dialect, none = source.type.element, dialect_of(draft), [0] * len(sizes)
    scalar = shaped_type([], element)
    zero = "0" if scalar.width else "(0.0, 0.0)" if element.startswith("complex") else "0.0"
    filler = draft.emit(f"{dialect}.constant", [], [scalar], {"value": f"dense<{zero}> : {scalar.text}"})
    lists = {"edge_padding_low": none, "edge_padding_high": extra, "interior_padding": none}
    properties = {name: ints_text(draft, values) for name, values in lists.items()}
    (whole,) = draft.emit(f"{dialect}.pad", [source, *filler], [source.type.with_shape(sizes)], properties)
    draft.mark_reversible()
    return whole


def _cut(draft: Draft, source: Slot, sizes: Sequence[int]) -> Slot:
    if source.type.shape == tuple(sizes):
        return source
    piece = _slice(draft, source, [0] * len(sizes), sizes, [1] * len(sizes), source.type.with_shape(sizes))
    draft.mark_reversible()
    return piece


@hlo_refiner("convert")
def convert(draft: Draft) -> None:
    declared = draft.form.operand_types[0], draft.form.result_types[0]
    if draft.operands[0].type is draft.wanted[0] and declared[0] is not declared[1]:
        draft.replace(draft.operands)
