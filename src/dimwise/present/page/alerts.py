"""Conflicts and warnings, each with the rows of the listing that it is about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from dimwise.diagnostics import Diagnostic, Note
from dimwise.hosts import Document
from dimwise.ir.graph import Operation


class Alerts:
    """`rows` has the row of each op, and `row_of_line` that of each line number. A row of -1 is none."""

    def __init__(self, document: Document, rows: Mapping[Operation, int], row_of_line: Mapping[int, int]) -> None:
        self._document, self._rows, self._row_of_line = document, rows, row_of_line

    def content(self, diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
        return [
            {
                "severity": found.severity,
                "message": found.message,
                "row": self._row_at(found),
                "notes": [{"message": n.message, "reason": n.reason, "row": self._row_of(n)} for n in found.notes],
            }
            for found in diagnostics
        ]

    def unknown_ops(self, ops: Mapping[str, Operation]) -> list[dict[str, Any]]:
        return [
            {"severity": "warning", "message": label, "row": self._rows.get(ops[label], -1), "notes": []}
            for label in sorted(ops)
        ]

    def _row_of(self, note: Note) -> int:
        # A binary input's notes are placed in the model's source, but their snippets number the listing's lines.
        return self._row_of_line.get(int(note.snippet.partition(" ")[0]), -1) if note.snippet else self._row_at(note)

    def _row_at(self, found: Diagnostic | Note) -> int:
        return -1 if found.line is None else self._places.get((found.file, found.line), -1)

    @cached_property
    def _places(self) -> dict[tuple[str | None, int | None], int]:
        return {self._document.position(op)[:2]: row for op, row in reversed(list(self._rows.items()))}
