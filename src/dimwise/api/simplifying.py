"""Gathers what a simplification may rely on: the user's promises, and nothing that the full analysis inferred."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.api.program import Program
from dimwise.api.recorded import ATTRIBUTE, to_record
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


def _entry(solution: Solution) -> Entry:
    texts, promises = to_record(solution.problem.inputs, solution.promises)
    return Entry(solution.problem, promises, {ATTRIBUTE: f"[{', '.join(map(quote, texts))}]"} if texts else {})
