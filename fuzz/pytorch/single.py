"""One call of one op, with its sizes erased, at its own sizes and at others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from random import Random
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

import dimwise
from fuzz.pytorch.calls import REFUSALS, Shape, Spec, Writer, call, flat


class Finding(NamedTuple):
    """`kind` is "exact", "open" (a size is unknown), "missed" (a refused input is admitted) or "wrong"."""

    kind: str
    shapes: Sequence[Shape]
    detail: str = ""


def specs_in(arguments: Sequence[Any]) -> list[Spec]:
    return [s for a in arguments for s in ([a] if isinstance(a, Spec) else specs_in(a) if isinstance(a, list) else [])]


def _mapped(arguments: Sequence[Any], change: Callable[[Spec], Any]) -> list[Any]:
    return [change(a) if isinstance(a, Spec) else _mapped(a, change) if isinstance(a, list) else a for a in arguments]


def eager(op: Any, arguments: Sequence[Any], shapes: Sequence[Shape], device: str = "cpu") -> Any:
    """The results, or the exception."""
    remaining = iter(shapes)
    try:
        return call(op, _mapped(arguments, lambda spec: Spec(next(remaining), spec.dtype).tensor().to(device)))
    except REFUSALS as error:
        return error


def other_sizes(rng: Random, shapes: Sequence[Shape]) -> list[Shape]:
    """Changes one size, or all that are equal to it, or all."""
    places = [(i, axis) for i, shape in enumerate(shapes) for axis in range(len(shape))]
    if not places:
        return list(shapes)
    i, axis = rng.choice(places)
    old, manner = shapes[i][axis], rng.random()
    new = rng.choice([0, 1, 1, 2, old + 1, max(old - 1, 0), 2 * old + 3, 2 * old])

    def size(place: tuple[int, int], n: int) -> int:
        return new if place == (i, axis) or manner < 0.08 or (manner < 0.55 and n == old) else n

    return [tuple(size((j, a), n) for a, n in enumerate(shape)) for j, shape in enumerate(shapes)]


def predicted(function: dict[str, Any], shapes: Sequence[Shape]) -> list[list[int | None] | None] | None:
    """The result shapes by `infer`'s answer, or None if that refuses the input."""

    def value(formula: str, names: dict[str, Any]) -> Any:
        try:
            return eval(formula, {"__builtins__": {"min": min, "max": max}}, names)
        except (NameError, ZeroDivisionError):
            return None

    arguments = {f"arg{i}": SimpleNamespace(shape=shape) for i, shape in enumerate(shapes)}
    names = {name: value(text, arguments) for name, text in function["symbols"].items() if text is not None}
    names = {name: size for name, size in names.items() if size is not None}
    pairs = (pair for both in zip(function["arguments"], shapes, strict=True) for pair in zip(*both, strict=True))
    if any(value(condition, names) is False for condition in function["requires"]):
        return None
    if any(value(formula, names) not in (None, size) for formula, size in pairs):
        return None
    return [shape and [value(formula, names) for formula in shape] for shape in function["results"]]


def compare(op: Any, arguments: Sequence[Any], trials: Sequence[Sequence[Shape]]) -> Iterator[Finding]:
    """The first trial that runs gives the results' ranks. A trial that gives others is no input of that program."""
    outcomes = [eager(op, arguments, shapes) for shapes in trials]
    example = next((outcome for outcome in outcomes if not isinstance(outcome, Exception)), None)
    if example is None:
        return
    writer = Writer()
    text = writer.function("main", writer.call(op, arguments, example))
    try:
        function = dimwise.load(text).infer().to_dict()["functions"]["main"]
    except dimwise.ShapeError:
        function = None
    for shapes, outcome in zip(trials, outcomes, strict=True):
        found = function and predicted(function, shapes)
        if isinstance(outcome, Exception):
            yield Finding("exact" if found is None else "missed", shapes, str(outcome).partition("\n")[0])
        elif list(map(len, real := _shapes(outcome))) == list(map(len, _shapes(example))):
            yield Finding(verdict(found, real), shapes, f"{found} for {real}")


def _shapes(results: Any) -> list[list[int]]:
    return [list(result.shape) if isinstance(result, torch.Tensor) else [] for result in flat(results)]


def verdict(found: Sequence[Sequence[int | None] | None] | None, real: list[list[int]]) -> str:
    if found is None:
        return "wrong"
    pairs = [pair for ours, theirs in zip(found, real, strict=True) for pair in zip(ours or (), theirs, strict=True)]
    if any(ours not in (None, theirs) for ours, theirs in pairs):
        return "wrong"
    return "exact" if all(ours is not None for ours, _ in pairs) else "open"
