"""Ops that give the same elements, in the same order, another shape."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.algebra import ONE, Expr, choice, indicator, lift, product, total
from dimwise.dialects.torch.rules.axes import at_least_1d, axes_of, axis_of, has_rank, inserted, real_axis, replaced
from dimwise.dialects.torch.rules.schemas import Shape, Sizes, aten
from dimwise.rules.arithmetic.reshapes import reshaped, same_count
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value

RESHAPES = """
    view view_copy _unsafe_view reshape view_as reshape_as flatten.using_ints ravel unflatten.int unsqueeze
    unsqueeze_copy squeeze squeeze_copy squeeze.dim squeeze_copy.dim squeeze.dims squeeze_copy.dims atleast_1d
    atleast_2d atleast_3d prims::collapse prims::split_dim prims::squeeze
"""


@aten("view view_copy _unsafe_view reshape")
def view(facts: Facts, x: Value, size: Sizes) -> Shape:
    if not x.ranked and all(facts.surely(entry >= 0) for entry in size):
        facts.stuck = True
        return size
    return reshaped(facts, x.shape, size)


@aten("view_as reshape_as")
def view_as(facts: Facts, x: Value, other: Value) -> Shape:
    same_count(facts, x.shape, other.shape)
    return other


@aten("ravel")
def ravel(facts: Facts, x: Value) -> Shape:
    return [product(x)]


@aten("flatten.using_ints prims::collapse")
def flatten(facts: Facts, x: Value, start: int, end: int) -> Shape:
    first, last = axis_of(facts, start, x.rank), axis_of(facts, end, x.rank)
    if first > last:
        facts.fail("the first dimension to flatten comes after the last")
    return [*x[:first], product(x[first : last + 1]), *x[last + 1 :]]


@aten("unflatten.int")
def unflatten(facts: Facts, x: Value, dim: int, sizes: Sizes) -> Shape:
    axis = real_axis(facts, dim, x)
    if not sizes:
        facts.fail("there must be a size to unflatten into")
    return replaced(x, axis, *reshaped(facts, [x[axis]], sizes))


@aten("prims::split_dim")
def split_dim(facts: Facts, x: Value, dim: int, outer: Expr) -> Shape:
    return unflatten(facts, x, dim, (outer, lift(-1)))


@aten("unsqueeze unsqueeze_copy")
def unsqueeze(facts: Facts, x: Value, dim: int) -> Shape:
    return inserted(x, axis_of(facts, dim, x.rank + 1), 1)


@aten("squeeze.dim squeeze_copy.dim")
def squeeze_one(facts: Facts, x: Value, dim: int, *, op: Op) -> Shape:
    return squeeze(facts, x, [dim], op=op)


@aten("squeeze squeeze_copy squeeze.dims squeeze_copy.dims")
def squeeze(facts: Facts, x: Value, dims: Sequence[int] | None = None, *, op: Op) -> Shape:
    """The result's rank depends on the sizes, so a declared rank says how many of them are 1."""
    axes = range(x.rank) if dims is None else axes_of(facts, dims, x.rank)
    sizes = [(axis, size) for axis, size in enumerate(x) if axis not in axes or not facts.surely(size == 1)]
    unsure = [axis for axis, size in sizes if axis in axes and not facts.surely(size != 1)]
    if not unsure:
        return [size for _, size in sizes]
    dropped = len(sizes) - op.result.rank
    reason = "squeeze drops the sizes that are 1, and its result has a declared rank"
    if dropped in (0, len(unsure)):
        for axis in unsure:
            facts.require(x[axis] == 1 if dropped else x[axis] != 1, reason)
        return [size for axis, size in sizes if not dropped or axis not in unsure]
    ones = [indicator(axis in unsure and size == 1) for axis, size in sizes]
    facts.require(total(ones) == dropped, reason)
    shape = []
    for place in range(op.result.rank):
        # It is the first size that has `place` kept sizes before it, and is itself kept.
        found = sizes[min(place + max(dropped, 0), len(sizes) - 1)][1] if sizes else ONE
        for skipped in reversed(range(dropped)):
            found = choice(total(ones[: place + skipped + 1]) <= skipped, sizes[place + skipped][1], found)
        shape.append(found)
    return shape


@aten("prims::squeeze")
def squeeze_exactly(facts: Facts, x: Value, dims: Sequence[int]) -> Shape:
    axes = axes_of(facts, dims, x.rank)
    for axis in axes if x.rank else ():
        facts.equal(x[axis], 1, "a squeezed dimension must have size 1")
    return x.without(*axes)


@aten("atleast_1d")
def atleast_1d(facts: Facts, x: Value) -> Shape:
    return at_least_1d(x)


@aten("atleast_2d")
def atleast_2d(facts: Facts, x: Value) -> Sizes:
    return (ONE,) * (2 - x.rank) + x.shape


@aten("atleast_3d")
def atleast_3d(facts: Facts, x: Value) -> Sizes:
    return atleast_2d(facts, x) + (ONE,) * (x.rank < 3)


@aten("view_as_real view_as_real_copy")
def view_as_real(facts: Facts, x: Value) -> Shape:
    return [*x, 2]


@aten("view_as_complex view_as_complex_copy")
def view_as_complex(facts: Facts, x: Value) -> Shape:
    has_rank(facts, x, 1)
    facts.equal(x[-1], 2, "the last dimension holds the real and the imaginary part")
    return x[:-1]


@aten("view.dtype view_copy.dtype")
def view_as_dtype(facts: Facts, x: Value, *, op: Op) -> Shape:
    before, after = _bytes_in(x), _bytes_in(op.result)
    if before == after:
        return x
    has_rank(facts, x, 1)
    facts.require(x[-1] * before % after == 0, "the last dimension must hold a whole number of the new elements")
    return [*x[:-1], x[-1] * before // after]


def _bytes_in(value: Value) -> int:
    found = re.fullmatch(r"(complex<)?(?:[su]?i|b?f)(1|8|16|32|64)(?:E\w+)?>?", value.element or "")
    if not found:
        raise RankUnknown
    return max(int(found[2]) // 8, 1) * (2 if found[1] else 1)
