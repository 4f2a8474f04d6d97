"""Ops with real arithmetic, at random attributes and at sizes from 0 up, against onnxruntime."""

from itertools import product
from random import Random

import numpy as np
import onnx
import pytest
from onnx_support import agree, described, model
from support import results_at

import dimwise

LENGTHS = [[(1, 2, n)] for n in range(1, 11)]


def ints(name, *values):
    return f"int64[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"


def convolution(random):
    k, s, d = random.randint(1, 4), random.randint(1, 3), random.randint(1, 2)
    pads = f"pads=[{random.randint(0, 2)}, {random.randint(0, 2)}], dilations=[{d}]"
    pads = random.choice([pads, pads, 'auto_pad="VALID"', 'auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"'])
    op = random.choice(["Conv", "ConvTranspose"])
    extra = f", output_padding=[{random.randrange(s)}]" * (op == "ConvTranspose")
    graph = f"(float[b,c,n] x, float[2,1,{k}] w) => (y) {{ y = {op}<strides=[{s}], group=2, {pads}{extra}>(x, w) }}"
    return graph, [[x, (2, 1, k)] for x in [*(x for (x,) in LENGTHS), (0, 2, 9), (1, 3, 9)]]


def pooling(random):
    k, s = random.randint(1, 5), random.randint(1, 3)
    pads = f"pads=[{random.randrange(k)}, {random.randrange(k)}], dilations=[{random.randint(1, 2)}]"
    op = random.choice(["MaxPool", "AveragePool", "LpPool"])
    pads = random.choice([pads, pads, 'auto_pad="VALID"', *['auto_pad="SAME_UPPER"'] * (k >= s)])
    node = f"{op}<kernel_shape=[{k}], strides=[{s}], ceil_mode={random.randint(0, 1)}, {pads}>(x)"
    return f"(float[b,c,n] x) => (y) {{ y = {node} }}", [*LENGTHS, [(0, 2, 9)], [(1, 2, 0)]]


def slicing(random):
    start, end = (random.choice([*range(-5, 6), 2**63 - 1, -(2**63), 2**31 - 1]) for _ in range(2))
    constants = [ints("s", start), ints("e", end), ints("a", -1), ints("t", random.choice([-2, -1, 1, 2, 3]))]
    graph = f"(float[b,n] x) => (y) <{', '.join(constants)}> {{ y = Slice(x, s, e, a, t) }}"
    return graph, [[(2, n)] for n in range(8)]


def reshaping(random):
    entries = random.sample([0, 0, -1, 1, 2, 3], random.randint(1, 3))
    zero = int(-1 not in entries and random.random() < 0.3)
    entries[2:] = [entry or 1 for entry in entries[2:]]
    graph = f"(float[m,n] x) => (y) <{ints('s', *entries)}> {{ y = Reshape<allowzero={zero}>(x, s) }}"
    return graph, [[shape] for shape in product([0, 1, 2, 3, 6], repeat=2)]


def padding(random):
    pads = ints("p", *(random.randint(-2, 3) for _ in range(2)))
    return f"(float[b,n] x) => (y) <{pads}, {ints('a', 1)}> {{ y = Pad(x, p, , a) }}", [[(2, n)] for n in range(7)]


def splitting(random):
    count = random.randint(2, 4)
    outputs = ", ".join(f"y{i}" for i in range(count))
    return f"(float[n] x) => ({outputs}) {{ {outputs} = Split<num_outputs={count}>(x) }}", [[(n,)] for n in range(12)]


def counting(random):
    start, step = random.randint(-3, 3), random.choice([-2, -1, 1, 3])
    kind = random.choice([onnx.TensorProto.INT64, onnx.TensorProto.INT32, onnx.TensorProto.FLOAT])
    casts = " ".join(f"{name}2 = Cast<to={kind}>({name})" for name in "snt")
    graph = f"<int64 s = {{{start}}}, int64 t = {{{step}}}> {{ n = Size(x) {casts} y = Range(s2, n2, t2) }}"
    return f"(float[m] x) => (y) {graph}", [[(n,)] for n in range(8)]


