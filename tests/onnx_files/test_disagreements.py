"""Cases in which onnxruntime does not follow the specification, and exported models count on that."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import Runtime, agree, described, model, op_types, refined, shapes_in
from support import refine, results_at

import dimwise
from fuzz.onnx.runtime import feed


@pytest.mark.parametrize("empty", ["0,0", "0,3", "3,0"])
@pytest.mark.parametrize(
    "node",
    [
        "y = Concat<axis=0>(e, x)",
        "y = Concat<axis=1>(x, e)",
        "y = Concat<axis=1>(e, x, e, x)",
        "s = SequenceConstruct(e, x) y = ConcatFromSequence<axis=0>(s)",
    ],
)
def test_a_placeholder_need_not_fit_what_it_is_joined_to(node, empty):
    proto = model(f"(float[m,n] x) => (y) <float[{empty}] e = {{}}> {{ {node} }}")
    function, runtime = described(proto), Runtime(proto)
    for shape in product([0, 1, 4], repeat=2):
        assert results_at(function, shape) == [runtime([shape])["y"].shape]


def test_a_placeholder_that_fits_leaves_the_formula_plain():
    function = described(model("(float[b,0,h] past, float[b,s,h] x) => (y) { y = Concat<axis=1>(past, x) }"))
    assert (function["results"], function["requires"]) == ([["b", "s", "h"]], [])


def test_a_shape_is_followed_past_a_placeholder():
    nodes = "s = Shape(x) t = Concat<axis=0>(e, s, e) y = ConstantOfShape(t)"
    assert described(model(f"(float[m,n] x) => (y) <int64[0] e = {{}}> {{ {nodes} }}"))["results"] == [["m", "n"]]


@pytest.mark.parametrize(("split", "shape"), [("int64 s = {1}", ["n"]), ("int64[2] s = {1, 1}", ["1", "n"])])
def test_parts_of_size_one_lose_their_axis_without_keepdims(split, shape):
    nodes = "parts = SplitToSequence<keepdims=0>(x, s) y = SequenceAt(parts, i)"
    proto = model(f"(float[2,n] x) => (y) <{split}, int64 i = {{1}}> {{ {nodes} }}")
    assert described(proto)["results"] == [shape]
    assert agree(proto, [[(2, 3)]]) == 1


def test_a_model_that_is_refined_to_an_empty_batch_still_loads():
    nodes = "b = Shape<end=1>(x) s = Concat<axis=0>(b, rest) y = Reshape<allowzero=1>(x, s)"
    proto = model(f"(float[b,2,3] x) => (y) <int64[1] rest = {{-1}}> {{ {nodes} }}")
    assert agree(proto, [[(0, 2, 3)], [(2, 2, 3)]], refines=2) == 2


@pytest.mark.parametrize("entries", ["less, rest", "less, b"])
def test_a_size_that_may_be_negative_may_stand_beside_zero(entries):
    nodes = f"b = Shape<end=1>(x) n = Shape<start=1>(x) less = Add(n, rest) s = Concat<axis=0>({entries})"
    proto = model(f"(float[b,n] x) => (y) <int64[1] rest = {{-1}}> {{ {nodes} y = Reshape<allowzero=1>(x, s) }}")
    assert agree(proto, [[shape] for shape in product(range(4), repeat=2)], refines=16) >= 4


def test_a_power_that_f64_rounds_is_not_folded():
    proto = model("(float[n] x) => (y) <int64[1] e = {39}> { s = Shape(x) y = Pow(s, e) }")
    assert agree(proto, [[(2,)], [(3,)]], refines=2) == 2
    assert op_types(refined(proto, sizes={"n": 2}).graph) == []


def test_a_scale_that_f32_holds_may_still_give_a_product_that_it_rounds():
    proto = model("(float[n] x) => (y) <float[1] s = {1.0009765625}> { y = Resize(x, , s) }")
    assert agree(proto, [[(17407,)]], exact=False) == 1
    assert agree(proto, [[(1023,)], [(1024,)]]) == 2


def at_sizes(proto, *shapes):
    """The first result's shape, on which `infer`, `refine` and the shape function must agree. None if they refuse."""
    program, args, found = dimwise.load(proto), dict(enumerate(shapes)), set()
    for ask in (
        lambda: map(int, described(proto, args=args)["results"][0]),
        lambda: shapes_in(refined(proto, args=args).graph)[proto.graph.output[0].name],
        lambda: program.infer().shape_function()(*shapes)[0],
    ):
        try:
            found.add(tuple(ask()))
        except (dimwise.ShapeError, ValueError):
            found.add(None)
    (shape,) = found
    return shape


