"""One analysis of one entry function."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from dimwise.engine import calls
from dimwise.engine.inputs import Inputs, Promises
from dimwise.engine.records import Frame, Mode, Origin
from dimwise.engine.site import Site
from dimwise.engine.state import State
from dimwise.ir.functions import SymbolTable
from dimwise.rules.facts import Kind, Options
from dimwise.rules.registry import Registry, bounds_of, load_dialect

_PYTHON_FRAMES_PER_CALL = 40


@dataclass(frozen=True)
class Problem:
    """A function to analyse, and the rules to do it with."""

    table: SymbolTable
    inputs: Inputs
    registry: Registry
    options: Options


@dataclass(eq=False)
class Solution:
    """In FULL mode, pass a value of a frame through `state.normal` for its final form.

    `checked_until` counts the ops of the entry block up to the last that may stop the program, in FORWARD mode.
    """

    problem: Problem
    promises: Promises
    state: State
    frame: Frame
    checked_until: int = 0


@contextmanager
def room_to_work() -> Iterator[None]:
    """Deep programs recurse deeply, and large ones make many objects that the collector would only rescan."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, calls.MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def start(problem: Problem, promises: Promises, mode: Mode, shuffle: Random | None = None) -> Solution:
    """The state with nothing in it but the types of the arguments and the promises. Raises Conflict."""
    inputs = problem.inputs
    load_dialect(inputs.function.op.name.partition(".")[0])
    state = State(problem.table, inputs, problem.registry, problem.options, mode, shuffle)
    for unranked, argument in inputs.unranked.items():
        if argument in promises.ranks:
            state.give_rank(unranked, promises.ranks[argument], argument)
    for argument, (declared, value) in enumerate(zip(inputs.types, inputs.arguments, strict=True)):
        for size, bound in zip(value.dims or (), bounds_of(declared), strict=False):
            if bound is not None:
                state.assume(size <= bound, Origin(Kind.GIVEN, f"the type of argument {argument} has this bound"))
    for condition, text in promises.facts:
        state.assume(condition, Origin(Kind.GIVEN, text))
    return Solution(problem, promises, state, Frame(inputs.function))


def finish(solution: Solution) -> Solution:
    """Runs the rules. Raises Conflict."""
    state, frame, function = solution.state, solution.frame, solution.frame.function
    site = Site(state, frame, function.op)
    arguments = [state.normal(value) for value in state.inputs.arguments]
    with room_to_work():
        calls.run_function(site, arguments, settle=True)
    ops = function.body[0].ops
    if len(function.body) > 1:
        # A block that can never complete counts as a check, though no op of it is `last_checking`.
        solution.checked_until = len(ops) if state.open_checks else 0
    elif state.last_checking is not None:
        solution.checked_until = ops.index(state.last_checking) + 1
    return solution


def solve(problem: Problem, promises: Promises, mode: Mode, shuffle: Random | None = None) -> Solution:
    return finish(start(problem, promises, mode, shuffle))
