"""Views of a buffer. The verifier works out their layouts, so static sizes bring static strides with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, islice

from dimwise.dialects.memref.refine.layouts import Strided, castable, is_identity, layout_of, times, with_layout
from dimwise.dialects.tensor.refine import reshapes
from dimwise.dialects.tensor.refine.slices import SliceLists
from dimwise.dialects.tensor.rules.slices import kept_axes
from dimwise.ir.types import Type
from dimwise.rules.ranges import DYNAMIC
from dimwise.transforms.mixed_lists import Shape, shape_of, static_part
from dimwise.transforms.rewriter import OpRewriter, refiner

_MAX_GUESSES = 4096

# Changes the op's operands and attributes, and gives the result's type; None if there is none that verifies.
View = Callable[[OpRewriter], Type | None]


def _view(name: str) -> Callable[[View], View]:
    def register(view: View) -> View:
        @refiner(name)
        def refine(rewriter: OpRewriter) -> None:
            operands, (wanted,) = list(rewriter.operands), rewriter.wanted
            actual = view(rewriter) if layout_of(wanted) is not None else None
            if actual is not None and castable(actual, wanted):
                rewriter.types = [actual]
            else:
                rewriter.operands = operands
                rewriter.changes.clear()
                rewriter.keep_declared()

        return view

    return register


def _typed(rewriter: OpRewriter, shape: Shape, layout: Strided) -> Type:
    """The wanted type where it says just the same, so that no cast is needed."""
    (wanted,) = rewriter.wanted
    return wanted if shape_of(wanted) == shape and layout_of(wanted) == layout else with_layout(wanted, shape, layout)


def _sliced(source: Strided, window: SliceLists) -> Strided:
    offset = source.offset
    for start, stride in zip(static_part(window.offsets), source.strides, strict=True):
        step = times(start, stride)
        offset = None if offset is None or step is None else offset + step
    return Strided([times(*pair) for pair in zip(source.strides, static_part(window.strides), strict=True)], offset)


def _kept_axes(rewriter: OpRewriter) -> Sequence[int] | None:
    """Which sizes of 1 a subview leaves out shows only in the strides that it was declared with."""
    window, (declared,) = SliceLists.of(rewriter, 1), rewriter.key.result_types
    source, result = layout_of(rewriter.key.operand_types[0]), layout_of(declared)
    if source is None or result is None:
        return None
    sizes, strides = static_part(window.sizes), _sliced(source, window).strides
    units = [axis for axis, size in enumerate(sizes) if size == 1]
    for dropped in islice(combinations(units, len(sizes) - len(result.strides)), _MAX_GUESSES):
        kept = [axis for axis in range(len(sizes)) if axis not in dropped]
        if [(sizes[i], strides[i]) for i in kept] == list(zip(shape_of(declared), result.strides, strict=True)):
            return kept
    return None


def _as_verifier_keeps(kept: Sequence[int], sizes: Shape, strides: Shape) -> list[int]:
    """Sizes of 1 can stand in for each other, but the verifier has one choice of which to leave out."""
    if all(stride is None for stride in strides[:-1]):
        return kept_axes([DYNAMIC if size is None else size for size in sizes], [sizes[axis] for axis in kept])
    spare, chosen = [stride for axis, stride in enumerate(strides) if axis not in kept], []
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        if size == 1 and stride in spare:
            spare.remove(stride)
        else:
            chosen.append(axis)
    return chosen


@_view("memref.subview")
def subview(rewriter: OpRewriter) -> Type | None:
    whole = rewriter.operands[0].type
    window, kept, source = SliceLists.of(rewriter, 1).settled(), _kept_axes(rewriter), layout_of(whole)
    if kept is None or source is None:
        return None
    shape = window.take_sizes(kept, rewriter.wanted[0])
    window.hide_refused_offsets(rewriter, whole)
    sizes, strides = static_part(window.sizes), _sliced(source, window).strides
    if _as_verifier_keeps(kept, sizes, strides) != list(kept):
        # A dimension that is left out may have any stride, so it gets one that no other has.
        unused = 1 + max(abs(stride or 0) for stride in strides)
        window.strides[:] = [stride if axis in kept else unused for axis, stride in enumerate(window.strides)]
    window.write(rewriter, 1)
    strides, offset = _sliced(source, window)
    kept = _as_verifier_keeps(kept, sizes, strides)
    if [sizes[axis] for axis in kept] != shape:
        return None
    return _typed(rewriter, shape, Strided([strides[axis] for axis in kept], offset))


@_view("memref.reinterpret_cast")
def reinterpret_cast(rewriter: OpRewriter) -> Type | None:
    window = SliceLists.of(rewriter, 1).settled()
    shape = window.take_sizes(range(len(window.sizes)), rewriter.wanted[0])
    window.write(rewriter, 1)
    (offset,) = static_part(window.offsets)
    return None if (offset or 0) < 0 else _typed(rewriter, shape, Strided(static_part(window.strides), offset))


@_view("memref.transpose")
def transpose(rewriter: OpRewriter) -> Type | None:
    whole = rewriter.operands[0].type
    source, order = layout_of(whole), [axis for _, axis in rewriter.attr("permutation").results]
    if source is None:
        return None
    layout = Strided([source.strides[axis] for axis in order], source.offset)
    return with_layout(rewriter.wanted[0], [shape_of(whole)[axis] for axis in order], layout)


@_view("memref.expand_shape")
def expand_shape(rewriter: OpRewriter) -> Type | None:
    reshapes.expand_shape(rewriter)
    whole, shape = rewriter.operands[0].type, shape_of(rewriter.types[0])
    if is_identity(whole):
        return with_layout(whole, shape, None)
    if (source := layout_of(whole)) is None:
        return None
    strides: Shape = [1] * len(shape)
    for group, stride in zip(rewriter.attr("reassociation"), source.strides, strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, times(stride, shape[axis])
    return with_layout(whole, shape, Strided(strides, source.offset))


@_view("memref.collapse_shape")
def collapse_shape(rewriter: OpRewriter) -> Type | None:
    whole, groups = rewriter.operands[0].type, rewriter.attr("reassociation")
    sizes, shape = shape_of(whole), reshapes.collapsed(shape_of(whole), groups)
    if is_identity(whole):
        return with_layout(whole, shape, None)
    if (source := layout_of(whole)) is None:
        return None
    strides: Shape = []
    for group in groups:
        # The stride of a size of 1 means nothing, and a `?` may turn out to be 1.
        last = next((axis for axis in reversed(group) if sizes[axis] != 1), group[0])
        stride = source.strides[last] if sizes[last] is not None or last == group[0] else None
        strides.append(stride)
        for axis in reversed(group[1:]):
            stride, outer = times(stride, sizes[axis]), source.strides[axis - 1]
            if sizes[axis - 1] != 1 and None not in (stride, outer) and stride != outer:
                return None
    return with_layout(whole, shape, Strided(strides, source.offset))
