"""Finds inputs that a program can take, and near misses that it cannot, by running it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from random import Random
from typing import Any, NamedTuple

import numpy as np

from fuzz.executor import Module, Outcome, Run, Type, execute

_SIZES = (0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8, 9)
_INTEGERS = (-3, -1, *_SIZES)

# A shape, or the value of an integer scalar.
Input = tuple[int, ...] | int


class Trial(NamedTuple):
    inputs: tuple[Input, ...]
    arguments: list[Any]
    run: Run


def attempt(module: Module, inputs: Sequence[Input]) -> Trial:
    """The data follows from the inputs, and is whole numbers, which floats add exactly."""
    arguments: list[Any] = []
    salt = sum(given if isinstance(given, int) else sum(given) for given in inputs)
    for position, given in enumerate(inputs):
        if isinstance(given, int):
            arguments.append(given)
        else:
            arguments.append((np.arange(prod(given)).reshape(given) * 3 + salt + position) % 7 - 1)
    return Trial(tuple(inputs), arguments, execute(module, arguments))


def search(module: Module, rng: Random, tries: int) -> list[Trial]:
    """Changes a size at a time, and goes on from the input that got furthest."""
    types = module["main"].regions[0][0].types
    trials: dict[tuple[Input, ...], Trial] = {}
    best: Trial | None = None
    for _ in range(tries):
        if best is None or rng.random() < 0.3:
            favourites = rng.sample(_SIZES, rng.randint(1, 3))
            inputs = [_random(rng, declared, favourites) for declared in types]
        else:
            inputs = _changed(rng, types, list(best.inputs))
        if tuple(inputs) not in trials:
            trial = trials[tuple(inputs)] = attempt(module, inputs)
            if best is None or _merit(trial) >= _merit(best):
                best = trial
    return list(trials.values())


def _merit(trial: Trial) -> float:
    return {Outcome.COMPLETED: float("inf"), Outcome.TOO_LARGE: 0}.get(trial.run.outcome, trial.run.progress)


def _random(rng: Random, declared: Type, sizes: Sequence[int]) -> Input:
    if declared.width and declared.shape == ():
        return rng.randrange(2) if declared.width == 1 else rng.choice(sizes if rng.random() < 0.7 else _INTEGERS)
    shape = (None,) * rng.randint(1, 3) if declared.shape is None else declared.shape
    return tuple(rng.choice(sizes) if size is None else size for size in shape)


def _changed(rng: Random, types: Sequence[Type], inputs: list[Input]) -> list[Input]:
    present = [size for given in inputs if isinstance(given, tuple) for size in given]
    for position in rng.sample(range(len(types)), min(len(types), rng.randint(1, 2))):
        old, new = (
            inputs[position],
            _random(rng, types[position], present if present and rng.random() < 0.5 else _SIZES),
        )
        if isinstance(old, tuple) and isinstance(new, tuple) and len(old) == len(new) > 0:
            axis = rng.randrange(len(old))
            new = (*old[:axis], new[axis], *old[axis + 1 :])
        inputs[position] = new
    return inputs
