"""Code that may not run: its facts hold outside only under the condition for getting there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Fact, SymbolKind, TooLarge, all_of, any_of, choice, implies
from dimwise.algebra.broadcasts import has_broadcast, in_cases
from dimwise.algebra.transform import map_exprs
from dimwise.engine.context import OpContext, Values
from dimwise.engine.effects import Effect
from dimwise.engine.knowledge import Knowledge
from dimwise.ir.graph import Block, Operation
from dimwise.results.records import Conflict, Frame, Mode
from dimwise.results.symbols import is_local
from dimwise.rules.facts import Kind
from dimwise.rules.integers import depends_on_data
from dimwise.rules.values import AbstractValue, columns, known

_MAX_EXPORTED = 200  # atoms in a fact that leaves its scope
_TOO_LARGE = "its formula is too large"


@dataclass
class Visit:
    """What a scope showed. If it cannot complete, `facts` is the one fact FALSE."""

    facts: list[Fact] = field(default_factory=list)
    completes: bool = True


@contextmanager
def guarded(context: OpContext, blocks: Sequence[Block]) -> Iterator[Visit]:
    """A scope for these blocks. Start it with `enter`. A conflict inside ends the scope and not the analysis."""
    knowledge, frame, visit = context.knowledge, context.frame, Visit()
    with knowledge.scope():
        logged, traced = len(knowledge.store.log), len(knowledge.trace)
        try:
            yield visit
        except Conflict as conflict:
            if conflict.unconditional:
                raise
            entered = conflict.origin.kind is not Kind.GIVEN or conflict.origin.reason is not _ENTERING
            visit.completes = False
            visit.facts = [Fact(FALSE, conflict.origin._replace(kind=Kind.PRECONDITION))] if entered else []
            context.note(Effect.MAY_STOP, entered)
            forget(frame, blocks)
            return
        learnt = knowledge.store.log[logged:] + knowledge.trace[traced:]
        visit.facts = [fact for fact in learnt if fact.origin.reason is not _ENTERING]
        if visit.facts and knowledge.mode is Mode.FULL:
            _normalise(knowledge, frame, blocks)


_ENTERING = "it is the condition for getting there"


def enter(context: OpContext, guard: Cond) -> None:
    context.knowledge.assume(guard, context.origin(Kind.GIVEN, _ENTERING))


def outside(context: OpContext, value: AbstractValue) -> AbstractValue:
    """A value from code that may not have run, with each broadcast(a, b) spelt out in cases.

    Inside a branch, broadcast(a, b) may assume that a and b are compatible. Outside, the branch may not have run:
        scf.if %c { chlo.broadcast_add %a, %b }     // says nothing of %a and %b when %c is false
    """
    if not any(map(has_broadcast, value.leaves())):
        return value
    try:
        return value.map(lambda formula: in_cases(formula, context.store.proves))
    except TooLarge:
        return value.map(lambda formula: _or_unknown(context, formula))


def _or_unknown(context: OpContext, formula: Expr) -> Expr:
    return context.fresh(("outside", formula), _TOO_LARGE, -inf) if has_broadcast(formula) else formula


def condition_outside(context: OpContext, condition: Cond) -> Cond:
    if not has_broadcast(condition):
        return condition
    return map_exprs(condition, lambda formula: in_cases(formula, context.store.proves))


def export(context: OpContext, guard: Cond, facts: Iterable[Fact]) -> None:
    for condition, origin in facts:
        try:
            conditional = implies(guard, condition_outside(context, condition))
        except TooLarge:
            continue
        if conditional.size <= _MAX_EXPORTED:
            context.knowledge.learn(conditional, origin)


def export_either(context: OpContext, branches: Sequence[Sequence[Fact]]) -> None:
    """Whichever branch the data picks, the inputs must suit one."""
    preconditions = [
        [fact for fact in facts if fact.origin.kind is not Kind.GIVEN and not is_local(fact.condition, context.place)]
        for facts in branches
    ]
    if all(preconditions) and sum(fact.condition.size for facts in preconditions for fact in facts) <= _MAX_EXPORTED:
        either = any_of(all_of(fact.condition for fact in facts) for facts in preconditions)
        export(context, TRUE, [Fact(either, context.origin(Kind.PRECONDITION, "one of its branches must run"))])


def _contents(blocks: Sequence[Block]) -> Iterator[tuple[Operation | None, Sequence[str]]]:
    for block in blocks:
        yield None, block.arguments
        for outer in block.ops:
            for op in outer.walk():
                yield op, op.results
                yield from ((None, inner.arguments) for inner in op.blocks)


def forget(frame: Frame, blocks: Sequence[Block]) -> None:
    for op, names in _contents(blocks):
        for name in names:
            frame.values.pop(name, None)
        if op is not None:
            frame.callees.pop(op, None)
            frame.deeper.pop(op, None)
            frame.checks.pop(op, None)


def _normalise(knowledge: Knowledge, frame: Frame, blocks: Sequence[Block]) -> None:
    """Writes the scope's facts into its values, before they are forgotten."""
    pending, seen = [(frame, blocks)], set()
    while pending:
        frame, blocks = pending.pop()
        for op, names in _contents(blocks):
            for name in names:
                if name in frame.values:
                    frame.values[name] = knowledge.normal(frame.values[name])
            callee = frame.callees.get(op) if op is not None else None
            if callee is not None and callee not in seen:
                seen.add(callee)
                callee.results = [knowledge.normal(value) for value in callee.results]
                pending.append((callee, callee.function.body))


