"""Attention and rotary embedding, in the default domain and in onnxruntime's."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, ZERO, Expr, all_of, any_of, lift, maximum, product
from dimwise.dialects.onnx.node import MICROSOFT, Node, alike, divided, is_tested, onnx_rule, opset
from dimwise.rules.arithmetic.broadcasts import broadcast_to
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type
from dimwise.rules.op import Value

_HEADS = "the hidden size must be a multiple of the number of heads"
_KEYS = "the keys and values must fit the queries, and each other"
_LENGTHS = "there must be a length for each sequence of the batch"
_TOKENS = "each token must have its keys, values and gates, for each head"
_CACHE = "the cache must fit the new keys and values"


def by_heads(facts: Facts, value: Value, heads: int | None) -> Sequence[Expr]:
    """The batch, heads, length and size of a head, whether or not the heads are packed into the last dimension."""
    if value.rank == 4:
        return value.shape
    facts.rank(value, 3, "it takes three dimensions or four")
    return [value[0], lift(heads or 0), value[1], divided(facts, value[2], heads or 0, _HEADS)]


def _past_length(facts: Facts, past: Value | None, new: Sequence[Expr]) -> Expr:
    if past is None:
        return ZERO
    facts.rank(past, 4, _CACHE)
    facts.equal(past.without(2), [*new[:2], new[3]], _CACHE)
    return past[2]


def _attend(
    facts: Facts, query: Sequence[Expr], key: Sequence[Expr], value: Sequence[Expr], cache: Sequence[Value | None]
) -> Expr:
    """Returns the number of keys, with those in the cache."""
    facts.equal([key[0], key[3], *value[:3]], [query[0], query[3], *key[:3]], _KEYS)
    grouped = (query[1] == key[1]) | ((key[1] >= 1) & (query[1] % maximum(key[1], 1) == 0))
    facts.require(grouped, "the query's heads must fill whole groups")
    past = _past_length(facts, cache[0], key)
    facts.equal(past, _past_length(facts, cache[1], value), _CACHE)
    return past + key[2]


# The rules for the default domain come last, as they also serve iree-import-onnx's spelling of onnxruntime's ops.


@onnx_rule("Attention QAttention", MICROSOFT)
def projected_attention(node: Node, facts: Facts) -> None:
    x, weights = node.operands[:2]
    facts.rank(x, 3)
    facts.rank(weights, 2)
    facts.equal(x[2], weights[0], "the weights must fit the input")
    sizes = [*map(lift, node.ints("qkv_hidden_sizes", ()))] or [divided(facts, weights[1], 3, _HEADS)] * 3
    heads, past = node.int("num_heads"), node.input(8 if node.op_type == "QAttention" else 4)
    head, length = divided(facts, sizes[1], heads, _HEADS), x[1]
    if past is not None:
        facts.rank(past, 5, _CACHE)
        facts.equal(past.without(3), [2, x[0], heads, head], _CACHE)
        length = past[3] if node.int("past_present_share_buffer", 0) else past[3] + length
    node.give(facts, [*x[:2], sizes[2]], [2, x[0], heads, length, head])


@onnx_rule("MultiHeadAttention", MICROSOFT)
def multi_head_attention(node: Node, facts: Facts) -> None:
    def unpacked(value: Value) -> Sequence[Expr]:
        heads = node.int("num_heads")
        if value.rank == 3 and heads >= 1 and not is_tested(node, facts, value[2] % heads == 0, value):
            return [value[0], lift(heads), value[1], value[2] // heads]
        return value.at([0, 2, 1, 4]) if value.rank == 5 else by_heads(facts, value, heads)

    # Without keys or values of its own, an earlier input packs them.
    query, key, value = (unpacked(node.inputs(*range(count))[-1]) for count in (1, 2, 3))
    cache = [node.input(6), node.input(7)]
    length = _attend(facts, query, key, value, cache)
    if cache[0] is not None and node.input(8):  # The cache is a buffer that is filled in place.
        kept, length = cache[0][2], facts.scalar(node.operands[8]) + key[2]
    else:
        kept = length
    presents = [[*part[:2], kept, part[3]] for part in (key, value)]
    values = node.inputs(0, 1, 2)[-1]
    hidden = values[2] if values.rank == 3 else query[1] * value[3]
    node.give(facts, [query[0], query[2], hidden], *presents, [*query[:3], length])


@onnx_rule("GroupQueryAttention", MICROSOFT)
def group_query_attention(node: Node, facts: Facts) -> None:
    x, heads, groups = node.operand, node.int("num_heads"), node.int("kv_num_heads")
    facts.rank(x, 3)
    head = divided(facts, x[2], heads if node.input(1) else heads + 2 * groups, _HEADS)
    node.give(facts, [*x[:2], heads * head])
    for given in node.inputs(1, 2):
        facts.rank(given, 3)
        facts.equal([given[0], given[2]], [x[0], groups * head], _KEYS)
    if node.int("sliding_window_cache", 0) or node.int("kv_cache_bit_width", 8) < 8:
        return
    total, past = facts.scalar(node.operands[6]), ZERO
    for cache in node.inputs(3, 4):
        past = _past_length(facts, cache, [x[0], lift(groups), x[1], head])
    # A cache that is longer than the whole sequence is a buffer that is filled in place.
    present = [x[0], lift(groups), maximum(total, past), head]
    node.give(facts, [*x[:2], heads * head], present, present, [x[0], heads, x[1], total])


@onnx_rule("RotaryEmbedding", MICROSOFT)
def rotary_by_position(node: Node, facts: Facts) -> None:
    x, positions, cosines, sines = node.operands
    node.give(facts, x)
    facts.equal(cosines, sines, "there must be as many sines as cosines")
    if positions.rank == 2 and x.rank in (3, 4):
        single = (positions[0] == 1) & (positions[1] == 1)
        facts.require(single | ((positions[0] == x[0]) & (positions[1] == x[-2])), "each token must have a position")


@onnx_rule("Attention")
def attention(node: Node, facts: Facts) -> None:
    if node.has("num_heads"):
        return projected_attention(node, facts)
    packed = facts.same_rank(*node.operands[:3]) == 3
    query = by_heads(facts, node.operand, node.attr("q_num_heads", None))
    key, value = (by_heads(facts, given, node.attr("kv_num_heads", None)) for given in node.operands[1:3])
    presents = [
        [*part[:2], part[2] + _past_length(facts, node.input(i), part), part[3]] for i, part in ((4, key), (5, value))
    ]
    if opset(facts) >= 25 and not node.input(4):
        # onnxruntime runs the function that defines this version, and that broadcasts these sizes.
        broadcast_to(facts, [key[0], key[3], *value[:3]], [query[0], query[3], query[0], *key[1:3]], _KEYS)
        key, value = [query[0], *key[1:3], query[3]], [query[0], *key[1:3], value[3]]
    length = _attend(facts, query, key, value, [node.input(4), node.input(5)])
    output = [query[0], query[2], query[1] * value[3]] if packed else [*query[:3], value[3]]
    node.give(facts, output, *presents, [*query[:3], length])
    for lengths in node.inputs(6):
        broadcast_to(facts, lengths.shape, query[:1], _LENGTHS)
        facts.require(opset(facts) >= 25 or lengths[0] == query[0], _LENGTHS)
    for mask in node.inputs(3):
        broadcast_to(facts, mask[:-1], query[:3], "the mask must broadcast to the scores")
        for size in mask[-1:]:
            facts.may_need(size <= length, "the mask cannot be longer than the keys")
    return None


@onnx_rule("RotaryEmbedding")
def rotary(node: Node, facts: Facts) -> None:
    x, cosines, sines = node.operands[:3]
    if (declared := element_type(cosines)) is not None and declared.width:
        return rotary_by_position(node, facts)
    node.give(facts, x)
    batch, _, length, head = by_heads(facts, x, node.attr("num_heads", None))
    facts.equal(cosines, sines, "there must be as many sines as cosines")
    rotated = lift(node.int("rotary_embedding_dim", 0)) if node.int("rotary_embedding_dim", 0) else head
    facts.require(rotated <= head, "no more than a head can be rotated")
    positions = node.input(3)
    facts.rank(cosines, 2 if positions else 3)
    facts.equal(cosines[-1], rotated // 2, "there must be an angle for each pair that is rotated")
    broadcast_to(facts, positions.shape if positions else cosines[:2], [batch, length], "each token has a position")
    return None


@onnx_rule("LinearAttention")
def linear_attention(node: Node, facts: Facts) -> None:
    for given in node.inputs(0, 1, 2, 4, 5):
        facts.rank(given, 3)
    heads, groups, own = node.int("q_num_heads"), node.int("kv_num_heads"), node.int("v_num_heads", 0)
    batch, _, length, depth = by_heads(facts, node.operand, heads)
    key, value = node.operands[1:3]
    states = own or groups
    if states < 1:
        facts.fail(_HEADS)
    state = [batch, lift(states), depth, value[2] // states]
    # Each input that has a row for each token, with the widths that a row may have.
    rows = [(key, [groups * depth]), (value, [states * state[3]])]
    rows += [(gate, [states * depth, lift(states)]) for gate in node.inputs(4)]
    rows += [(gate, [lift(states), ONE]) for gate in node.inputs(5)]
    for past in node.inputs(3):
        facts.rank(past, 4, _CACHE)
    fitting = [alike(given[:2], [batch, length]) for given, _ in rows] + [past[0] == batch for past in node.inputs(3)]
    if facts.presumes(all_of(fitting), "the inputs of LinearAttention have one batch and one length"):
        node.give(facts, [batch, length, (own or heads) * state[3]], state, [batch, length, *state[1:]])
        for given, widths in rows:
            facts.equal(given[:2], [batch, length], _TOKENS)
            facts.require(any_of(given[2] == width for width in widths), _TOKENS)
        for past in node.inputs(3):
            facts.equal(past, state, _CACHE)
        return
    # onnxruntime has no kernel for it. It runs the function that defines it, which reshapes and broadcasts.
    facts.unportable = "the specification needs the inputs of LinearAttention to have one batch and one length"
    for past in node.inputs(3):
        broadcast_to(facts, state[:1], past[:1], _CACHE)
        rows[1] = value, [states * past[3]]
    for given, widths in rows:
        facts.require(any_of(product(given) == batch * length * width for width in widths), _TOKENS)
