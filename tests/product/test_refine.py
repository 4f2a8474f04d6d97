"""What refine does to functions, unknown ops and checks, whatever the dialect."""

import gc
import weakref

import pytest
from support import refine

import dimwise

V = "tensor<?xf32>"
DOUBLE = f"""func.func private @double(%x: {V}) -> {V} {{
  %y = stablehlo.concatenate %x, %x, dim = 0 : ({V}, {V}) -> {V}
  return %y : {V}
}}"""
TWO_CALLS = f"""func.func @main(%a: {V}, %b: {V}) -> ({V}, {V}) attributes {{my.note = "kept"}} {{
  %0 = call @double(%a) {{my.tag}} : ({V}) -> {V}
  %1 = call @double(%b) : ({V}) -> {V}
  return %0, %1 : {V}, {V}
}}
{DOUBLE}"""


def test_a_callee_is_cloned_only_for_different_shapes():
    two, one = refine(TWO_CALLS, {0: (2,), 1: (3,)}), refine(TWO_CALLS, {0: (2,), 1: (2,)})
    assert "@double(%arg0: tensor<2xf32>) -> tensor<4xf32>" in two
    assert "@double_1(%arg0: tensor<3xf32>) -> tensor<6xf32>" in two
    assert one.count("func.func") == 2 and "?" not in one + two
    assert 'my.note = "kept"' in two and "{my.tag}" in two


def test_other_functions_keep_working():
    other = f"""func.func @other(%a: {V}) -> {V} {{
      %0 = call @double(%a) : ({V}) -> {V}
      %1:2 = call @main(%0, %a) : ({V}, {V}) -> ({V}, {V})
      return %1#0 : {V}
    }}"""
    program = dimwise.load(refine(f"{TWO_CALLS}\n{other}", {0: (2,), 1: (3,)}))
    assert str(program.infer("main")).startswith("@main: (2), (3) -> (4), (6)")
    assert str(program.infer("other")).startswith("@other: (s0) -> (4*s0)")


def test_an_unknown_op_keeps_its_types_between_casts():
    text = refine(
        f"""func.func @main(%x: {V}) -> {V} {{
          %y = "my.op"(%x) : ({V}) -> {V}
          %z = arith.addf %x, %y : {V}
          return %z : {V}
        }}""",
        {0: (4,)},
    )
    assert f'"my.op"(%cast) : ({V}) -> {V}' in text
    assert f"tensor<4xf32> to {V}" in text and f"{V} to tensor<4xf32>" in text and "-> tensor<4xf32> {" in text


def test_a_check_is_not_settled_by_itself_or_by_what_follows():
    text = refine(f"""func.func @main(%a: {V}, %b: {V}) -> {V} {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : {V}
      %m = tensor.dim %b, %c0 : {V}
      %gap = arith.subi %n, %m : index
      %rest = tensor.empty(%gap) : {V}
      %left = tensor.dim %rest, %c0 : {V}
      %same = arith.cmpi eq, %left, %c0 : index
      cf.assert %same, "lengths differ"
      %sum = arith.addf %a, %b : {V}
      return %sum : {V}
    }}""")
    assert "lengths differ" in text and "arith.subi" in text and "tensor<0xf32>" not in text


SQUARE = f"""func.func @main(%x: {V}) -> tensor<?xi32> {{
  %n = stablehlo.get_dimension_size %x, dim = 0 : ({V}) -> tensor<i32>
  %square = stablehlo.multiply %n, %n : tensor<i32>
  %size = stablehlo.reshape %square : (tensor<i32>) -> tensor<1xi32>
  %r = stablehlo.dynamic_iota %size, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}}"""


@pytest.mark.parametrize("length", [50_000, 65_537])
def test_overflow_is_checked_once_sizes_are_known(length):
    assert "tensor<2116000000xi32>" in refine(SQUARE, {0: (46_000,)})
    with pytest.raises(dimwise.ShapeError, match=f"gives {length**2}, which overflows 32 bits"):
        refine(SQUARE, {0: (length,)})


def test_an_analysis_is_not_changed_by_refining():
    analysis = dimwise.load(TWO_CALLS).infer()
    before = analysis.to_dict()
    analysis.refine(args={0: "2*k"}, assume="k <= 3")
    analysis.refine(sizes={"s0": 1, "s1": 0})
    assert analysis.to_dict() == before


def test_calls_that_double_at_every_level_end_soundly():
    def function(level):
        body = f'%b = "my.op"(%x) : ({V}) -> {V}'
        if level < 40:
            body = f"%a = call @f{level + 1}(%x) : ({V}) -> {V}\n%b = call @f{level + 1}(%a) : ({V}) -> {V}"
        return f"func.func @f{level}(%x: {V}) -> {V} {{\n{body}\nreturn %b : {V}\n}}"

    text = refine("\n".join(map(function, range(41))), {0: (3,)}, entry="f0")
    assert f"@f0(%arg0: tensor<3xf32>) -> {V}" in text


def test_refining_again_and_again_keeps_nothing():
    analysis = dimwise.load("func.func @main(%a: tensor<?xf32>) -> tensor<?xf32> { return %a : tensor<?xf32> }").infer()

    def objects_after(sizes):
        for size in sizes:
            str(analysis.refine(args={0: (size,)}))
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(2000, 2005))
    assert objects_after(range(3000, 3100)) - before < 50


@pytest.mark.parametrize("declared", ["tensor<?xf32>", "tensor<*xf32>"])
def test_a_dropped_analysis_frees_its_program(declared):
    text = """func.func @main(%a: T, %n: tensor<2xi32>) -> T {
      %b = "my.filter"(%a, %n) : (T, tensor<2xi32>) -> T
      %c = arith.addf %b, %a : T
      return %c : T
    }"""
    analysis = dimwise.load(text.replace("T", declared)).infer()
    assert "my.filter" in str(analysis) and "tensor<3xf32>" in str(analysis.refine(args={0: (3,)}))
    function = weakref.ref(analysis._signatures[0].solution.frame.function)
    del analysis
    for _ in range(3):  # Each collection frees the entries of intern tables that held the next layer.
        gc.collect()
    assert function() is None


@pytest.mark.parametrize(("start", "end"), [(0, 3), (1, 1), (5, 5)])
def test_a_loop_that_goes_on_only_at_zero(start, end):
    text = """func.func @main(%a: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %start = tensor.dim %a, %c0 : tensor<?xf32>
      %end = scf.while (%i = %start) : (index) -> index {
        %going = arith.cmpi ult, %i, %c1 : index
        scf.condition(%going) %i : index
      } do {
      ^bb0(%j: index):
        %next = arith.addi %j, %c3 : index
        scf.yield %next : index
      }
      %r = tensor.empty(%end) : tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    assert f"-> tensor<{end}xf32>" in str(dimwise.load(text).infer().refine(args={0: (start,)}))
