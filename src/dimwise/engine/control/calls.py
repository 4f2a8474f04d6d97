"""Calls. A callee is analysed for the arguments of each call, as if it were inlined."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from dimwise.engine import demands, worklist
from dimwise.engine.context import OpContext
from dimwise.engine.control import recursion, unrolling
from dimwise.engine.state import is_local
from dimwise.errors import InputError
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.functions import Function
from dimwise.results.records import Frame
from dimwise.rules.registry import symbol_attributes
from dimwise.rules.values import AbstractValue

MAX_CALL_DEPTH = 5000
_MAX_RECURSION = 64  # nested calls of one function that are followed, when their sizes or a count are constants
_FREE_STEPS, _STEPS_PER_OP = 200_000, 60  # inlining can take exponential time, so past this calls are not followed
_STEPS_PER_CALL = 30  # a call costs about as much as this many ops whose outcome is remembered


def call(context: OpContext, reference: SymbolRef, operands: Sequence[AbstractValue]) -> list[AbstractValue] | None:
    state, caller = context.state, context.frame
    function = state.table.resolve(caller.function, reference)
    caller.callees.pop(context.op, None)
    caller.deeper.pop(context.op, None)
    if function is None or not function.body or (caller.function, reference.path[0]) in state.hidden:
        state.unknown_ops.setdefault(reference.text, context.op)
        state.open_checks += 1
        return None
    if function in state.summaries:
        return state.summaries[function].results(context, operands)
    key = (function, *operands)
    frame = state.frames.get(key)
    if frame is None:
        if not _follows(context, function, operands):
            state.open_checks += 1
            state.stuck += 1
            if not state.active.get(function) or state.steps > _FREE_STEPS:
                return None
            return recursion.summarise(context, function, partial(_analyse, context, function)).results(
                context, operands
            )
        before = state.store.version, state.minted, state.stuck, state.open_checks
        frame = _analyse(context, function, operands)
        # Data made in the callee differs from call to call, so a frame that lets any out cannot be shared.
        private = state.minted == before[1] or not any(_escapes(context, value) for value in frame.results)
        if private and (state.store.version, state.stuck, state.open_checks) == (before[0], *before[2:]):
            state.frames[key] = frame
    caller.callees[context.op] = frame
    return frame.results


def _escapes(context: OpContext, value: AbstractValue) -> bool:
    unranked = value.dims is None or any(_escapes(context, part) for part in value.parts)
    return unranked or any(is_local(leaf, context.place) for leaf in value.leaves())


def _follows(context: OpContext, function: Function, operands: Sequence[AbstractValue]) -> bool:
    state = context.state
    if context.frame.depth >= MAX_CALL_DEPTH:
        raise InputError(f"calls nest more than {MAX_CALL_DEPTH} deep, which is the limit")
    if state.steps > _FREE_STEPS and state.steps > _FREE_STEPS + _STEPS_PER_OP * state.op_count:
        return False
    active = state.active.get(function, 0)
    if not active:
        return True
    constant = all(value.dims is not None and None not in (value.static_shape or ()) for value in operands)
    constant = constant or any(value.constant for value in operands)
    if not constant or active >= _MAX_RECURSION or state.store.depth != state.active_depth[function]:
        return False
    state.unrolled += len(function.positions)
    return state.unrolled <= unrolling.MOST_OPS


def _analyse(context: OpContext, function: Function, operands: Sequence[AbstractValue]) -> Frame:
    state = context.state
    frame = Frame(function, context.frame, context.op, context.frame.depth + 1)
    state.steps += _STEPS_PER_CALL
    state.active_depth[function] = state.store.depth
    state.active[function] = state.active.get(function, 0) + 1
    try:
        run_function(OpContext(state, frame, function.op), operands, settle=False)
    finally:
        state.active[function] -= 1
    return frame


def run_function(context: OpContext, arguments: Sequence[AbstractValue], settle: bool) -> None:
    frame, function = context.frame, context.frame.function
    note_names(context, arguments)
    frame.demands = demands.begin(context.state, frame)
    returned = worklist.run_region(context, frame, function.body, arguments, settle)
    if frame.demands is not None:
        frame.demands.finish()
    frame.results = [
        context.conform(returned[i] if i < len(returned) else None, declared, ("result", i), "nothing is returned")
        for i, declared in enumerate(function.type.results)
    ]


def note_names(context: OpContext, arguments: Sequence[AbstractValue]) -> None:
    """Records the names that an exporter gave to integer arguments. The outermost wins."""
    state, op_key = context.state, context.frame.function.op.key
    if state.store.depth or not any(name in op_key.texts.get("arg_attrs", "") for name in symbol_attributes):
        return
    depth = context.frame.depth
    for attributes, value in zip(context.frame.function.argument_attributes, arguments, strict=False):
        for name in (attributes[key] for key in symbol_attributes if key in attributes):
            if isinstance(name, str) and value.contents:
                rival = state.names.get(name)
                if rival is None or (depth, value.contents[0].key) < (rival[0], rival[1].key):
                    state.names[name] = depth, value.contents[0]