def by_the_specification(proto, *shapes):
    try:
        return ReferenceEvaluator(proto).run(None, feed(proto, shapes))[0].shape
    except (ValueError, IndexError):
        return None


CACHE = "(float[?,?,?] past, float[?,?,?] x) => (y) { y = Concat<axis=1>(past, x) }"


def test_formulas_say_that_they_take_the_inputs_of_a_concat_to_match():
    analysis = dimwise.load(model(CACHE)).infer()
    function = analysis.to_dict()["functions"]["main"]
    assert (function["results"], function["requires"]) == ([["s0", "s1 + s4", "s2"]], [])
    (assumption,) = function["assumes"]
    assert "Concat" in assumption and f"assumes  {assumption}" in str(analysis)
    assert assumption in analysis.refine().notes[-1]
    assert not analysis.refine(args={0: (2, 3, 4), 1: (2, 1, 4)}).notes


@pytest.mark.parametrize(
    ("inputs", "options"),
    [("float[b,p,h] past, float[b,s,h] x", {}), ("float[b,2,4] past, float[c,1,4] x", {"assume": ["b > 0", "c > 0"]})],
)
def test_nothing_is_assumed_of_inputs_that_match_or_have_elements(inputs, options):
    function = described(model(f"({inputs}) => (y) {{ y = Concat<axis=1>(past, x) }}"), **options)
    assert function["results"][0][0] == "b" and not any("Concat" in text for text in function["assumes"])


def test_given_sizes_follow_onnxruntime_past_an_empty_input():
    proto = model("(float[?,?] a, float[?,?] b, float[?,?] c) => (y) { y = Concat<axis=0>(a, b, c) }")
    runtime = Runtime(proto)
    for shapes in product([(0, 1), (2, 0), (1, 2), (2, 3)], repeat=3):
        values = runtime(shapes)
        assert at_sizes(proto, *shapes) == (values and values["y"].shape), shapes


def test_a_static_model_without_its_empty_cache_loads():
    proto, shapes = model(CACHE), [(1, 0, 7), (2, 3, 4)]
    static = refined(proto, args=dict(enumerate(shapes)))
    onnx.checker.check_model(static, full_check=True)
    np.testing.assert_array_equal(Runtime(static)(shapes)["y"], Runtime(proto)(shapes)["y"])


def test_a_mismatch_is_an_error_unless_an_input_is_known_to_be_empty():
    proto = model("(float[b,p,4] past, float[b,s,5] x) => (y) { y = Concat<axis=1>(past, x) }")
    with pytest.raises(dimwise.ShapeError, match="must match, unless an input is known to be empty"):
        described(proto)
    assert described(proto, args={"past": "b,0,4", "x": "b,3,5"})["results"] == [["b", "3", "5 if b >= 1 else 4"]]
    assert described(proto, sizes={"b": 2, "p": 0, "s": 3})["results"] == [["2", "3", "5"]]


def test_nothing_is_assumed_of_an_input_that_data_may_leave_empty():
    proto = model("(float[n] x, float[m,2] t) => (y) { i = NonZero(x) f = Cast<to=1>(i) y = Concat<axis=1>(f, t) }")
    assert described(proto)["assumes"] == []
    assert agree(proto, [[np.zeros(4, "f"), (3, 2)]], exact=False, refines=0) == 1


