"""StableHLO's gathers, scatters, sorts and bounded dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fuzz.generator.builder import HLO, Builder, Size, Value, listed, parameters, recipe, static, types, with_types
from fuzz.generator.hlo_sizes import array, compare, compute, dim, dims, hlo, integer, scalar, size, vector
from fuzz.generator.hlo_tensors import loose, operand, padding, steps
from fuzz.generator.regions import begin, finish


def _region(b: Builder, elements: Sequence[str], name: str) -> None:
    """Takes two scalars of each element type. It combines each pair, or compares the first."""
    lefts, rights = ([b.fresh(element, ()) for element in elements] for _ in range(2))
    pairs = list(zip(lefts, rights, strict=True))
    b.lines.append(f"^bb0({parameters([v for pair in pairs for v in pair] if name.isupper() else lefts + rights)}):")
    with b.scope():
        results = (
            [compare(b, name, *pairs[0])] if name.isupper() else [hlo(b, name, p, p[0].element, ()) for p in pairs]
        )
    b.lines.append(f"stablehlo.return {with_types(results)}")


def _with_regions(
    b: Builder, name: str, operands: Sequence[Value], wanted: Sequence[Value], properties: str, *bodies: str
) -> list[Value]:
    results = begin(b, wanted, f'"stablehlo.{name}"({listed(operands)}) ({{')
    for position, body in enumerate(bodies):
        b.lines += ["}, {"] * bool(position)
        _region(b, [value.element for value in wanted], body)
    b.lines.append(f"}}) {{{properties}}} : ({types(operands)}) -> ({types(wanted)})")
    finish(b, results)
    return results


def _loosened(b: Builder, values: Sequence[Value]) -> list[Value]:
    return [Value("", value.element, loose(b, value.dims)) for value in values]


class _Indexing(NamedTuple):
    """What a gather and a scatter share. `spanned` are the operand's axes that its windows keep."""

    indices: Value
    batch: list[Size]
    spanned: list[int]
    window_axes: list[int]
    lists: list[list[int]]
    vector_axis: int

    def combined(self, window: Sequence[Size]) -> list[Size]:
        batch, rest = iter(self.batch), iter(window)
        return [next(rest if axis in self.window_axes else batch) for axis in range(len(self.batch) + len(window))]

    def numbers(self, names: str) -> str:
        pairs = zip(names.split(), [self.window_axes, *self.lists], strict=True)
        return listed([*(f"{name} = {axes}" for name, axes in pairs if axes), f"index_vector_dim = {self.vector_axis}"])


def _indexing(b: Builder, x: Value) -> _Indexing:
    axes = b.rng.sample(range(x.rank), x.rank)
    paired = [axes.pop()] if x.rank > 1 and b.chance(0.35) else []
    mapped, dropped = axes[: b.rng.randint(1, len(axes))], sorted(axis for axis in axes if b.chance(0.4))
    batch = [size(b, 1) for _ in range(b.rng.randrange(2))]
    partners = [b.rng.randint(0, len(batch)) for _ in paired]
    for axis, partner in zip(paired, partners, strict=True):
        batch.insert(partner, dim(b, x, axis) if b.chance(0.8) else integer(b))
    implicit = bool(batch) and len(mapped) == 1 and b.chance(0.5)
    at = len(batch) if implicit else b.rng.randint(0, len(batch))
    sizes = batch if implicit else [*batch[:at], len(mapped), *batch[at:]]
    counted = f"iota_dimension = {b.rng.randrange(len(sizes))} : i64"
    indices = hlo(b, "dynamic_iota", [vector(b, sizes)], "i32", static(sizes), counted)
    spanned = sorted(set(axes) - set(dropped))
    window_axes = sorted(b.rng.sample(range(len(batch) + len(spanned)), len(spanned)))
    lists = [dropped, paired, [partner + (partner >= at) for partner in partners], mapped]
    return _Indexing(indices, batch, spanned, window_axes, lists, at)


@recipe(HLO, 2)
def gather(b: Builder) -> None:
    x = b.tensor(1, 3)
    plan, fixed = _indexing(b, x), b.chance(0.4)

    def length(axis: int) -> Size:
        if fixed:
            return b.rng.randint(0, 2 if (room := x.dims[axis]) is None else room)
        return dim(b, x, axis) if b.chance(0.7) else size(b, 0, 1)

    sizes = [length(axis) if axis in plan.spanned else 1 for axis in range(x.rank)]
    names = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map"
    numbers = f"dimension_numbers = #stablehlo.gather<{plan.numbers(names)}>"
    shape = loose(b, plan.combined([sizes[axis] for axis in plan.spanned]))
    if fixed:
        hlo(b, "gather", [x, plan.indices], "f32", shape, f"{numbers}, {array('slice_sizes', sizes)}")
    else:
        hlo(b, "dynamic_gather", [x, plan.indices, vector(b, sizes)], "f32", shape, numbers)


_SCATTER = (
    "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims "
    "scatter_dims_to_operand_dims"
)


