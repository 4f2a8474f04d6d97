"""Ranks and sizes past the limits, where only the analysis can see them."""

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