def join_each(context: OpContext, slot: object, options: Sequence[tuple[Cond, Values]]) -> list[AbstractValue]:
    """`join` for several values, such as all that the branches yield."""
    guards, rows = [guard for guard, _ in options], zip(*(values for _, values in options), strict=False)
    return [join(context, (slot, i), list(zip(guards, row, strict=True))) for i, row in enumerate(rows)]


def join(context: OpContext, slot: object, options: Sequence[tuple[Cond, AbstractValue]]) -> AbstractValue:
    """The value that is each option under its condition. Just one of the conditions holds."""
    first = options[0][1]
    if all(value is first for _, value in options):
        return first
    guards, values = [guard for guard, _ in options], [outside(context, value) for _, value in options]
    if first.parts:
        return known(parts=join_each(context, slot, [(g, v.parts) for g, v in zip(guards, values, strict=True)]))
    if first.items is not None:
        return _join_lists(context, slot, guards, values)
    dims = columns([value.dims for value in values])
    if dims is None:
        context.note(Effect.STUCK)
        return known(None, unranked=context.fresh_rank(slot, f"the branches of {context.op.name} give different ranks"))
    sizes = []
    for axis, column in enumerate(dims):
        try:
            sizes.append(_join_sizes(context, (slot, axis), guards, column))
        except TooLarge:
            sizes.append(context.fresh((slot, axis), _TOO_LARGE))
    return known(sizes, None if any(value.denominators for value in values) else _join_contents(guards, values))


def _join_lists(context: OpContext, slot: object, guards: Sequence[Cond], lists: Values) -> AbstractValue:
    """Nothing is known of the result unless the lists agree in their lengths, and their items in type and rank."""

    def outline(value: AbstractValue) -> object:
        items = None if value.items is None else tuple([(declared, outline(item)) for declared, item in value.items])
        return items, len(value.dims or ()), value.contents and len(value.contents), value.items and value.text

    if len(set(map(outline, lists))) > 1:
        return known()
    items = []
    for i, column in enumerate(zip(*(value.items or () for value in lists), strict=True)):
        options = [(guard, item) for guard, (_, item) in zip(guards, column, strict=True)]
        items.append((column[0][0], join(context, (slot, i), options)))
    return known((), _join_contents(guards, lists), items=tuple(items), text=lists[0].text)


def _join_contents(guards: Sequence[Cond], values: Values) -> list[Expr] | None:
    contents = columns([value.contents for value in values])
    try:
        return None if contents is None else [_select(guards, column) for column in contents]
    except TooLarge:
        return None


def _select(guards: Sequence[Cond], values: Sequence[Expr]) -> Expr:
    result = values[-1]
    for guard, value in zip(guards[-2::-1], values[-2::-1], strict=True):
        result = choice(guard, value, result)
    return result


def _join_sizes(context: OpContext, slot: object, guards: Sequence[Cond], sizes: Sequence[Expr]) -> Expr:
    store = context.store
    for candidate in sorted(set(sizes), key=lambda size: size.key):
        if all(store.proves(implies(guard, size == candidate)) for guard, size in zip(guards, sizes, strict=True)):
            return candidate
    kind = max((symbol.kind for guard in guards for symbol in guard.symbols), default=SymbolKind.NAMED)
    if kind <= SymbolKind.DIMENSION:
        return _select(guards, sizes)
    agreed = all_of(size == sizes[0] for size in sizes)
    if kind == SymbolKind.SCALAR:
        picked = _select(guards, sizes)
        return picked if depends_on_data(agreed) else choice(agreed, sizes[0], picked)
    why = f"the branches of {context.op.name} give different sizes, and run-time data picks one"
    unknown = context.fresh(slot, why)
    context.runner.findings.alternatives.setdefault(unknown, set()).update(sizes)
    ends = [store.bounds(size) for size in sizes]
    lows, highs = [low or 0 for low, _ in ends], [high for _, high in ends if high is not None]
    # The symbol matters only where the sizes differ, so these bounds rule out no run.
    within = (unknown >= min(lows)) & (unknown <= max(highs) if len(highs) == len(ends) else TRUE)
    context.knowledge.learn(within, context.origin(Kind.GIVEN, "it is the size from one of the branches"))
    return choice(agreed, sizes[0], unknown)
