"""Telling what `simplify` did: a summary, and for each check its proof or why it stayed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Fact, Symbol, SymbolKind, map_exprs, show, unfold_quotients
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present.wording import cited, clipped, count, input_text, listed, op_place, printable
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Conflict
from dimwise.results.solution import Problem
from dimwise.rules.facts import Kind
from dimwise.transforms.simplify.statistics import Fate, Saving, Statistics, Tested, Verdict

_MAX_FACTS = 8
_OUTCOMES = {Fate.PROVED: "removed", Fate.IMPLIED: "removed", Fate.MERGED: "merged"}
_WHY_KEPT = {
    Fate.OPAQUE: "the ranks of its shapes are unknown, and no other check implies it",
    Fate.UNREACHED: "on some call its region never runs or never completes, so nothing is known there",
    Fate.GUARD: "it tests for an overflow, which no type, assumption or earlier check rules out",
    Fate.EXPOSED: "its function is public, or has a call that was not analysed",
}
_WORK = {
    Saving.INLINED: ("assuming region", "inlined"),
    Saving.JOINED: ("assuming region", "joined to the one before"),
    Saving.IDENTITY: ("needless broadcast, reshape or cast", "removed"),
    Saving.QUERY: ("size of a computed value", "taken from the inputs"),
    Saving.SHARED: ("size computation", "shared or folded"),
    Saving.HINT: ("dynamic broadcast", "told which dimensions expand"),
}
_PLURALS = {Saving.IDENTITY: "needless broadcasts, reshapes and casts", Saving.QUERY: "sizes of computed values"}


def notes(document: Document, statistics: Statistics) -> list[str]:
    """With explanations, one note for each check comes first, in the order of the text."""
    outcomes = Counter(_OUTCOMES.get(verdict.fate, "kept") for verdict in statistics.verdicts.values())
    tally = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in ("removed", "merged", "kept"))
    summary = [f"{count(len(statistics.verdicts), 'check')}: {tally}"]
    for work, (noun, done) in _WORK.items():
        if number := statistics.work[work]:
            things = f"{number:,} {_PLURALS[work]}" if number > 1 and work in _PLURALS else count(number, noun)
            summary.append(f"{things} {done}")
    if not statistics.explains:
        return summary
    order = {op: position for position, op in enumerate(document.module.root.walk())}
    checks = sorted(statistics.verdicts, key=lambda op: order.get(statistics.original(op), len(order)))
    return [*(printable("\n".join(_Account(document, statistics).of(op))) for op in checks), *summary]


def refutation(document: Document, problem: Problem, assumptions: Assumptions, conflict: Conflict) -> str:
    given = clipped("; ".join(text for _, text in assumptions.facts), 200)
    headline = f"@{problem.inputs.function.name} cannot run " + (f"when {given}" if given else "on any input")
    condition, is_check = conflict.condition, conflict.origin.kind is Kind.CHECK
    claim = "always fails" if is_check else "cannot run"
    if condition is not FALSE:
        claim = f"{'checks' if is_check else 'needs'} {_SymbolNames().show(condition)}, which is never true there"
    return printable("\n".join([headline, *cited(document, conflict.origin, claim)]))


class _SymbolNames:
    """Inputs are spelt out, and run-time data is numbered afresh for each check."""

    def __init__(self) -> None:
        self._data: dict[Symbol, str] = {}

    def _name(self, symbol: Symbol) -> str:
        is_data = symbol.kind == SymbolKind.DATA
        return self._data.setdefault(symbol, f"d{len(self._data)}") if is_data else input_text(symbol)

    def show(self, formula: Expr | Cond) -> str:
        plain = unfold_quotients(formula) if isinstance(formula, Expr) else map_exprs(formula, unfold_quotients)
        return show(plain, self._name)


class _Account(_SymbolNames):
    def __init__(self, document: Document, statistics: Statistics) -> None:
        super().__init__()
        self._document, self._statistics = document, statistics

    def _place(self, op: Operation) -> str:
        return op_place(self._document, self._statistics.original(op))

    def of(self, op: Operation) -> Iterator[str]:
        verdict = self._statistics.verdicts[op]
        message = self._statistics.original(op).key.get("msg")
        yield f"{_OUTCOMES.get(verdict.fate, 'kept')} {self._place(op)}" + (
            f": {clipped(message, 80)}" if message else ""
        )
        if verdict.statement is not None and (text := self._statement(verdict.statement)):
            yield f"  it checks {clipped(text, 300)}"
        yield from (f"  {line}" for line in self._reasons(verdict))

    def _statement(self, statement: Tested) -> str:
        condition, relation, operands = statement
        rows = [", ".join(map(self.show, operand.contents or ())) for operand in operands]
        if relation.isalpha():
            return f"that {listed([f'({row})' for row in rows])} are {relation}"
        if relation:
            return f" {relation} ".join(f"({row})" if " if " in row else row for row in rows)
        return "" if condition is TRUE else self.show(condition)

    def _reasons(self, verdict: Verdict) -> Iterator[str]:
        others = [self._place(other) for other in verdict.others]
        if verdict.fate is Fate.MERGED:
            yield f"it is now part of {listed(others)}"
        elif others:
            yield f"it can fail only if {listed(others, 'or')} does"
        elif verdict.fate in _WHY_KEPT:
            yield _WHY_KEPT[verdict.fate]
        elif verdict.fate is Fate.UNPROVED:
            symbols = verdict.statement.condition.symbols if verdict.statement else frozenset()
            on_data = any(symbol.kind == SymbolKind.DATA for symbol in symbols)
            yield "that depends on run-time data" if on_data else "no type, assumption or earlier check proves that"
        elif not verdict.facts:
            yield "that holds for all sizes"
        else:
            yield from (f"by {clipped(self._fact(fact), 300)}" for fact in verdict.facts[:_MAX_FACTS])
            if len(verdict.facts) > _MAX_FACTS:
                yield f"and by {count(len(verdict.facts) - _MAX_FACTS, 'other fact')}"

    def _fact(self, fact: Fact) -> str:
        origin, text = fact.origin, self.show(fact.condition)
        if origin.op is None:
            return f"what was given: {origin.reason}"
        verb = "checks" if origin.kind is Kind.CHECK else "ensures"
        return f"{self._place(origin.op)}, which {verb} {text}"
