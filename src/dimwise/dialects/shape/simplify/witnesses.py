"""The algebra of witnesses.

A false constraint can stop a program in two places: at the `shape.assuming` that takes its witness, and, once it is
lowered, where it stands. Both are kept. A witness is replaced only by one of the same truth, and a constraint goes
only if another fails in its stead before anything is done that could be seen.

In one `assuming_all`, `cstr_eq(a, b)` and `cstr_eq(b, c)` become `cstr_eq(a, b, c)`. Two `cstr_broadcastable` join so
only if `a` with `c` is also checked or proved: 1x4x1 and 1x3x4 each broadcast with 1x1x4, but not with each other.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from dimwise.dialects.shape.simplify.claims import Claims, ShapeClaim
from dimwise.dialects.shape.simplify.kinds import (
    ALL,
    ASSUMING,
    BROADCASTABLE,
    CONSTRAINTS,
    EQUAL,
    QUIET,
    REQUIRE,
    UNGUARDED,
)
from dimwise.ir.graph import Block, Operation, Region
from dimwise.transforms.keys import edited
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.checks import make_true
from dimwise.transforms.simplify.proofs import needed
from dimwise.transforms.simplify.statistics import Fate, Saving, Verdict
from dimwise.transforms.traits import SEES_OUTSIDE


@dataclass
class _Dominators:
    """What comes before a place on every way to it.

    Attributes:
        assumed: the `shape.assuming` ops.
        standing: the constraints.
        visible: the witnesses that may be used here, by what they claim.
    """

    assumed: list[Operation] = field(default_factory=list)
    standing: list[Operation] = field(default_factory=list)
    visible: dict[frozenset[ShapeClaim], Operation] = field(default_factory=dict)

    def inner(self, sees: bool) -> _Dominators:
        return _Dominators(list(self.assumed), list(self.standing), dict(self.visible) if sees else {})


def simplify_witnesses(body: Body) -> None:
    if any(op_key.name in (*CONSTRAINTS, ALL, ASSUMING) for op_key in body.op_keys):
        _Algebra(body).region(body.function.body, _Dominators())
        body.finish_pass()


class _Algebra:
    def __init__(self, body: Body) -> None:
        self._body, self._claims = body, Claims(body)
        # Counts go stale only by being too high, except where `_forward` adds to them.
        self._uses = body.uses()

    def region(self, region: Region, scope: _Dominators) -> None:
        """The entry block comes before all others."""
        for block in region:
            self._block(block, scope if block is region[0] else scope.inner(True))

    def _block(self, block: Block, scope: _Dominators) -> None:
        done: list[Operation] = []
        pending = block.ops[::-1]
        while pending:
            op = pending.pop()
            self._body.refresh(op)
            if op.name in CONSTRAINTS:
                if not self._constraint(op, scope, pending):
                    continue
            elif op.name == ALL:
                self._conjunction(op, scope, done)
            elif op.name == ASSUMING:
                if self._body.is_proved(op) or self._imply(scope.assumed, self._claims.of(op.operands[0]), op):
                    pending += self._inline(op)[::-1]
                    continue
                scope.assumed.append(op)
            for region in op.regions:
                self.region(region, scope.inner(op.key in SEES_OUTSIDE))
            done.append(op)
        block.ops = done

    def _inline(self, assuming: Operation) -> list[Operation]:
        """The ops that take its place."""
        *ops, last = assuming.regions[0][0].ops
        for result, yielded in zip(assuming.results, last.operands, strict=True):
            self._forward(result, yielded)
        self._body.statistics.work[Saving.INLINED] += 1
        self._body.changed = True
        return ops

    def _said_by(self, ops: Sequence[Operation]) -> list[ShapeClaim]:
        names = [op.operands[0] if op.name == ASSUMING else op.results[0] for op in ops]
        return [claim for name in names for claim in self._claims.of(name)]

    def _imply(self, ops: Sequence[Operation], goals: Sequence[ShapeClaim], at: Operation) -> bool:
        return self._claims.imply(self._said_by(ops), goals, at)

    def _note_implied(self, op: Operation, by: Sequence[Operation]) -> None:
        goals, statistics = self._claims.of(op.results[0]), self._body.statistics
        others = needed(by, lambda some: self._imply(some, goals, op)) if statistics.explains else []
        statistics.verdicts[op] = Verdict(Fate.IMPLIED, others=others)
        self._body.changed = True

    def _forward(self, old: str, new: str) -> None:
        self._uses[new] += self._uses[old]
        self._body.replace(old, new)

    def _constraint(self, op: Operation, scope: _Dominators, pending: Sequence[Operation]) -> bool:
        """Returns whether the op stays."""
        witness = op.results[0]
        claims = self._claims.of(witness)
        if self._imply(scope.assumed, claims, op):
            self._note_implied(op, scope.assumed)
            make_true(self._body, op)
            return True
        if (twin := scope.visible.get(frozenset(claims))) is not None:
            self._body.statistics.verdicts[op] = Verdict(Fate.MERGED, others=[twin])
            self._forward(witness, twin.results[0])
            return False
        if not self._uses[witness]:
            # Past an op that this one guards, a constraint may test a value that means nothing when this one is false.
            unguarded = takewhile(lambda later: later.name in UNGUARDED, reversed(pending))
            following = [later for later in unguarded if later.name in CONSTRAINTS]
            # Of two that say the same, the first is the one whose message is seen.
            following = [later for later in following if set(self._claims.of(later.results[0])) != set(claims)]
            if self._imply(others := [*scope.assumed, *scope.standing, *following], claims, op):
                self._note_implied(op, others)
                return False
        if op.name != REQUIRE and 2 <= len(distinct := self._distinct(op.operands)) < len(op.operands):
            self._set_operands(op, distinct)
        scope.standing.append(op)
        scope.visible[frozenset(claims)] = op
        return True

    def _distinct(self, shapes: Sequence[str]) -> list[str]:
        first: dict[object, str] = {}
        for name in shapes:
            first.setdefault(self._claims.shape(name).key, name)
        return list(first.values())

    def _set_operands(self, op: Operation, names: Sequence[str]) -> None:
        op.key, op.operands = edited(op.key, operand_types=[self._body.types[name] for name in names]), list(names)
        self._body.changed = True

    def _leaves(self, conjunction: Operation, seen: set[Operation]) -> Iterator[str]:
        for name in map(self._body.current, conjunction.operands):
            op = self._body.definitions.get(name)
            if op is None or op.name != ALL:
                yield name
            elif op not in seen:
                seen.add(op)
                yield from self._leaves(op, seen)

    def _conjunction(self, op: Operation, scope: _Dominators, done: list[Operation]) -> None:
        assumed, kept = self._said_by(scope.assumed), list(dict.fromkeys(self._leaves(op, {op})))
        for name in kept[::-1]:
            rest = [other for other in kept if other != name]
            given = [*assumed, *(claim for other in rest for claim in self._claims.of(other))]
            if self._claims.imply(given, self._claims.of(name), op):
                kept = rest
        if not self._uses[op.results[0]]:
            return
        if not kept:
            make_true(self._body, op)
        elif len(kept) == 1:
            self._forward(op.results[0], kept[0])
        elif kept != list(op.operands):
            self._uses.update(kept)
            self._set_operands(op, kept)
        else:
            self._merge(op, [*assumed, *self._claims.of(op.results[0])], scope, done)

    def _merge(self, op: Operation, given: Sequence[ShapeClaim], scope: _Dominators, done: list[Operation]) -> None:
        """Joins the constraints that only this op uses. Each moves down to it, past nothing that could be seen."""
        movable = set(takewhile(lambda earlier: earlier.name in QUIET, reversed(done)))
        makers = [self._body.definitions.get(name) for name in op.operands if self._uses[name] == 1]
        for relation in (EQUAL, BROADCASTABLE):
            members = [maker for maker in makers if maker is not None and maker in movable and maker.name == relation]
            while group := self._next_group(relation, members, given, op):
                first, *others = group
                shapes = self._distinct([name for member in group for name in member.operands])
                merged = Operation(first.key, shapes, [f"{self._body.new_prefix()}0"], first.location)
                self._set_operands(merged, shapes)
                self._body.define(merged)
                self._uses[merged.results[0]] = 1
                self._body.statistics.take_place(merged, first)
                self._body.statistics.verdicts.update(dict.fromkeys(others, Verdict(Fate.MERGED, others=[merged])))
                done[:] = [*(earlier for earlier in done if earlier not in group), merged]
                scope.standing[:] = [*(earlier for earlier in scope.standing if earlier not in group), merged]
                scope.visible = {claims: maker for claims, maker in scope.visible.items() if maker not in group}
                gone = {member.results[0] for member in group}
                self._set_operands(op, [*(name for name in op.operands if name not in gone), merged.results[0]])

    def _next_group(
        self, relation: str, members: list[Operation], given: Sequence[ShapeClaim], at: Operation
    ) -> list[Operation]:
        """Takes from `members` two or more that one constraint on all their shapes can stand for."""
        while members:
            group = [members.pop(0)]
            while joiner := next((m for m in members if self._can_join(relation, [*group, m], given, at)), None):
                members.remove(joiner)
                group.append(joiner)
            if len(group) > 1:
                return group
        return []

    def _can_join(self, relation: str, group: Sequence[Operation], given: Sequence[ShapeClaim], at: Operation) -> bool:
        """The joint constraint relates every pair of shapes, so every pair must be related already."""
        shapes = [name for member in group for name in member.operands]
        return self._claims.imply(given, self._claims.between(relation, shapes), at)
