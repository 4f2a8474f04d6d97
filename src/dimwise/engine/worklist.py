"""Runs rules over blocks to a fixed point.

Facts flow backward through the store: solving a symbol changes every value that mentions it. So an op is visited
again only if its rule was stuck, if it made a symbol or a scope, or if what is known of an operand has changed in kind.
Demands, which do flow backward from op to op, are on the same worklist: see `demands`.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from random import Random
from typing import TYPE_CHECKING

from dimwise.algebra import FALSE
from dimwise.engine.context import OpContext
from dimwise.engine.control import blocks, scopes
from dimwise.engine.control import flow as control
from dimwise.engine.state import State
from dimwise.ir.graph import Block, Operation, Region
from dimwise.results.records import Frame, Mode, Origin
from dimwise.rules.apply import attempt, conclude, view
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.op import Op
from dimwise.rules.registry import BUILT_IN, Rule, target_of
from dimwise.rules.values import AbstractValue, names_its_elements

if TYPE_CHECKING:
    from dimwise.engine.demands import Demands

_MAX_ROUNDS = 1000
_MAX_SETTLING_DEPTH = 3  # going back over nested scopes at every level would take exponential time


def run_region(
    context: OpContext, frame: Frame, region: Region, arguments: Sequence[AbstractValue], settle: bool
) -> list[AbstractValue]:
    """Analyses a region and returns what it yields. `context` is the op that runs it."""
    if len(region) > 1:
        return blocks.run_blocks(context, frame, region, arguments)
    if not region:
        return []
    bind(context, frame, region[0], arguments)
    run_block(context.state, frame, region[0], settle)
    return yielded_by(context.state, frame, region[0].ops[-1]) if region[0].ops else []


def yielded_by(state: State, frame: Frame, terminator: Operation) -> list[AbstractValue]:
    """Empty where nothing is known of what leaves the region."""
    return operands_of(state, frame, terminator) if state.registry.returns_operands(terminator.key) else []


def bind(context: OpContext, frame: Frame, block: Block, arguments: Sequence[AbstractValue | None]) -> None:
    for i, (name, declared) in enumerate(zip(block.arguments, block.types, strict=True)):
        given = arguments[i] if i < len(arguments) else None
        frame.values[name] = context.conform(given, declared, name, f"it is passed to a region of {context.op.name}")
    if context.state.watcher is not None:
        context.state.watcher.entered(frame, context.op, block)


def operands_of(state: State, frame: Frame, op: Operation) -> list[AbstractValue]:
    found = []
    for name, declared in zip(op.operands, op.key.operand_types, strict=True):
        value = frame.values.get(name)
        if value is None:
            # Only a graph region uses a value before it is defined.
            value = OpContext(state, frame, op).conform(None, declared, name, "it is used before it is defined")
        found.append(state.normal(value))
    return found


def run_block(state: State, frame: Frame, block: Block, settle: bool) -> None:
    ops = block.ops if state.shuffle is None else _shuffled(block.ops, state.shuffle)
    waiting = run_ops(state, frame, ops)
    if frame.demands is not None and state.mode is Mode.FULL and frame.function.body == [block]:
        _settle(state, frame, ops, waiting, frame.demands)
    elif waiting and settle and state.mode is Mode.FULL and state.store.depth <= _MAX_SETTLING_DEPTH:
        _settle(state, frame, ops, waiting)


def run_ops(state: State, frame: Frame, ops: Sequence[Operation]) -> dict[Operation, int]:
    """Visits each op once. Returns those that were stuck, with the version of the store that they saw."""
    values, memo, waiting = frame.values, state.memo, {}
    get, watcher = values.get, state.watcher
    state.steps += len(ops)
    for op in ops:
        operands = op.operands
        key: tuple[object, ...]
        if len(operands) == 1:  # Spelling out the common cases saves a third of this loop's time.
            key = op.key, get(operands[0])
        elif len(operands) == 2:
            key = op.key, get(operands[0]), get(operands[1])
        else:
            key = op.key, *map(get, operands)
        results = memo.get(key)
        if results is None or (op.regions and not _inert(state, op)):
            stuck, checks, version = state.stuck, state.open_checks, state.store.version
            opened = state.minted, state.scopes_entered
            results = _visit(state, frame, op, key)
            memo = state.memo
            # A later fact may also settle what was given a symbol, or what a scope was entered under.
            if state.stuck != stuck or (not state.store.depth and opened != (state.minted, state.scopes_entered)):
                waiting[op] = version
            if state.open_checks != checks:
                state.last_checking = op
        if len(results) == 1:
            values[op.results[0]] = results[0]
        else:
            values.update(zip(op.results, results, strict=True))
        if watcher is not None:
            watcher.visited(frame, op)
            memo = state.memo
    return waiting


def _visit(state: State, frame: Frame, op: Operation, key: tuple[object, ...]) -> list[AbstractValue]:
    rule = state.rule(op.key)
    # An operand that is not defined yet gets new symbols, so that must count against remembering the outcome.
    before = state.minted, state.stuck, state.open_checks, len(state.overflows)
    operands = operands_of(state, frame, op)
    # A rule may read other things into the same slot once it knows more, so that must not give the same symbol.
    context = OpContext(state, frame, op, tuple((value.dims is None, value.contents is None) for value in operands))
    seen, facts = _apply(context, rule, operands)
    if facts.unknowns and not (op.regions and rule and rule.flow):
        # A rule's symbols go by their order. Once it asks for more or fewer, they stand for other things.
        asked = facts.unknowns, facts.stuck
        if state.asked.setdefault((context.place, context.purpose), asked) != asked:
            seen, facts = _apply(OpContext(state, frame, op, (context.purpose, asked)), rule, operands)
    label = facts.unknown_op
    outcome = conclude(seen.results, facts, f"{label} has no rule" if label else _why(op, facts))
    state.commit(outcome.statements, op, frame)
    state.stuck += facts.stuck
    if label:
        state.unknown_ops.setdefault(label, op)
    if label or (rule and rule.source != BUILT_IN and not rule.pure):
        # For all that is known, it tests the integers that it is given.
        state.open_checks += any(value.contents is not None for value in operands)
    results = [state.normal(value) for value in outcome.results]
    if op.regions and not (rule and rule.flow) and not _inert(state, op):
        _run_bodies(context, rule, operands)
        # A rewrite casts an op's operands to fit its results, so those must not rest on a check in the op's own body.
        if state.mode is not Mode.FORWARD:
            results = [state.normal(value) for value in results]
    for i, declared in enumerate(op.key.result_types):
        if results[i].contents is None and names_its_elements(declared, results[i].static_shape):
            results[i] = context.name_elements(results[i], declared, i)
    repeatable = before == (state.minted, state.stuck, state.open_checks, len(state.overflows))
    if repeatable and not (rule and rule.flow) and op not in frame.checks and (rule or label):
        state.memo[key] = results
    return results


def _apply(context: OpContext, rule: Rule | None, operands: list[AbstractValue]) -> tuple[Op, Facts]:
    op, frame, facts = context.op, context.frame, Facts(context)
    seen = view(op.key, operands, op.key.result_types, op.regions)
    if frame.demands is not None:
        facts.demands.final = frame.demands.reader(op, seen)
    if rule is None:
        returns = op in frame.function.body[-1].ops[-1:] and context.state.registry.returns_operands(op.key)
        if op.results or op.regions or not returns:
            facts.no_rule(target_of(op.key) or op.name)
    elif (through := rule.flow) is not None:
        attempt(lambda: through(seen, facts, control.Flow(context, facts)), seen, facts)
    elif (shapes := rule.shapes) is not None:
        attempt(lambda: shapes(seen, facts), seen, facts)
    return seen, facts


def _why(op: Operation, facts: Facts) -> str:
    return f"{op.name} needs more to be known of its operands" if facts.stuck else f"{op.name} does not determine it"


def _run_bodies(context: OpContext, rule: Rule | None, operands: list[AbstractValue]) -> None:
    context = OpContext(context.state, context.frame, context.op, "body")
    facts = Facts(context)
    flow = control.Flow(context, facts)
    if rule is not None and (body := rule.body) is not None:
        seen = view(context.op.key, operands, (), context.op.regions)
        attempt(lambda: body(seen, facts, flow), seen, facts)
    for region in context.op.regions:
        if not flow.has_run(region):
            # It may be a graph region, where a use before the definition would see the value of an earlier visit.
            scopes.forget(context.frame, region)
            defining = (op.key for block in region for op in block.ops if "sym_name" in op.key.texts)
            context.state.hidden.update((context.frame.function, str(op_key.get("sym_name"))) for op_key in defining)
            flow.repeat(region)


def _inert(state: State, op: Operation) -> bool:
    """Whether its regions hold nothing that bears on shapes, like the body of a sum."""
    if state.watcher is not None and state.watcher.follows(op):
        return False
    for region in op.regions:
        for block in region:
            for inner in block.ops:
                if inner.regions or not state.inert(inner.key):
                    return False
    return True


def _settle(
    state: State, frame: Frame, ops: Sequence[Operation], waiting: dict[Operation, int], demands: Demands | None = None
) -> None:
    if demands is None and all(version == state.store.version for version in waiting.values()):
        return
    order = {op: i for i, op in enumerate(ops)}
    users: dict[str, list[int]] = {}
    for i, op in enumerate(ops):
        for name in _uses(op):
            users.setdefault(name, []).append(i)
    for _ in range(_MAX_ROUNDS):
        queued = {order[op] for op, version in waiting.items() if version != state.store.version}
        queue = sorted(queued)
        if demands is not None:
            demands.restate(queue)
            if not queue:
                queued = {order[op] for op in demands.release()}
                queue = sorted(queued)
        if not queue:
            return
        while queue:
            ticket = heapq.heappop(queue)
            if demands is not None and ticket < 0:
                demands.visit(ticket, queue)
                continue
            op = ops[ticket]
            waiting.pop(op, None)
            earlier = [frame.values[name] for name in op.results]
            waiting |= run_ops(state, frame, [op])
            for name, old in zip(op.results, earlier, strict=True):
                _reconcile(state, frame, op, old, frame.values[name])
                if state.normal(old) is not state.normal(frame.values[name]):
                    for user in set(users.get(name, ())) - queued:
                        queued.add(user)
                        heapq.heappush(queue, user)


def _reconcile(state: State, frame: Frame, op: Operation, old: AbstractValue, new: AbstractValue) -> None:
    """Two answers for one value are both true, so what was learnt of the first carries over."""
    origin = Origin(Kind.PRECONDITION, "the result has one shape", op, frame)
    old, new = state.normal(old), state.normal(new)
    for was, now in ((old.dims, new.dims), (old.contents, new.contents)):
        if was is not None and now is not None and old.denominators is None and new.denominators is None:
            if len(was) != len(now):
                state.assume(FALSE, origin._replace(reason=f"its rank is {len(now)} but is used as {len(was)}"))
            for a, b in zip(was, now, strict=True):
                state.assume(a == b, origin)
    for was_part, now_part in zip(old.parts, new.parts, strict=False):
        _reconcile(state, frame, op, was_part, now_part)


def _uses(op: Operation) -> Iterator[str]:
    for inner in op.walk():
        yield from inner.operands


def _shuffled(ops: Sequence[Operation], rng: Random) -> list[Operation]:
    """A random order in which every op still follows those that define its operands."""
    time: dict[str, float] = {}
    timed = []
    for op in ops[:-1]:
        start = max((time.get(name, 0.0) for name in _uses(op)), default=0.0) + rng.expovariate(1) ** 3 + 1e-6
        time.update(dict.fromkeys(op.results, start))
        timed.append((start, op))
    return [op for _, op in sorted(timed, key=lambda entry: entry[0])] + list(ops[-1:])
