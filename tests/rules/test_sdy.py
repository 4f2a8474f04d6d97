"""Shardy's ops and JAX's collectives: the shapes are JAX's, and refined programs pass Shardy's verifier."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from support import infer, refine, results_at

MESH = 'sdy.mesh @mesh = <["x"=2, "y"=3]>'
ON_X = '{sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{"x"}]>]>}'
V = "tensor<4xi32>"


def _asynchronous(x):
    from jax._src.lax import parallel

    if not hasattr(parallel, "all_gather_start") or hasattr(parallel, "_emit_async_start_custom_call"):
        pytest.skip("this JAX does not write stablehlo.async_start")
    return parallel.all_gather_start(x, "x", tiled=True).done(), parallel.psum_start(x, "x").done()


def _ragged(x):
    return lax.ragged_all_to_all(x, jnp.concatenate([x, x]), *[jnp.ones(2, jnp.int32)] * 4, axis_name="x")


def _exchanges(x):
    twice = jnp.concatenate([x, x])
    scattered, exchanged = lax.psum_scatter(twice, "x", tiled=True), lax.all_to_all(twice, "x", 0, 1, tiled=True)
    return scattered, exchanged, lax.ppermute(x, "x", [(0, 1)])


@pytest.mark.parametrize("piece", [_asynchronous, _ragged, _exchanges])
def test_collectives_that_jax_exports(piece):
    mesh = jax.sharding.AbstractMesh((2,), ("x",), axis_types=(jax.sharding.AxisType.Auto,))
    spec = jax.sharding.PartitionSpec("x")
    function = jax.shard_map(piece, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    allowed = [export.DisabledSafetyCheck.custom_call("ragged_all_to_all")]
    argument = jax.ShapeDtypeStruct(export.symbolic_shape("2*b, n"), np.float32)
    text = export.export(jax.jit(function), disabled_checks=allowed)(argument).mlir_module()
    expected = [leaf.shape for leaf in jax.tree.leaves(jax.eval_shape(function, np.zeros((4, 3), np.float32)))]
    assert results_at(infer(text), (4, 3)) == expected
    assert "?x" not in refine(text, {0: (4, 3)})


@pytest.mark.parametrize(
    "collective",
    [
        'all_gather [{"x"}] %v out_sharding=<@mesh, [{}]>',
        'all_reduce {"y"} %v out_sharding=<@mesh, [{"x"}]>',
        'all_slice [{"y"}] %v out_sharding=<@mesh, [{"x", "y"}]>',
    ],
    ids=lambda text: text.split()[0],
)
@pytest.mark.parametrize(
    ("source", "declared"),
    [
        (f"%v = stablehlo.broadcast_in_dim %n, dims = [] {ON_X} : (tensor<i32>) -> {V}", V),
        (f'%c = stablehlo.iota dim = 0 : {V}\n%v = sdy.reshard %c <@mesh, [{{"x"}}]> : {V}', V),
        (f"%v = stablehlo.custom_call @mine(%x) {ON_X} : (tensor<?xi32>) -> tensor<?xi32>", "tensor<?xi32>"),
    ],
    ids=["folded", "resharded", "cast"],
)
def test_the_operand_of_a_collective_keeps_its_sharding(source, declared, collective):
    text = f"""{MESH}
    func.func @main(%x: tensor<?xi32>) -> {declared} {{
      %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xi32>) -> tensor<i32>
      {source}
      %r = sdy.{collective} : {declared}
      %sum = stablehlo.add %r, %x : ({declared}, tensor<?xi32>) -> {declared}
      return %sum : {declared}
    }}"""
    assert f"-> {V} {{" in refine(text, {0: (4,)})


@pytest.mark.parametrize("unreduced", [False, True])
def test_a_device_has_only_a_term_of_an_unreduced_value(unreduced):
    sharding = '<@mesh, [], unreduced={"x"}>' if unreduced else "<@mesh, []>"
    text = f"""{MESH}
    func.func @main() -> tensor<?xi32> {{
      %c = stablehlo.constant dense<7> : tensor<i32>
      %v = sdy.sharding_constraint %c {sharding} : tensor<i32>
      %r = sdy.manual_computation(%v) in_shardings=[{sharding}] out_shardings=[<@mesh, [{{"x"}}]>] manual_axes={{"x"}}
        (%term: tensor<i32>) {{
        %shape = stablehlo.reshape %term : (tensor<i32>) -> tensor<1xi32>
        %piece = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
        sdy.return %piece : tensor<?xi32>
      }} : (tensor<i32>) -> tensor<?xi32>
      return %r : tensor<?xi32>
    }}"""
    assert results_at(infer(text)) == [(None if unreduced else 14,)]
