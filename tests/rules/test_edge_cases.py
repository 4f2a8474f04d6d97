"""Sizes that pass through wrapping integers, floats, bounds and unknown ranks."""

import numpy as np
import pytest
from executors import run_xla
from support import infer, refine, results_at

VECTOR = "tensor<?xf32>"


def counted(body, element="i32"):
    """The result is as long as `%count`, which `body` computes from `%n`, the length of the argument."""
    return f"""
    func.func @main(%x: {VECTOR}) -> {VECTOR} {{
      %length = stablehlo.get_dimension_size %x, dim = 0 : ({VECTOR}) -> tensor<i32>
      %n = stablehlo.convert %length : (tensor<i32>) -> tensor<{element}>
      {body}
      %signed = stablehlo.convert %count : (tensor<{element}>) -> tensor<i32>
      %shape = stablehlo.reshape %signed : (tensor<i32>) -> tensor<1xi32>
      %r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> {VECTOR}
      return %r : {VECTOR}
    }}"""


def test_adding_the_greatest_unsigned_number_takes_one_away():
    text = counted(
        """%k = stablehlo.constant dense<4294967295> : tensor<ui32>
        %count = stablehlo.add %n, %k : tensor<ui32>""",
        "ui32",
    )
    assert [results_at(infer(text), (n,)) for n in (0, 1, 5)] == [None, [(0,)], [(4,)]]
    assert "-> tensor<4xf32>" in refine(text, {0: (5,)})


def test_a_size_added_to_the_greatest_integer_wraps():
    text = counted("""
        %k = stablehlo.constant dense<2147483647> : tensor<i32>
        %low = stablehlo.constant dense<0> : tensor<i32>
        %high = stablehlo.constant dense<5> : tensor<i32>
        %sum = stablehlo.add %n, %k : tensor<i32>
        %count = stablehlo.clamp %low, %sum, %high : tensor<i32>""")
    assert [results_at(infer(text), (n,)) for n in (0, 6)] == [[(5,)], [(0,)]]


def floats(element, **numbers):
    return "\n".join(
        f"""%{name}0 = arith.constant {number:.1f} : {element}
        %{name} = tensor.from_elements %{name}0 : tensor<{element}>"""
        for name, number in numbers.items()
    )


@pytest.mark.parametrize("move", ["broadcast_in_dim %a, dims = []", "transpose %a, dims = []"])
def test_a_float_that_is_moved_keeps_its_fraction(move):
    text = counted(f"""{floats("f32", a=2.5)}
        %moved = stablehlo.{move} : (tensor<f32>) -> tensor<f32>
        %count = stablehlo.convert %moved : (tensor<f32>) -> tensor<i32>""")
    assert results_at(infer(text), (1,)) == [(2,)]


