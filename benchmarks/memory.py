"""The memory that `--fit` uses, against XLA's analysis of the compiled program: python -m benchmarks.memory"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import dimwise
from examples import llm

DEVICES = 4
CONFIG = llm.Config(layers=4, width=256, heads=8, vocabulary=4000, context=1024)


def ids(*shape: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def programs(config: llm.Config, b: Any, s: int) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """Each with its arguments, for `b` sequences of `s` tokens."""
    weights, cache = jax.eval_shape(partial(llm.initial_weights, config)), llm.cache_shapes(config, b, s)

    def prefill(weights: Any, tokens: Any) -> Any:
        return llm.forward(config, weights, tokens, [{"k": 0, "v": 0}] * config.layers, 0, lambda old, new: new)

    def decode(weights: Any, tokens: Any, cache: Any, start: Any) -> Any:
        remember = partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=2)
        return llm.forward(config, weights, tokens, cache, start, remember)

    def generate(weights: Any, first: Any) -> Any:
        def next_token(state: Any) -> Any:
            i, tokens, cache = state
            logits, cache = decode(weights, jax.lax.dynamic_slice_in_dim(tokens, i, 1, 1), cache, i)
            return i + 1, jax.lax.dynamic_update_slice_in_dim(tokens, logits.argmax(-1), i + 1, 1), cache

        empty = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape), llm.cache_shapes(config, first.shape[0], s))
        start = 0, jnp.pad(first, ((0, 0), (0, s - 1))), empty
        return jax.lax.while_loop(lambda state: (state[0] < s - 1) & (state[1] != 2).all(), next_token, start)[1]

    def loss(weights: Any, tokens: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(prefill(weights, tokens)[0]), tokens[..., None], -1).mean()

    def train(weights: Any, tokens: Any) -> Any:
        return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, weights, jax.grad(loss)(weights, tokens))

    def placed(path: Any, _: Any) -> NamedSharding:
        cut = {"q": P(None, "x"), "k": P(None, "x"), "v": P(None, "x"), "up": P(None, "x"), "o": P("x"), "down": P("x")}
        return NamedSharding(mesh, cut.get(path[-1].key, P()))

    mesh = Mesh(np.array(jax.devices()[:DEVICES]), ("x",))
    prompt, one_token = (weights, ids(b, s)), (weights, ids(b, 1), cache, ids())
    yield "prefill", jax.jit(prefill), prompt
    yield "decode", jax.jit(decode), one_token
    yield "decode, cache donated", jax.jit(decode, donate_argnums=2), one_token
    yield "generation loop", jax.jit(generate), one_token[:2]
    yield "gradient", jax.jit(jax.grad(loss)), prompt
    yield "SGD step, weights donated", jax.jit(train, donate_argnums=0), prompt
    by_batch = jax.shard_map(prefill, mesh=mesh, in_specs=(P(), P("x")), out_specs=P("x"))
    yield "prefill, batch sharded by `shard_map`", jax.jit(by_batch), prompt
    shardings = jax.tree.map_with_path(placed, weights), NamedSharding(mesh, P())
    yield "prefill, weights sharded by `in_shardings`", jax.jit(prefill, in_shardings=shardings), prompt


def measure(config: llm.Config, b: int, s: int) -> Iterator[tuple[str, int, int, int]]:
    """The bytes on one device: XLA's, deployed, and as written. dimwise gets an export with a symbolic batch size."""
    (symbolic,) = export.symbolic_shape(f"{DEVICES}*n")
    for (name, function, arguments), (_, same, free) in zip(
        programs(config, b, s), programs(config, symbolic, s), strict=True
    ):
        xla = function.lower(*arguments).compile().memory_analysis()
        used = xla.argument_size_in_bytes + xla.output_size_in_bytes + xla.temp_size_in_bytes - xla.alias_size_in_bytes
        costs = dimwise.load(export.export(same)(*free)).infer().costs(per_device=True)
        yield name, used, costs.deployed_bytes(n=b // DEVICES), costs.peak_bytes(n=b // DEVICES)


def main() -> None:
    jax.config.update("jax_num_cpu_devices", DEVICES)
    print("| Program | b, s | XLA, MiB | Deployed / XLA | As written / XLA |\n| --- | --- | --- | --- | --- |")
    for b, s in ((4, 128), (16, 1024)):
        for name, used, deployed, written in measure(CONFIG, b, s):
            print(f"| {name} | {b}, {s} | {used / 2**20:.1f} | {deployed / used:.2f} | {written / used:.2f} |")


if __name__ == "__main__":
    main()
