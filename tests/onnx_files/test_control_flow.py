"""Branches, loops, sequences and functions."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx_support import agree, described, model, op_types, refined, shapes_in

import dimwise

LENGTHS = [[(n, 2)] for n in (3, 0, 1, 2, 5, 6)]


def branch(name, test, source):
    """Both branches, and every such node, use the same names inside."""
    return f"""{name} = If({test}) <
        then_branch = big () => (o) <int64[2] r = {{2, 1}}> {{ ["same"] t = Tile({source}, r) o = Neg(t) }},
        else_branch = small () => (o) {{ ["same"] t = Relu({source}) o = Abs(t) }}>"""


BRANCHES = model(f"""(float[n,2] x, bool c) => (y, z) <int64 four = {{4}}> {{
    size = Size(x) big = Greater(size, four) {branch("v", "big", "x")} {branch("y", "big", "v")} {branch("z", "c", "x")} }}""")


def test_a_branch_on_sizes_gives_a_formula_and_one_on_data_does_not():
    y, z = described(BRANCHES)["results"]
    assert y == ["4*n if n >= 3 else n", "2"]
    assert "d0" in z[0]
    for flag in (True, False):
        assert agree(BRANCHES, [[*x, np.array(flag)] for x in LENGTHS], exact=False, refines=3) == 6


def test_settled_branches_are_folded_away():
    result = refined(BRANCHES, sizes={"n": 3})
    onnx.checker.check_model(result, full_check=True)
    assert op_types(result.graph) == ["Tile", "Neg", "Identity", "Tile", "Neg", "Identity", "If"]
    assert shapes_in(result.graph)["y"] == [12, 2]
    assert shapes_in(result.graph.node[-1].attribute[0].g)["o"] == [6, 2]


def test_branches_that_are_alike_each_get_their_own_shapes():
    proto = model("""(float[n] x) => (y) <int64 one = {1}> { size = Size(x) single = Equal(size, one)
        y = If(single) <else_branch = g () => (o) { o = Neg(x) }, then_branch = g () => (o) { o = Neg(x) }> }""")
    assert shapes_in(refined(proto).graph.node[-1].attribute[0].g)["o"] == ["n"]


def loop(limit, condition, body, carried="x", results="y, z"):
    return model(f"""(float[n,2] x) => ({results}) <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 three = {{3}}, bool yes = {{1}}> {{
        sizes = Shape(x) n = Gather(sizes, zero) some = Less(zero, n) {results} = Loop({limit}, {condition}, {carried}) <body = b {body}> }}""")


GROWS = "(int64 i, bool c, float[1,2] v) => (d, w, s) { d = Identity(c) w = Concat<axis=0>(v, x) s = Cast<to=1>(i) }"


@pytest.mark.parametrize(("limit", "condition"), [("three", ""), ("n", "yes"), ("three", "some")])
def test_a_counted_loop(limit, condition):
    proto = loop(limit, condition or '""', GROWS.replace("float[1,2]", "float[?,2]"))
    assert agree(proto, [x for x in LENGTHS if x[0][0]], refines=2) == 5


def test_a_loop_is_not_held_to_the_shapes_that_its_body_declares():
    assert described(loop("three", "yes", GROWS))["results"][0] == ["4*n", "2"]


@pytest.mark.parametrize("limit", ['""', "two"])
def test_a_loop_that_counts_up_to_a_size(limit):
    body = (
        """(int64 i, bool c, int64 k, v) => (d, k2, w) { k2 = Add(k, two) d = Less(k2, n) w = Concat<axis=0>(v, x) }"""
    )
    assert agree(loop(limit, "some", body, "zero, x", "k, y"), LENGTHS, refines=6) == 6


def test_a_loop_that_runs_until_a_value_is_long_enough():
    body = "(int64 i, bool c, v) => (d, w) <int64[4] p = {0, 0, 3, 0}, int64 most = {20}> { w = Pad(v, p) s = Size(w) d = Less(s, most) }"
    assert agree(loop('""', "yes", body, results="y"), [*LENGTHS, [(12, 2)]]) == 7


def test_data_decides_when_a_loop_stops():
    body = "(int64 i, bool c, v) => (d, w, s) <float ten = {10}> { w = Add(v, v) t = ReduceSum<keepdims=0>(w) d = Less(t, ten) s = Neg(w) }"
    proto = loop("three", "yes", body)
    assert described(proto)["results"] == [["n", "2"], ["d0", "n", "2"]]
    assert agree(proto, LENGTHS, exact=False) == 6


def test_a_loop_that_never_runs_says_nothing_of_what_it_would_stack():
    body = "(int64 i, bool c, v) => (d, w, s) { d = Identity(c) w = Neg(v) s = Transpose(x) }"
    assert agree(loop("n", "yes", body), LENGTHS, exact=False, refines=0) == 6


def test_a_stale_rank_in_a_subgraph_is_not_written_again():
    proto = model("""(float[n] x, int64 times) => (float[?] y) <int64[1] first = {0}> {
        y = Loop(times, , x) <body = step(int64 i, bool c, float[?] v) => (bool d, float[?,?] w) {
            d = Identity(c) w = Unsqueeze(v, first) }> }""")
    assert shapes_in(refined(proto).graph.node[0].attribute[0].g).keys().isdisjoint("vw")


def test_a_stale_shape_of_a_sequences_items_is_not_written_again():
    (output,) = refined(model("(float[n] x) => (seq(float[7]) y) { y = SequenceConstruct(x) }")).graph.output
    assert not output.type.sequence_type.elem_type.tensor_type.HasField("shape")


def test_the_opset_may_be_named_by_a_function_alone():
    function = '<domain: "local", opset_import: ["": 17]> F (v) => (w) { w = DFT<onesided=1>(v) }'
    proto = model("(float[1,m,n,1] x) => (y) { y = local.F(x) }", functions=function)
    del proto.opset_import[0]
    assert described(proto)["results"] == [["1", "m//2 + 1", "n", "2"]]


def test_scan():
    proto = model("""(float[m] start, float[k,n] x) => (last, all) {
        last, all = Scan(start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
            body = b (sum, next) => (new, out) { new = Add(sum, next) out = Concat<axis=0>(new, next) }> }""")
    assert agree(proto, [[(m,), (k, n)] for m, k, n in product([1, 3], [1, 2, 3], [1, 4])]) == 6


SEQUENCES = {
    "built": "s = SequenceConstruct(x, x) t = Concat<axis=0>(x, x) u = SequenceInsert(s, t, one) v = SequenceErase(u) y = ConcatFromSequence<axis=0>(v)",
    "split": "s = SplitToSequence<axis=1, keepdims=0>(x) y = SequenceAt(s, one)",
    "stacked": "s = SplitToSequence<axis=1>(x, one) y = ConcatFromSequence<axis=-1, new_axis=1>(s)",
    "counted": "s = SequenceConstruct(x, x, x) n = SequenceLength(s) y = Range(one, n, one)",
    "mapped": "t = Concat<axis=0>(x, x) s = SequenceConstruct(x, t) u = SequenceMap(s) <body = b (float[?,?] v) => (float[?,?] w) { w = Transpose(v) }> y = ConcatFromSequence<axis=1>(u)",
    "appended": """e = SequenceEmpty() s = Loop(three, "", e) <body = b (int64 i, bool c, v) => (d, w) { d = Identity(c) w = SequenceInsert(v, x) }>
        y = ConcatFromSequence<axis=0>(s)""",
    "optional": "o = Optional(x) y = OptionalGetElement(o)",
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequences_of_known_length(name):
    proto = model(f"(float[m,2] x) => (y) <int64 one = {{1}}, int64 three = {{3}}> {{ {SEQUENCES[name]} }}")
    assert agree(proto, [[(3, 2)], [(1, 2)]]) == 2


def test_a_sequence_of_unknown_length_is_followed_once_it_is_known():
    proto = model("(float[n,2] x) => (y) { s = SplitToSequence(x) y = ConcatFromSequence<axis=1>(s) }")
    assert described(proto)["results"] == [None]
    assert described(proto, sizes={"n": 3})["results"] == [["1", "6"]]


FUNCTIONS = """
    <domain: "local", opset_import: ["": 22]> Twice <axis> (a) => (b) { b = Concat<axis: int = @axis>(a, a) }
    <domain: "local", opset_import: ["": 22, "local": 1]> Flat (a, unused) => (b) {
        t = local.Twice<axis=0>(a) size = Size(t) first = Constant<value_ints=[0]>() shape = Unsqueeze(size, first) b = Reshape(t, shape) }"""


def test_functions_are_followed_for_each_call():
    proto = model(
        "(float[n,2] x) => (y, z) { t = local.Twice<axis=1>(x) y = local.Flat(t) z = local.Flat(x) }",
        functions=FUNCTIONS,
    )
    assert described(proto)["results"] == [["8*n"], ["4*n"]]
    assert agree(proto, [x for x in LENGTHS if x[0][0]]) == 5


def test_a_function_that_is_called_at_one_shape_is_refined_too():
    result = refined(model("(float[n,2] x) => (y) { y = local.Flat(x) }", functions=FUNCTIONS), sizes={"n": 3})
    assert op_types(result.functions[1]) == ["Twice", "Reshape"]
    assert [d.dim_value for d in result.functions[1].value_info[0].type.tensor_type.shape.dim] == [6, 2]


def test_a_function_is_left_alone_if_a_call_was_not_followed(monkeypatch):
    monkeypatch.setattr(
        "dimwise.engine.control.calls._follows", lambda context, function, operands: operands[0].static_shape == (3, 2)
    )
    result = refined(
        model("(float[3,2] x, float[5,2] v) => (y, z) { y = local.Flat(x) z = local.Flat(v) }", functions=FUNCTIONS)
    )
    assert "Size" in op_types(result.functions[1])


def test_a_function_cannot_call_itself():
    again = '<domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) }'
    with pytest.raises(dimwise.InputError, match="Again calls itself"):
        dimwise.load(model("(float[n] x) => (y) { y = local.Again(x) }", functions=again))


@pytest.mark.parametrize("node", ["Mish(x)", "Gelu(x)"])
def test_an_op_that_is_newer_than_the_rules_is_read_as_its_function(node, monkeypatch):
    monkeypatch.setattr("dimwise.hosts.onnx.reader.NEWEST_OPSET", 17)
    function = described(model(f"(float[n,2] x) => (y) {{ y = {node} }}"))
    assert function["results"] == [["n", "2"]]
    assert "onnx.Mul" in {value["op"] for value in function["values"]}
