"""From a seed to a verdict, for the family `torch`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from random import Random
from typing import Any

import torch

import dimwise
from fuzz.campaign import STEPS, Verdict
from fuzz.formulas import Fault
from fuzz.oracle import Tally
from fuzz.pytorch.calls import REFUSALS, Shape
from fuzz.pytorch.programs import OtherProgram, Program
from fuzz.pytorch.single import other_sizes, predicted, verdict

_TRIES = 12
Runs = list[tuple[Sequence[Shape], list[list[int]] | None]]  # None for an input that PyTorch refuses


def judge(seed: int, steps: int = STEPS, family: str | None = None) -> Verdict:
    torch.set_num_threads(1)
    rng = Random(seed)
    program = Program(rng, rng.randint(2, steps))
    text, runs = program.text(), _runs(program, rng)
    tally = Tally({"programs": 1, "programs that ran": 1, "ops": text.count('"torch.')})
    try:
        _examine(text, runs, tally, seed)
    except Fault as fault:
        return Verdict(seed, tally, fault)
    except Exception as error:
        return Verdict(seed, tally, Fault(f"crash: {type(error).__name__}", str(error)))
    return Verdict(seed, tally, None)


def report(seed: int, fault: Fault, steps: int = STEPS, family: str | None = None) -> str:
    rng = Random(seed)
    comment = "".join(f"// {line}\n" for line in f"seed {seed}, {fault}".splitlines())
    return f"{dimwise.load(Program(rng, rng.randint(2, steps)).text())}\n{comment}"


def _runs(program: Program, rng: Random) -> Runs:
    """Each input is a small change of an earlier one that ran."""
    runs: Runs = [(program.shapes, [list(program.examples[result].shape) for result in program.results])]
    for _ in range(_TRIES):
        shapes = other_sizes(rng, rng.choice([shapes for shapes, results in runs if results is not None]))
        try:
            runs.append((shapes, program.run(shapes)))
        except OtherProgram:
            pass
        except REFUSALS:
            runs.append((shapes, None))
    return runs


def _examine(text: str, runs: Runs, tally: Tally, seed: int) -> None:
    analysis = dimwise.load(text).infer()
    function = _hold(analysis, "infer", runs)
    unknown = {name for name, definition in function["symbols"].items() if definition is None}
    closed = [unknown.isdisjoint(re.findall(r"\w+", size)) for shape in function["results"] for size in shape]
    for suffix in ["", " without loops"][: 1 + ("prim.Loop" not in text)]:
        tally.update({f"sizes{suffix}": len(closed), f"closed sizes{suffix}": sum(closed)})
    legal = [(shapes, results) for shapes, results in runs if results is not None]
    illegal = [shapes for shapes, results in runs if results is None]
    refused = sum(predicted(function, shapes) is None for shapes in illegal)
    tally.update({"legal runs": len(legal), "illegal runs": len(illegal), "illegal runs refused": refused})

    shapes, stage = legal[-1][0], ("refine", "partial refine", "simplify")[seed % 3]
    some = {0: [size if axis % 2 else None for axis, size in enumerate(shapes[0])]}
    if stage == "simplify":
        rewritten = analysis.simplify()
    else:
        rewritten = analysis.refine(args=dict(enumerate(shapes)) if stage == "refine" else some)
    _hold(dimwise.load(str(rewritten)).infer(), stage, [legal[-1]])
    tally["rewritten runs"] += 1
    if all(closed):
        compute = analysis.shape_function()
        for shapes, results in legal:
            if (found := [list(shape) for shape in compute(*shapes)]) != results:
                raise Fault("reify: wrong size", f"{found} for {results}", shapes)
        tally["reified runs"] += len(legal)


def _hold(analysis: dimwise.Analysis, stage: str, runs: Runs) -> Any:
    function = analysis.to_dict()["functions"]["main"]
    for shapes, results in runs:
        if results is not None and verdict(found := predicted(function, shapes), results) == "wrong":
            raise Fault(f"{stage}: {'wrong size' if found else 'refused'}", f"{found} for {results}", shapes)
    return function
