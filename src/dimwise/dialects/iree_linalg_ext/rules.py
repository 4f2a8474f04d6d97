"""IREE's additions to linalg. Each result has the shape of its destination."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import Expr, ceildiv, maximum
from dimwise.dialects.linalg.rules.destinations import is_container, pure_on_tensors
from dimwise.dialects.linalg.rules.indexing import loop_of
from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.dialects.tm_tensor import rules as tm_tensor
from dimwise.rules.arithmetic.contractions import CONTRACTED
from dimwise.rules.facts import Facts
from dimwise.rules.integers import is_power_of_two
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule, adapts, declare, terminators
from dimwise.rules.results import any_number, result_counts
from dimwise.rules.traits import same_shape

terminators("iree_linalg_ext.yield")
declare(["iree_linalg_ext.index"])


def named(names: str) -> list[str]:
    return [f"iree_linalg_ext.{name}" for name in names.split()]


def _containers(op: Op) -> list[Value]:
    """The inputs and then the destinations, without the scalars among them."""
    return list(filter(is_container, op.operands))


def _into_destinations(op: Op, facts: Facts) -> None:
    for result, destination in zip(reversed(op.results), reversed(_containers(op)), strict=False):
        like_destination(result, destination, facts)


def _rule(names: str) -> Callable[[ShapeRule], ShapeRule]:
    def register(shapes: ShapeRule) -> ShapeRule:
        declare(named(names), _into_destinations, shapes, pure=False)
        adapts(*named(names))(pure_on_tensors)
        result_counts(*named(names))(any_number)
        return shapes

    return register


_rule("map_load map_store im2col group_mmt4d")(lambda op, facts: None)
_rule("sort")(tm_tensor.sort)
_rule("scan")(tm_tensor.scan)
_rule("topk")(tm_tensor.top_k)


def loop_sizes(op: Op, position: int) -> list[tuple[int, Expr]]:
    """The loops that index an operand directly, each with the operand's size there."""
    loops = map(loop_of, op.attr("indexing_maps")[position].results)
    return [(loop, size) for loop, size in zip(loops, op.operands[position], strict=False) if loop is not None]


@_rule("attention online_attention exp_reduction custom_op quantize_affine dequantize_affine")
def indexed(op: Op, facts: Facts) -> None:
    first: dict[int, tuple[int, Expr]] = {}
    for position in range(len(op.operands)):
        for loop, size in loop_sizes(op, position):
            other, count = first.setdefault(loop, (position, size))
            facts.equal(count, size, f"operands {other} and {position} share loop {loop}, so their sizes must match")


@_rule("gather scatter")
def slices(op: Op, facts: Facts) -> None:
    """Each row of the indices picks a slice of `whole`, and `picked` holds one such slice for each row."""
    picked, indices, *masks, whole = op.operands
    if op.name == "iree_linalg_ext.gather":
        picked, whole = whole, picked
    depth = len(op.ints("dimension_map"))
    batch = picked.rank - (whole.rank - depth)
    for value in (indices, *masks):
        facts.equal(value[:batch], picked[:batch], "there must be a row of indices for each slice")
    if indices.rank > batch:
        facts.equal(indices[batch], depth, "a row must have an index for each dimension that is indexed")
    facts.equal(picked[batch:], whole[depth:], "a slice must span the dimensions that are not indexed")


@_rule("fft")
def fft(op: Op, facts: Facts) -> None:
    same_shape(op.operands[-2:], facts, "the real and the imaginary parts must have one shape")
    length = op.operands[-1][-1]
    facts.require(is_power_of_two(maximum(length, 1)), "the length must be a power of two")


@_rule("topk_v2")
def top_k(op: Op, facts: Facts) -> None:
    (values,), indices, (best,), best_indices = op.segments()
    for pair in ([values, *indices], [best, *best_indices]):
        same_shape(pair, facts, "values and their indices must have one shape")
    axis = op.int("dimension")
    facts.equal(best.without(axis), values.without(axis), "sizes off the reduced axis must match")
    facts.require(best[axis] <= values[axis], "there cannot be more results than values")


@_rule("arg_compare")
def arg_compare(op: Op, facts: Facts) -> None:
    *sources, best, index = _containers(op)
    same_shape(sources, facts, "values and their indices must have one shape")
    for output in (best, index):
        facts.equal(output, sources[0].without(op.int("dimension")), "an output lacks just the reduced axis")


@_rule("group_matmul")
def group_matmul(op: Op, facts: Facts) -> None:
    rows, weights, ends, output = _containers(op)
    facts.equal(rows[1], weights[1], CONTRACTED)
    facts.equal(ends[0], weights[0], "each group must have its weights")
    facts.equal(output, [rows[0], weights[2]], "the output has the input's rows and the weights' columns")


@_rule("winograd.input_transform winograd.filter_transform winograd.output_transform")
def winograd(op: Op, facts: Facts) -> None:
    """The transformed value has two tile dimensions first, and its channels last. At rank 2 it is a single tile."""
    source, output = op.operands
    kernel, tile = op.int("kernel_size"), op.int("output_tile_size")
    transformed = source if op.name.endswith("output_transform") else output
    facts.equal(transformed[:2], [tile + kernel - 1] * 2, "a transformed tile has the size that the attributes give")
    if source.rank == 2:
        return
    if op.name.endswith("filter_transform"):
        axes = op.ints("kernel_dimensions")
        facts.equal(output[2:], source[2:] if axes[0] == 0 else source.at([1, 0]), "the channels stay")
        return
    image, tiled = (source, output) if op.name.endswith("input_transform") else (output, source)
    axes = op.ints("image_dimensions")
    facts.equal(tiled.at([2, 5]), image.without(*axes), "the batch and the channels stay")
    for size, count in zip(image.at(axes), tiled[3:5], strict=True):
        if image is source:
            facts.equal(count, ceildiv(size - kernel + 1, tile), "there must be just enough tiles to cover the image")
        else:
            facts.equal(size, count * tile, "the output must consist of whole tiles")