@recipe(HLO, 2)
def scatter(b: Builder) -> None:
    x = b.tensor(1, 3)
    plan, values = _indexing(b, x), [x, b.partner(x.dims) or x][: b.rng.choice([1, 1, 2])]
    window = [dim(b, x, axis) if b.chance(0.6) else size(b, 0, 1) for axis in plan.spanned]
    updates = [operand(b, plan.combined(window)) for _ in values]
    numbers = f"scatter_dimension_numbers = #stablehlo.scatter<{plan.numbers(_SCATTER)}>"
    _with_regions(b, "scatter", [*values, plan.indices, *updates], _loosened(b, values), numbers, b.word("add maximum"))


@recipe(HLO)
def select_and_scatter(b: Builder) -> None:
    x = b.tensor(1, 2)
    windows, zero = (
        f"{steps(b, x.rank, 'window_dimensions', 'window_strides')}, {padding(b, x.rank, 0)}",
        scalar(b, 0, "f32"),
    )
    free = (None,) * x.rank
    source = b.partner(free) or hlo(b, "reduce_window", [x, zero], "f32", free, windows, "add")
    _with_regions(b, "select_and_scatter", [x, source, zero], _loosened(b, [x]), windows, "GE", "add")


@recipe(HLO)
def sort(b: Builder) -> None:
    x = b.tensor()
    values = [x, b.partner(x.dims) or x][: b.rng.randint(1, 2)]
    properties = f"dimension = {b.rng.randrange(-x.rank, x.rank)} : i64, is_stable = true"
    _with_regions(b, "sort", values, _loosened(b, values), properties, b.word("LT GT"))


@recipe(HLO)
def reduce_two(b: Builder) -> None:
    x = b.tensor()
    axis, zero = b.rng.randrange(x.rank), scalar(b, 0, "f32")
    wanted = [Value("", "f32", loose(b, x.dims[:axis] + x.dims[axis + 1 :])) for _ in range(2)]
    _with_regions(b, "reduce", [x, b.partner(x.dims) or x, zero, zero], wanted, array("dimensions", [axis]), "add")


@recipe(HLO)
def dynamic_window(b: Builder) -> None:
    """JAX's custom call for a window whose sizes are symbolic."""
    x, name = b.tensor(1, 2), b.label("@sum")
    reducer = Builder(b.rng, b.families, b)
    reducer.arguments = [b.fresh("f32", ()) for _ in range(2)]
    b.functions.append(reducer.function(f"private {name}", [hlo(reducer, "add", reducer.arguments, "f32", ())]))
    lists = [vector(b, [size(b, 1) if b.chance(share) else 1 for _ in x.dims]) for share in (0.8, 0.4, 0.2, 0.2)]
    amounts = vector(b, [size(b, -1, 2) if b.chance(0.4) else 0 for _ in range(2 * x.rank)])
    operands = [x, scalar(b, 0, "f32"), *lists, hlo(b, "reshape", [amounts], "i32", (x.rank, 2))]
    properties = (
        f'call_target_name = "stablehlo.dynamic_reduce_window", called_computations = [{name}], api_version = 2 : i32'
    )
    hlo(b, "custom_call", operands, "f32", (None,) * x.rank, properties)


@recipe(HLO, 2)
def moved_sizes(b: Builder) -> None:
    """A vector of sizes that is sorted, scattered into or gathered from."""
    sizes, kind = vector(b, [size(b) for _ in range(3)]), b.word("sort scatter gather")
    places = hlo(b, "reshape", [vector(b, [size(b, -1), size(b)])], "i32", (2, 1))
    if kind == "sort":
        (sizes,) = _with_regions(b, kind, [sizes], [sizes], "dimension = 0 : i64, is_stable = true", b.word("LT GT"))
    elif kind == "scatter":
        numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        operands = [sizes, places, vector(b, [size(b), size(b)])]
        (sizes,) = _with_regions(
            b, kind, operands, [sizes], f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>", "add"
        )
    else:
        numbers = "collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1"
        properties = f"dimension_numbers = #stablehlo.gather<{numbers}>, {array('slice_sizes', [1])}"
        sizes = hlo(b, kind, [sizes, places], "i32", (2,), properties)
    at = b.rng.randrange(2)
    lists = listed([array("start_indices", [at]), array("limit_indices", [at + 1]), array("strides", [1])])
    hlo(b, "reshape", [hlo(b, "slice", [sizes], "i32", (1,), lists)], "i32", ())


@recipe(HLO, 3)
def bounded(b: Builder) -> None:
    if b.open and b.chance(0.3):
        shape = (None, *b.random_shape(b.rng.randrange(2)))
        b.given(Value("", "f32", shape, (b.rng.randint(2, 8), *[None] * (len(shape) - 1))))
    x = b.tensor()
    axis = b.rng.randrange(x.rank)
    bounds = list(x.bounds or [None] * x.rank)
    bounds[axis] = bounds[axis] if x.dims[axis] is None else x.dims[axis]
    wanted = size(b, 0, 2)
    if b.chance(0.5):
        wanted = compute(b, "minimum", wanted, bounds[axis] or dims(b, x)[axis])
    shape = tuple(None if i == axis else n for i, n in enumerate(x.dims))
    kind, operands = Value("", "f32", shape, tuple(bounds) if b.chance(0.8) else ()), [x, scalar(b, wanted)]
    b.define(
        f'"stablehlo.set_dimension_size"({listed(operands)}) {{dimension = {axis} : i64}} : ({types(operands)}) -> $T',
        kind,
    )
