"""Exports the benchmark's models. Run as `python -m benchmarks.exports NAME FILE`."""

from __future__ import annotations

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from examples.models import Weights, export_on_tokens, spec, transformer, transformer_weights


def train_step(tokens: jax.Array, mask: jax.Array, weights: Weights, means: Weights, squares: Weights) -> Weights:
    """One step of Adam on a language-model loss."""

    def loss(weights: Weights) -> jax.Array:
        scores = jax.nn.log_softmax(transformer(tokens, mask, weights))
        return -jnp.take_along_axis(scores, tokens[..., None], axis=-1).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    means = jax.tree.map(lambda mean, g: 0.9 * mean + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda square, g: 0.999 * square + 0.001 * g * g, squares, gradients)
    weights = jax.tree.map(lambda w, mean, square: w - 1e-3 * mean / (jnp.sqrt(square) + 1e-8), weights, means, squares)
    return value, weights, means, squares


def training(heads: list[int], hidden: list[int]) -> export.Exported:
    weights = transformer_weights(heads, hidden)
    return export_on_tokens(train_step, weights, weights, weights)


def with_inline_weights() -> export.Exported:
    """60 matrices of 4 MiB, which are 500 MB as hexadecimal text."""
    rng = np.random.default_rng(0)
    matrices = [rng.standard_normal((1024, 1024), np.float32) for _ in range(60)]

    def network(x: jax.Array) -> jax.Array:
        for matrix in matrices:
            x = jnp.tanh(x @ matrix + 1)
        return x

    return export.export(jax.jit(network))(spec(*export.symbolic_shape("b, s, 1024")))


MODELS = {
    "small": lambda: export_on_tokens(transformer, transformer_weights([4] * 5, [256] * 5)),
    "large": lambda: training([4] * 100, [256] * 100),
    "huge": lambda: training([4] * 1000, [256] * 1000),
    "varied": lambda: training([1 + i for i in range(100)], [256 + 8 * i for i in range(100)]),
    "weights": with_inline_weights,
}


def main(name: str, file: str) -> None:
    with make_ir_context(), Path(file).open("wb") as stream:
        ir.Module.parse(MODELS[name]().mlir_module()).operation.print(file=stream, binary=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
