"""TOSA's shape values, control flow, variables, costs and older syntax."""

import io

import numpy as np
import pytest
from executors import run_iree
from support import infer, refine, results_at

import dimwise
from dimwise.hosts import bindings

V, M, S = "tensor<?xf32>", "tensor<?x?xf32>", "!tosa.shape<1>"

OLDER = """// tosa.add %a, %b {in a comment} : (
func.func @main(%x: tensor<?x?x?x3xf32>, %w: tensor<4x3x3x3xf32>) -> tensor<?x?x?x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %scale = tosa.const_shape  {values = dense<[2, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape  {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %big = tosa.resize %x, %scale, %none, %none {mode = NEAREST_NEIGHBOR, my.note = "mode = A}"}
    : (tensor<?x?x?x3xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<?x?x?x3xf32>
  %conv = tosa.conv2d %big, %w, %zero, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<?x?x?x3xf32>, tensor<4x3x3x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x?x?x4xf32>
  %relu = tosa.clamp %conv {max_val = 6.0 : f32, min_val = 0.0 : f32, nan_mode = "IGNORE"} : (tensor<?x?x?x4xf32>) -> tensor<?x?x?x4xf32>
  return %relu : tensor<?x?x?x4xf32>
}"""


def test_older_syntax_is_read_with_its_names_and_lines():
    analysis = dimwise.load(OLDER).infer(args={0: "b, h, w, 3"}, strict=True)
    assert "(b, 2*h - 3, 2*w - 3, 4)" in next(line for line in analysis.annotate().split("\n") if "%relu =" in line)
    assert analysis.costs().flops(b=1, h=4, w=5) == 2 * 5 * 7 * 4 * 27
    with pytest.raises(dimwise.ShapeError, match=":8"):
        analysis.refine(sizes={"h": 1})


def test_a_refined_model_runs_in_iree():
    refined = refine(OLDER, {0: (1, 4, 5, 3)})
    assert "?" not in refined and '"mode = A}"' in refined
    (result,) = run_iree(refined, np.ones((1, 4, 5, 3), np.float32), np.full((4, 3, 3, 3), 0.125, np.float32))
    np.testing.assert_array_equal(result, np.full((1, 5, 7, 4), 27 / 8))


def test_the_generic_format_is_read_by_a_build_without_tosa():
    dimwise.load(OLDER).infer().refine(args={0: (1, 4, 5, 3)}).write(stream := io.BytesIO(), "generic")
    ir, context = bindings.jaxlib()
    assert '"tosa.conv2d"' in str(ir.Module.parse(stream.getvalue(), context))
    assert infer(stream.getvalue())["results"] == [["1", "5", "7", "4"]]