@pytest.mark.parametrize(("element", "above", "rounded"), [("f32", 2**30, 153391696), ("f64", 2**60, 2**60 // 7 - 9)])
def test_a_quotient_that_is_rounded_is_not_taken_as_exact(element, above, rounded):
    text = f"""
    func.func @main() -> {VECTOR} {{
      {floats(element, a=above, b=7)}
      %q = stablehlo.divide %a, %b : tensor<{element}>
      %count = stablehlo.convert %q : (tensor<{element}>) -> tensor<i64>
      %shape = stablehlo.reshape %count : (tensor<i64>) -> tensor<1xi64>
      %r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> {VECTOR}
      return %r : {VECTOR}
    }}"""
    assert results_at(infer(text)) in ([(rounded,)], [(None,)])


def test_a_static_broadcast_passes_on_a_bounded_size():
    source, result = "tensor<?xf32, #stablehlo.bounds<4>>", "tensor<2x?xf32, #stablehlo.bounds<?, 4>>"
    text = f"""
    func.func @main(%x: {source}) -> {result} {{
      %r = stablehlo.broadcast_in_dim %x, dims = [1] : ({source}) -> {result}
      return %r : {result}
    }}"""
    assert results_at(infer(text), (3,)) == [(2, 3)]
    assert "-> tensor<2x1xf32>" in refine(text, {0: (1,)})


def test_the_one_size_that_data_gives_a_reshape_is_what_is_left():
    function = infer("""
    func.func @main(%x: tensor<?x?xf32>, %shape: tensor<2xi32>) -> tensor<?x4xf32> {
      %r = stablehlo.dynamic_reshape %x, %shape : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<?x4xf32>
      return %r : tensor<?x4xf32>
    }""")
    assert [results_at(function, shape, (2,)) for shape in ((2, 6), (0, 3), (2, 3))] == [[(3, 4)], [(0, 4)], None]


def test_any_of_two_shapes_is_known_where_they_agree():
    function = infer(f"""
    func.func @main(%x: {VECTOR}, %y: {VECTOR}) -> {VECTOR} {{
      %s = shape.shape_of %x : {VECTOR} -> tensor<1xindex>
      %t = shape.shape_of %y : {VECTOR} -> tensor<1xindex>
      %any = shape.any %s, %t : tensor<1xindex>, tensor<1xindex> -> tensor<1xindex>
      %r = stablehlo.dynamic_iota %any, dim = 0 : (tensor<1xindex>) -> {VECTOR}
      return %r : {VECTOR}
    }}""")
    assert [results_at(function, (3,), (n,)) for n in (3, 4)] == [[(3,)], [(None,)]]


def test_no_symbol_stands_for_a_dimension_that_only_one_branch_knows_of():
    text = f"""
    func.func @main(%x: tensor<*xf32>) -> {VECTOR} {{
      %two = arith.constant 2 : index
      %rank = tensor.rank %x : tensor<*xf32>
      %is_matrix = arith.cmpi eq, %rank, %two : index
      %r = scf.if %is_matrix -> {VECTOR} {{
        %matrix = tensor.cast %x : tensor<*xf32> to tensor<?x?xf32>
        %flat = tensor.collapse_shape %matrix [[0, 1]] : tensor<?x?xf32> into {VECTOR}
        scf.yield %flat : {VECTOR}
      }} else {{
        %vector = tensor.cast %x : tensor<*xf32> to {VECTOR}
        scf.yield %vector : {VECTOR}
      }}
      return %r : {VECTOR}
    }}"""
    assert not any(infer(text)["symbols"].values())
    assert "-> tensor<6xf32>" in refine(text, {0: (2, 3)})
    assert "-> tensor<4xf32>" in refine(text, {0: (4,)})


@pytest.mark.parametrize(("stride", "length"), [(1, 3), (2, 2)])
def test_a_slice_from_data_to_data_plus_a_size_has_that_size(stride, length):
    text = f"""
    func.func @main(%x: {VECTOR}, %start: tensor<1xi32>) -> {VECTOR} {{
      %size = stablehlo.constant dense<3> : tensor<1xi32>
      %stride = stablehlo.constant dense<{stride}> : tensor<1xi32>
      %limit = stablehlo.add %start, %size : tensor<1xi32>
      %r = stablehlo.real_dynamic_slice %x, %start, %limit, %stride
        : ({VECTOR}, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> {VECTOR}
      return %r : {VECTOR}
    }}"""
    assert [results_at(infer(text), (n,), (1,)) for n in (2, 5)] == [None, [(length,)]]
    [found] = run_xla(refine(text, {0: (5,)}), np.arange(5, dtype=np.float32), np.array([1], np.int32))
    assert found.tolist() == list(range(1, 4, stride))


@pytest.mark.parametrize(("element", "size"), [("i32", 3), ("i64", None)])
def test_a_sum_of_data_is_undone_only_at_its_own_width(element, size):
    text = counted(
        f"""%data = stablehlo.custom_call @read() : () -> tensor<i32>
        %three = stablehlo.constant dense<3> : tensor<i32>
        %sum = stablehlo.add %data, %three : tensor<i32>
        %a = stablehlo.convert %sum : (tensor<i32>) -> tensor<{element}>
        %b = stablehlo.convert %data : (tensor<i32>) -> tensor<{element}>
        %difference = stablehlo.subtract %a, %b : tensor<{element}>
        %zero = stablehlo.constant dense<0> : tensor<{element}>
        %count = stablehlo.maximum %difference, %zero : tensor<{element}>""",
        element,
    )
    assert results_at(infer(text), (1,)) == [(size,)]


def test_a_bitcast_between_signs_keeps_a_size():
    text = counted("""%u = stablehlo.bitcast_convert %n : (tensor<i32>) -> tensor<ui32>
        %count = stablehlo.bitcast_convert %u : (tensor<ui32>) -> tensor<i32>""")
    assert results_at(infer(text), (4,)) == [(4,)]


def test_shape_operands_count_the_members_of_tuples():
    nested = f"tuple<{VECTOR}, tuple<{VECTOR}>>"
    text = f"""
    func.func @main() -> ({VECTOR}, {nested}) {{
      %a = stablehlo.constant dense<1> : tensor<1xi32>
      %b = stablehlo.constant dense<2> : tensor<1xi32>
      %c = stablehlo.constant dense<3> : tensor<1xi32>
      %r:2 = stablehlo.custom_call @foo(%a, %b, %c) {{indices_of_shape_operands = dense<[0, 1, 2]> : tensor<3xi64>}}
        : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> ({VECTOR}, {nested})
      return %r#0, %r#1 : {VECTOR}, {nested}
    }}"""
    assert "-> (tensor<1xf32>, tuple<tensor<2xf32>, tuple<tensor<3xf32>>>)" in refine(text)


def test_a_slice_must_fit_wherever_data_puts_it():
    function = infer(f"""
    func.func @main(%x: {VECTOR}) -> tensor<3xf32> {{
      %offset = "my.read"() : () -> index
      %r = tensor.extract_slice %x[%offset] [3] [2] : {VECTOR} to tensor<3xf32>
      return %r : tensor<3xf32>
    }}""")
    assert [results_at(function, (n,)) for n in (4, 5)] == [None, [(3,)]]
