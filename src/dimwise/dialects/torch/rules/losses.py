"""Losses. A `reduction` of 0 gives one loss for each element, and any other their mean or sum."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import Expr, any_of, product
from dimwise.dialects.torch.rules.axes import has_rank, replaced, unless_empty
from dimwise.dialects.torch.rules.schemas import Several, Shape, aten
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value


def _reduced(shape: Sequence[Expr], reduction: int) -> Shape:
    return () if reduction else shape


@aten("mse_loss l1_loss smooth_l1_loss huber_loss kl_div")
def pointwise(facts: Facts, x: Value, target: Value, reduction: int) -> Shape:
    return _reduced(facts.broadcast_shapes(x, target), reduction)


@aten("poisson_nll_loss")
def poisson(facts: Facts, x: Value, target: Value, log: object, full: object, eps: object, reduction: int) -> Shape:
    return pointwise(facts, x, target, reduction)


@aten("binary_cross_entropy")
def binary_cross_entropy(facts: Facts, x: Value, target: Value, weight: Value | None, reduction: int) -> Shape:
    # It broadcasts the two after it has squeezed them.
    squeezes = any_of(size == 1 for size in (*x, *target))
    for ours, theirs in zip(x[::-1], target[::-1], strict=False):
        facts.require(squeezes | (ours == theirs), "there must be a target for each input")
        facts.may_need(ours == theirs, "there must be a target for each input")
    if weight is not None:
        broadcast_to(facts, weight.shape, x.shape)
    return _reduced(x.shape, reduction)


@aten("binary_cross_entropy_with_logits")
def with_logits(
    facts: Facts, x: Value, target: Value, weight: Value | None, positive: Value | None, reduction: int
) -> Shape:
    broadcast_to(facts, x.shape, target.shape)
    if positive is not None:
        broadcast_to(facts, facts.broadcast_shapes(positive, target), x.shape)
    if weight is not None:
        broadcast_to(facts, weight.shape, target.shape)
    return _reduced(target.shape, reduction)


@aten("cosine_embedding_loss")
def cosine_embedding(facts: Facts, a: Value, b: Value, target: Value, margin: object, reduction: int) -> Shape:
    has_rank(facts, target, 0, 1)
    for x in (a, b):
        has_rank(facts, x, target.rank + 1, target.rank + 1)
    return _reduced(facts.broadcast_shapes(facts.broadcast_shapes(a, b)[:-1], target), reduction)


def _by_class(facts: Facts, x: Value, target: Value, weight: Value | None, reduction: int, soft: bool) -> Shape:
    """With `soft`, the target has a probability for each class, and otherwise the number of one."""
    has_rank(facts, x, 1)
    axis = min(x.rank - 1, 1)
    losses = replaced(x, axis)
    if weight is not None:
        facts.equal(weight, [x[axis]], "there must be a weight for each class")
    if soft:
        facts.equal(x, target, "there must be a probability for each class")
    elif x.rank == 1:
        facts.equal(product(target), 1, "there must be one target")
    else:
        facts.equal(target, losses, "there must be a target for each input")
        if x.rank not in (2, 4):
            unless_empty(facts, losses, x[1] >= 1, "there must be a class")
    return _reduced(losses, reduction)


@aten("nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward")
def nll_loss(facts: Facts, x: Value, target: Value, weight: Value | None, reduction: int) -> Several:
    return Several([_by_class(facts, x, target, weight, reduction, soft=False), ()])


@aten("cross_entropy_loss")
def cross_entropy(facts: Facts, x: Value, target: Value, weight: Value | None, reduction: int) -> Shape:
    has_rank(facts, x, 1)
    if x.rank == 1 and target.element == "unk":
        return ()
    soft = x.rank == target.rank and (x.rank > 1 or target.element not in ("si64", "ui8"))
    return _by_class(facts, x, target, weight, reduction, soft)


@aten("nll_loss_backward nll_loss2d_backward binary_cross_entropy_backward mse_loss_backward")
def loss_backward(facts: Facts, grad: object, x: Value) -> Shape:
    return x
