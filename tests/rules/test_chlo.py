"""CHLO's broadcasting, against NumPy's, and its ops with regions or groups."""

import itertools
import random

import numpy as np
import pytest
from hlo_programs import program, verifies
from support import infer, refine, results_at

from dimwise.hosts import bindings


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


def test_a_scan_without_inputs_takes_its_length_from_its_outputs():
    row, rows = "tensor<?xf32>", "tensor<5x?xf32>"
    text = f"""func.func @main(%start: {row}) -> {rows} {{
      %r:2 = "chlo.scan"(%start) ({{ ^bb0(%carry: {row}): stablehlo.return %carry, %carry : {row}, {row} }})
        {{dimension = 0, operandSegmentSizes = array<i32: 0, 1>, resultSegmentSizes = array<i32: 1, 1>}}
        : ({row}) -> ({rows}, {row})
      return %r#0 : {rows}
    }}"""
    assert results_at(infer(text), (3,)) == [(5, 3)]
    assert results_at(infer(text.replace("5x", "?x")), (3,)) == [(None, 3)]


def short(shape, element):
    return "x".join([*map(str, shape), element])


@pytest.mark.parametrize("dialect", ["chlo", "mhlo"])
def test_ragged_dot_agrees_with_the_verifier(dialect):
    rng, verdicts = random.Random(dialect), []
    upstream = bindings.iree() if dialect == "chlo" else bindings.jaxlib()
    for _ in range(25):
        batch, inner, free = ([f"{kind}{i}" for i in range(rng.randint(1, 2))] for kind in "bkm")
        ragged = rng.choice(batch + inner + free)
        left, right = batch + inner + free, [*batch, *inner, "n"] + ["g"] * (ragged in free)
        rng.shuffle(left)
        rng.shuffle(right)
        outer = batch + (sorted(free, key=left.index) if ragged in free else inner)
        groups = [*outer[: outer.index(ragged) * rng.randint(0, 1)], "g"]
        numbers = ", ".join(
            f"{side}_{kind}_dimensions = {[labels.index(label) for label in chosen]}"
            for side, labels in (("lhs", left), ("rhs", right))
            for kind, chosen in (("batching", batch), ("contracting", inner))
        )
        numbers = numbers if dialect == "chlo" else f"dot_dimension_numbers = #mhlo.dot<{numbers}>"
        numbers += f", lhs_ragged_dimensions = [{left.index(ragged)}]"
        numbers += f", rhs_group_dimensions = {[right.index('g')] if ragged in free else []}"

        def text(shapes, result, numbers=numbers):
            types = "; ".join(short(shape, e) for shape, e in zip(shapes, ("f32", "f32", "i32"), strict=True))
            attribute = f"ragged_dot_dimension_numbers = #{dialect}.ragged_dot<{numbers}>"
            return program(f"{dialect}.ragged_dot", types, short(result, "f32"), attribute)

        open_result = "?" * (len(batch + free) + 1 + (ragged in inner))
        function = infer(text(["?" * len(labels) for labels in (left, right, groups)], open_result))
        for _ in range(8):
            sizes = {label: rng.randint(1, 5) for label in left + right + groups}
            shapes = [[sizes[label] for label in labels] for labels in (left, right, groups)]
            if rng.random() < 0.5:
                shape = rng.choice(shapes)
                shape[rng.randrange(len(shape))] += 1
            results = results_at(function, *shapes)
            static = text(shapes, results[0] if results else open_result)
            assert verifies(upstream, static) == bool(results), static
            verdicts.append(bool(results))
    assert sum(verdicts) > 50 and not all(verdicts)
