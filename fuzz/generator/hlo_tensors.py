"""StableHLO and CHLO ops on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from fuzz.generator.builder import HLO, Builder, Shape, Size, Value, listed, recipe, static, types
from fuzz.generator.hlo_sizes import array, compute, condition, dim, dims, hlo, integer, scalar, size, vector


def loose(b: Builder, shape: Sequence[Size | None]) -> Shape:
    """A result's type may say less than is known."""
    return tuple(size if b.chance(0.6) else None for size in static(shape))


def filled(b: Builder, sizes: Sequence[Size]) -> Value:
    if sizes and b.chance(0.5):
        return hlo(b, "dynamic_iota", [vector(b, sizes)], "f32", loose(b, sizes), "iota_dimension = 0 : i64")
    operands = [scalar(b, 1, "f32"), vector(b, sizes)]
    return hlo(b, "dynamic_broadcast_in_dim", operands, "f32", loose(b, sizes), array("broadcast_dimensions", []))


def operand(b: Builder, sizes: Sequence[Size]) -> Value:
    return b.partner(static(sizes)) or filled(b, sizes)


def _replaced(sizes: Sequence[Size], axis: int, new: Size) -> list[Size]:
    return [*sizes[:axis], new, *sizes[axis + 1 :]]


def _open(x: Value, axis: int) -> Shape:
    return tuple(None if i == axis else size for i, size in enumerate(x.dims))


@recipe(HLO, 3)
def create(b: Builder) -> None:
    filled(b, [integer(b), *(size(b) for _ in range(b.rng.randrange(2)))])


@recipe(HLO, 2)
def elementwise(b: Builder) -> None:
    x = b.tensor()
    y = b.partner(x.dims) or hlo(b, "chlo.constant_like", [x], "f32", x.dims, "value = 2.0 : f32")
    name = b.word("add subtract maximum select")
    hlo(b, name, [condition(b), x, y] if name == "select" else [x, y], "f32", loose(b, x.dims))


@recipe(HLO, 2)
def broadcast_implicitly(b: Builder) -> None:
    x = b.tensor()
    y = b.partner(loose(b, x.dims[b.rng.randrange(x.rank) :])) or b.tensor()
    hlo(b, f"chlo.broadcast_{b.word('add maximum')}", b.rng.sample([x, y], 2), "f32", (None,) * max(x.rank, y.rank))


@recipe(HLO, 2)
def broadcast(b: Builder) -> None:
    x = b.tensor(1, 3)
    axes = b.rng.sample(range(x.rank + 1), x.rank)
    sizes = [dim(b, x, axes.index(i)) if i in axes and b.chance(0.7) else size(b) for i in range(x.rank + 1)]
    operands = [x, vector(b, sizes)]
    hlo(b, "dynamic_broadcast_in_dim", operands, "f32", loose(b, sizes), array("broadcast_dimensions", axes))


@recipe(HLO, 2)
def reshape(b: Builder) -> None:
    x = b.tensor(1, 3)
    sizes, factor = dims(b, x), size(b, 1)
    if b.chance(0.5):
        sizes = [reduce(lambda m, n: compute(b, "multiply", m, n), sizes)]
    if b.chance(0.7):
        sizes = [compute(b, "divide", sizes[0], factor) if b.chance(0.8) else integer(b), factor, *sizes[1:]]
    sizes = b.rng.sample(sizes, len(sizes))
    hlo(b, "dynamic_reshape", [x, vector(b, sizes)], "f32", loose(b, sizes))


@recipe(HLO, 2)
def concatenate(b: Builder) -> None:
    x = b.tensor()
    axis = b.rng.randrange(x.rank)
    hlo(b, "concatenate", [x, b.partner(_open(x, axis)) or x], "f32", _open(x, axis), f"dimension = {axis} : i64")


@recipe(HLO, 2)
def rearrange(b: Builder) -> None:
    x = b.tensor()
    order = b.rng.sample(range(x.rank), x.rank)
    if b.chance(0.5):
        hlo(b, "transpose", [x], "f32", loose(b, [x.dims[i] for i in order]), array("permutation", order))
    else:
        shape = loose(b, [size for axis, size in enumerate(x.dims) if axis != order[0]])
        hlo(b, "reduce", [x, scalar(b, 0, "f32")], "f32", shape, array("dimensions", order[:1]), "add")


