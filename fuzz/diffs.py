"""Holds `diff` of a program and a slightly changed one against runs of both."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random

import numpy as np

import dimwise
from dimwise.results.audit import doubts
from fuzz.executor import Invalid, Module, Outcome, execute, leaves, read, runnable
from fuzz.formulas import Fault
from fuzz.inputs import Input, attempt, search
from fuzz.rules import rules_for

_NUMBER = re.compile(r"(?:(?<=constant )|(?<=dense<)|(?<=[\[ ]))-?\d+(?=[],>]| :)")
_USE = re.compile(r"%\w+(?=[],)]| :)")
_CHECK = re.compile(r"^.*(?:cf\.assert|@shape_assertion).*\n", re.MULTILINE)
_SWAPS = (
    *(("addi", "subi"), ("addi", "muli"), ("maxsi", "minsi"), ("divsi", "ceildivsi"), ("slt", "sle"), ("sgt", "sge")),
    *(("hlo.add", "hlo.subtract"), ("maximum", "minimum"), ("LT", "LE"), ("GE", "GT")),
)
_NO_VERDICT = (Outcome.TOO_LARGE, Outcome.UNSPECIFIED)
# StableHLO gives some value for a division by zero, which the executor will not guess. Memory errors are not compared.
_NOT_OF_SHAPES = re.compile(r"stablehlo\.\w+ divides by zero|memory that")
Shapes = list[tuple[int, ...]]


def mutants(text: str, rng: Random) -> Iterator[tuple[str, Module]]:
    """Valid programs that differ from it in a number, an operand, an op or a check."""
    names = sorted(set(_USE.findall(text)))
    edits = [(found.span(), str(_neighbour(int(found[0]), rng))) for found in _NUMBER.finditer(text)]
    edits += [(found.span(), rng.choice(names)) for found in _USE.finditer(text) if rng.random() < 0.3]
    edits += [(found.span(), "") for found in _CHECK.finditer(text)] * 3
    for pair in _SWAPS:
        edits += [(found.span(), new) for old, new in (pair, pair[::-1]) for found in re.finditer(rf"{old}\b", text)]
    for (start, end), new in rng.sample(edits, min(len(edits), 12)):
        with suppress(Invalid):
            if (changed := text[:start] + new + text[end:]) != text and runnable(module := read(changed)):
                yield changed, module


def _neighbour(number: int, rng: Random) -> int:
    """Never 0 for 1: whether a slice may have the stride 0 is not specified."""
    return number + (1 if number == 1 else rng.choice([-1, 1]))


def examine(text: str, module: Module, tried: Sequence[Sequence[Input]], rng: Random, tally: Counter[str]) -> None:
    """Raises Fault."""
    for changed, other in mutants(text, rng):
        try:
            old, new = (dimwise.load(side).infer(rules=rules_for(side)) for side in (text, changed))
            more = [trial.inputs for trial in search(other, rng, 8)]
        except (dimwise.Error, LookupError, ValueError):
            continue  # An attribute that MLIR does not verify is now malformed, or no input is left.
        comparison = old.diff(new)
        tally[f"diffs {comparison.verdict}"] += 1
        for inputs in dict.fromkeys(map(tuple, [*tried, *more])) if comparison.verdict == "same" else ():
            if _kind(module, other, inputs) not in (None, "same"):
                raise Fault("not the same", f"the difference is {_kind(module, other, inputs)} from\n{changed}", inputs)
        for found in comparison.differences:
            types = module["main"].regions[0][0].types
            inputs = tuple(
                found.values.get(i, 0) if declared.width and declared.shape == () else shape
                for i, (declared, shape) in enumerate(zip(types, found.inputs, strict=True))
            )
            if _kind(module, other, inputs) not in (None, found.kind):
                raise Fault("no real difference", f"{comparison} from\n{changed}", inputs)
        return


def examine_audit(analysis: dimwise.Analysis, module: Module, admitted: Sequence[Sequence[Input]]) -> None:
    """Where `diff` has no doubt of a program, it must run on each input that its signature admits."""
    failing = [inputs for inputs in admitted if _results(module, inputs) == []]
    if failing and not doubts(analysis._signatures[0]):
        raise Fault("sure of a failing input", attempt(module, failing[0]).run.why, failing[0])


def _kind(old: Module, new: Module, inputs: Sequence[Input]) -> str | None:
    """What running shows, or None if it cannot tell."""
    try:
        ours, theirs = (_results(module, inputs) for module in (old, new))
    except (LookupError, ValueError):
        return None  # The change made a region that the executor cannot read.
    if ours is None or theirs is None:
        return None
    if ours and theirs:
        return "same" if all(shapes == ours[0] for shapes in ours + theirs) else "result"
    return "narrower" if ours else "wider" if theirs else "same"


def _results(module: Module, inputs: Sequence[Input]) -> list[Shapes] | None:
    """Those of each run that completes. A program takes an input if it does so for some elements and booleans."""
    runs, types = [attempt(module, inputs).run], module["main"].regions[0][0].types
    for filler in (0, 1):
        given = [filler if isinstance(x, int) and t.width == 1 else x for x, t in zip(inputs, types, strict=True)]
        arguments = [x if isinstance(x, int) else np.full(x, filler) for x in given]
        runs.append(execute(module, arguments))
    if any(run.outcome in _NO_VERDICT or run.overflowed or _NOT_OF_SHAPES.search(run.why) for run in runs):
        return None
    return [[result.shape for result in leaves(run.results)] for run in runs if run.outcome is Outcome.COMPLETED]
