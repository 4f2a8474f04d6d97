"""Cases in which onnxruntime does not follow the specification, and exported models count on that."""

from itertools import product

import pytest
from onnx_support import Runtime, agree, described, model, op_types, refined
from support import results_at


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
