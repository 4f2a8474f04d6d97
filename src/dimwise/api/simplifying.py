"""Gathers what a simplification may rely on: the user's promises, and nothing that the full analysis inferred."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimwise.api.program import Program
from dimwise.api.recorded import ATTRIBUTE, to_record
from dimwise.engine.inputs import Promises
from dimwise.engine.run import Solution
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.ir.attributes import quote
from dimwise.present.simplification import notes, refutation
from dimwise.rewrite.simplify.rounds import Entry, Refuted, simplify


def simplified(document: Document, solutions: Sequence[Solution], explain: bool) -> Program:
    entries = [_entry(solution) for solution in solutions]
    try:
        module, ledger = simplify(document.module, entries, explain)
    except Refuted as refuted:
        entry = entries[refuted.position]
        raise ShapeError(refutation(document, entry.problem, entry.promises, refuted.conflict)) from None
    return Program(document.derive(module), notes(document, ledger))


def _with_implied_ranks(solution: Solution) -> Promises:
    """A promise about a size of an unranked argument also promises the rank at which that size got its name."""
    promises, inputs, found = solution.promises, solution.problem.inputs, solution.state.ranks
    mentioned = {symbol for condition, _ in promises.facts for symbol in condition.symbols}
    arguments = {source.argument for source, symbol in inputs.symbols.items() if symbol in mentioned}
    implied = {i: found[unranked] for unranked, i in inputs.unranked.items() if i in arguments and unranked in found}
    return replace(promises, ranks=implied | promises.ranks)


def _entry(solution: Solution) -> Entry:
    texts, promises = to_record(solution.problem.inputs, _with_implied_ranks(solution))
    return Entry(solution.problem, promises, {ATTRIBUTE: f"[{', '.join(map(quote, texts))}]"} if texts else {})
