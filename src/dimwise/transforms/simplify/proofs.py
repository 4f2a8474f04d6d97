"""Proofs from a list of facts, and the few facts behind each for an explanation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from dimwise.algebra import FALSE, TRUE, Cond, Fact, all_of
from dimwise.algebra.cond import conjuncts
from dimwise.algebra.samples import counterexample_exists
from dimwise.ir.graph import Operation
from dimwise.results import walk
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Conflict, Frame
from dimwise.results.requirements import knowing
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.observer import Observer
from dimwise.transforms.simplify.reach import View
from dimwise.transforms.simplify.statistics import Fate, Tested, Verdict
from dimwise.transforms.traits import relations

_MAX_FACTS = 64
_T = TypeVar("_T")


def related(facts: Sequence[Fact], goal: Cond) -> list[Fact]:
    """The facts that shared symbols link to the goal, the nearest if there are many, in their given order."""
    symbols, chosen = set(goal.symbols), set[int]()
    while len(chosen) < _MAX_FACTS:
        near = [i for i, fact in enumerate(facts) if i not in chosen and not symbols.isdisjoint(fact.condition.symbols)]
        if not near:
            break
        chosen.update(near[: _MAX_FACTS - len(chosen)])
        symbols.update(*(facts[i].condition.symbols for i in near))
    return [facts[i] for i in sorted(chosen)]


def follows_from(facts: Sequence[Fact], goal: Cond) -> bool:
    if goal is TRUE or goal is FALSE:
        return goal is TRUE
    conditions = [fact.condition for fact in related(facts, goal)]
    if counterexample_exists(goal, conditions, lambda symbol: [c for c in conditions if symbol in c.symbols]):
        return False
    store = knowing(conditions)
    return store is None or store.proves(goal)


def needed(items: Sequence[_T], suffice: Callable[[Sequence[_T]], bool]) -> list[_T]:
    """Items that suffice, none of them needless. Earlier ones are preferred."""
    kept = list(items)
    for position in reversed(range(len(kept))):
        if suffice(rest := kept[:position] + kept[position + 1 :]):
            kept = rest
    return kept


class ProofFinder:
    """The analysis has put the facts into its formulas, so a proved condition mostly reads `True` there.

    A second analysis, with no assumption and no trust in checks, says what each check tests in terms of the inputs.
    It must run before the round edits anything.
    """

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._twins: dict[Frame, View] = {}
        for observer in observers:
            solution = observer.solution
            bare = Observer(observer.dialects, trusts_checks=False)
            with suppress(Conflict):
                bare.run(solution.problem, Assumptions(solution.assumptions.ranks), solution.symbols)
                pairs = walk.side_by_side(solution.frame, bare.solution.frame)
                self._twins.update({frame: View(bare, twin) for frame, twin in pairs})

    def proof(self, body: Body, op: Operation) -> Verdict:
        """Of a check that is proved. With several views, it is the proof in the first."""
        view = body.views[0]
        finding = view.observer.finding(view.frame, op)
        statement = statement_of(body, self._twins[view.frame], op) if view.frame in self._twins else None
        assert finding is not None
        if statement is None:
            return Verdict(Fate.PROVED, statement_of(body, view, op), finding.basis[-_MAX_FACTS:])
        facts, goal = related(finding.basis, statement.condition), statement.condition
        if not follows_from(facts, goal):
            # The proof went step by step through the program, and is too long to find again in one piece.
            return Verdict(Fate.PROVED, statement, facts or finding.basis[-_MAX_FACTS:])
        return Verdict(Fate.PROVED, statement, _trimmed(facts, goal))


def _trimmed(facts: Sequence[Fact], goal: Cond) -> list[Fact]:
    """The facts that the proof needs, each without the parts that it does not."""

    def suffice(some: Sequence[Fact]) -> bool:
        return follows_from(some, goal)

    whole = needed(facts, suffice)
    parts = [Fact(part, origin) for c, origin in whole for part in conjuncts(c)]
    if not suffice(parts):
        return whole
    groups = groupby(needed(parts, suffice), key=lambda fact: id(fact.origin))
    return [Fact(all_of(c for c, _ in group), group[0].origin) for group in (list(run) for _, run in groups)]


def statement_of(body: Body, view: View, op: Operation) -> Tested | None:
    finding = view.observer.finding(view.frame, op)
    if finding is None or finding.condition is None:
        return None
    # A check compares its operands itself, or takes the result of a comparison.
    test = op if relations.find(op.name) else body.definitions.get(op.operands[0], op)
    relation = compares(test.key) if (compares := relations.find(test.name)) else ""
    values = map(view.frame.values.get, test.operands)
    operands = [value for value in values if value and value.contents is not None]
    if not relation or len(operands) < len(test.operands):
        return Tested(finding.condition)
    return Tested(finding.condition, relation, operands)
