"""Dynamic ops become their static forms once their shape operands are settled."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.stablehlo.refine.names import hlo_refiner, ints_text
from dimwise.ir.types import Type, shaped_type
from dimwise.rules.registry import bounds_of
from dimwise.transforms.building import Slot
from dimwise.transforms.keys import literal
from dimwise.transforms.rewriter import OpRewriter

_SLICE = "start_indices", "limit_indices", "strides"
_PAD = "edge_padding_low", "edge_padding_high", "interior_padding"


def _texts(rewriter: OpRewriter, names: Sequence[str], lists: Sequence[Sequence[int]]) -> dict[str, str]:
    return {name: ints_text(rewriter, values) for name, values in zip(names, lists, strict=True)}


def _is_static(rewriter: OpRewriter, operands: int) -> bool:
    return not rewriter.wanted[0].dynamic and not any(slot.type.dynamic for slot in rewriter.operands[:operands])


@hlo_refiner("dynamic_broadcast_in_dim dynamic_reshape dynamic_iota")
def shaped_by_operand(rewriter: OpRewriter) -> None:
    """The last operand gives the result's shape. The static op has it in its type."""
    if _is_static(rewriter, len(rewriter.operands) - 1):
        rewriter.rename(rewriter.name.partition(".dynamic_")[2])
        rewriter.operands.pop()
        if rewriter.name.endswith("broadcast_in_dim"):
            rewriter.drop("known_expanding_dimensions", "known_nonexpanding_dimensions")


def _move_to_attributes(rewriter: OpRewriter, static_name: str, *names: str) -> bool:
    """Turns the last operands into attributes, if they are all settled."""
    settled = [values for slot in rewriter.operands[-len(names) :] if (values := slot.constant) is not None]
    if len(settled) < len(names):
        return False
    rewriter.rename(static_name)
    del rewriter.operands[-len(names) :]
    rewriter.changes.update(_texts(rewriter, names, settled))
    return True


@hlo_refiner("dynamic_pad")
def dynamic_pad(rewriter: OpRewriter) -> None:
    _move_to_attributes(rewriter, "pad", *_PAD)


@hlo_refiner("dynamic_gather")
def dynamic_gather(rewriter: OpRewriter) -> None:
    _move_to_attributes(rewriter, "gather", "slice_sizes")


