"""What exporters write: JAX's divisions, torch-mlir's spellings, and the formulas that their sizes get."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from algebra.random_formulas import NAMES, formula
from executors import run_xla
from jax import export, lax
from support import infer, refine, results_at

import dimwise
from dimwise.algebra import Store, Symbol, show
from dimwise.algebra.parsing import parse_condition, parse_formula
from dimwise.algebra.tidying import tidy

SYMBOLS = {name: Symbol(name, place=(i,)).expr for i, name in enumerate(NAMES)}


def exported(function, *specs):
    scope = export.SymbolicScope()
    arguments = [jax.ShapeDtypeStruct(export.symbolic_shape(spec, scope=scope), np.float32) for spec in specs]
    return export.export(jax.jit(function, keep_unused=True))(*arguments).mlir_module()


def same_padded_layers(x):
    for stride in (2, 2, 3, 2):
        x = lax.reduce_window(x, 0.0, lax.add, (1, 3), (1, stride), "SAME")
    return x


def test_same_padded_layers_stack():
    text = exported(same_padded_layers, "b, n")
    assert infer(text)["results"] == [["b", "(n + 23)//24"]]
    assert infer(refine(text, sizes={"b": 2}))["results"] == [["2", "(n + 23)//24"]]
    assert infer(str(dimwise.load(text).infer().simplify()))["results"] == [["b", "(n + 23)//24"]]


def test_a_symbol_that_is_solved_for_by_a_division():
    function = infer(exported(lambda x, y: y[x.shape[0] :: 3], "n", "3*b + n"))
    assert (function["arguments"], function["results"]) == ([["n"], ["n + 3*b"]], [["b"]])


@pytest.mark.parametrize(
    "size",
    [
        lambda b, n: (b - n) // 3 + n,
        lambda b, n: (b - n) % 3,
        lambda b, n: (b - n) // -2 + b,
        lambda b, n: -((b - n) % -4),
        lambda b, n: (3 - n) // b + n + (3 - n) % b,
        lambda b, n: ((b - n) // 2 - n) % (b + 1),
    ],
)
def test_divisions_of_either_sign(size):
    function = infer(exported(lambda x: jnp.full(jax.core.max_dim(size(*x.shape), 0), x.sum()), "b, n"))
    for b, n in itertools.product(range(1, 9), repeat=2):
        assert results_at(function, (b, n)) == [(max(size(b, n), 0),)]


@pytest.mark.parametrize(("right", "altered"), [("stablehlo.subtract", "stablehlo.add"), ("compare NE", "compare EQ")])
def test_a_function_that_only_resembles_a_floor_division(right, altered):
    text = exported(lambda x: jnp.full(jax.core.max_dim((2 - x.shape[0]) // 3 + 9, 0), x.sum()), "n")
    before, name, after = text.partition("func.func private @floor_divide")
    assert right in after
    text = before + name + after.replace(right, altered, 1)
    for n in range(1, 8):
        [result] = run_xla(refine(text, {0: (n,)}), np.ones(n, np.float32))
        assert results_at(infer(text), (n,)) == [result.shape]


def test_a_refined_program_is_refined_again():
    def function(x):
        return jnp.roll(x, x.shape[0], 1) / x.size

    half = dimwise.load(exported(function, "b, n")).infer().refine(sizes={"b": 2})
    x = np.arange(10, dtype=np.float32).reshape(2, 5)
    np.testing.assert_allclose(run_xla(str(half.infer().refine(args={0: x.shape})), x)[0], function(x), rtol=1e-6)


def test_a_scatter_as_torch_mlir_prints_it():
    types = "tensor<?xf32>, tensor<?x2xi64>"
    text = f"""func.func @main(%x: tensor<?x?xf32>, %new: tensor<?xf32>, %at: tensor<?x2xi64>) -> tensor<?x?xf32> {{
      %r = tm_tensor.scatter {{dimension_map = array<i64: 0, 1>}} unique_indices(false)
          ins(%new, %at : {types}) outs(%x : tensor<?x?xf32>) {{
      ^bb0(%a: f32, %b: f32):
        tm_tensor.yield %a : f32
      }} -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }}"""
    function = infer(text, args={0: "h, w", 1: "n"})
    assert (function["arguments"][2], function["results"]) == (["n", "2"], [["h", "w"]])
    assert function["values"][0]["name"] == "%r"
    assert "?" not in refine(text, {0: (3, 4), 1: (5,)})


def test_a_global_keeps_its_type():
    text = """ml_program.global private mutable @kept : tensor<?xf32>
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %old = ml_program.global_load @kept : tensor<?xf32>
      ml_program.global_store @kept = %x : tensor<?xf32>
      return %old : tensor<?xf32>
    }"""
    function = infer(text)
    assert function["unknown_ops"] == []
    assert results_at(function, (3,)) == [(None,)]
    assert "ml_program.global_store" in refine(text, {0: (3,)})


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a + b - max(0, a + b - 8)", "min(8, a + b)"),
        ("max(0, max(0, 2*a - 1) - 2)", "max(0, 2*a - 3)"),
        ("a//2 + 1 if a % 2 != 0 else a//2", "(a + 1)//2"),
        ("(a + 1)//2 + 1 if (a + 1) % 2 >= 1 else (a + 1)//2", "a//2 + 1"),
        ("(a + 1)//4 if ((a + 1)//2) % 2 == 0 else (a + 1)//4 + 1", "(a + 3)//4"),
        ("max(0, max(0, a - 2)//2 - 2)//2", "max(0, a//2 - 3)//2"),
        ("6*a*(b - 2)*(c - 2)", "6*a*(b - 2)*(c - 2)"),
    ],
)
def test_plain_formulas(text, plain):
    shown = show(tidy(Store(), parse_formula(text, SYMBOLS.get)))
    assert shown == plain
    for point in itertools.product(range(11), repeat=3):
        names = dict(zip(NAMES, point, strict=True))
        assert eval(shown, names) == eval(text, names)


def test_a_condition_on_a_flattened_image_keeps_its_factors():
    text = "(a//2 - 1)*(b//2 - 1) == 35"
    assert show(parse_condition(text, SYMBOLS.get)) == text


def test_tidying_and_factoring_keep_the_value():
    rng = random.Random(0)
    for _ in range(200):
        x, y, z = (formula(rng, rng.randint(0, 2)) for _ in range(3))
        d, k = rng.randint(2, 4), rng.randint(-2, 2)
        test = f"{x} % {d} {rng.choice(['== 0', '!= 0', '>= 1', '<= 0', '== 1', '>= 2'])}"
        for text in (
            f"{rng.choice([z, k])}*({x} + {k})*({y} - {d}) + {k}",
            f"{z} + {k}*{rng.choice(['min', 'max'])}({x}, {y})",
            f"{k}*({x}//{d}) + {z} + {rng.choice([k, -k, 1])} if {test} else {k}*({x}//{d}) + {z}",
        ):
            ours, right = (
                eval(f"lambda a, b, c: {t}") for t in (show(tidy(Store(), parse_formula(text, SYMBOLS.get))), text)
            )
            for _ in range(12):
                point = [rng.randint(0, 9) for _ in NAMES]
                assert ours(*point) == right(*point), (text, point)


FLOAT_RANGE = """func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %end = stablehlo.convert %n : (tensor<i32>) -> tensor<f32>
  %written = stablehlo.constant dense<STEP> : tensor<f64>
  %narrow = stablehlo.convert %written : (tensor<f64>) -> tensor<f32>
  %step = stablehlo.convert %narrow : (tensor<f32>) -> tensor<f64>
  %wide = stablehlo.convert %end : (tensor<f32>) -> tensor<f64>
  %ratio = stablehlo.divide %wide, %step : tensor<f64>
  %whole = stablehlo.ceil %ratio : tensor<f64>
  %count = stablehlo.convert %whole : (tensor<f64>) -> tensor<i64>
  %shape = stablehlo.reshape %count : (tensor<i64>) -> tensor<1xi64>
  %range = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> tensor<?xf32>
  %sum = chlo.broadcast_add %x, %range : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %range, %sum : tensor<?xf32>, tensor<?xf32>
}"""


@pytest.mark.parametrize("step", [1.0, 0.5, 2.0, 1.5, 0.1])
def test_a_range_whose_length_is_computed_in_floats(step):
    text = FLOAT_RANGE.replace("STEP", str(step)).replace("%x, %range", "%range, %range")
    function = infer(text)
    for n in (0, 1, 2, 7, 30, 2**24 - 1, 2**24 + 1):
        right = int(np.ceil(np.float64(np.float32(n)) / np.float64(np.float32(step))))
        assert results_at(function, (n,))[0] in ([(right,)] if n < 2**24 else [(right,), (None,)])
        assert f"-> (tensor<{right}xf32>" in refine(text, {0: (n,)})


def test_such_a_range_broadcasts_to_the_size_that_it_came_from():
    assert infer(FLOAT_RANGE.replace("STEP", "1.0"), args={0: "n"})["results"][1] == ["n"]


def test_one_upsampling_after_another():
    def doubled(size, name):
        return f"""%{name}0 = arith.sitofp {size} : i64 to f32
          %{name}1 = arith.mulf %{name}0, %two : f32
          %{name} = arith.fptosi %{name}1 : f32 to i64"""

    function = infer(f"""func.func @main(%n: i64) -> tensor<?xf32> {{
      %two = arith.constant 2.0 : f32
      %one = arith.constant 1 : i64
      {doubled("%n", "a")}
      %more = arith.addi %a, %one : i64
      {doubled("%more", "b")}
      %size = arith.index_cast %b : i64 to index
      %r = tensor.empty(%size) : tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    assert [results_at(function, n) for n in (0, 5, 2**23)] == [[(2,)], [(22,)], [(None,)]]


def test_a_requirement_on_a_broadcast_keeps_what_the_broadcast_needs():
    function = infer("""func.func @main(%ids: tensor<?xf32>, %mask: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c15 = arith.constant 15 : index
      %n = tensor.dim %mask, %c0 : tensor<?xf32>
      %m = arith.minsi %n, %c15 : index
      %positions = tensor.empty(%m) : tensor<?xf32>
      %sum = chlo.broadcast_add %ids, %positions : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %r = stablehlo.add %sum, %mask : tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    for a, b in itertools.product((0, 1, 2, 14, 15, 16, 17), repeat=2):
        assert (results_at(function, (a,), (b,)) is not None) == (b <= 15 and a in (1, b)), (a, b)


def test_a_divisor_is_required_not_to_be_zero_before_it_is_used():
    function = infer("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %d = tensor.dim %y, %c0 : tensor<?xf32>
      %q = arith.divsi %n, %d : index
      %ok = arith.cmpi eq, %q, %c3 : index
      cf.assert %ok, "three rows"
      return %x : tensor<?xf32>
    }""")
    assert [results_at(function, (6,), (d,)) for d in (0, 1, 2)] == [None, None, [(6,)]]


def test_a_loop_with_no_trips_becomes_static():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%x : tensor<?xf32>) {
      ^bb0(%old: f32):
        %i = linalg.index 0 : index
        %new = tensor.extract %x[%i] : tensor<?xf32>
        linalg.yield %new : f32
      } -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    assert "?" not in refine(text, {0: (0,)})


def test_a_scatter_of_no_rows_into_no_rows_still_verifies():
    text = """func.func @main(%x: tensor<?x4xf32>, %new: tensor<?x1x4xf32>, %at: tensor<?x1xi64>) -> tensor<?x4xf32> {
      %r = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(true)
          ins(%new, %at : tensor<?x1x4xf32>, tensor<?x1xi64>) outs(%x : tensor<?x4xf32>) {
      ^bb0(%a: f32, %b: f32):
        tm_tensor.yield %a : f32
      } -> tensor<?x4xf32>
      return %r : tensor<?x4xf32>
    }"""
    assert "-> tensor<0x4xf32>" in refine(text, {0: (0, 4), 1: (0, 1, 4)})
