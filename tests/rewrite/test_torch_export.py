"""A PyTorch model that torch-mlir exported to StableHLO, from `examples/export_torch.py`."""

import re
from pathlib import Path

import numpy as np
from executors import run_xla
from support import infer, refine

EXPORT = (Path(__file__).parents[2] / "examples" / "tagger.mlir").read_text()


def weights(name, shape):
    blob = re.search(rf'{name}: "0x04000000(\w+)"', EXPORT)[1]
    return np.frombuffer(bytes.fromhex(blob), np.float32).reshape(shape)


def test_its_signature():
    function = infer(EXPORT, args={0: "b, 2, n"})
    assert function["results"] == [["b", "4*((n + 1)//2)"]]
    assert function["unknown_ops"] == []


def test_refined_it_is_plain_stablehlo_that_xla_runs():
    static = refine(EXPORT, {0: (3, 2, 7)})
    assert "?" not in static
    assert set(re.findall(r"= \"?([a-z_]+)\.", static)) == {"stablehlo"}
    signal = np.random.default_rng(0).standard_normal((3, 2, 7), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, [(0, 0), (0, 0), (1, 1)]), 3, 2)[:, :, ::2]
    features = np.einsum("bink,oik->bon", windows, weights("torch_tensor_4_2_3_torch.float32", (4, 2, 3)))
    features = np.maximum(features + weights("torch_tensor_4_torch.float32", (4, 1)), 0)
    expected = (features - features.mean(2, keepdims=True)).reshape(3, -1)
    np.testing.assert_allclose(run_xla(static, signal)[0], expected, atol=1e-5)


def test_a_ratio_of_sizes_becomes_a_constant():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<1xf64> {
      %c0 = arith.constant 0 : index
      %size = tensor.dim %x, %c0 : tensor<?xf32>
      %whole = arith.index_cast %size : index to i64
      %above = arith.sitofp %whole : i64 to f64
      %below = arith.constant 26.0 : f64
      %ratio = arith.divf %above, %below : f64
      %held = tensor.from_elements %ratio : tensor<1xf64>
      %r = stablehlo.negate %held : tensor<1xf64>
      return %r : tensor<1xf64>
    }"""
    static = refine(text, {0: (23,)})
    assert set(re.findall(r"= \"?([a-z_]+)\.", static)) == {"stablehlo"}
    assert float(re.search(r"dense<(.*?)>", static)[1]) == 23 / 26
