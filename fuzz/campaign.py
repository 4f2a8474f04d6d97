"""From a seed to a verdict, and from a fault to a small program."""

from __future__ import annotations

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from fuzz.executor import Invalid, Module, Outcome, read
from fuzz.formulas import Fault
from fuzz.generator import FAMILIES, generate
from fuzz.inputs import Trial, attempt, search
from fuzz.oracle import ALWAYS, IN_TURN, Examination, Tally
from fuzz.shrinking import shrink
from fuzz.timing import SLOW, time_limit

STEPS = 4
RECURSIVE = re.compile(r"@recur|call @main")
_TRIES = 10
_DRAFTS = 3
_LOOPS = (
    "scf.for",
    "scf.while",
    "scf.forall",
    "scf.parallel",
    "affine.for",
    "affine.parallel",
    "stablehlo.while",
    "cf.cond_br",
)


class Case(NamedTuple):
    text: str
    module: Module
    trials: list[Trial]


class Verdict(NamedTuple):
    seed: int
    tally: Tally
    fault: Fault | None


def case_for(seed: int, steps: int = STEPS, family: str | None = None) -> Case:
    """Programs that no input was found for are kept only now and then."""
    rng = Random(seed)
    for _ in range(_DRAFTS):
        text, module = generate(rng, family or list(FAMILIES)[seed % len(FAMILIES)], rng.randint(2, steps))
        trials = search(module, rng, _TRIES)
        if any(trial.run.outcome is Outcome.COMPLETED for trial in trials) or rng.random() < 0.2:
            break
    return Case(text, module, trials)


def judge(seed: int, steps: int = STEPS, family: str | None = None) -> Verdict:
    case = case_for(seed, steps, family)
    examination, fault = Examination(*case, seed), None
    try:
        with time_limit():
            examination.run([*ALWAYS, IN_TURN[seed // len(FAMILIES) % len(IN_TURN)]])
    except Fault as found:
        fault = found
    tally, names = examination.tally, [node.name for function in case.module.values() for node in function.walk()]
    tally.update({"programs": 1, "ops": len(names)})
    if not any(name in _LOOPS for name in names) and not RECURSIVE.search(case.text):
        tally.update({"closed sizes without loops": tally["closed sizes"], "sizes without loops": tally["sizes"]})
    return Verdict(seed, tally, fault)


def report(seed: int, fault: Fault, steps: int = STEPS, family: str | None = None) -> str:
    """The shrunk program, and a comment that tells the fault."""
    case = case_for(seed, steps, family)
    check = fault.kind.partition(":")[0]
    found = {case.text: fault}

    def fails(text: str) -> bool:
        again = _fault_in(text, case.trials, seed, [] if check == "infer" else [check])
        if again is not None and again.kind == fault.kind:
            found[text] = again
        return text in found

    text = case.text if fault.kind == SLOW else shrink(case.text, fails)  # Each try might take the whole limit.
    comment = "".join(f"// {line}".rstrip() + "\n" for line in f"seed {seed}, {found[text]}".splitlines())
    return f"{text}\n{comment}"


def _fault_in(text: str, trials: Sequence[Trial], seed: int, checks: Sequence[str]) -> Fault | None:
    try:
        module = read(text)
        with time_limit():
            Examination(text, module, [attempt(module, trial.inputs) for trial in trials], seed).run(checks)
    except Invalid:
        return None
    except Fault as fault:
        return fault
    return None
