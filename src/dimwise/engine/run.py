"""One analysis of one entry function."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from dimwise.engine.context import OpContext
from dimwise.engine.control import calls
from dimwise.engine.state import State
from dimwise.ir.dialects import dialect_of, load_dialect
from dimwise.ir.functions import SymbolTable
from dimwise.results.inputs import Assumptions, Inputs
from dimwise.results.records import Frame, Mode, Origin
from dimwise.rules.facts import Kind, Options
from dimwise.rules.registry import Registry, bounds_of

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
    assumptions: Assumptions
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


def start(problem: Problem, assumptions: Assumptions, mode: Mode, shuffle: Random | None = None) -> Solution:
    """The state with nothing in it but the types of the arguments and the assumptions. Raises Conflict."""
    inputs = problem.inputs
    load_dialect(dialect_of(inputs.function.op.name), "rules")
    state = State(problem.table, inputs, problem.registry, problem.options, mode, shuffle)
    for unranked, argument in inputs.unranked.items():
        if argument in assumptions.ranks:
            state.give_rank(unranked, assumptions.ranks[argument], argument)
    for argument, (declared, value) in enumerate(zip(inputs.types, inputs.arguments, strict=True)):
        for size, bound in zip(value.dims or (), bounds_of(declared), strict=False):
            if bound is not None:
                state.assume(size <= bound, Origin(Kind.GIVEN, f"the type of argument {argument} has this bound"))
    for condition, text in assumptions.facts:
        state.assume(condition, Origin(Kind.GIVEN, text))
    return Solution(problem, assumptions, state, Frame(inputs.function))


def finish(solution: Solution) -> Solution:
    """Runs the rules. Raises Conflict."""
    state, frame, function = solution.state, solution.frame, solution.frame.function
    context = OpContext(state, frame, function.op)
    arguments = [state.normal(value) for value in state.inputs.arguments]
    with room_to_work():
        calls.run_function(context, arguments, settle=True)
    ops = function.body[0].ops
    if len(function.body) > 1:
        # A block that can never complete counts as a check, though no op of it is `last_checking`.
        solution.checked_until = len(ops) if state.open_checks else 0
    elif state.last_checking is not None:
        solution.checked_until = ops.index(state.last_checking) + 1
    return solution


def solve(problem: Problem, assumptions: Assumptions, mode: Mode, shuffle: Random | None = None) -> Solution:
    return finish(start(problem, assumptions, mode, shuffle))
