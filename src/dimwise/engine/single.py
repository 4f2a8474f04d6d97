"""Runs the rule of one op that stands in no program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dimwise.algebra import Cond
from dimwise.engine.context import OpContext
from dimwise.engine.control.flow import Flow
from dimwise.engine.run import room_to_work
from dimwise.engine.state import State
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.types import FunctionType
from dimwise.results.inputs import Inputs
from dimwise.results.records import Frame, Mode, Origin
from dimwise.rules.apply import attempt, conclude
from dimwise.rules.facts import Facts, Kind, Options
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Registry, Rule
from dimwise.rules.values import AbstractValue

_MAX_ROUNDS = 8


class Answer(NamedTuple):
    """`stated` has, for each run of the rule, the results as it gave them. `values` are those of the last run."""

    state: State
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
    scope = Operation(make_op_key("builtin.module"))
    holder = Operation(make_op_key("func.func"), regions=[[Block(ops=[op])]])
    function = Function(holder, op.name, FunctionType((), ()), scope)
    state = State(SymbolTable(Module(scope)), Inputs(function), registry, options, Mode.FULL)
    frame = Frame(function, values=dict(zip(op.operands, operands, strict=True)))
    for condition, reason in given:
        state.assume(condition, Origin(Kind.GIVEN, reason))
    stated: list[list[AbstractValue]] = []
    with room_to_work():
        for round_ in range(_MAX_ROUNDS):
            version, seen = state.store.version, view(operands)
            facts = _run(OpContext(state, frame, op, round_), rule, seen)
            outcome = conclude(seen.results, facts, f"{op.name} does not determine it")
            state.commit(outcome.statements, op, frame)
            stated.append(outcome.results)
            if not facts.stuck or state.store.version == version:
                break
            operands = [state.normal(operand) for operand in operands]
    return Answer(state, seen.results, stated, facts.stuck)


def _run(context: OpContext, rule: Rule, seen: Op) -> Facts:
    facts = Facts(context)
    through, shapes = rule.flow, rule.shapes
    if through is not None and (seen.regions or shapes is None):
        attempt(lambda: through(seen, facts, Flow(context, facts)), seen, facts)
    elif shapes is not None:
        attempt(lambda: shapes(seen, facts), seen, facts)
    return facts
