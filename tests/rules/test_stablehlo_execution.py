"""Where the specification is silent or its implementations depart from it, answers must hold for what really runs."""

import itertools

import jax
import numpy as np
import pytest
from executors import run_iree, run_xla
from hlo_programs import call, program
from support import infer, refine, results_at

S, B = "tensor<i32>", "tensor<i1>"


def computing(body):
    """Two programs for a body that defines the scalar %n: one returns it, and one a tensor of that size."""
    value = f"func.func @main() -> {S} {{ {body}\n return %n : {S} }}"
    size = f"""func.func @main() -> tensor<?xf32> {{ {body}
      %shape = stablehlo.reshape %n : ({S}) -> tensor<1xi32>
      %r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}"""
    return value, size


@pytest.mark.parametrize(("a", "b"), list(itertools.product(["false", "true"], repeat=2)))
def test_the_sum_of_booleans_is_known_only_where_or_and_xor_agree(a, b):
    value, size = computing(f"""%a = stablehlo.constant dense<{a}> : {B}
      %b = stablehlo.constant dense<{b}> : {B}
      %sum = stablehlo.add %a, %b : {B}
      %n = stablehlo.convert %sum : ({B}) -> {S}""")
    (computed,) = run_xla(value)
    assert run_xla(refine(value))[0] == computed
    assert results_at(infer(size)) == [(None if a == b == "true" else computed,)]


@pytest.mark.parametrize(
    ("op", "elements", "initial", "matters"),
    [
        ("maximum", [2], 5, True),
        ("minimum", [7], 5, True),
        ("or", [2], 1, True),
        ("and", [3], 1, True),
        ("maximum", [2, 9], 5, False),
        ("maximum", [], 5, False),
        ("minimum", [7, 4], 2**31 - 1, False),
        ("and", [7, 6], -1, False),
    ],
)
def test_a_reduction_may_leave_out_its_initial_value(op, elements, initial, matters):
    vector = f"tensor<{len(elements)}xi32>"
    value, size = computing(f"""%x = stablehlo.constant dense<{elements or ""}> : {vector}
      %initial = stablehlo.constant dense<{initial}> : {S}
      %n = stablehlo.reduce(%x init: %initial) applies stablehlo.{op} across dimensions = [0] : ({vector}, {S}) -> {S}""")
    (computed,) = run_xla(value)
    assert run_xla(refine(value))[0] == computed
    assert results_at(infer(size)) == [(None if matters else computed,)]
    if op == "maximum" and elements:
        assert (run_iree(value)[0] != computed) == matters


def bounded(rank):
    return f"tensor<{'?x' * rank}f32, #stablehlo.bounds<{', '.join('4' * rank)}>>"


def resizing(rank, steps):
    """Sets sizes of a 4 x ... x 4 argument in turn, and sums what is left. A step is an axis and a size, or %n."""
    lines, dynamic, whole = [], set(), f"tensor<{'4x' * rank}f32>"
    before = whole
    for i, (axis, size) in enumerate(steps):
        dynamic.add(axis)
        sizes, bounds = zip(*(("?x", "4") if a in dynamic else ("4x", "?") for a in range(rank)), strict=True)
        after = f"tensor<{''.join(sizes)}f32, #stablehlo.bounds<{', '.join(bounds)}>>"
        lines.append(f"%k{i} = stablehlo.constant dense<{size or 0}> : {S}")
        given = "%n" if size is None else f"%k{i}"
        lines.append(
            f"%x{i + 1} = stablehlo.set_dimension_size %x{i}, {given}, dim = {axis} : ({before}, {S}) -> {after}"
        )
        before = after
    body = "\n".join(lines)
    return f"""func.func @main(%x0: {whole}, %n: {S}) -> tensor<f32> {{ {body}
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %r = stablehlo.reduce(%x{len(steps)} init: %zero) applies stablehlo.add across dimensions = {list(range(rank))}
        : ({before}, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }}"""


@pytest.mark.parametrize(
    ("rank", "steps"),
    [
        (1, [(0, 2)]),
        (1, [(0, 2), (0, None)]),
        (1, [(0, 0), (0, 3)]),
        (1, [(0, 3), (0, 1), (0, 4)]),
        (1, [(0, None), (0, 2), (0, None)]),
        (2, [(0, 2), (1, 1), (0, 3)]),
        (2, [(0, 2), (1, 1), (1, None)]),
        (2, [(0, None), (1, 2), (0, 3)]),
    ],
)
def test_a_size_that_grows_back_brings_back_its_elements(rank, steps):
    text, x = resizing(rank, steps), 1 + np.arange(4**rank, dtype=np.float32).reshape([4] * rank)
    static = refine(text)
    assert run_xla(static, x, np.int32(3))[0] == run_xla(text, x, np.int32(3))[0]
    assert "?" not in static or any(size is None for _, size in steps)


