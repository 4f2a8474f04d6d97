"""Views of memrefs, with the layouts that MLIR's verifier expects of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod

from fuzz.generator import tensors
from fuzz.generator.builder import MEMORY, PLAIN, Builder, Layout, Shape, Size, Value, listed, recipe, static
from fuzz.generator.indices import compute, dims, integer, size
from fuzz.generator.memory import buffer, cast, memref


def _times(a: int | None, b: int | None) -> int | None:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _plus(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


def _inner(shape: Shape) -> Shape:
    """MLIR gives no static stride outside a size of 0."""
    tails = (shape[axis + 1 :] for axis in range(len(shape)))
    return tuple(prod(size or 0 for size in tail) or None for tail in tails)


def _layout(x: Value) -> tuple[Shape, int | None]:
    strides, offset = x.layout or PLAIN
    return _inner(x.dims) if strides is None else strides, offset


def subview_of(b: Builder, x: Value, *lists: Sequence[Size], drop: int | None = None) -> Value:
    offsets, sizes, steps = map(static, lists)
    strides, offset = _layout(x)
    kept = [axis for axis in range(x.rank) if axis != drop]
    layout = Layout(
        tuple(_times(strides[axis], steps[axis]) for axis in kept), reduce(_plus, map(_times, offsets, strides), offset)
    )
    where = " ".join(f"[{listed(entries)}]" for entries in lists)
    return b.define(
        f"memref.subview {x}{where} : {x.type} to $T", memref(x.element, tuple(sizes[a] for a in kept), layout)
    )


@recipe(MEMORY, 4)
def subview(b: Builder) -> None:
    x = buffer(b, least=1)
    axis, sizes = b.rng.randrange(x.rank), dims(b, x)
    offsets: list[Size] = [0] * x.rank
    steps: list[Size] = [1] * x.rank
    if (room := x.dims[axis]) and b.chance(0.6):
        start = b.rng.randrange(room)
        offsets[axis], sizes[axis] = start, b.rng.randint(1, room - start)
    else:
        offsets[axis], steps[axis] = size(b, 0, 1), b.rng.choice([1, 1, 2]) if b.chance(0.8) else size(b, 1, 2)
        rest = compute(b, "ceildivsi", compute(b, "subi", sizes[axis], offsets[axis]), steps[axis])
        sizes[axis] = rest if b.chance(0.5) else compute(b, "minsi", rest, size(b)) if b.chance(0.5) else size(b, 0, 1)
    subview_of(b, x, offsets, sizes, steps, drop=axis if sizes[axis] == 1 and b.chance(0.6) else None)


@recipe(MEMORY)
def transpose(b: Builder) -> None:
    x = buffer(b, least=2)
    order, (strides, offset) = b.rng.sample(range(x.rank), x.rank), _layout(x)
    kind = memref(x.element, tuple(x.dims[i] for i in order), Layout(tuple(strides[i] for i in order), offset))
    axes = [listed(f"d{i}" for i in each) for each in (range(x.rank), order)]
    b.define(f"memref.transpose {x} ({axes[0]}) -> ({axes[1]}) : {x.type} to $T", kind)


@recipe(MEMORY, 2)
def collapse(b: Builder) -> None:
    x = buffer(b, least=2)
    axis, (strides, offset) = b.rng.randrange(x.rank - 1), _layout(x)
    outer, inner = x.dims[axis : axis + 2]
    shape = (*x.dims[:axis], None if outer is None or inner is None else outer * inner, *x.dims[axis + 2 :])
    stride = strides[axis] if inner == 1 else None if inner is None else strides[axis + 1]
    layout = PLAIN if x.layout == PLAIN else Layout((*strides[:axis], stride, *strides[axis + 2 :]), offset)
    text = f"memref.collapse_shape {x} {tensors.groups(x.rank - 1, axis)} : {x.type} into $T"
    b.define(text, memref(x.element, shape, layout))


@recipe(MEMORY, 2)
def expand(b: Builder) -> None:
    x = buffer(b, least=1)
    axis = b.rng.randrange(x.rank)
    x = cast(b, x, x._replace(shape=tuple(None if i == axis else size for i, size in enumerate(x.dims))))
    sizes, factor, (strides, offset) = dims(b, x), size(b, 1, 2), _layout(x)
    pair = b.rng.sample([compute(b, "divui", sizes[axis], factor) if b.chance(0.8) else integer(b), factor], 2)
    sizes[axis : axis + 1] = pair
    outer = _times(strides[axis], static(pair)[1])
    layout = PLAIN if x.layout == PLAIN else Layout((*strides[:axis], outer, *strides[axis:]), offset)
    text = f"memref.expand_shape {x} {tensors.groups(x.rank, axis)} output_shape [{listed(sizes)}] : {x.type} into $T"
    b.define(text, memref(x.element, static(sizes), layout))


@recipe(MEMORY, 2)
def reinterpret(b: Builder) -> None:
    x = buffer(b, least=1)
    offset: Size
    sizes: list[Size]
    strides: list[Size]
    if b.chance(0.5):
        base = b.named(memref(x.element, ()))
        offset, *parts = found = [b.fresh("index") for _ in range(1 + 2 * x.rank)]
        results = listed([base.type, *["index"] * len(found)])
        b.lines.append(f"{listed([base, *found])} = memref.extract_strided_metadata {x.typed} -> {results}")
        order = b.rng.sample(range(x.rank), x.rank)
        sizes, strides = [parts[i] for i in order], [parts[x.rank + i] for i in order]
        # What the offset and the strides are is not defined where there are no elements to find with them.
        b.pool += parts[: x.rank]
    else:
        base, offset, sizes = (
            x,
            size(b, 0, 1) if b.chance(0.3) else 0,
            [size(b, 1, 2) for _ in range(b.rng.randint(1, 2))],
        )
        strides = [*sizes[1:], 1] if b.chance(0.6) else [size(b, 0, 1) for _ in sizes]
    where = f"offset: [{offset}], sizes: [{listed(sizes)}], strides: [{listed(strides)}]"
    kind = memref(x.element, static(sizes), Layout(static(strides), static([offset])[0]))
    b.define(f"memref.reinterpret_cast {base} to {where} : {base.type} to $T", kind)
