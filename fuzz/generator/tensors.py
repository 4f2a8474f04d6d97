"""Ops of the `tensor` and `shape` dialects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod

from fuzz.generator.builder import MAX_RANK, UPSTREAM, Builder, Shape, Size, Value, listed, recipe, static, types
from fuzz.generator.indices import compute, condition, dim, dims, index, integer, number, size


def dynamic(sizes: Sequence[Size]) -> str:
    return listed(size for size in sizes if isinstance(size, Value))


def filled(b: Builder, sizes: Sequence[Size]) -> Value:
    shape = static(sizes)
    if b.chance(0.5):
        given = f"[{dynamic(sizes)}]" if None in shape else ""
        return b.emit(f"tensor.splat {number(b, 1)}{given} : $T", "f32", shape)
    empty = b.emit(f"tensor.empty({dynamic(sizes)}) : $T", "f32", shape, keep=False)
    return b.emit(f"linalg.fill ins({number(b, 2).typed}) outs({empty.typed}) -> $T", "f32", shape)


def cast(b: Builder, x: Value, shape: Shape) -> Value:
    return x if x.shape == shape and not x.bounds else b.emit(f"tensor.cast {x.typed} to $T", x.element, shape)


def plain(b: Builder, least: int = 1, most: int = MAX_RANK) -> Value:
    """A tensor whose type has no bounds: these dialects would want the same on their results."""
    x = b.tensor(least, most)
    return cast(b, x, x.dims)


def fitting(b: Builder, x: Value, changes: dict[int, Size] | None = None) -> Value:
    """A tensor that should have the shape of `x`, but for the changes."""
    changes = changes or {}
    shape = static(changes.get(axis, size) for axis, size in enumerate(x.dims))
    if found := b.partner(shape):
        return cast(b, found, shape)
    return filled(b, [changes[axis] if axis in changes else dim(b, x, axis) for axis in range(x.rank)])


def shown(b: Builder, size: Value) -> Value:
    """An integer becomes the size of a tensor without elements, so that a wrong value is a wrong shape."""
    size = compute(b, "addi", size, 300) if b.chance(0.5) else size
    return b.emit(f"tensor.empty({size}) : $T", "f32", (None, 0), keep=False)


def vector(b: Builder, sizes: Sequence[Size]) -> Value:
    return b.emit(f"tensor.from_elements {listed(index(b, size) for size in sizes)} : $T", "index", (len(sizes),))


@recipe(UPSTREAM, 3)
def create(b: Builder) -> None:
    sizes = [integer(b), *(size(b) for _ in range(b.rng.randrange(2)))]
    if b.chance(0.7):
        filled(b, sizes)
        return
    indices = [b.fresh("index") for _ in sizes]
    result = b.emit(f"tensor.generate {dynamic(sizes)} {{", "f32", static(sizes), keep=False)
    with b.scope():
        b.lines.append(f"^bb0({listed(i.typed for i in indices)}):")
        x = b.emit(f"arith.index_cast {indices[0].typed} to $T", "i32")
        b.lines.append(f"tensor.yield {b.emit(f'arith.sitofp {x.typed} to $T', 'f32').typed}")
    b.lines.append(f"}} : {result.type}")
    b.pool.append(result)


@recipe(UPSTREAM, 2)
def elementwise(b: Builder) -> None:
    x = plain(b)
    if b.chance(0.3):
        b.emit(f"arith.select {condition(b)}, {x}, {fitting(b, x)} : $T", "f32", x.shape)
    else:
        b.emit(f"arith.{b.word('addf subf maximumf')} {x}, {fitting(b, x)} : $T", "f32", x.shape)


@recipe(UPSTREAM, 2)
def recast(b: Builder) -> None:
    x = plain(b)
    shape = tuple(size if b.chance(0.6) else b.rng.randint(0, 4) if size is None else None for size in x.dims)
    if b.chance(0.3):
        x = (
            b.argument("tensor<*xf32>")
            if b.open and b.chance(0.6)
            else b.emit(f"tensor.cast {x.typed} to $T", "tensor<*xf32>")
        )
        b.emit(f"tensor.rank {x.typed}" if b.chance(0.5) else f"tensor.dim {x}, {index(b, 0)} : {x.type}", "index")
        if b.chance(0.7):
            b.emit(f"tensor.cast {x.typed} to $T", "f32", shape)
    else:
        cast(b, x, shape)


@recipe(UPSTREAM, 2)
def concat(b: Builder) -> None:
    x = plain(b)
    axis = b.rng.randrange(x.rank)
    y = x if b.chance(0.3) else fitting(b, x, {axis: size(b)})
    shape = tuple(None if i == axis else size for i, size in enumerate(x.dims))
    b.emit(f"tensor.concat dim({axis}) {x}, {y} : ({types([x, y])}) -> $T", "f32", shape)


def groups(rank: int, axis: int) -> list[list[int]]:
    return [[i] if i < axis else [i, i + 1] if i == axis else [i + 1] for i in range(rank)]


@recipe(UPSTREAM)
def collapse(b: Builder) -> None:
    x = plain(b, 2)
    joined = groups(x.rank - 1, b.rng.randrange(x.rank - 1))
    members = [[x.dims[axis] for axis in group] for group in joined]
    shape = tuple(None if None in sizes else prod(size or 0 for size in sizes) for sizes in members)
    b.emit(f"tensor.collapse_shape {x} {joined} : {x.type} into $T", "f32", shape)


@recipe(UPSTREAM, 2)
def expand(b: Builder) -> None:
    x = plain(b, 1, 3)
    axis = b.rng.randrange(x.rank)
    x = cast(b, x, tuple(None if i == axis else size for i, size in enumerate(x.dims)))
    sizes, factor = dims(b, x), size(b, 1)
    pair = [compute(b, b.word("divui divsi ceildivsi"), sizes[axis], factor) if b.chance(0.8) else integer(b), factor]
    sizes[axis : axis + 1] = b.rng.sample(pair, 2)
    text = f"tensor.expand_shape {x} {groups(x.rank, axis)} output_shape [{listed(sizes)}] : {x.type} into $T"
    b.emit(text, "f32", static(sizes))


@recipe(UPSTREAM)
def reshape(b: Builder) -> None:
    x = plain(b)
    sizes = dims(b, x)
    if b.chance(0.6):
        whole, factor = reduce(lambda m, n: compute(b, "muli", m, n), sizes), size(b, 1)
        sizes = [compute(b, "divui", whole, factor), factor]
    shape = vector(b, b.rng.sample(sizes, len(sizes)) if b.chance(0.85) else [integer(b), size(b)])
    b.emit(f"tensor.reshape {x}({shape}) : ({types([x, shape])}) -> $T", "f32", (None,) * (shape.dims[0] or 0))


@recipe(UPSTREAM, 3)
def slices(b: Builder) -> None:
    x = plain(b)
    axis = b.rng.randrange(x.rank)
    x = cast(b, x, tuple(None if i == axis else size for i, size in enumerate(x.dims)))
    offsets: list[Size] = [0] * x.rank
    sizes, strides = dims(b, x), [1] * x.rank
    offsets[axis], strides[axis] = size(b, 0, 1), b.rng.choice([1, 1, 2])
    rest = compute(b, "ceildivsi", compute(b, "subi", sizes[axis], offsets[axis]), strides[axis])
    sizes[axis] = rest if b.chance(0.5) else compute(b, "minsi", rest, size(b)) if b.chance(0.5) else size(b, 0, 2)
    where = f"[{listed(offsets)}] [{listed(sizes)}] [{listed(strides)}]"
    shape = static(size for i, size in enumerate(sizes) if i != axis or size != 1 or b.chance(0.3))
    part = b.emit(f"tensor.extract_slice {x}{where} : {x.type} to $T", "f32", shape)
    if b.chance(0.4):
        b.emit(f"tensor.insert_slice {fitting(b, part)} into {x}{where} : {part.type} into $T", "f32", x.shape)


@recipe(UPSTREAM, 2)
def pad(b: Builder) -> None:
    x = plain(b)
    lows, highs = ([size(b, 0, 2) if b.chance(0.5) else 0 for _ in x.dims] for _ in range(2))
    amounts = zip(x.dims, static(lows), static(highs), strict=True)
    shape = tuple(None if None in parts else sum(part or 0 for part in parts) for parts in amounts)
    result = b.emit(f"tensor.pad {x} low[{listed(lows)}] high[{listed(highs)}] {{", "f32", shape)
    indices = listed(b.fresh("index").typed for _ in x.dims)
    b.lines += [f"^bb0({indices}):", f"tensor.yield {number(b, 3).typed}", f"}} : {x.type} to {result.type}"]


@recipe(UPSTREAM)
def size_vector(b: Builder) -> None:
    sizes = vector(b, [size(b) for _ in range(3)])

    def place() -> Value:
        return index(b, b.rng.randrange(3)) if b.chance(0.7) else compute(b, "remui", integer(b), 3)

    if b.chance(0.5):
        sizes = b.emit(f"tensor.insert {integer(b)} into {sizes}[{place()}] : $T", "index", (3,))
    if b.chance(0.5):
        sizes = b.emit(f"arith.{b.word('addi muli subi')} {sizes}, {sizes} : $T", "index", (3,))
    b.emit(f"tensor.extract {sizes}[{place()}] : {sizes.type}", "index")


def shape_of(b: Builder, x: Value) -> Value:
    return b.emit(f"shape.shape_of {x.typed} -> $T", "index", (x.rank if b.chance(0.7) else None,))


@recipe(UPSTREAM, 2)
def shape_arithmetic(b: Builder) -> None:
    x, y = b.tensor(), b.tensor()
    both = [shape_of(b, x), shape_of(b, y)]
    if b.chance(0.3):
        b.emit(f"shape.{b.word('is_broadcastable shape_eq')} {listed(both)} : {types(both)}", "i1")
        return
    shape = b.emit(f"shape.broadcast {listed(both)} : {types(both)} -> $T", "index", (None,))
    if b.chance(0.3):
        b.emit(f"shape.{b.word('num_elements rank')} {shape.typed} -> $T", "index")
    else:
        axis = index(b, b.rng.randrange(max(x.rank, y.rank)))
        b.emit(f"shape.get_extent {shape}, {axis} : {shape.type}, index -> $T", "index")
