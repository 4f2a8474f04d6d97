"""The order in which ops are visited again."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from dimwise.ir.graph import Operation

if TYPE_CHECKING:
    from random import Random


class Task(IntEnum):
    DEMANDS = 0  # These go first, since a shape that is made from bounds cannot be taken back.
    SHAPES = 1


class Work(NamedTuple):
    task: Task
    turn: int


class Worklist:
    """Iterating takes the items off it, the least first, until none is left."""

    def __init__(self) -> None:
        self._heap: list[Work] = []
        self.waiting: set[Work] = set()

    def add(self, work: Work) -> None:
        if work not in self.waiting:
            self.waiting.add(work)
            heapq.heappush(self._heap, work)

    def __iter__(self) -> Iterator[Work]:
        while self._heap:
            self.waiting.remove(work := heapq.heappop(self._heap))
            yield work


def shuffled(ops: Sequence[Operation], rng: Random) -> list[Operation]:
    """A random order in which every op still follows those that define its operands. For tests."""
    time: dict[str, float] = {}
    timed = []
    for op in ops[:-1]:
        start = max((time.get(name, 0.0) for name in op.uses()), default=0.0) + rng.expovariate(1) ** 3 + 1e-6
        time.update(dict.fromkeys(op.results, start))
        timed.append((start, op))
    return [op for _, op in sorted(timed, key=lambda entry: entry[0])] + list(ops[-1:])
