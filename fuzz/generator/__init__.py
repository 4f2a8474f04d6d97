"""Random programs that MLIR's verifier accepts. Whether one runs depends on its inputs."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from random import Random

from fuzz.executor import Invalid, Module, read, runnable
from fuzz.generator import (  # noqa: F401
    calls,
    control,
    foreign,
    hlo_indexing,
    hlo_sizes,
    hlo_tensors,
    linalg,
    loops,
    tensors,
    witnesses,
)
from fuzz.generator.builder import HLO, MEMORY, UPSTREAM, Builder, Value
from fuzz.generator.lowering import lowered

FAMILIES = {
    "stablehlo": [HLO],
    "upstream": [UPSTREAM],
    "mixed": [HLO, UPSTREAM],
    "memory": [UPSTREAM, MEMORY],
    "lowered": [UPSTREAM, UPSTREAM, MEMORY],
}


def generate(rng: Random, family: str, steps: int) -> tuple[str, Module]:
    """The text, and the same as the executor reads it."""
    while True:
        text = draft(rng, family, steps)
        with suppress(Invalid):
            text = lowered(rng, text) if family == "lowered" else text
            if runnable(module := read(text)):
                return text, module


def draft(rng: Random, family: str, steps: int) -> str:
    """Nearly always valid. Static sizes that meet by chance may clash."""
    b = Builder(rng, FAMILIES[family], room=max(30, 10 * steps))
    if b.chance(0.03):
        return "\n".join([calls.recursive_main(b), *b.functions]) + "\n"
    b.step(steps)
    mentions = Counter(re.findall(r"%v\d+", "\n".join(b.lines)))
    shaped = [value for value in b.pool if value.shape is not None or value.members or value.type == "index"]
    # A memref is mentioned by the ops that fill it.
    unused = [value for value in shaped if mentions[value.name] == 1 or (value.layout and b.chance(0.3))]
    results = [*(_shown(b, value) for value in unused[-3:]), *b.returned] or [b.tensor()]
    return "\n".join([b.function("@main", results), *b.functions]) + "\n"


def _shown(b: Builder, value: Value) -> Value:
    if value.type == "index" and b.chance(0.85):
        return tensors.shown(b, value)
    if value.type == "tensor<i32>" and b.chance(0.85):
        return hlo_tensors.filled(b, [hlo_sizes.compute(b, "add", value, 300) if b.chance(0.5) else value, 0])
    return value
