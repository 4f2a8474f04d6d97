"""The same sizes give the same text, whatever was asked before."""

import jax
import jax.numpy as jnp
import pytest
from jax import export
from support import TRANSFORMER, UNET

import dimwise


def exported(function, shape):
    return export.export(jax.jit(function))(
        jax.ShapeDtypeStruct(export.symbolic_shape(shape), jnp.float32)
    ).mlir_module()


def compare(source, size_sets):
    expected = [str(dimwise.load(source).infer().refine(sizes=sizes)) for sizes in size_sets]
    analysis = dimwise.load(source).infer()
    assert [str(analysis.refine(sizes=sizes)) for sizes in size_sets] == expected


@pytest.mark.parametrize(
    ("source", "size_sets"),
    [
        (TRANSFORMER, [{"b": b, "s": s} for b, s in [(2, 3), (1, 1), (64, 64), (4, 512), (1000, 16)]]),
        (UNET, [{"b": b, "h": h, "w": w} for b, h, w in [(2, 3, 5), (1, 1, 1), (8, 4, 4)]]),
    ],
)
def test_models(source, size_sets):
    compare(source, size_sets)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * jax.lax.population_count(jnp.int32(x.shape[0])),  # a constant that no formula accounts for
        lambda x: jax.lax.switch(x.shape[0] - 3, [jnp.sin, jnp.cos, jnp.tanh], x),
        lambda x: jnp.pad(x, (0, -x.shape[0] % 4)),
        lambda x: x[: jax.core.min_dim(x.shape[0], 5)],
        lambda x: x * x.shape[0],
    ],
)
def test_programs_that_decide_on_their_sizes_get_the_same_text(function):
    compare(exported(function, "n"), [{"n": n} for n in (100, 200, 3, 4, 7, 129)])


def test_further_sizes_may_be_illegal_or_partial():
    analysis = dimwise.load(TRANSFORMER).infer()
    analysis.refine(sizes={"b": 2, "s": 3})
    filled = analysis.refine(args={0: (5, 7)})
    assert filled.infer().to_dict()["functions"]["main"]["results"] == [["5", "7", "1000"]]
    with pytest.raises(dimwise.ShapeError, match="s <= 512"):
        analysis.refine(sizes={"b": 2, "s": 513})
    assert "tensor<5x?x1000xf32>" in str(analysis.refine(sizes={"b": 5}))


ON_DATA = """
func.func @main(%x: tensor<?xf32>, %d: tensor<i32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %seven = stablehlo.constant dense<7> : tensor<i32>
  CHECKED
  return %x : tensor<?xf32>
}"""
ASSERTION = (
    'stablehlo.custom_call @shape_assertion(%ok) {error_message = "x", has_side_effect = true} : (tensor<i1>) -> ()'
)


@pytest.mark.parametrize(
    "checked",
    [
        f"""%i = stablehlo.remainder %d, %seven : tensor<i32>
        %ok = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        {ASSERTION}""",
        f"""%last = stablehlo.while(%i = %zero) : tensor<i32> cond {{
          %more = stablehlo.compare LT, %i, %seven : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %ok = stablehlo.compare NE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          {ASSERTION}
          %next = stablehlo.add %i, %one : tensor<i32>
          stablehlo.return %next : tensor<i32>
        }}""",
    ],
)
def test_a_check_that_only_large_sizes_prove_stays_at_small_ones(checked):
    compare(ON_DATA.replace("CHECKED", checked), [{"s0": n} for n in (1000, 2000, 3)])


def test_a_mean_over_more_elements_than_a_float_counts_exactly():
    size_sets = [{"b": b, "s": s} for b, s in [(2, 3), (5, 7), (30_001, 30_003), (1, 1)]]
    compare(exported(lambda x: x.sum() / x.size, "b, s"), size_sets)
