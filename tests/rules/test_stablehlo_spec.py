"""Corners of StableHLO's specification, and the places where its verifier and XLA depart from it."""

import jax
import numpy as np
import pytest
from executors import run_xla
from support import infer, refine, results_at

from dimwise import InputError, ShapeError

SUM = "({^bb0(%p: tensor<f32>, %q: tensor<f32>): stablehlo.return %p : tensor<f32>})"
INLINE_MESH = '#stablehlo.mesh<axes = [<name = "x", size = 8>, <name = "y", size = 3>]>'


def convolution(image, kernel, result):
    return f"""func.func @main(%x: tensor<1x1x{image}xf32>, %k: tensor<1x1x{kernel}xf32>) -> tensor<1x1x{result}xf32> {{
      %r = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {{}}
        {{batch_group_count = 1, feature_group_count = 1}}
        : (tensor<1x1x{image}xf32>, tensor<1x1x{kernel}xf32>) -> tensor<1x1x{result}xf32>
      return %r : tensor<1x1x{result}xf32>
    }}"""


def test_an_empty_kernel_is_refused_as_xla_refuses_it():
    function = infer(convolution("?", "?", "?"))
    assert results_at(function, (1, 1, 0), (1, 1, 2)) == [(1, 1, 0)]
    assert results_at(function, (1, 1, 4), (1, 1, 0)) is None
    with pytest.raises(jax.errors.JaxRuntimeError, match="window"):
        run_xla(convolution(4, 0, 5), np.zeros((1, 1, 4), np.float32), np.zeros((1, 1, 0), np.float32))


def per_axis_reshape(rows, columns):
    element = "!quant.uniform<i8:f32:1, {0.5, 0.25}>"
    source, result = f"tensor<{rows}x2x{columns}x{element}>", f"tensor<3x2x4x{element}>"
    return f"""func.func @main(%x: {source}) -> {result} {{
      %shape = stablehlo.constant dense<[3, 2, 4]> : tensor<3xi32>
      %r = stablehlo.dynamic_reshape %x, %shape : ({source}, tensor<3xi32>) -> {result}
      return %r : {result}
    }}"""


def test_a_reshape_keeps_elements_on_their_side_of_the_quantized_dimension():
    function = infer(per_axis_reshape("?", "?"))
    assert results_at(function, (3, 2, 4)) == [(3, 2, 4)]
    assert results_at(function, (4, 2, 3)) is None
    with pytest.raises(InputError, match="quantization dimension"):  # the verifier's word
        infer(per_axis_reshape(4, 3))


@pytest.mark.parametrize(("algorithm", "legal"), [("PHILOX", [2, 3]), ("THREE_FRY", [2, 3]), ("DEFAULT", [1, 2, 3, 4])])
def test_the_length_of_a_generators_state(algorithm, legal):
    function = infer(f"""func.func @main(%state: tensor<?xui64>) -> tensor<?xui64> {{
      %r:2 = stablehlo.rng_bit_generator %state, algorithm = {algorithm}
        : (tensor<?xui64>) -> (tensor<?xui64>, tensor<2xui32>)
      return %r#0 : tensor<?xui64>
    }}""")
    assert [length for length in range(1, 5) if results_at(function, (length,)) == [(length,)]] == legal


def on_mesh(name, mesh, axes):
    attribute, body = ("all_gather_dim", "") if name == "all_gather" else ("scatter_dimension", SUM)
    return f"""sdy.mesh @mesh = <["x"=8, "y"=3]>
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
      %r = "stablehlo.{name}"(%x) {body} {{{attribute} = 0, use_global_device_ids,
        channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>,
        replica_groups = #stablehlo.replica_group_mesh_axes<mesh = {mesh}, axes = [{axes}]>
      }} : (tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}"""


@pytest.mark.parametrize("mesh", ["@mesh", INLINE_MESH], ids=["named", "inline"])
@pytest.mark.parametrize(
    ("axes", "size"),
    [
        ('#stablehlo.axis_ref<name = "y">', 3),
        ('#stablehlo.axis_ref<name = "x">, #stablehlo.axis_ref<name = "y">', 24),
        ('#stablehlo.axis_ref<name = "x", sub_axis_info = (2)4>, #stablehlo.axis_ref<name = "y">', 12),
    ],
    ids=["one axis", "two axes", "part of an axis"],
)
def test_groups_that_are_axes_of_a_mesh(mesh, axes, size):
    gather, scatter = on_mesh("all_gather", mesh, axes), on_mesh("reduce_scatter", mesh, axes)
    assert results_at(infer(gather), (5,)) == [(5 * size,)]
    assert results_at(infer(scatter), (5 * size,)) == [(5,)]
    assert "?" not in refine(gather, {0: (5,)}) + refine(scatter, {0: (5 * size,)})
    with pytest.raises(ShapeError):
        refine(scatter, {0: (size + 1,)})


def test_an_axis_of_a_named_mesh_may_be_a_string():
    assert results_at(infer(on_mesh("all_gather", "@mesh", '"x"')), (5,)) == [(40,)]