@pytest.mark.parametrize("element", ["f32", "i1", "ui8", "complex<f32>"])
def test_an_argument_that_is_short_of_its_bound_is_padded_to_grow(element):
    short, whole = f"tensor<?x{element}, #stablehlo.bounds<4>>", f"tensor<4x{element}>"
    text = f"""func.func @main(%x: {short}) -> {whole} {{
      %four = stablehlo.constant dense<4> : {S}
      %r = stablehlo.set_dimension_size %x, %four, dim = 0 : ({short}, {S}) -> {whole}
      return %r : {whole}
    }}"""
    x = np.ones(3, {"f32": np.float32, "i1": bool, "ui8": np.uint8, "complex<f32>": np.complex64}[element])
    (grown,) = run_xla(refine(text, {0: (3,)}), x)
    assert grown.shape == (4,) and (grown[:3] == x).all()


def test_a_static_result_of_set_dimension_size_is_only_its_bound():
    text = resizing(1, [(0, None)]).replace(bounded(1), "tensor<4xf32>")
    function, x = infer(text), np.arange(4, dtype=np.float32)
    assert [n for n in range(-1, 6) if results_at(function, (4,), n)] == [0, 1, 2, 3, 4]
    assert run_xla(refine(text), x, np.int32(3))[0] == run_xla(text, x, np.int32(3))[0] == 3


@pytest.mark.parametrize("batches", [(2, 2), (2, 3), (3, 1)])
def test_torch_index_select_has_the_batch_of_its_index(batches):
    attributes, (ours, theirs) = "dim = 2, batch_dims = 1", batches
    text = program("torch_index_select", "?x?x?x?xf32; ?x?xi32", "?x?x?x?xf32", attributes)
    shapes = (ours, 6, 4, 7), (theirs, 5)
    arrays = np.zeros(shapes[0], np.float32), np.zeros(shapes[1], np.int32)
    (computed,) = run_xla(refine(text, dict(enumerate(shapes))), *arrays)
    assert results_at(infer(text), *shapes) == [computed.shape]


@pytest.mark.parametrize(
    ("config", "shapes"),
    [
        ("ab,bc->ac", [(2, 1), (3, 4)]),
        ("ab,ab->ba", [(2, 1), (1, 4)]),
        ("...a,...a->...", [(5, 1, 3), (2, 3)]),
        ("a...,ab->b...", [(3, 0, 2), (3, 4)]),
        ("aa,ab->b", [(2, 2), (2, 4)]),
        ("ab,bc->aac", [(2, 3), (3, 4)]),
    ],
)
def test_einsum_gives_xlas_shape(config, shapes):
    """XLA works the result's shape out for itself, whatever is declared."""
    static = "; ".join("".join(f"{size}x" for size in shape) + "f32" for shape in shapes)
    arrays = [np.zeros(shape, np.float32) for shape in shapes]
    (computed,) = run_xla(program("einsum", static, "f32", f'einsum_config = "{config}"'), *arrays)
    dynamic = "; ".join("?x" * len(shape) + "f32" for shape in shapes)
    text = program("einsum", dynamic, "?x" * computed.ndim + "f32", f'einsum_config = "{config}"')
    assert results_at(infer(text), *shapes) == [computed.shape]


@pytest.mark.parametrize("aggregates", [False, True])
def test_approximate_top_k_needs_k_elements_only_to_aggregate(aggregates):
    def top_nine(size, kept):
        options = f"aggregate_to_topk = {str(aggregates).lower()}, is_fallback = true, recall_target = 0.95 : f32"
        options += ", reduction_dim = 0, reduction_input_size_override = -1, top_k = 9"
        attributes = f"called_computations = [@greater], mhlo.backend_config = {{{options}}}"
        return f"""{call("ApproxTopK", f"{size}xf32; {size}xi32; f32; i32", f"{kept}xf32; {kept}xi32", attributes)}
        func.func private @greater(%a: tensor<f32>, %b: tensor<f32>, %i: {S}, %j: {S}) -> {B} {{
          %r = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> {B}
          return %r : {B}
        }}"""

    try:
        arrays = np.ones(4, np.float32), np.ones(4, np.int32), np.float32(0), np.int32(0)
        runs = bool(run_xla(top_nine(4, 9 if aggregates else 4), *arrays))
    except jax.errors.JaxRuntimeError:
        runs = False
    assert bool(results_at(infer(top_nine("?", "?")), (4,), (4,), (), ())) == runs != aggregates