def computing(random):
    """A size that is computed from two others."""
    lines, names = ["a = Shape<end=1>(x)", "b = Shape<start=1>(x)"], ["a", "b", "c"]
    for i in range(4):
        op = random.choice(["Add", "Sub", "Mul", "Div", "Mod", "Mod<fmod=1>", "Max", "Min"])
        right = "c" if op.startswith(("Div", "Mod")) else random.choice(names)
        lines.append(f"v{i} = {op}({random.choice(names[-2:])}, {right})")
        names.append(f"v{i}")
    lines += ["less = Less(v3, a) size = Abs(v3) picked = Where(less, size, b) y = ConstantOfShape(picked)"]
    graph = f"(float[m,n] x) => (y) <{ints('c', random.choice([-3, 2, 3]))}> {{ {' '.join(lines)} }}"
    return graph, [[shape] for shape in product([0, 1, 2, 5], repeat=2)]


def multiplying(random):
    left, right = random.randint(1, 3), random.randint(1, 3)
    op = random.choice(["MatMul", "Add"])
    graph = f"(float[{','.join('?' * left)}] a, float[{','.join('?' * right)}] b) => (y) {{ y = {op}(a, b) }}"
    return graph, [[tuple(random.choices([0, 1, 1, 2, 2], k=rank)) for rank in (left, right)] for _ in range(15)]


@pytest.mark.parametrize(
    "make", [convolution, pooling, slicing, reshaping, padding, splitting, counting, computing, multiplying]
)
def test_sizes_and_legal_inputs_are_those_of_onnxruntime(make):
    random, ran = Random(make.__name__), 0
    for _ in range(25):
        graph, shape_sets = make(random)
        try:
            ran += agree(model(graph), shape_sets)
        except dimwise.ShapeError:
            assert make is reshaping
    assert ran > 50


@pytest.mark.parametrize("entries", ["rest, n", "m, rest", "k, rest, two", "rest, two", "n, m, rest"])
@pytest.mark.parametrize("zero", [0, 1])
def test_minus_one_beside_a_size_that_may_be_zero(entries, zero):
    sizes = "m = Shape<end=1>(x) n = Shape<start=1, end=2>(x) k = Shape<start=2>(x)"
    nodes = f"{sizes} s = Concat<axis=0>({entries}) y = Reshape<allowzero={zero}>(x, s)"
    proto = model(f"(float[?,?,?] x) => (y) <{ints('rest', -1)}, {ints('two', 2)}> {{ {nodes} }}")
    assert agree(proto, [[shape] for shape in product([2, 0, 1, 3], repeat=3)]) > 20


@pytest.mark.parametrize("scale", [2, 0.5, 1.5, 0.6, 0.7, 1 / 3, 0.9, 1.1, 2.3, 0.123456])
def test_a_resize_rounds_as_f32_does(scale):
    proto = model(f"(float[n] x) => (y) <float[1] s = {{{scale}}}> {{ y = Resize(x, , s) }}")
    sizes = [0, 1, *range(5, 200, 5), 333]
    assert agree(proto, [[(n,)] for n in sizes], exact=False, refines=0) == len(sizes)
    assert agree(proto, [[(7,)]]) == 1
    analysis = dimwise.load(proto).infer
    for n in (10, 30, 70, 90):
        expected = int(np.float32(n) * np.float32(scale))
        assert analysis(sizes={"n": n}).to_dict()["functions"]["main"]["results"] == [[str(expected)]]


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_a_resize_keeps_the_aspect_ratio(policy):
    node = f'Resize<keep_aspect_ratio_policy="{policy}">(x, , , s)'
    proto = model(f"(float[h,w] x) => (y) <{ints('s', 7, 8)}> {{ y = {node} }}")
    assert agree(proto, [[shape] for shape in product(range(1, 13), repeat=2)], exact=False) == 144
    assert agree(proto, [[(3, 5)], [(2, 2)], [(9, 4)]], refines=3) == 3