def main(body, arguments=f"%x: {V}", result=V, before=""):
    return f"{before} func.func @main({arguments}) -> {result} {{ {body}\n return %r : {result} }}"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("add", lambda n: n + 3),
        ("sub", lambda n: n - 3),
        ("mul", lambda n: n * 3),
        ("div_floor", lambda n: n // 3),
        ("div_ceil", lambda n: -(-n // 3)),
        ("mod", lambda n: n % 3),
        ("max", lambda n: max(n, 3)),
        ("min", lambda n: min(n, 3)),
    ],
)
def test_shape_arithmetic(name, expected):
    text = main(f"""
      %n = tosa.dim %x {{axis = 0 : i32}} : ({V}) -> {S}
      %three = tosa.const_shape {{values = dense<3> : tensor<1xindex>}} : () -> {S}
      %times = tosa.{name}_shape %n, %three : ({S}, {S}) -> {S}
      %r = tosa.tile %x, %times : ({V}, {S}) -> {V}""")
    function = infer(text, strict=True)
    for n in range(1, 9):
        assert results_at(function, (n,)) == ([(n * expected(n),)] if expected(n) > 0 else None)
    refined = refine(text, {0: (7,)})
    assert f"-> tensor<{7 * expected(7)}xf32> {{" in refined and "tosa.dim" not in refined


def test_a_branch_asks_nothing_of_inputs_that_may_not_get_there():
    text = main(
        f"""%r = "tosa.cond_if"(%c, %x) ({{
          ^bb0(%a: {V}):
            %four = tosa.const_shape {{values = dense<4> : tensor<1xindex>}} : () -> {S}
            %s = tosa.reshape %a, %four : ({V}, {S}) -> {V}
            tosa.yield %s : {V}
          }}, {{
          ^bb0(%a: {V}):
            tosa.yield %a : {V}
          }}) : (tensor<i1>, {V}) -> {V}""",
        f"%x: {V}, %c: tensor<i1>",
    )
    assert results_at(infer(text, strict=True), (5,), ()) == [(5,)]
    assert "?" not in refine(text, {0: (4,)})
    assert "-> tensor<5xf32> {" in refine(text, {0: (5,)})


@pytest.mark.parametrize(("step", "size"), [("tosa.add %a, %x", 5), ("tosa.concat %a, %x {axis = 0 : i32}", 20)])
def test_loops(step, size):
    i = "tensor<i32>"
    constants = " ".join(f'%c{n} = "tosa.const"() <{{values = dense<{n}> : {i}}}> : () -> {i}' for n in (0, 1, 3))
    text = main(f"""{constants}
      %count, %r = "tosa.while_loop"(%c0, %x) ({{
      ^bb0(%i: {i}, %a: {V}):
        %more = tosa.greater %c3, %i : ({i}, {i}) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      }}, {{
      ^bb0(%i: {i}, %a: {V}):
        %j = tosa.add %i, %c1 : ({i}, {i}) -> {i}
        %b = {step} : ({V}, {V}) -> {V}
        tosa.yield %j, %b : {i}, {V}
      }}) : ({i}, {V}) -> ({i}, {V})""")
    assert results_at(infer(text, strict=True), (5,)) == [(size,)]
    assert f"-> tensor<{size}xf32> {{" in refine(text, {0: (5,)})


def test_a_variable_has_the_sizes_of_its_type_and_no_others():
    text = main(
        f"tosa.variable_write @v, %x : {M}\n %r = tosa.variable_read @v : {M}",
        f"%x: {M}",
        M,
        "tosa.variable @v : tensor<?x8xf32>",
    )
    function = infer(text, strict=True)
    assert (function["arguments"], function["results"]) == ([["s0", "8"]], [["d0", "8"]])
    assert "-> tensor<?x8xf32> {" in refine(text, {0: (3, 8)})


def test_a_custom_op_takes_a_users_rule():
    text = main(
        f'%r = tosa.custom %x {{operator_name = "f", domain_name = "", implementation_attrs = ""}} : ({V}) -> {V}'
    )
    assert infer(text)["unknown_ops"] == ["@f"]
    assert infer(text, rules=["@f: SameOperandsAndResultShape"])["results"] == [["s0"]]


def shape(name, *entries):
    values = f"dense<{list(entries)}> : tensor<{len(entries)}xindex>"
    return f"%{name} = tosa.const_shape {{values = {values}}} : () -> !tosa.shape<{len(entries)}>\n"


def test_padding_of_minus_one_is_left_open():
    pad = f"%r = tosa.pad %x, %p, %z : ({M}, !tosa.shape<4>, tensor<1xf32>) -> {M}"
    text = main(shape("p", -1, 1, 1, 1) + pad, f"%x: {M}, %z: tensor<1xf32>", M)
    assert results_at(infer(text), (3, 4), (1,)) == [(None, 6)]


def test_a_reshape_may_leave_several_sizes_to_its_type():
    body = shape("s", -(2**63), -(2**63)) + f"%r = tosa.reshape %x, %s : ({V}, !tosa.shape<2>) -> "
    assert results_at(infer(main(body + M, result=M)), (12,)) == [(None, None)]
    assert results_at(infer(main(body + "tensor<?x4xf32>", result="tensor<?x4xf32>")), (12,)) == [(3, 4)]


@pytest.mark.parametrize(
    ("op", "legal", "illegal"),
    [
        ("tosa.reverse %x {axis = 1 : i32} : (T) -> T", {0: (3, 4)}, {0: (3,)}),
        ("tosa.negate %x, %z, %z : (T, T, T) -> T", {0: (3,), 1: (1,)}, {0: (3,), 1: (3,)}),
    ],
)
def test_what_the_verifier_asks_only_once_ranks_are_known(op, legal, illegal):
    t = "tensor<*xi8>"
    text = main("%r = " + op.replace("T", t), f"%x: {t}, %z: {t}", t)
    assert "-> tensor<3x" in refine(text, legal)
    with pytest.raises(dimwise.ShapeError):
        refine(text, illegal)


def test_a_settled_branch_is_inlined_with_its_arguments():
    text = main(f"""%c = "tosa.const"() {{values = dense<false> : tensor<i1>}} : () -> tensor<i1>
      %r = "tosa.cond_if"(%c, %x) ({{
      ^bb0(%a: {V}):
        {shape("four", 4)}
        %s = tosa.reshape %a, %four : ({V}, {S}) -> tensor<4xf32>
        tosa.yield %s : tensor<4xf32>
      }}, {{
      ^bb0(%a: {V}):
        %b = tosa.abs %a : ({V}) -> {V}
        tosa.yield %b : {V}
      }}) : (tensor<i1>, {V}) -> {V}""")
    refined = refine(text, {0: (5,)})
    assert "?" not in refined and "cond_if" not in refined
    assert run_iree(refined, -np.ones(5, np.float32))[0].tolist() == [1] * 5


def test_a_variable_that_is_read_twice_is_one_weight():
    t = "tensor<100xf32>"
    reads = f"%a = tosa.variable_read @v : {t}\n %b = tosa.variable_read @v : {t}\n"
    text = main(reads + f"%r = tosa.add %a, %b : ({t}, {t}) -> {t}", "", t, f"tosa.variable @v : {t}")
    assert dimwise.load(text).infer().costs().weight_bytes() == 400
