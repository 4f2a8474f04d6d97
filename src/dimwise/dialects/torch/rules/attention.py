"""Attention."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from dimwise.algebra import ONE, Cond, Expr, broadcastable, choice
from dimwise.dialects.torch.rules.axes import filled, has_rank
from dimwise.dialects.torch.rules.schemas import Several, Shape, Sizes, aten
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value

ATTENTION = "scaled_dot_product_attention"
FUSED_ATTENTION = """
    _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention
    _scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention ::hop_flex_attention
"""
_FEATURES = "queries and keys must have the same size"
_LENGTHS = "there must be a value for each key"


@aten(ATTENTION)
def attention(facts: Facts, query: Value, key: Value, value: Value, mask: Value | None, *, op: Op) -> Shape:
    """Without queries or values, it gives zeros in the batch shape of the queries before it has checked anything."""
    for x in (query, key, value):
        has_rank(facts, x, 2)
    idle = ~filled([query[-2], *value])
    if max(key.rank, value.rank) > query.rank:
        facts.require(~idle, "without queries or values, the result would have a lower rank")
    keys, values = key[:-2], value[:-2]
    if len(op.operands) > 7 and (grouped := facts.decide(facts.scalar(op.operands[7]) != 0)) is not False:
        if grouped is None:
            raise RankUnknown
        keys, values = (_shared_heads(facts, idle, query, x) for x in (key, value))
    facts.require(idle | (query[-1] == key[-1]), _FEATURES)
    facts.require(idle | (key[-2] == value[-2]), _LENGTHS)
    batch = _broadcast(facts, idle, query[:-2], keys)
    if mask is not None:
        scores, reason = (*batch, query[-2], key[-2]), "the mask must broadcast to the scores"
        facts.require(idle | (mask.rank <= len(scores)), reason)
        for size, wanted in zip(mask[::-1], scores[::-1], strict=False):
            facts.require(idle | (size == 1) | (size == wanted), reason)
    batch = _broadcast(facts, idle, batch, values)
    own = (ONE,) * (len(batch) + 2 - query.rank) + query[:-2]
    if not facts.surely(~idle):
        batch = tuple(a if a is b else choice(idle, a, b) for a, b in zip(own, batch, strict=True))
    return [*batch, query[-2], value[-1]]


def _broadcast(facts: Facts, idle: Cond, ours: Sequence[Expr], theirs: Sequence[Expr]) -> Sizes:
    """The common shape where the op is not idle."""
    common = []
    for a, b in zip_longest(ours[::-1], theirs[::-1], fillvalue=ONE):
        if a is b or a is ONE or b is ONE or facts.surely(~idle):
            common.append(facts.broadcast(a, b))
        else:
            facts.require(idle | broadcastable(a, b), "the batch sizes must be equal, or one of them 1")
            common.append(choice(a == 1, b, a))
    return tuple(common[::-1])


def _shared_heads(facts: Facts, idle: Cond, query: Value, x: Value) -> Sizes:
    """The batch sizes of keys or values, once each of their heads is repeated for its group of queries."""
    has_rank(facts, query, 3)
    has_rank(facts, x, 3)
    facts.require(idle | ((x[-3] >= 1) & (query[-3] % x[-3] == 0)), "its heads must divide the queries' heads")
    return (*x[:-3], query[-3])


@aten(FUSED_ATTENTION)
def fused_attention(facts: Facts, query: Value, key: Value, value: Value) -> Several:
    """The other results are padded as the kernel sees fit."""
    for x in (query, key, value):
        has_rank(facts, x, 4, 4)
    facts.equal(query[-1], key[-1], _FEATURES)
    facts.equal(key[-2], value[-2], _LENGTHS)
    return Several([[*query[:-1], value[-1]]])


@aten("::onnx.rotary_embedding")
def rotary_embedding(facts: Facts, x: Value) -> Shape:
    return x