CASES = {
    "tile": ("(float[m,n] x) => (y) <int64[2] r = {2, 0}> { y = Tile(x, r) }", [(0, 1)], [(3, 2)]),
    "expand": ("(float[m,n] x) => (y) <int64[3] s = {2, 1, 3}> { y = Expand(x, s) }", [(0, 1)], [(4, 3)], [(4, 2)]),
    "top_k": ("(float[m,n] x) => (y, i) <int64[1] k = {2}> { y, i = TopK(x, k) }", [(0, 2)], [(3, 1)], [(1, 5)]),
    "gather": ("(float[m,n] x) => (y) <int64 i = {-3}> { y = Gather<axis=1>(x, i) }", [(0, 3)], [(2, 2)], [(1, 5)]),
    "blocks": ("(float[b,c,h,w] x) => (y) { y = SpaceToDepth<blocksize=2>(x) }", [(1, 1, 4, 2)], [(1, 1, 3, 2)]),
    "stft": (
        "(float[b,n,1] x) => (y) <int64 s = {3}, int64 f = {4}> { y = STFT(x, s, , f) }",
        *([(1, n, 1)] for n in (3, 4, 6, 7)),
    ),
    "lstm": (
        '(float[s,b,f] x, float[2,8,3] w, float[2,8,2] r) => (y, h) { y, h = LSTM<hidden_size=2, direction="bidirectional">(x, w, r) }',
        *([x, (2, 8, 3), (2, 8, 2)] for x in [(4, 2, 3), (1, 1, 3), (4, 2, 4)]),
    ),
    "pads as PyTorch writes them": (
        """(float[m,n] x) => (y) <int64[1] two = {2}, int64[2] pairs = {-1, 2}, int64[1] back = {-1},
            int64[1] least = {-9223372036854775807}, int64[1] first = {0}> {
            n = Shape<start=1>(x) given = Concat<axis=0>(two, n)
            zeros = ConstantOfShape<value=int64[1] {0}>(two) all = Concat<axis=0>(given, zeros)
            rows = Reshape(all, pairs) reversed = Slice(rows, back, least, first, back)
            columns = Transpose(reversed) pads = Reshape(columns, back) y = Pad(x, pads) }""",
        [(2, 0)],
        [(1, 3)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_single_ops(name):
    graph, *shape_sets = CASES[name]
    assert agree(model(graph), shape_sets, refines=9)


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (9, "Slice<starts=[1], ends=[-1], axes=[1]>(x)"),
        (9, "Pad<pads=[0, 1, 0, 2]>(x)"),
        (7, "Upsample<scales=[1.0, 2.0]>(x)"),
        (9, "TopK<k=2>(x)"),
        (11, "ReduceSum<axes=[0], keepdims=0>(x)"),
        (11, "Unsqueeze<axes=[0, -1]>(x)"),
        (11, "Split<split=[1, 3], axis=1>(x)"),
        (9, "Dropout(x)"),
    ],
)
def test_older_opsets_have_attributes_in_place_of_inputs(opset, node):
    outputs = "y, z" if node.startswith(("TopK", "Split")) else "y"
    assert agree(model(f"(float[m,n] x) => ({outputs}) {{ {outputs} = {node} }}", opset), [[(2, 4)], [(1, 4)]]) == 2


def test_an_op_that_meant_something_else_before_opset_7_has_no_rule():
    graph = "(float[2,3,4] a, float[3] b) => (y) { y = Add<broadcast=1, axis=1>(a, b) }"
    assert described(model(graph, 6))["unknown_ops"] == ["onnx.Add before opset 7"]


@pytest.mark.parametrize(
    "node", ["NonZero(x)", "Unique(x)", "Unique<axis=1>(x)", "Compress<axis=0>(x, c)", "Compress(x, c)"]
)
def test_a_size_that_data_decides_is_unknown_and_bounded(node):
    proto = model(f"(float[m,n] x, bool[k] c) => (y) {{ y = {node} }}")
    assert agree(proto, [[(3, 2), (3,)], [(1, 1), (1,)]], exact=False) == 2
    function = described(proto)
    assert None in results_at(function, (3, 2), (3,))[0]
    assert function["data_facts"]


def test_counted_positions_must_lie_in_their_table():
    proto = model("""(float[b,s] x, float[p] past, float[16,4] table) => (y) <int64 one = {1}, int64[1] first = {0}> {
        sizes = Shape(x) s = Gather(sizes, one) p = Size(past) end = Add(p, s) counted = Range(p, end, one)
        row = Unsqueeze(counted, first) positions = Expand(row, sizes) y = Gather(table, positions) }""")
    assert agree(proto, [[(2, s), (p,), (16, 4)] for s, p in product([0, 1, 9, 16, 17], [0, 7, 8, 20])]) == 10


@pytest.mark.parametrize("node", ["Pad(x, pads, , axes)", "Unsqueeze(x, axes)", "Slice(x, axes, axes, axes)"])
def test_an_axis_cannot_be_listed_twice(node):
    constants = "int64[4] pads = {1, 2, 3, 4}, int64[2] axes = {0, 0}"
    with pytest.raises(dimwise.ShapeError, match="listed twice"):
        described(model(f"(float[m,n] x) => (y) <{constants}> {{ y = {node} }}"))