def test_an_empty_cache_in_mlir():
    text = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %0 = "onnx.Concat"(%a, %b) {axis = 0 : si64} : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32> }"""
    assert "-> tensor<2x3xf32> {" in refine(text, {0: (0, 7), 1: (2, 3)})


@pytest.mark.parametrize(
    "node",
    [
        "Conv(x, w)",
        "Conv<strides=[3]>(x, w)",
        'Conv<strides=[2], auto_pad="SAME_UPPER">(x, w)',
        "ConvTranspose<strides=[2], pads=[2, 2]>(x, w)",
        "MaxPool<kernel_shape=[2], strides=[2]>(x)",
        "MaxPool<kernel_shape=[3], strides=[2], pads=[1, 1]>(x)",
        "LpPool<kernel_shape=[2], pads=[1, 1]>(x)",
        "AveragePool<kernel_shape=[2], pads=[1, 1], count_include_pad=1>(x)",
    ],
)
def test_a_window_is_refused_only_where_neither_runs(node):
    proto = model(f"(float[b,2,n] x, float[2,2,4] w) => (y) {{ y = {node} }}")
    runtime, only_specified = Runtime(proto), 0
    for n in range(6):
        shapes = [(1, 2, n), (2, 2, 4)]
        values, specified = runtime(shapes), by_the_specification(proto, *shapes)
        assert at_sizes(proto, *shapes) == (values["y"].shape if values else specified), n
        if values or specified:
            warnings = dimwise.load(proto).infer(sizes={"b": 1, "n": n}).diagnostics
            assert [warning.code for warning in warnings] == ["unportable"] * (not values)
            only_specified += not values
    assert only_specified


@pytest.mark.parametrize(("stride", "n", "warns"), [(2, 1, True), (3, 1, False), (2, 2, False), (1, 2, False)])
def test_an_empty_pooling_that_onnx_infers_wrongly_is_warned_of(stride, n, warns):
    proto = model(
        f"(float[1,1,{n}] x) => (y) {{ y = AveragePool<kernel_shape=[3], strides=[{stride}], ceil_mode=1>(x) }}"
    )
    real = Runtime(proto)([(1, 1, n)])["y"].shape
    assert at_sizes(proto, (1, 1, n)) == real
    assert (shapes_in(onnx.shape_inference.infer_shapes(proto).graph)["y"] != list(real)) == warns
    assert [warning.code for warning in dimwise.load(proto).infer().diagnostics] == ["unportable"] * warns


def test_the_mean_of_nothing_but_padding_is_refused():
    proto = model("(float[b,2,n] x) => (y) { y = AveragePool<kernel_shape=[2], pads=[1, 1]>(x) }")
    assert Runtime(proto)([(1, 2, 0)]) is None
    assert np.isnan(ReferenceEvaluator(proto).run(None, feed(proto, [(1, 2, 0)]))[0]).all()
    assert at_sizes(proto, (1, 2, 0)) is None


def scan(declared, nodes):
    return f"y, z = Scan(a, b) <num_scan_inputs=1, body=g(float[2] s, float[2] x) => ({declared}) {{ {nodes} }}>"


LINEAR = 'y, z = LinearAttention<q_num_heads=2, kv_num_heads=2, update_rule="linear">(a, b, c)'
ONLY_IN_ONNXRUNTIME = [
    (22, "y = DFT<onesided=1>(a)", [(1, 6, 2)]),
    (22, "s = Constant<value_int=2>() y = STFT(a, s, b)", [(0, 8, 1), (0,)]),
    (22, "p = Cast<to=2>(a) q = Cast<to=2>(b) y = ConvInteger(p, q)", [(1, 1, 3, 3), (1, 1, 0, 2)]),
    (22, "y = GroupNormalization<num_groups=2>(a, b, b)", [(3, 1, 0, 2), (4,)]),
    (22, "y = GroupNormalization<num_groups=2>(a, b, b)", [(3, 4, 2), (1, 4)]),
    (22, "p = Cast<to=9>(b) y = Compress(a, p)", [(3, 2), (1, 3)]),
    (22, "y = com.microsoft.MultiHeadAttention<num_heads=2>(a, b, c)", [(0, 3, 8), (0, 7, 8), (0, 7, 1)]),
    (22, scan("float[2] t, u", "t = Neg(s) u = ReduceSum(x)"), [(2,), (3, 5)]),
    (22, scan("float[2] t, u", "t = Add(s, x) u = Neg(t)"), [(1,), (1, 2)]),
    (27, LINEAR, [(2, 4, 8), (1, 8, 8), (2, 4, 8)]),
]


@pytest.mark.parametrize(("opset", "nodes", "shapes"), ONLY_IN_ONNXRUNTIME)
def test_sizes_that_onnxruntime_does_not_test(opset, nodes, shapes):
    inputs = [f"float[{','.join('?' * len(shape))}] {name}" for name, shape in zip("abc", shapes, strict=False)]
    proto = model(f"({', '.join(inputs)}) => (y) {{ {nodes} }}", opset)
    (found,) = results_at(described(proto, args=dict(enumerate(shapes))), *shapes)
    expected = Runtime(proto)(shapes)["y"].shape
    assert found == expected or (found in (None, (None,)) and ("Compress" in nodes or nodes == LINEAR))


def test_a_scan_is_held_to_the_outputs_that_its_body_declares():
    proto = model(
        f"(float[m] a, float[n,k] b) => (y, z) {{ {scan('float[2] t, float[2] u', 't = Neg(s) u = Neg(x)')} }}"
    )
    assert agree(proto, [[(m,), (3, k)] for m, k in product([2, 3], repeat=2)]) == 1


def test_a_static_model_that_slices_backward_to_the_far_end_loads():
    constants = "int64[1] last = {-1}, int64[1] far = {2147483647}, int64[1] axis = {0}"
    proto = model(f"(float[n] x) => (y) <{constants}> {{ t = Slice(x, last, far, axis, last) y = Add(t, x) }}")
    assert agree(proto, [[(3,)]]) == 1
