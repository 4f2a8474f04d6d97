"""CHLO's broadcasting, against NumPy's, and its ops with regions or groups."""

import itertools

import numpy as np
import pytest
from support import infer, refine, results_at


def binary(left, right, result, attributes=""):
    left, right, result = (f"tensor<{shape}xf32>" for shape in (left, right, result))
    return f"""func.func @main(%a: {left}, %b: {right}) -> {result} {{
      %r = chlo.broadcast_add %a, %b {attributes} : ({left}, {right}) -> {result}
      return %r : {result}
    }}"""


def numpy_results(*shapes):
    try:
        return [np.broadcast_shapes(*shapes)]
    except ValueError:
        return None


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_broadcasting_is_numpys(axis):
    function = infer(
        binary("?x?", "?", "?x?", "" if axis is None else f"{{broadcast_dimensions = array<i64: {axis}>}}")
    )
    for a, b, c in itertools.product(range(4), repeat=3):
        assert results_at(function, (a, b), (c,)) == numpy_results((a, b), (c, 1) if axis == 0 else (c,))


def test_unranked_operands_are_refined_once_they_have_shapes():
    text = binary("*", "?x3", "*")
    assert infer(text)["results"] == [None]
    assert "-> tensor<5x2x3xf32>" in refine(text, {0: (5, 1, 1), 1: (2, 3)})


def test_select_broadcasts_all_three():
    function = infer("""func.func @main(%p: tensor<?xi1>, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %r = chlo.broadcast_select %p, %a, %b : (tensor<?xi1>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    for shapes in itertools.product([(0,), (1,), (2,), (3,)], repeat=3):
        assert results_at(function, *shapes) == numpy_results(*shapes)


def test_scan_stacks_what_its_body_gives():
    row, rows = "tensor<?xf32>", "tensor<?x?xf32>"
    text = f"""func.func @main(%x: {rows}, %start: {row}) -> ({rows}, {row}) {{
      %r:2 = chlo.scan(%x) inits (%start) dimension=1 {{
      ^bb0(%piece: {row}, %carry: {row}):
        %sum = stablehlo.add %piece, %carry : {row}
        %both = stablehlo.concatenate %sum, %piece, dim = 0 : ({row}, {row}) -> {row}
        stablehlo.return %both, %sum : {row}, {row}
      }} : ({rows}, {row}) -> ({rows}, {row})
      return %r#0, %r#1 : {rows}, {row}
    }}"""
    function = infer(text)
    assert results_at(function, (3, 5), (3,)) == [(6, 5), (3,)]
    assert results_at(function, (3, 5), (5,)) is None
    assert "?" not in refine(text, {0: (3, 5)})


def test_a_ragged_contraction_gives_a_product_for_each_group():
    function = infer("""func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %g: tensor<?xi64>) -> tensor<?x?x?xf32> {
      %r = "chlo.ragged_dot"(%a, %b, %g) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1],
        rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [1]>} : (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xi64>) -> tensor<?x?x?xf32>
      return %r : tensor<?x?x?xf32>
    }""")
    assert results_at(function, (2, 5), (5, 7), (4,)) == [(4, 2, 7)]
    assert results_at(function, (2, 5), (6, 7), (4,)) is None
