"""Small JAX models with symbolic sizes. Run this file to export them again, next to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import export

Weights = Any  # a tree of arrays
MAX_LENGTH, VOCABULARY, HEAD_WIDTH = 512, 1000, 16


def spec(*shape: Any, dtype: Any = jnp.float32) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


def normalise(x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-6)


def attend(x: jax.Array, mask: jax.Array, layer: Weights) -> jax.Array:
    batch, length, _ = x.shape
    queries, keys, values = (jnp.reshape(x @ layer[name], (batch, length, -1, HEAD_WIDTH)) for name in "qkv")
    scores = jnp.einsum("bqhd,bkhd->bhqk", queries, keys) / HEAD_WIDTH**0.5
    attention = jax.nn.softmax(jnp.where(mask[:, None, None, :] > 0, scores, -1e9))
    return jnp.einsum("bhqk,bkhd->bqhd", attention, values).reshape(batch, length, -1) @ layer["o"]


def transformer(tokens: jax.Array, mask: jax.Array, weights: Weights) -> jax.Array:
    x = weights["embedding"][tokens] + weights["positions"][: tokens.shape[1]]
    for layer in weights["layers"]:
        x = x + attend(normalise(x), mask, layer)
        x = x + jax.nn.gelu(normalise(x) @ layer["up"]) @ layer["down"]
    return normalise(x) @ weights["embedding"].T


def transformer_weights(heads: Sequence[int], hidden: Sequence[int], width: int = 64) -> Weights:
    """One layer for each pair of a head count and a hidden width."""
    layers = [
        {name: spec(width, count * HEAD_WIDTH) for name in "qkv"}
        | {"o": spec(count * HEAD_WIDTH, width), "up": spec(width, size), "down": spec(size, width)}
        for count, size in zip(heads, hidden, strict=True)
    ]
    return {"embedding": spec(VOCABULARY, width), "positions": spec(MAX_LENGTH, width), "layers": layers}


def export_on_tokens(function: Callable[..., Any], *rest: Weights) -> export.Exported:
    tokens = spec(*export.symbolic_shape("b, s", constraints=[f"s <= {MAX_LENGTH}"]), dtype=jnp.int32)
    return export.export(jax.jit(function))(tokens, tokens, *rest)


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride, stride), ((1, 1), (1, 1)), dimension_numbers=layout)


def unet(image: jax.Array, weights: Weights) -> jax.Array:
    x, skips = convolve(image, weights["first"]), []
    for _ in range(4):
        skips.append(x)
        x = jnp.tanh(convolve(x, weights["down"], stride=2))
    for skip in reversed(skips):
        x = jnp.repeat(jnp.repeat(x, 2, axis=1), 2, axis=2)
        x = jnp.tanh(convolve(jnp.concatenate([x, skip], axis=-1), weights["up"]))
    return convolve(x, weights["last"])


def export_unet() -> export.Exported:
    channels = {"first": (3, 8), "down": (8, 8), "up": (16, 8), "last": (8, 2)}
    weights = {name: spec(3, 3, *pair) for name, pair in channels.items()}
    return export.export(jax.jit(unet))(spec(*export.symbolic_shape("b, 16*h, 16*w, 3")), weights)


def main() -> None:
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    exports = {
        "transformer": export_on_tokens(transformer, transformer_weights([4, 4], [256, 256])),
        "unet": export_unet(),
    }
    for name, exported in exports.items():
        Path(__file__).with_name(f"{name}.mlir").write_text(exported.mlir_module())


if __name__ == "__main__":
    main()
