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
    for _ in range(400):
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