@recipe(HLO, 3)
def slices(b: Builder) -> None:
    x = b.tensor(1, 3)
    axis, kind = b.rng.randrange(x.rank), b.rng.random()
    starts = _replaced([0] * x.rank, axis, size(b, 0, 1))
    if kind < 0.6:
        limits = dims(b, x)
        if b.chance(0.6):
            limits[axis] = compute(b, b.word("minimum subtract"), limits[axis], size(b))
        lists = [starts, limits, _replaced([1] * x.rank, axis, size(b, 1) if b.chance(0.5) else 1)]
        hlo(b, "real_dynamic_slice", [x, *(vector(b, entries) for entries in lists)], "f32", _open(x, axis))
    elif kind < 0.8:
        update = operand(b, _replaced(dims(b, x), axis, size(b, 0, 1)))
        hlo(b, "dynamic_update_slice", [x, update, *(scalar(b, start) for start in starts)], "f32", x.dims)
    else:
        sizes = [b.rng.randint(0, 2 if size is None else size) for size in x.dims]
        operands = [x, *(scalar(b, start) for start in starts)]
        hlo(b, "dynamic_slice", operands, "f32", tuple(sizes), array("slice_sizes", sizes))


@recipe(HLO, 2)
def pad(b: Builder) -> None:
    x = b.tensor(1, 2)
    axis, filler = b.rng.randrange(x.rank), scalar(b, 3, "f32")
    if b.chance(0.5):
        amounts = [vector(b, _replaced([0] * x.rank, axis, size(b, least, 2))) for least in (-1, -1, 0)]
        hlo(b, "dynamic_pad", [x, filler, *amounts], "f32", _open(x, axis))
    else:
        names = {"edge_padding_low": -2, "edge_padding_high": -1, "interior_padding": 0}
        lists = listed(array(name, [b.rng.randint(least, 2) for _ in x.dims]) for name, least in names.items())
        hlo(b, "pad", [x, filler], "f32", (None,) * x.rank, lists)


def steps(b: Builder, count: int, *names: str) -> str:
    return listed(array(name, [b.rng.choice([1, 1, 2, 3]) for _ in range(count)]) for name in names)


def padding(b: Builder, count: int, least: int = -1) -> str:
    amounts = [[b.rng.choice([least, 0, 0, 0, 1, 2]) for _ in range(2)] for _ in range(count)]
    return f"padding = dense<{amounts}> : tensor<{count}x2xi64>"


@recipe(HLO, 2)
def reduce_window(b: Builder) -> None:
    x = b.tensor(1, 2)
    lists = steps(b, x.rank, "window_dimensions", "window_strides", "base_dilations", "window_dilations")
    operands = [x, scalar(b, 0, "f32")]
    hlo(b, "reduce_window", operands, "f32", (None,) * x.rank, f"{lists}, {padding(b, x.rank)}", "add")


@recipe(HLO, 2)
def convolution(b: Builder) -> None:
    x = b.tensor(3, 3)
    ins, weights, outs = (b.rng.sample(labels, 3) for labels in ("bf0", "io0", "bf0"))
    feature_groups, batch_groups = b.rng.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    features = dim(b, x, ins.index("f"))
    features = features if feature_groups == 1 else compute(b, "divide", features, feature_groups)
    sizes = {"i": features, "o": size(b, 2, 2), "0": size(b, 1)}
    operands = [x, operand(b, [sizes[label] for label in weights])]
    properties = [
        f"dimension_numbers = #stablehlo.conv<[{listed(ins)}]x[{listed(weights)}]->[{listed(outs)}]>",
        f"feature_group_count = {feature_groups} : i64, batch_group_count = {batch_groups} : i64",
        steps(b, 1, "window_strides", "lhs_dilation", "rhs_dilation"),
    ]
    if b.chance(0.3):
        amounts = hlo(b, "reshape", [vector(b, [size(b), size(b, -1)])], "i32", (1, 2))
        hlo(b, "dynamic_conv", [*operands, amounts], "f32", (None,) * 3, listed(properties))
    else:
        hlo(b, "convolution", operands, "f32", (None,) * 3, listed([*properties, padding(b, 1)]))


@recipe(HLO)
def dot(b: Builder) -> None:
    x = b.tensor(1, 3)
    shared = b.rng.sample(range(x.rank), b.rng.randint(1, min(x.rank, 2)))
    y = operand(b, [*(dim(b, x, axis) for axis in shared), size(b)])
    numbers = f"lhs_contracting_dimensions = [{shared[0]}], rhs_contracting_dimensions = [0]"
    if shared[1:]:
        numbers = f"lhs_batching_dimensions = {shared[1:]}, rhs_batching_dimensions = [1], {numbers}"
    hlo(b, "dot_general", [x, y], "f32", (None,) * x.rank, f"dot_dimension_numbers = #stablehlo.dot<{numbers}>")


@recipe(HLO)
def top_k(b: Builder) -> None:
    x = b.tensor()
    operands = [x, scalar(b, size(b, 1, min(x.dims[-1] or 2, 2)))]
    results = [b.fresh(element, _open(x, x.rank - 1)) for element in ("f32", "i32")]
    call = f"stablehlo.custom_call @stablehlo.dynamic_top_k({listed(operands)})"
    b.lines.append(f"{listed(results)} = {call} : ({types(operands)}) -> ({types(results)})")
    b.pool += results
