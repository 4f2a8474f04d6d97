"""Simplified programs give the same numbers, and refuse the same inputs, in compilers that we did not write."""

from pathlib import Path

import numpy as np
import pytest
from executors import run_iree, run_xla

import dimwise

EXAMPLES = Path(__file__).parent / "examples"


def example(file, name):
    parts = (EXAMPLES / f"{file}.mlir").read_text().split("// -----")
    return next(part for part in parts if f"func.func @{name}(" in part).replace(f"@{name}(", "@main(")


def simplified(text, **options):
    result = str(dimwise.load(text).infer(**options).simplify())
    assert result != str(dimwise.load(text))
    assert str(dimwise.load(result).infer().simplify()) == result
    return result


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_index_checks_in_linalg():
    text, table = example("assertions", "index_checks"), floats(128)
    tokens = np.array([5, 0, 127], np.int64)
    for program in (text, simplified(text)):
        np.testing.assert_array_equal(run_iree(program, tokens, table)[0], table[:3] + table[tokens])
        with pytest.raises(Exception, match="too long"):
            run_iree(program, np.zeros(129, np.int64), table)


@pytest.mark.parametrize("size", [1, 5])
def test_a_broadcast_in_linalg(size):
    text, x = example("shape_work", "linalg_broadcast"), floats(size)
    np.testing.assert_array_equal(run_iree(simplified(text), x)[0], run_iree(text, x)[0])


def test_a_guarded_broadcast_in_stablehlo():
    x = floats(3, 8)
    np.testing.assert_allclose(
        run_iree(simplified(example("shape_work", "guarded_add")), x)[0], x + np.exp(x), atol=1e-5
    )


@pytest.mark.parametrize("size", [0, 1, 2, 3, 8, 9])
def test_sizes_rebuilt_in_stablehlo_round_down(size):
    text = """
    func.func @main(%x: tensor<?xf32>) -> tensor<i32> {
      %low = stablehlo.constant dense<-1.0e30> : tensor<f32>
      %pooled = "stablehlo.reduce_window"(%x, %low) <{window_dimensions = array<i64: 3>, window_strides = array<i64: 2>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %0 = stablehlo.maximum %a, %b : tensor<f32>
        stablehlo.return %0 : tensor<f32>
      }) : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
      %n = stablehlo.get_dimension_size %pooled, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      return %n : tensor<i32>
    }"""
    result = simplified(text)
    assert "reduce_window" not in result and "arith." not in result
    assert run_xla(result.replace("?", str(size)), floats(size))[0] == len(range(0, size - 2, 2))


def test_an_export_from_jax():
    jax = pytest.importorskip("jax")

    def model(x):
        pairs = x.reshape(x.shape[0], x.shape[1] // 2, 2).sum(-1)
        return jax.nn.softmax(pairs + jax.numpy.arange(pairs.shape[1])) * x.shape[0]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2*h"), np.float32)
    text = jax.export.export(jax.jit(model))(spec).mlir_module()
    assert simplified(text).count("@shape_assertion") == text.count("@shape_assertion") > 0
    result = simplified(text, args={0: "b, 2*h"}, assume=["b >= 1", "h >= 1"])
    assert "@shape_assertion" not in result
    x = floats(3, 10)
    static = str(dimwise.load(result).infer().refine(args={0: x.shape}))
    for run in (run_xla, run_iree):
        np.testing.assert_allclose(run(static, x)[0], model(x), rtol=1e-4, atol=1e-6)
