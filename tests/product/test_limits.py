"""Ranks, sizes and strides at the ends of what MLIR accepts."""

import pytest
from support import infer, refine

import dimwise


def test_a_rank_past_the_limit_stays_unknown():
    found = infer("""func.func @main(%x: tensor<*xf32>) {
      %0 = shape.shape_of %x : tensor<*xf32> -> tensor<1099511627776xindex>
      return
    }""")
    assert found["arguments"] == [None]


def test_a_size_past_64_bits_is_named():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    assert f"tensor<{2**63 - 2}xf32>" in refine(text, {0: (2**62 - 1,)})
    with pytest.raises(dimwise.InputError, match=f"a size would be {2**63}"):
        refine(text, {0: (2**62,)})


def test_a_stride_of_zero_ties_the_input_to_the_window():
    found = infer("""func.func @main(%x: tensor<1x?x1xf32>, %k: tensor<3x1x1xf32>, %y: tensor<1x?x1xf32>) {
      %0 = linalg.conv_1d_nwc_wcf {strides = dense<0> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
        ins(%x, %k : tensor<1x?x1xf32>, tensor<3x1x1xf32>) outs(%y : tensor<1x?x1xf32>) -> tensor<1x?x1xf32>
      return
    }""")
    assert found["arguments"][0] == ["1", "3", "1"]