@hlo_refiner("dynamic_conv")
def dynamic_conv(rewriter: OpRewriter) -> None:
    padding = rewriter.operands[2].constant
    if padding is not None:
        rewriter.rename("convolution")
        rewriter.set("padding", literal(padding, shaped_type([len(padding) // 2, 2], "i64")))
        del rewriter.operands[2:]


@hlo_refiner("real_dynamic_slice")
def real_dynamic_slice(rewriter: OpRewriter) -> None:
    if _move_to_attributes(rewriter, "slice", *_SLICE):
        return
    source, starts, _, strides = rewriter.operands
    steps, element, dialect = strides.constant, starts.type.element, rewriter.dialect
    if not _is_static(rewriter, 2) or steps is None or element == "index":
        return
    # Only the start is left open. A strided slice is cut from the stretch that it spans.
    strided = zip(rewriter.wanted[0].shape or (), steps, strict=True)
    spans = [(size - 1) * step + 1 if size else 0 for size, step in strided]
    if any(span > (room or 0) for span, room in zip(spans, source.type.shape or (), strict=True)):
        return
    corner = []
    for axis in range(len(spans)):
        one = _slice(rewriter, starts, shaped_type([1], element), [axis], [axis + 1], [1])
        corner += rewriter.emit(f"{dialect}.reshape", [one], [shaped_type([], element)])
    if set(steps) <= {1}:
        rewriter.rename("dynamic_slice")
        rewriter.set("slice_sizes", ints_text(rewriter, spans))
        rewriter.operands = [source, *corner]
    else:
        sizes, spanned = {"slice_sizes": ints_text(rewriter, spans)}, rewriter.wanted[0].with_shape(spans)
        (stretch,) = rewriter.emit(f"{dialect}.dynamic_slice", [source, *corner], [spanned], sizes)
        rewriter.replace([_slice(rewriter, stretch, rewriter.wanted[0], [0] * len(spans), spans, steps)])


def _slice(rewriter: OpRewriter, source: Slot, result: Type, *lists: Sequence[int]) -> Slot:
    return rewriter.emit(f"{rewriter.dialect}.slice", [source], [result], _texts(rewriter, _SLICE, lists))[0]


@hlo_refiner("set_dimension_size")
def set_dimension_size(rewriter: OpRewriter) -> None:
    """The new size may exceed the present one, up to the bound, and then brings back what was cut off before."""
    source, wanted, axis = rewriter.operands[0], rewriter.wanted[0], rewriter.attr("dimension")
    (declared, _), (result,) = rewriter.key.operand_types, rewriter.key.result_types
    bounds = dict(enumerate(bounds_of(declared)))
    if not wanted.dynamic and source.type.dynamic and (bound := bounds.get(axis)) is not None:
        source = _at_its_bound(rewriter, rewriter.cast(source, declared), axis, bound)
    new = None if wanted.shape is None else wanted.shape[axis]
    most = bounds.get(axis) or (None if source.type.shape is None else source.type.shape[axis])
    if new is not None and most is not None and new > most:  # only a size without a bound can be set beyond it
        rewriter.keep_declared()
        return
    if source.type.dynamic or (bounds and source.type.element.startswith("!")):
        if bounds.get(axis) is not None:
            rewriter.retype(0, declared)
        return
    sizes = [size or 0 for size in source.type.shape or ()]
    room = [bounds.get(i) or size for i, size in enumerate(sizes)]
    # Where the result was declared static, a smaller size is still XLA's to keep track of.
    padded = result.shape is not None and result.shape[axis] is not None
    settled = new is not None and (not padded or rewriter.operands[1].constant == [new])
    sizes[axis] = (new or 0) if settled else room[axis]
    resized = _cut(rewriter, _padded(rewriter, source, room), sizes)
    if settled:
        rewriter.replace([resized])
    else:
        rewriter.operands[0] = resized


def _at_its_bound(rewriter: OpRewriter, source: Slot, axis: int, bound: int) -> Slot:
    (wanted,) = rewriter.wanted
    whole = wanted.with_shape([bound if i == axis else n for i, n in enumerate(wanted.shape or ())])
    size = rewriter.constant([bound], rewriter.operands[1].type)
    return rewriter.emit(rewriter.name, [source, size], [whole], {"dimension": f"{axis} : i64"})[0]


def _padded(rewriter: OpRewriter, source: Slot, sizes: Sequence[int]) -> Slot:
    extra = [size - (present or 0) for size, present in zip(sizes, source.type.shape or (), strict=True)]
    if not any(extra):
        return source
    element, dialect, none = source.type.element, rewriter.dialect, [0] * len(sizes)
    scalar = shaped_type([], element)
    zero = "0" if scalar.width else "(0.0, 0.0)" if element.startswith("complex") else "0.0"
    filler = rewriter.emit(f"{dialect}.constant", [], [scalar], {"value": f"dense<{zero}> : {scalar.text}"})
    properties = _texts(rewriter, _PAD, [none, extra, none])
    (whole,) = rewriter.emit(f"{dialect}.pad", [source, *filler], [source.type.with_shape(sizes)], properties)
    rewriter.mark_reversible()
    return whole


def _cut(rewriter: OpRewriter, source: Slot, sizes: Sequence[int]) -> Slot:
    if source.type.shape == tuple(sizes):
        return source
    piece = _slice(rewriter, source, source.type.with_shape(sizes), [0] * len(sizes), sizes, [1] * len(sizes))
    rewriter.mark_reversible()
    return piece


@hlo_refiner("convert")
def convert(rewriter: OpRewriter) -> None:
    declared = rewriter.key.operand_types[0], rewriter.key.result_types[0]
    if rewriter.operands[0].type is rewriter.wanted[0] and declared[0] is not declared[1]:
        rewriter.replace(rewriter.operands)
