"""Gathers what a simplification may rely on: the user's assumptions, and nothing that the full analysis inferred."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.api.recorded import to_record, with_implied_ranks
from dimwise.errors import ShapeError
from dimwise.hosts import Document
from dimwise.ir.attributes import quote
from dimwise.ir.names import ASSUMED
from dimwise.present.simplification import notes, refutation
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


def _entry(solution: Solution) -> EntryPoint:
    texts, assumptions = to_record(solution.problem.inputs, with_implied_ranks(solution, solution.assumptions))
    return EntryPoint(solution.problem, assumptions, {ASSUMED: f"[{', '.join(map(quote, texts))}]"} if texts else {})
