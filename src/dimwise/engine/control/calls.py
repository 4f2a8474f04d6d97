"""Calls. A callee is analysed for the arguments of each call, as if it were inlined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from dimwise.engine.context import OpContext
from dimwise.engine.control import recursion, unrolling
from dimwise.engine.effects import UNREPEATABLE_CALL, Effect
from dimwise.errors import InputError
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.dimension_names import dimension_names
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation
from dimwise.ir.names import Names
from dimwise.ir.types import FunctionType
from dimwise.results.inputs import Assumptions, Inputs
from dimwise.results.records import Conflict, Frame, Mode
from dimwise.results.solution import Problem
from dimwise.results.symbols import is_local
from dimwise.rules.registry import symbol_attributes
from dimwise.rules.values import AbstractValue
from dimwise.runtime import MAX_CALL_DEPTH

_MAX_RECURSION = 64  # nested calls of one function that are followed, when their sizes or a count are constants
_FREE_STEPS, _STEPS_PER_OP = 200_000, 60  # inlining can take exponential time, so past this calls are not followed
_MOST_SUMMARISED = 10_000  # steps; a recursive function is summarised anew on each pass over the loops around it
_STEPS_PER_CALL = 30  # a call costs about as much as this many ops whose outcome is remembered


def call(context: OpContext, reference: SymbolRef, operands: Sequence[AbstractValue]) -> list[AbstractValue] | None:
    progress, knowledge, caller = context.runner.progress, context.knowledge, context.frame
    function = context.runner.problem.table.resolve(caller.function, reference)
    caller.callees.pop(context.op, None)
    caller.deeper.pop(context.op, None)
    if function is None or not function.body or (caller.function, reference.path[0]) in progress.hidden:
        context.runner.findings.unknown_ops.setdefault(reference.text, context.op)
        context.note(Effect.MAY_STOP)
        return None
    if function in progress.summaries:
        return recursion.results(context, progress.summaries[function], operands)
    key = (function, *operands)
    frame = knowledge.memo.frames.get(key)
    if frame is None:
        if not _follows(context, function, operands):
            context.note(Effect.MAY_STOP)
            context.note(Effect.STUCK)
            if (
                not progress.active.get(function)
                or progress.steps > _FREE_STEPS
                or progress.summarised > _MOST_SUMMARISED
            ):
                return None
            steps = progress.steps
            summary = recursion.summarise(context, function, partial(_analyse, context, function))
            progress.summarised += progress.steps - steps
            return recursion.results(context, summary, operands)
        version = context.store.version
        with knowledge.effects as effects:
            frame = _analyse(context, function, operands)
        # Data made in the callee differs from call to call, so a frame that lets any out cannot be shared.
        private = Effect.OWN_SYMBOL not in effects or not any(_escapes(context, value) for value in set(frame.results))
        if private and context.store.version == version and not effects & UNREPEATABLE_CALL:
            knowledge.memo.frames[key] = frame
    caller.callees[context.op] = frame
    return frame.results


def run_alone(problem: Problem, body: Operation, scope: Operation) -> Mapping[str, AbstractValue]:
    """It gets an analysis of its own, so that its facts, its costs and its unknown ops are not the entry's."""
    if body not in problem.run_alone:
        problem.run_alone[body] = {}  # Meanwhile it may ask for its own values.
        inputs = Inputs(Function(body, body.name, FunctionType((), ()), scope), Names(()))
        with suppress(Conflict):
            solution = replace(problem, inputs=inputs).solve(Assumptions(), Mode.FULL)
            problem.run_alone[body] = {name: solution.normal(value) for name, value in solution.frame.values.items()}
    return problem.run_alone[body]


def _escapes(context: OpContext, value: AbstractValue) -> bool:
    unranked = value.dims is None or any(_escapes(context, part) for part in value.parts)
    return unranked or any(is_local(leaf, context.place) for leaf in value.leaves())


def _follows(context: OpContext, function: Function, operands: Sequence[AbstractValue]) -> bool:
    progress = context.runner.progress
    if context.frame.depth >= MAX_CALL_DEPTH:
        raise InputError(f"calls nest more than {MAX_CALL_DEPTH} deep, which is the limit")
    excess = progress.steps - _FREE_STEPS
    if excess > 0 and excess > _STEPS_PER_OP * context.runner.problem.table.op_count:
        return False
    active = progress.active.get(function, 0)
    if not active:
        return True
    constant = all(value.dims is not None and None not in (value.static_shape or ()) for value in operands)
    constant = constant or any(value.constant for value in operands)
    if not constant or active >= _MAX_RECURSION or context.store.depth != progress.active_depth[function]:
        return False
    progress.unrolled += len(function.positions)
    return progress.unrolled <= unrolling.MOST_OPS


def _analyse(context: OpContext, function: Function, operands: Sequence[AbstractValue]) -> Frame:
    progress = context.runner.progress
    frame = Frame(function, context.frame, context.op, context.frame.depth + 1)
    progress.steps += _STEPS_PER_CALL
    progress.active_depth[function] = context.store.depth
    progress.active[function] = progress.active.get(function, 0) + 1
    try:
        context.runner.run_function(frame, operands, settle=False)
    finally:
        progress.active[function] -= 1
    return frame


def note_names(context: OpContext, arguments: Sequence[AbstractValue]) -> None:
    """Records the names that an exporter gave to sizes and to integer arguments. The outermost wins."""
    names, op_key = context.runner.findings.names, context.frame.function.op.key
    for name, argument, axis in () if context.frame.depth else dimension_names(context.frame.function):
        context.name_size(name, (arguments[argument].dims or ())[axis])
    if context.store.depth or not any(name in op_key.texts.get("arg_attrs", "") for name in symbol_attributes):
        return
    depth = context.frame.depth
    for attributes, value in zip(context.frame.function.argument_attributes, arguments, strict=False):
        for name in (attributes[key] for key in symbol_attributes if key in attributes):
            if isinstance(name, str) and value.contents:
                rival = names.get(name)
                if rival is None or (depth, value.contents[0].key) < (rival[0], rival[1].key):
                    names[name] = depth, value.contents[0]
