"""Shape-polymorphic JAX functions: the formulas give JAX's shapes, and refined programs give its numbers in XLA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from executors import run_xla
from jax import export, lax
from support import infer, refine, results_at


def _scan(x):
    return lax.scan(lambda carry, row: (carry + row, carry.sum() * row), jnp.zeros(x.shape[1]), x)


def _while(x):
    return lax.while_loop(lambda s: s[0] < x.shape[0], lambda s: (s[0] + 1, s[1] * 0.5 + s[1][::-1]), (0, x))[1]


def _branches(x):
    chosen = lax.cond(x.sum() > 0, lambda: x.T, lambda: -x.reshape(x.shape[::-1]))
    return (
        chosen,
        lax.switch(jnp.argmax(x[0]), [jnp.sin, jnp.cos, jnp.flip], x),
        lax.cond(jnp.int32(x.shape[0]) > 2, jnp.sin, jnp.cos, x),
    )


def _pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3), (1, 2), "VALID")


def _conv(x, strides, padding, **options):
    kernel = jnp.arange(24.0).reshape(2, 3, 4) / 24
    return lax.conv_general_dilated(x, kernel, strides, padding, **options)


def _linalg(x):
    square = x @ x.T + 3 * jnp.eye(x.shape[0])
    return (
        jnp.linalg.cholesky(square),
        jnp.linalg.solve(square, x),
        jnp.linalg.eigvalsh(square),
        jnp.linalg.qr(square)[1],
    )


def _random(x):
    key = jax.random.key(7, impl="rbg")
    return jax.random.uniform(key, x.shape), jax.random.bits(jax.random.key(1), (2 * x.shape[0], x.shape[1]))


def _from_data(x):
    start = jnp.argmax(x[:, 0]) - 1
    window = lax.dynamic_slice(x, (start, 0), (x.shape[0] - 1, x.shape[1]))
    return window, lax.dynamic_update_slice(x, window * 2, (start, 0)), lax.dynamic_slice_in_dim(x, start, 1)


def _indexing(x):
    order = jnp.argsort(x[:, 0])
    return x[order], x.at[order[:1]].add(1.0), jnp.take_along_axis(x, jnp.argsort(x, 1), 1), x.at[:, 0].set(x[:, -1])


def _calls(x):
    inner = jax.jit(lambda y: jnp.concatenate([y, y.sum(0, keepdims=True)]))
    return inner(x), inner(x.T), inner(inner(x))


def _barrier(x):
    return jax.grad(lambda y: jax.checkpoint(lambda z: jnp.sin(z @ z.T))(y).sum())(x)


FUNCTIONS = {
    "scan": (_scan, "b, n"),
    "while": (_while, "b, n"),
    "branches": (_branches, "b, n"),
    "top_k": (lambda x: (lax.top_k(x, 2), lax.top_k(x, x.shape[1] - 1)), "b, n + 2"),
    "approx_max_k": (lambda x: (lax.approx_max_k(x, 2), lax.approx_max_k(x, x.shape[1] - 1)), "b, n + 2"),
    "sort": (lambda x: (jnp.sort(x, 0), jnp.argsort(x), jnp.argmin(x, 1)), "b, n"),
    "cumulative": (lambda x: (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True)), "b, n"),
    "random": (_random, "b, n"),
    "pooling": (lambda x: (_pool(x), jax.grad(lambda y: _pool(y).sum())(x)), "b, n + 3"),
    "same pooling": (lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 3), (2, 2), "SAME"), "b, n"),
    "convolution": (lambda x: (_conv(x, (2,), "SAME"), _conv(x, (3,), "VALID", rhs_dilation=(2,))), "b, 3, n + 7"),
    "convolution gradient": (jax.grad(lambda x: (_conv(x, (2,), "SAME") ** 2).sum()), "b, 3, 2*n"),
    "transposed": (lambda x: lax.conv_transpose(x, jnp.ones((3, 2, 4)), (2,), "SAME"), "b, n, 2"),
    "pad": (lambda x: (lax.pad(x, 1.0, [(x.shape[1], -1, 2), (0, 1, x.shape[0])]), jnp.pad(x, 1, "edge")), "b, n"),
    "strided": (lambda x: (x[::2, 1::3], x[::-1, :-1], x[:, -2:], jnp.roll(x, 1, 1)), "b, n + 1"),
    "from data": (_from_data, "b + 1, n"),
    "indexing": (_indexing, "b, n"),
    "linalg": (_linalg, "b, n"),
    "fft": (lambda x: (jnp.fft.rfft(x), jnp.fft.irfft(jnp.fft.fft(x))), "b, n, 6"),
    "calls": (_calls, "b, n"),
    "barrier": (_barrier, "b, n"),
    "reshapes": (lambda x: (x.reshape(-1, 2), jnp.tile(x, (2, 1)), jnp.repeat(x, 2, 0), jnp.tril(x)), "b, 2*n"),
    "sum of symbols": (lambda x: (x[: x.shape[1]], jnp.arange(x.shape[0] - 2 * x.shape[1]) * 1.0), "2*n + b, n"),
    "bitcast": (lambda x: (lax.bitcast_convert_type(x, jnp.uint8), jax.scipy.special.erf(x), jnp.mean(x, 0)), "b, n"),
}  # fmt: skip


def _sample(spec, b, n):
    shape = eval(f"({spec},)", {"b": b, "n": n})
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def _check(function, program, x):
    assert "tensor<?" not in program and "x?" not in program and "shape_assertion" not in program
    expected = jax.tree.leaves(jax.jit(function)(x))
    for ours, theirs in zip(run_xla(program, x), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_export(name):
    function, spec = FUNCTIONS[name]
    argument = jax.ShapeDtypeStruct(export.symbolic_shape(spec), np.float32)
    text = export.export(jax.jit(function))(argument).mlir_module()
    inferred = infer(text)
    assert not inferred["unknown_ops"]
    for b, n in [(1, 1), (1, 4), (2, 2), (5, 1), (3, 4)]:
        x = _sample(spec, b, n)
        expected = [leaf.shape for leaf in jax.tree.leaves(jax.eval_shape(function, x))]
        assert results_at(inferred, x.shape) == expected
    whole = refine(text, {0: x.shape})
    _check(function, whole, x)
    in_steps = refine(refine(text, sizes={"b": b}), {0: x.shape})
    for ours, theirs in zip(run_xla(in_steps, x), run_xla(whole, x), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def test_shard_map_is_followed_through_its_mesh():
    mesh = jax.sharding.AbstractMesh((2, 3), ("x", "y"))
    spec = jax.sharding.PartitionSpec

    def piece(x):
        return lax.all_gather(x, "x", axis=1, tiled=True), lax.psum(x, "y")

    function = jax.shard_map(piece, mesh=mesh, in_specs=spec("x", "y"), out_specs=(spec("x", "y"), spec("x")))
    sharding = jax.sharding.NamedSharding(mesh, spec("x", "y"))
    argument = jax.ShapeDtypeStruct(export.symbolic_shape("2*b, 3*n"), np.float32, sharding=sharding)
    text = export.export(jax.jit(function))(argument).mlir_module()
    assert "sdy.manual_computation" in text
    assert infer(text)["results"] == [["2*b", "6*n"], ["2*b", "n"]]
    assert "tensor<?x5xf32>" in refine(text, sizes={"n": 5})
    assert "?x" not in refine(text, {0: (4, 6)})


@pytest.mark.parametrize(
    ("size", "formula"),
    [
        (lambda b, n: -(-n // 2), "(n + 1)//2"),
        (lambda b, n: n + -n % 4, "4*((n + 3)//4)"),
        (lambda b, n: -(-n // b), "(n - 1)//b + 1"),
        (lambda b, n: (n - 3) // 2 + 2, "(n + 1)//2"),
    ],
)
def test_floor_division_is_read_back_in_its_plain_form(size, formula):
    argument = jax.ShapeDtypeStruct(export.symbolic_shape("b, n"), np.float32)
    exported = export.export(jax.jit(lambda x: jnp.full(size(*x.shape), x.sum())))(argument)
    assert infer(exported.mlir_module())["results"] == [[formula]]
