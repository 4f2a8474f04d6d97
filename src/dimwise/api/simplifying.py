"""Gathers what a simplification may rely on: the user's assumptions, and nothing that the full analysis inferred."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dimwise.api.recorded import to_record
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.ir.attributes import quote
from dimwise.ir.names import PROMISES
from dimwise.present.simplification import notes, refutation
from dimwise.results.inputs import Assumptions
from dimwise.results.solution import Solution
from dimwise.transforms.finishing import finished
from dimwise.transforms.simplify.rounds import EntryPoint, Refuted, simplify


def simplified(document: Document, solutions: Sequence[Solution], explain: bool) -> tuple[Document, Sequence[str]]:
    """The new program, and its notes."""
    document.require_mlir("simplify")
    entries = [_entry(solution) for solution in solutions]
    try:
        module, statistics = simplify(document.module, entries, explain)
    except Refuted as refuted:
        entry = entries[refuted.position]
        raise ShapeError(refutation(document, entry.problem, entry.assumptions, refuted.conflict)) from None
    return document.derive(finished(module)), notes(document, statistics)


def _with_implied_ranks(solution: Solution) -> Assumptions:
    """An assumption about a size of an unranked argument also promises the rank at which that size got its name."""
    assumptions, inputs, found = solution.assumptions, solution.problem.inputs, solution.ranks
    mentioned = {symbol for condition, _ in assumptions.facts for symbol in condition.symbols}
    arguments = {source.argument for source, symbol in inputs.symbols.items() if symbol in mentioned}
    implied = {i: found[unranked] for unranked, i in inputs.unranked.items() if i in arguments and unranked in found}
    return replace(assumptions, ranks=implied | assumptions.ranks)


def _entry(solution: Solution) -> EntryPoint:
    texts, assumptions = to_record(solution.problem.inputs, _with_implied_ranks(solution))
    return EntryPoint(solution.problem, assumptions, {PROMISES: f"[{', '.join(map(quote, texts))}]"} if texts else {})
