"""A small language model in JAX, with a cache of keys and values. docs/serving.md takes it from export to buckets."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import export


class Config(NamedTuple):
    layers: int = 4
    width: int = 64
    heads: int = 4
    vocabulary: int = 500
    context: int = 256


def initial_weights(config: Config) -> Any:
    keys = iter(jax.random.split(jax.random.key(0), 6 * config.layers + 2))

    def matrix(rows: int, columns: int) -> jax.Array:
        return jax.random.normal(next(keys), (rows, columns)) / rows**0.5

    width = config.width
    shapes = dict.fromkeys("qkvo", (width, width)) | {"up": (width, 4 * width), "down": (4 * width, width)}
    layers = [{name: matrix(*shape) for name, shape in shapes.items()} for _ in range(config.layers)]
    return {"tokens": matrix(config.vocabulary, width), "positions": matrix(config.context, width), "layers": layers}


def normalise(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)


def forward(config: Config, weights: Any, ids: jax.Array, cache: Any, start: Any, remember: Any) -> Any:
    """The logits and the new cache. `remember` puts new keys or values with a layer's old ones."""
    batch, length = ids.shape
    positions = jnp.arange(length) + start
    x, updated = weights["tokens"][ids] + weights["positions"][positions], []
    for layer, old in zip(weights["layers"], cache, strict=True):
        y = normalise(x)
        q, k, v = ((y @ layer[name]).reshape(batch, length, config.heads, -1).swapaxes(1, 2) for name in "qkv")
        k, v = remember(old["k"], k), remember(old["v"], v)
        scores = jnp.einsum("bhqd,bhkd->bhqk", q, k) / q.shape[-1] ** 0.5
        attention = jax.nn.softmax(jnp.where(jnp.arange(k.shape[2]) <= positions[:, None], scores, -1e9))
        x += jnp.einsum("bhqk,bhkd->bhqd", attention, v).swapaxes(1, 2).reshape(x.shape) @ layer["o"]
        x += jax.nn.gelu(normalise(x) @ layer["up"]) @ layer["down"]
        updated.append({"k": k, "v": v})
    return normalise(x) @ weights["tokens"].T, updated


def step(config: Config, weights: Any, ids: jax.Array, cache: Any) -> Any:
    """The cache grows by the new tokens."""
    return forward(config, weights, ids, cache, cache[0]["k"].shape[2], lambda old, new: jnp.concatenate([old, new], 2))


def cache_shapes(config: Config, batch: Any, length: Any) -> Any:
    leaf = jax.ShapeDtypeStruct((batch, config.heads, length, config.width // config.heads), jnp.float32)
    return [{"k": leaf, "v": leaf} for _ in range(config.layers)]


def exported(config: Config, weights: Any) -> export.Exported:
    """For b sequences of s new tokens, after p earlier ones. The weights become constants."""
    b, s, p = export.symbolic_shape("b, s, p")
    model = jax.jit(lambda ids, cache: dict(zip(("logits", "cache"), step(config, weights, ids, cache), strict=True)))
    return export.export(model)(jax.ShapeDtypeStruct((b, s), jnp.int32), cache_shapes(config, b, p))


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(exported(Config(), initial_weights(Config())).serialize())
