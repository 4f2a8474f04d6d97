"""Runs the rule of one op that stands in no program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dimwise.algebra import Cond
from dimwise.engine.context import OpContext
from dimwise.engine.interpreter import Interpreter
from dimwise.engine.run import pose, solution_of
from dimwise.engine.visits import run_rule
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.types import FunctionType
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Frame, Mode
from dimwise.results.solution import Solution, Watch
from dimwise.rules.apply import conclude
from dimwise.rules.facts import Facts, Options
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Registry, Rule
from dimwise.rules.values import AbstractValue
from dimwise.runtime import room_to_work

_MAX_ROUNDS = 8


class Answer(NamedTuple):
    """`stated` has, for each run of the rule, the results as it gave them. `values` are those of the last run."""

    solution: Solution
    values: list[Value]
    stated: list[list[AbstractValue]]
    stuck: bool


def solve_op(
    op: Operation,
    rule: Rule,
    operands: Sequence[AbstractValue],
    view: Callable[[Sequence[AbstractValue]], Op],
    given: Sequence[tuple[Cond, str]],
    registry: Registry,
    options: Options,
) -> Answer:
    """`view` makes what the rule sees, from what is known of the operands. Raises Conflict."""
    scope, holder = Operation(make_op_key("")), Operation(make_op_key(""), regions=[[Block(ops=[op])]])
    function = Function(holder, op.name, FunctionType((), ()), scope)
    interpreter = Interpreter(pose(SymbolTable(Module(scope)), function, registry, options), Mode.FULL, Watch())
    knowledge, frame = interpreter.knowledge, Frame(function, values=dict(zip(op.operands, operands, strict=True)))
    knowledge.assume_given(given)
    if rule.shapes is not None and not op.regions:
        rule = replace(rule, flow=None)
    stated: list[list[AbstractValue]] = []
    with room_to_work():
        for round_ in range(_MAX_ROUNDS):
            context, version, seen = OpContext(interpreter, frame, op, round_), knowledge.store.version, view(operands)
            run_rule(context, rule, seen, facts := Facts(context))
            outcome = conclude(seen.results, facts, f"{op.name} does not determine it")
            knowledge.commit(outcome.statements, op, frame)
            stated.append(outcome.results)
            if not facts.stuck or knowledge.store.version == version:
                break
            operands = [knowledge.normal(operand) for operand in operands]
    return Answer(solution_of(interpreter, Assumptions(), frame), seen.results, stated, facts.stuck)
