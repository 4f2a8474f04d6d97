"""A refined export goes back to JAX, which calls and serialises it."""

import io
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from support import EXAMPLES

import dimwise
from examples import llm


def spec(shape, dtype=jnp.float32, **options):
    return jax.ShapeDtypeStruct(export.symbolic_shape(shape, **options), dtype)


def inputs(config, b, s, p):
    rng = np.random.default_rng(0)
    cache = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype(np.float32), llm.cache_shapes(config, b, p))
    return rng.integers(config.vocabulary, size=(b, s), dtype=np.int32), cache


def assert_same(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


def test_a_bucket_keeps_its_pytrees_and_gives_the_same_numbers(model, model_file, run, tmp_path):
    config, _, exported = model
    given = inputs(config, 2, 1, 5)
    live = dimwise.load(exported).infer().refine(args=given).to_exported()
    assert [aval.shape for aval in live.out_avals] == [(2, 2, 6, 16)] * 6 + [(2, 1, 50)]
    assert not live.uses_global_constants
    assert (
        run(
            "refine", model_file, "--bucket", "decode:b=2,s=1,p=5", "--format", "jaxexport", "-o", tmp_path / "out"
        ).status
        == 0
    )
    saved = export.deserialize(bytearray((tmp_path / "out").read_bytes()))
    expected = exported.call(*given)
    for bucket in (live, saved):
        assert_same(bucket.call(*given), expected)
    with pytest.raises(ValueError, match="Shape mismatch"):
        live.call(*inputs(config, 1, 1, 5))


def test_several_buckets_need_a_file_each(model_file, run, tmp_path):
    buckets = ["--set", "b=1,p=2", "--bucket", "one:s=1", "--bucket", "two:s=2"]
    refused = run("refine", model_file, *buckets, "-o", tmp_path / "all.jaxexport")
    assert refused.status == 2 and "holds one function" in refused.err
    assert run("refine", model_file, *buckets, "-o", tmp_path / "{bucket}.jaxexport").status == 0
    assert export.deserialize(bytearray((tmp_path / "two.jaxexport").read_bytes())).in_avals[0].shape == (1, 2)
    with pytest.raises(dimwise.InputError, match="one function"):
        dimwise.load(model_file).infer().buckets({"one": "s=1"}).to_exported()


def test_sizes_that_stay_symbolic_are_put_in_terms_of_those_that_are_left():
    scope = export.SymbolicScope(["h <= 9"])
    exported = export.export(jax.jit(lambda x, y: jnp.concatenate([x, y])))(
        spec("2*h + 1", scope=scope), spec("h + n", scope=scope)
    )
    partly = export.deserialize(dimwise.load(exported).infer().refine(sizes={"h": 3}).to_exported().serialize())
    assert [str(aval.shape) for aval in partly.in_avals + partly.out_avals] == ["(7,)", "(n + 3,)", "(n + 10,)"]
    assert partly.call(np.ones(7, np.float32), np.ones(5, np.float32)).shape == (12,)


def test_jax_holds_a_call_to_the_assumptions():
    scope = export.SymbolicScope()
    exported = export.export(jax.jit(lambda x, y: jnp.concatenate([x, y])), platforms=["cpu", "tpu"])(
        spec("2*h + 1", scope=scope), spec("n", scope=scope)
    )
    refined = dimwise.load(exported).infer().refine(assume=["2 <= h <= 4", "n < h", "n % 2 == 1"])
    call = refined.to_exported().call
    for h, n in [(2, 1), (4, 3)]:
        assert call(np.ones(2 * h + 1, np.float32), np.ones(n, np.float32)).shape == (2 * h + 1 + n,)
    for h, n in [(5, 1), (3, 3), (1, 1)]:
        with pytest.raises(ValueError, match="symbolic shape constraint"):
            call(np.ones(2 * h + 1, np.float32), np.ones(n, np.float32))


def test_a_symbolic_top_k_survives():
    scope = export.SymbolicScope(["n >= k"])
    exported = export.export(jax.jit(lambda x, like: jax.lax.top_k(x, like.shape[0])))(
        spec("b, n", scope=scope), spec("k", scope=scope)
    )
    given = np.random.default_rng(0).normal(size=(2, 7)).astype(np.float32), np.ones(3, np.float32)
    for sizes in ({"k": 3, "b": 2, "n": 7}, {"k": 3}):
        refined = dimwise.load(exported).infer().refine(sizes=sizes)
        assert_same(export.deserialize(refined.to_exported().serialize()).call(*given), jax.lax.top_k(given[0], 3))
        refined.write(stream := io.BytesIO(), "portable")
        again = dimwise.load(stream.getvalue()).infer().to_dict()["functions"]["main"]
        assert [shape[1] for shape in again["results"]] == ["3", "3"] and not again["unknown_ops"]


def test_platforms_keys_and_derivatives_survive():
    def function(key, x):
        return (x * x * jax.random.uniform(key)).sum()

    key, x = jax.random.key(1), np.arange(3, dtype=np.float32)
    exported = export.export(jax.jit(function), platforms=["cpu", "tpu"])(key, spec("n"))
    for source in (exported, bytes(exported.serialize(vjp_order=1))):
        analysis = dimwise.load(source).infer()
        assert "argument 0 is the platform index, which JAX passes itself" in str(analysis)
        bucket = analysis.refine(args={"x": x}).to_exported()
        assert_same(jax.grad(bucket.call, 1)(key, x), jax.grad(function, 1)(key, x))
    analysis.refine(args={2: (3,)}).write(stream := io.BytesIO(), "jaxexport")
    assert export.deserialize(bytearray(stream.getvalue())).has_vjp()


def test_an_argument_that_jax_dropped_is_explained_and_skipped():
    given = np.ones(2, np.float32), np.ones(3, np.float32), np.ones(4, np.float32)
    exported = export.export(jax.jit(lambda a, unused, c: (a, c)))(*given)
    for source in (exported, bytes(exported.serialize())):
        analysis = dimwise.load(source).infer(args=given)
        assert "JAX dropped 1 of the function's 3 arrays, unused (1)" in str(analysis)
        assert_same(analysis.refine().to_exported().call(*given), (given[0], given[2]))


def test_an_outer_export_names_the_symbols():
    inner = export.export(jax.jit(jnp.sin))(spec("a, width"))
    outer = export.export(jax.jit(inner.call))(spec("rows, 2*z"))
    assert dimwise.load(outer).infer().to_dict()["functions"]["main"]["results"] == [["rows", "2*z"]]


def test_only_an_export_can_become_one(run, tmp_path):
    refused = run("refine", EXAMPLES / "unet.mlir", "--format", "jaxexport", "-o", tmp_path / "out")
    assert refused.status == 2 and "is not a JAX export" in refused.err and not (tmp_path / "out").exists()


SHARDED = """
import dimwise, jax, numpy as np
from jax import export
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

rows = NamedSharding(mesh := Mesh(np.array(jax.devices()), ("x",)), P("x"))
function = jax.jit(lambda x: jax.lax.top_k(x + 1, x.shape[1])[0], in_shardings=rows, out_shardings=rows)
exported = export.export(function)(jax.ShapeDtypeStruct(export.symbolic_shape("2*n, k"), np.float32))
bucket = export.deserialize(dimwise.load(exported).infer().refine(args={"x": (4, 3)}).to_exported().serialize())
assert bucket.nr_devices == 2 and bucket.in_shardings_jax(mesh)[0].spec[0] == "x"
result = bucket.call(jax.device_put(np.ones((4, 3), np.float32), rows))
assert result.addressable_shards[0].data.shape == (2, 3) and (result == 2).all()
"""


def test_shardings_survive():
    subprocess.run([sys.executable, "-c", SHARDED], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)
