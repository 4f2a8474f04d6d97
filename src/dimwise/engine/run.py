"""One analysis of one entry function."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dimwise.engine.context import Onlooker
from dimwise.engine.effects import Effect
from dimwise.engine.interpreter import Interpreter
from dimwise.ir.dialects import dialect_of, load_dialect
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.names import names_of
from dimwise.results.inputs import Assumptions, Inputs
from dimwise.results.limits import find_limits
from dimwise.results.records import Conflict, Frame, Mode, Origin
from dimwise.results.solution import Problem, Solution, Watch
from dimwise.rules.arithmetic.lookups import Overrun
from dimwise.rules.facts import Kind, Options
from dimwise.rules.registry import Registry, within_bounds
from dimwise.runtime import room_to_work

if TYPE_CHECKING:
    from random import Random


def pose(table: SymbolTable, function: Function, registry: Registry, options: Options) -> Problem:
    return Problem(table, Inputs(function, names_of(table, function)), registry, options, solve)


def solve(
    problem: Problem, assumptions: Assumptions, mode: Mode, watch: Watch | None = None, shuffle: Random | None = None
) -> Solution:
    """Raises Conflict. `shuffle` visits the ops in a random order, which must change no answer."""
    inputs, frame = problem.inputs, Frame(problem.inputs.function)
    load_dialect(dialect_of(inputs.function.op.name), "rules")
    interpreter = Interpreter(problem, mode, watch or Watch(), shuffle)
    knowledge = interpreter.knowledge
    knowledge.assume_ranks(inputs, assumptions.ranks)
    for argument, (declared, value) in enumerate(zip(inputs.types, inputs.arguments, strict=True)):
        for within in within_bounds(declared, value.dims) if declared.encoding else ():
            knowledge.assume(within, Origin(Kind.GIVEN, f"the type of {inputs.label(argument)} has this bound"))
    knowledge.assume_given(assumptions.facts)
    try:
        with room_to_work():
            interpreter.run_function(frame, [knowledge.normal(value) for value in inputs.arguments], settle=True)
            if mode is not Mode.FORWARD:
                _require_lookups_in_range(interpreter, frame, watch or Watch())
    except Conflict as conflict:
        conflict.overflows = interpreter.findings.overflows
        raise
    return solution_of(interpreter, assumptions, frame, _checked_until(interpreter, frame.function))


def _require_lookups_in_range(interpreter: Interpreter, root: Frame, watch: Watch) -> None:
    """An op's rule sees only its operands' shapes. Their positions are traced here, through calls too."""
    knowledge = interpreter.knowledge
    for limit in find_limits(interpreter.problem.table, root, knowledge.normal, [Overrun.FAILS]):
        origin = Origin(Kind.PRECONDITION, "the positions must lie inside the table", limit.op, limit.frame)
        try:
            knowledge.learn(limit.condition, origin)
        except Conflict as conflict:
            if watch.conflicts is None:
                raise
            watch.conflicts.setdefault(limit.op, conflict)


def _checked_until(interpreter: Interpreter, function: Function) -> int:
    ops = function.body[0].ops
    if len(function.body) > 1:
        # A block that can never complete counts as a check, though no op of it is `last_checking`.
        return len(ops) if Effect.MAY_STOP in interpreter.knowledge.effects.noted else 0
    return 0 if interpreter.last_checking is None else ops.index(interpreter.last_checking) + 1


def solution_of(interpreter: Interpreter, assumptions: Assumptions, frame: Frame, checked_until: int = 0) -> Solution:
    problem, knowledge = interpreter.problem, interpreter.knowledge

    @contextmanager
    def assuming(more: Assumptions) -> Iterator[None]:
        knowledge.store.drop_answers()  # Otherwise every set of sizes that was ever asked about would stay in memory.
        with knowledge.scope():
            knowledge.assume_ranks(problem.inputs, more.ranks)
            knowledge.assume_given(more.facts[len(assumptions.facts) :])
            yield

    return Solution(
        *(problem, assumptions, knowledge.mode, frame, checked_until, interpreter.progress.steps),
        *(knowledge.store, knowledge.ranks, interpreter.symbols, knowledge.trace, knowledge.normal, interpreter.rule),
        assuming=assuming,
        define=knowledge.store.assume,
        onlooker=lambda frame, op: Onlooker(interpreter, frame, op, "onlooker"),
        **vars(interpreter.findings),
    )
