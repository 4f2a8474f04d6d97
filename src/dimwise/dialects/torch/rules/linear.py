"""Matrix products, attention and linear algebra."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from dimwise.algebra import ONE, Expr, minimum
from dimwise.dialects.torch.rules.axes import axes_of, axis_of, filled, has_length, has_rank, has_shape
from dimwise.dialects.torch.rules.schemas import Several, Shape, aten
from dimwise.rules.arithmetic import contractions
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.arithmetic.contractions import CONTRACTED
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value

DETERMINANTS = "linalg_det linalg_slogdet logdet"
OF_SQUARES = "inverse linalg_inv linalg_inv_ex linalg_cholesky linalg_cholesky_ex linalg_matrix_exp matrix_exp"
EIGENVALUES = "linalg_eigh linalg_eig linalg_eigvals linalg_eigvalsh"
_ADDED = "what is added must broadcast to the product"


@aten("matmul")
def matmul(facts: Facts, a: Value, b: Value) -> Sequence[Expr]:
    return contractions.matmul(facts, a.shape, b.shape)


def _of_ranks(facts: Facts, a: Value, left: int, b: Value, right: int) -> Sequence[Expr]:
    has_rank(facts, a, left, left)
    has_rank(facts, b, right, right)
    return matmul(facts, a, b)


@aten("mm _int_mm _scaled_mm _scaled_mm_v2")
def mm(facts: Facts, a: Value, b: Value) -> Sequence[Expr]:
    return _of_ranks(facts, a, 2, b, 2)


@aten("mv")
def mv(facts: Facts, a: Value, b: Value) -> Sequence[Expr]:
    return _of_ranks(facts, a, 2, b, 1)


@aten("dot vdot")
def dot(facts: Facts, a: Value, b: Value) -> Sequence[Expr]:
    return _of_ranks(facts, a, 1, b, 1)


@aten("bmm")
def bmm(facts: Facts, a: Value, b: Value) -> Sequence[Expr]:
    for x in (a, b):
        has_rank(facts, x, 3, 3)
    facts.equal(a[0], b[0], "the batch sizes must match")
    facts.equal(a[2], b[1], CONTRACTED)
    return a[0], a[1], b[2]


def _added(facts: Facts, x: Value, shape: Sequence[Expr]) -> Shape:
    broadcast_to(facts, x.shape, shape, _ADDED)
    return shape


@aten("addmm _addmm_activation")
def addmm(facts: Facts, x: Value, a: Value, b: Value) -> Shape:
    return _added(facts, x, mm(facts, a, b))


@aten("addmv")
def addmv(facts: Facts, x: Value, a: Value, b: Value) -> Shape:
    return _added(facts, x, mv(facts, a, b))


@aten("baddbmm")
def baddbmm(facts: Facts, x: Value, a: Value, b: Value) -> Shape:
    return _added(facts, x, bmm(facts, a, b))


@aten("addbmm")
def addbmm(facts: Facts, x: Value, a: Value, b: Value) -> Shape:
    return _added(facts, x, bmm(facts, a, b)[1:])


@aten("outer")
def outer(facts: Facts, a: Value, b: Value) -> Shape:
    for x in (a, b):
        has_rank(facts, x, 1, 1)
    return a[0], b[0]


@aten("inner")
def inner(facts: Facts, a: Value, b: Value) -> Shape:
    if not (a.rank and b.rank):
        return a.shape + b.shape
    facts.equal(a[-1], b[-1], CONTRACTED)
    return a[:-1] + b[:-1]


@aten("kron")
def kron(facts: Facts, a: Value, b: Value) -> Shape:
    return [m * n for m, n in zip_longest(a[::-1], b[::-1], fillvalue=ONE)][::-1]


@aten("linear")
def linear(facts: Facts, x: Value, weight: Value, bias: Value | None) -> Shape:
    has_rank(facts, weight, 1, 2)
    shape = contractions.matmul(facts, x.shape, weight[::-1])
    if bias is not None and bias.rank <= 1:
        broadcast_to(facts, bias.shape, shape or [ONE], _ADDED)
    elif bias is not None:
        # The batch axes may or may not have been flattened by the time that it is added.
        broadcast_to(facts, bias[-1:], shape or [ONE], _ADDED)
    return shape


@aten("bilinear")
def bilinear(facts: Facts, a: Value, b: Value, weight: Value, bias: Value | None) -> Shape:
    has_rank(facts, weight, 3, 3)
    has_rank(facts, a, 1)
    facts.equal(a[-1], weight[1], CONTRACTED)
    facts.equal(b, [*a[:-1], weight[2]], "the inputs must have the same batch sizes, and fit the weight")
    has_shape(facts, bias, weight[:1], "the bias")
    facts.require(filled(weight[1:]), "an input cannot be without features")
    return [*a[:-1], weight[0]]


@aten("_trilinear")
def trilinear(
    facts: Facts,
    a: Value,
    b: Value,
    c: Value,
    new_a: Sequence[int],
    new_b: Sequence[int],
    new_c: Sequence[int],
    summed: Sequence[int],
) -> Shape:
    """Each size is that of the last operand that has the axis."""
    rank, sizes = a.rank + len(new_a), dict[int, Expr]()
    for x, new in ((a, new_a), (b, new_b), (c, new_c)):
        has_rank(facts, x, rank - len(new), rank - len(new))
        sizes.update(zip(sorted(set(range(rank)) - set(axes_of(facts, new, rank))), x, strict=True))
    dropped = axes_of(facts, summed, rank)
    return [sizes.get(axis, 0) for axis in range(rank) if axis not in dropped]


@aten("einsum")
def einsum(facts: Facts, equation: str, tensors: list[Value]) -> Shape | None:
    return contractions.einsum(facts, equation, tensors)


@aten("tensordot")
def tensordot(facts: Facts, a: Value, b: Value, dims_a: Sequence[int], dims_b: Sequence[int]) -> Shape:
    left, right = axes_of(facts, dims_a, a.rank), axes_of(facts, dims_b, b.rank)
    has_length(facts, right, len(left), "the second list of dimensions")
    if left and not (a.rank and b.rank):
        raise RankUnknown
    facts.broadcast_shapes(a.at(left), b.at(right))
    return [*a.without(*left), *b.without(*right)]


@aten("cdist _cdist_forward")
def cdist(facts: Facts, a: Value, b: Value) -> Shape:
    for x in (a, b):
        has_rank(facts, x, 2)
    return contractions.matmul(facts, a.shape, [*b[:-2], b[-1], b[-2]])


@aten("linalg_cross")
def cross(facts: Facts, a: Value, b: Value, dim: int) -> Shape:
    has_rank(facts, a, 1)
    axis = axis_of(facts, dim, facts.same_rank(a, b))
    for x in (a, b):
        facts.equal(x[axis], 3, "a cross product is of vectors of 3 elements")
    return facts.broadcast_shapes(a, b)


def _square(facts: Facts, x: Value) -> None:
    has_rank(facts, x, 2)
    facts.equal(x[-2], x[-1], "the matrices must be square")


@aten(DETERMINANTS)
def determinant(facts: Facts, x: Value) -> Shape:
    _square(facts, x)
    return x[:-2]


@aten("_linalg_det")
def determinant_with_factors(facts: Facts, x: Value) -> Several:
    return Several([determinant(facts, x), x, x[:-1]])


@aten(OF_SQUARES)
def of_square(facts: Facts, x: Value) -> Several:
    return Several([x, determinant(facts, x)])


@aten("linalg_qr")
def qr(facts: Facts, x: Value, mode: str) -> Several:
    has_rank(facts, x, 2)
    *batch, rows, columns = x
    inner = rows if mode == "complete" else minimum(rows, columns)
    return Several([[0] if mode == "r" else [*batch, rows, inner], [*batch, inner, columns]])


@aten("linalg_svd")
def svd(facts: Facts, x: Value, full: bool) -> Several:
    has_rank(facts, x, 2)
    *batch, rows, columns = x
    inner = minimum(rows, columns)
    return Several(
        [[*batch, rows, rows if full else inner], [*batch, inner], [*batch, columns if full else inner, columns]]
    )


@aten(EIGENVALUES)
def eigenvalues(facts: Facts, x: Value) -> Several:
    _square(facts, x)
    return Several([x[:-1], x])


@aten("quantized::linear")
def packed_linear(facts: Facts, x: Value, *, op: Op) -> None:
    has_rank(facts, x, 1)
    facts.equal(op.result.without(-1), x[:-1])
