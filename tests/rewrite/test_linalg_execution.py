"""Refined linalg programs run in IREE, and give NumPy's numbers."""

import numpy as np
import pytest
from executors import run_iree
from support import refine

START = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
"""

PACKED_MATMUL = f"""
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?x?x2xf32>) {{ {START}
  %c4 = arith.constant 4 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %k = tensor.dim %a, %c1 : tensor<?x?xf32>
  %n = tensor.dim %b, %c1 : tensor<?x?xf32>
  %mt = arith.ceildivui %m, %c4 : index
  %kt = affine.apply affine_map<()[s] -> (s ceildiv 2)>()[%k]
  %nt = affine.apply affine_map<()[s] -> (s ceildiv 8)>()[%n]
  %ea = tensor.empty(%mt, %kt, %c4) : tensor<?x?x?x2xf32>
  %eb = tensor.empty(%nt, %kt) : tensor<?x?x8x2xf32>
  %ec = tensor.empty(%mt, %nt, %c4) : tensor<?x?x?x8xf32>
  %pa = linalg.pack %a padding_value(%z : f32) inner_dims_pos = [0, 1] inner_tiles = [%c4, 2] into %ea : tensor<?x?xf32> -> tensor<?x?x?x2xf32>
  %pb = linalg.pack %b padding_value(%z : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [8, 2] into %eb : tensor<?x?xf32> -> tensor<?x?x8x2xf32>
  %zero = linalg.fill ins(%z : f32) outs(%ec : tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32>
  %pc = linalg.mmt4d ins(%pa, %pb : tensor<?x?x?x2xf32>, tensor<?x?x8x2xf32>) outs(%zero : tensor<?x?x?x8xf32>) -> tensor<?x?x?x8xf32>
  %e = tensor.empty(%m, %n) : tensor<?x?xf32>
  %c = linalg.unpack %pc inner_dims_pos = [0, 1] inner_tiles = [%c4, 8] into %e : tensor<?x?x?x8xf32> -> tensor<?x?xf32>
  return %c, %pa : tensor<?x?xf32>, tensor<?x?x?x2xf32>
}}"""

PADDED_CONVOLUTION = f"""
func.func @main(%x: tensor<?x?xf32>, %k: tensor<?x?xf32>) -> tensor<?xf32> {{ {START}
  %c2 = arith.constant 2 : index
  %h = tensor.dim %x, %c0 : tensor<?x?xf32>
  %w = tensor.dim %x, %c1 : tensor<?x?xf32>
  %kh = tensor.dim %k, %c0 : tensor<?x?xf32>
  %kw = tensor.dim %k, %c1 : tensor<?x?xf32>
  %top = arith.subi %kh, %c1 : index
  %left = arith.subi %kw, %c1 : index
  %p = tensor.pad %x low[%top, %left] high[0, 1] {{
    ^bb0(%i: index, %j: index):
      tensor.yield %z : f32
  }} : tensor<?x?xf32> to tensor<?x?xf32>
  %e = tensor.empty(%h, %w) : tensor<?x?xf32>
  %zero = linalg.fill ins(%z : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = linalg.conv_2d ins(%p, %k : tensor<?x?xf32>, tensor<?x?xf32>) outs(%zero : tensor<?x?xf32>) -> tensor<?x?xf32>
  %half = arith.ceildivui %w, %c2 : index
  %s = tensor.extract_slice %y[0, 0] [%h, %half] [1, 2] : tensor<?x?xf32> to tensor<?x?xf32>
  %flat = tensor.collapse_shape %s [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} outs(%flat : tensor<?xf32>) {{
    ^bb0(%v: f32):
      %i = linalg.index 0 : index
      %shifted = arith.addi %i, %w : index
      %int = arith.index_cast %shifted : index to i32
      %f = arith.sitofp %int : i32 to f32
      %sum = arith.addf %v, %f : f32
      linalg.yield %sum : f32
  }} -> tensor<?xf32>
  return %r : tensor<?xf32>
}}"""


def run_refined(text, *shapes):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes]
    static = refine(text, dict(enumerate(shapes)))
    assert "?" not in static
    return arrays, run_iree(static, *arrays)


@pytest.mark.parametrize(("m", "k", "n"), [(5, 3, 9), (8, 4, 1)])
def test_packed_matmul(m, k, n):
    (a, b), (product, packed) = run_refined(PACKED_MATMUL, (m, k), (k, n))
    np.testing.assert_array_equal(product, a @ b, strict=True)
    padded = np.pad(a, [(0, -m % 4), (0, -k % 2)])
    np.testing.assert_array_equal(packed, padded.reshape(len(padded) // 4, 4, -1, 2).swapaxes(1, 2), strict=True)


def test_padded_convolution():
    (x, k), (result,) = run_refined(PADDED_CONVOLUTION, (4, 5), (2, 3))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 0), (2, 0)]), k.shape)
    flat = np.einsum("hwij,ij->hw", windows, k)[:, ::2].ravel()
    np.testing.assert_array_equal(result, flat + np.arange(5, 5 + flat.size, dtype=np.float32), strict=True)
