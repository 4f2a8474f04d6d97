"""Ops whose results have sizes that depend on their operands' elements."""

from __future__ import annotations

from dimwise.algebra import Expr, choice, minimum, product, total
from dimwise.dialects.torch.rules.axes import axis_of, filled, has_rank, real_axis, replaced
from dimwise.dialects.torch.rules.schemas import Several, Shape, aten
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value

_NONZERO = "it counts the elements that are not zero"
_DISTINCT = "it counts distinct elements"


def how_many(facts: Facts, most: Expr, why: str, least: Size = 0) -> Expr:
    count = facts.unknown(why)
    facts.given((count >= least) & (count <= most), "it cannot count more elements than there are")
    return count


@aten("nonzero argwhere")
def nonzero(facts: Facts, x: Value) -> Shape:
    return [how_many(facts, product(x), _NONZERO), x.rank]


@aten("nonzero_numpy where")
def nonzero_by_axis(facts: Facts, x: Value) -> Several:
    return Several([[how_many(facts, product(x), _NONZERO)]] * max(x.rank, 1))


@aten("nonzero_static")
def nonzero_static(facts: Facts, x: Value, size: Expr) -> Shape:
    return [size, x.rank]


@aten("masked_select")
def masked_select(facts: Facts, x: Value, mask: Value) -> Shape:
    return [how_many(facts, product(facts.broadcast_shapes(x, mask)), "it counts what a mask selects")]


def _distinct(facts: Facts, among: Expr) -> Expr:
    return how_many(facts, among, _DISTINCT, least=minimum(among, 1))


@aten("unique_consecutive")
def unique_consecutive(facts: Facts, x: Value, inverse: bool, counts: bool, dim: int | None) -> Several:
    """What is returned for a result that was not asked for differs between devices."""
    if dim is None or not x.rank:
        count = _distinct(facts, product(x))
        return Several([[count], x if inverse else None, [count] if counts else None] if x.rank else [])
    axis = axis_of(facts, dim, x.rank)
    facts.require(filled(x.without(axis)), "only the dimension that it works along may be empty")
    count = _distinct(facts, x[axis])
    return Several([replaced(x, axis, count), [x[axis]] if inverse else None, [count] if counts else None])


@aten("_unique2")
def unique(facts: Facts, x: Value, sort: object, inverse: bool, counts: bool) -> Several:
    return unique_consecutive(facts, x, inverse, counts, None)


@aten("unique_dim")
def unique_dim(facts: Facts, x: Value, dim: int, sort: object, inverse: bool, counts: bool) -> Several:
    return unique_consecutive(facts, x, inverse, counts, real_axis(facts, dim, x))


@aten("bincount")
def bincount(facts: Facts, x: Value, weights: Value | None, least: Expr) -> Shape:
    has_rank(facts, x, 1, 1)
    facts.require(least >= 0, "minlength cannot be negative")
    if weights is not None:
        facts.require((x[0] == 0) | (product(weights) == x[0]), "there must be a weight for each element")
    bins = facts.unknown("it is one more than the largest element")
    facts.given(bins >= least, "there are at least minlength bins")
    return [bins]


@aten("one_hot")
def one_hot(facts: Facts, x: Value, classes: Expr) -> Shape:
    facts.require((classes == -1) | (classes >= 1), "there must be a class")
    if facts.decide(classes == -1) is False:
        return [*x, classes]
    facts.require((classes >= 1) | (product(x) >= 1), "the classes cannot be counted in an empty tensor")
    return [*x, facts.unknown("it is one more than the largest element", low=1)]


def _repeated(facts: Facts, repeats: Value, extent: Expr, output_size: Expr | None) -> Expr:
    if output_size is not None:
        return choice(extent == 0, 0, output_size)
    if repeats.contents is not None:
        return total(repeats.contents) * (extent if len(repeats.contents) == 1 else 1)
    return facts.unknown("it is the sum of the repeats")


@aten("repeat_interleave.Tensor")
def repeated_indices(facts: Facts, repeats: Value, output_size: Expr | None) -> Shape:
    has_rank(facts, repeats, 1, 1)
    return [_repeated(facts, repeats, repeats[0], output_size)]


@aten("repeat_interleave.self_Tensor")
def repeat_interleave(facts: Facts, x: Value, repeats: Value, dim: int | None, output_size: Expr | None) -> Shape:
    has_rank(facts, repeats, 0, 1)
    shape, axis = ((product(x),), 0) if dim is None else (x.shape, real_axis(facts, dim, x))
    count = product(repeats)
    facts.require((count == 1) | (count == shape[axis]), "there must be one repeat, or one for each slice")
    return replaced(shape, axis, _repeated(facts, repeats, shape[axis], output_size))


@aten("torchvision::nms")
def nms(facts: Facts, boxes: Value, scores: Value) -> Shape:
    has_rank(facts, scores, 1, 1)
    facts.equal(boxes, [scores[0], 4], "there must be a box of four coordinates for each score")
    return [how_many(facts, scores[0], "it counts the boxes that are kept")]
