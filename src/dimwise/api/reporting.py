"""The page for a program whose analysis ended in a conflict."""

from __future__ import annotations

from dimwise.api.analysis import Analysis
from dimwise.api.program import Program
from dimwise.errors import ShapeError
from dimwise.present.page import render


def conflict_page(program: Program, conflict: ShapeError, without_assumptions: Analysis | None) -> str:
    if without_assumptions is not None:
        return render(program._document, without_assumptions._signatures, conflict.diagnostics)
    return render(program._document, conflict._known(), conflict.diagnostics, runs=False)
