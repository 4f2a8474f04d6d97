"""onnxruntime's own ops, against onnxruntime."""

import numpy as np
import pytest
from onnx_support import agree, described, model

import dimwise

SIZES = [(2, 3), (1, 1), (1, 5)]


def fused(node, inputs, outputs="y"):
    typed = ", ".join(f"{kind}[{','.join(map(str, shape))}] {name}" for name, (kind, *shape) in inputs.items())
    return model(f"({typed}) => ({outputs}) {{ {outputs} = com.microsoft.{node} }}")


X, FEATURES = ("float", "b", "s", 8), ("float", 8)
PAST = ("float", "b", 2, 4, 4)
CASES = {
    "Gelu(x)": ({"x": X}, "y"),
    "QuickGelu(x)": ({"x": X}, "y"),
    "BiasGelu(x, c)": ({"x": X, "c": FEATURES}, "y"),
    "FastGelu(x, c)": ({"x": X, "c": FEATURES}, "y"),
    "SkipLayerNormalization(x, x, c, c)": ({"x": X, "c": FEATURES}, "y, mean, scale, sum"),
    "SkipSimplifiedLayerNormalization(x, x, c)": ({"x": X, "c": FEATURES}, "y, mean, scale, sum"),
    "FusedMatMul<transB=1>(x, x)": ({"x": X}, "y"),
    "FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)": ({"x": X}, "y"),
    "Attention<num_heads=2>(x, w, c)": ({"x": X, "w": ("float", 8, 12), "c": ("float", 12)}, "y"),
    "Attention<num_heads=2, qkv_hidden_sizes=[4, 4, 6]>(x, w, c)": (
        {"x": X, "w": ("float", 8, 14), "c": ("float", 14)},
        "y",
    ),
    "Attention<num_heads=2, unidirectional=1>(x, w, c, , past)": (
        {"x": X, "w": ("float", 8, 12), "c": ("float", 12), "past": ("float", 2, "b", 2, 4, 2)},
        "y, present",
    ),
    "MultiHeadAttention<num_heads=2>(x, k, v)": ({"x": X, "k": ("float", "b", 7, 8), "v": ("float", "b", 7, 6)}, "y"),
    "MultiHeadAttention<num_heads=2>(x, k, k)": ({"x": X, "k": PAST}, "y"),
    "MultiHeadAttention<num_heads=2>(x, x, x, , , , past, past)": ({"x": X, "past": PAST}, "y, keys, values"),
    "RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>(x, at, c, c)": (
        {"x": X, "at": ("int64", "b", "s"), "c": ("float", 16, 2)},
        "y",
    ),
    "MatMulNBits<K=32, N=3, bits=4, block_size=32>(x, w, c)": (
        {"x": ("float", "b", "s", 32), "w": ("uint8", 3, 1, 16), "c": ("float", 3)},
        "y",
    ),
    "EmbedLayerNormalization(x, , words, places, , c, c)": (
        {"x": ("int32", "b", "s"), "words": ("float", 9, 8), "places": ("float", 4, 8), "c": FEATURES},
        "y, lengths",
    ),
    "DynamicQuantizeMatMul(x, w, c)": ({"x": X, "w": ("uint8", 8, 3), "c": ("float", 1)}, "y"),
    "GatherBlockQuantized<block_size=16, bits=4>(w, x, c)": (
        {"w": ("uint8", 9, 16), "x": ("int64", "b", "s"), "c": ("float", 9, 2)},
        "y",
    ),
}


@pytest.mark.parametrize("node", CASES)
def test_shapes_are_those_of_onnxruntime(node):
    inputs, outputs = CASES[node]
    shape_sets = [[tuple({"b": b, "s": s}.get(n, n) for n in shape) for _, *shape in inputs.values()] for b, s in SIZES]
    proto = fused(node, inputs, outputs)
    if node.startswith("Skip"):  # onnxruntime does not compute the statistics.
        proto.graph.node[0].output[1:3] = ["", ""]
        del proto.graph.output[1:3]
    assert agree(proto, shape_sets) >= 2


def test_a_grouped_cache_grows_with_the_mask():
    proto = model("""(float[b,s,32] q, float[b,s,16] k, float[b,1,p,16] past, int32[b] last, int64[b,t] mask) => (y, keys, values)
        <int64 one = {1}> { sizes = Shape(mask) t = Gather(sizes, one) total = Cast<to=6>(t)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(q, k, k, past, past, last, total) }""")
    shape_sets = [
        [(1, s, 32), (1, s, 16), (1, 1, p, 16), np.array([t - 1], np.int32), (1, t)]
        for s, p, t in [(3, 0, 3), (1, 4, 5), (1, 9, 5)]
    ]
    assert agree(proto, shape_sets) == 3


def test_another_domain_has_no_rule_until_one_is_given():
    proto = model("(float[n] x) => (float[5] y) { t = local.Mine(x) y = Relu(t) }")
    assert described(proto)["unknown_ops"] == ["local.Mine"]
    assert described(proto)["results"] == [None]
    assert described(proto, rules="local.Mine: Elementwise")["results"] == [["n"]]


@pytest.mark.parametrize(
    ("graph", "flops"),
    [
        ("(float[b,s,8] x, float[8,3] w) => (y) { y = MatMul(x, w) }", 2 * 2 * 5 * 8 * 3),
        ("(float[s,b] x, float[s,3] w) => (y) { y = Gemm<transA=1>(x, w) }", 2 * 2 * 5 * 3),
        ("(float[b,4,s] x, float[6,2,3] w) => (y) { y = Conv<group=2>(x, w) }", 2 * 2 * 6 * 3 * 2 * 3),
        ('(float[b,s,8] x) => (y) { y = Einsum<equation="bik,bjk->bij">(x, x) }', 2 * 2 * 5 * 5 * 8),
        ("(float[b,2,s,4] x) => (y) { y = Attention(x, x, x) }", 2 * 2 * 2 * 5 * 5 * 8),
        ("(float[b,s,8] x) => (y) { y = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x) }", 2 * 2 * 5 * 5 * 16),
    ],
)
def test_flops(graph, flops):
    assert dimwise.load(model(graph, 23)).infer().costs().flops(b=2, s=5) == flops


def test_quantised_pooling_and_selection():
    proto = model("""(uint8[1,1,h,w] x, bool[k] c) => (y) <float s = {1}, uint8 z = {0}> {
        p = com.microsoft.QLinearAveragePool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1, pads=[1,0,1,0]>(x, s, z, s, z)
        y = com.microsoft.QLinearWhere(c, p, s, z, p, s, z, s, z) }""")
    assert agree(proto, [[(1, 1, n, n), (k,)] for n in range(1, 7) for k in (1, 3)]) == 10
