"""Refining one analysis at one set of sizes after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import BinaryIO

from dimwise.algebra import Expr, Symbol, SymbolKind
from dimwise.api.program import Program
from dimwise.api.refining import assumed, gather, refined
from dimwise.errors import Error
from dimwise.hosts import Document
from dimwise.results.inputs import Assumptions
from dimwise.results.signature import Signature
from dimwise.runtime import room_to_work
from dimwise.transforms.refine import refine
from dimwise.transforms.templates import Formulas, Template, may_have_template

MIN_STEPS = 2000  # ops visited; a smaller program is refined in less time than a template takes to make


class _Printed(Program):
    """A static program whose text is at hand, or worth keeping. Anything else that is asked of it is made then."""

    def __init__(self, document: Callable[[], Document], text: str | None = None) -> None:
        self._make_document, self._text = document, text
        self.notes = ()

    @cached_property
    def _document(self) -> Document:  # type: ignore[override]
        return self._make_document()

    def __str__(self) -> str:
        if self._text is None:
            self._text = self._document.text()
        return self._text

    def write(self, stream: BinaryIO, format: str = "text") -> None:
        if format == "text":
            stream.write(str(self).encode())
        else:
            super().write(stream, format)


class Series:
    """The first static refinement goes the whole way. From the second on a template serves, if one can be made."""

    def __init__(self, document: Document, base: Signature) -> None:
        self._document, self._base = document, base
        self._suits = base.solution.steps >= MIN_STEPS and may_have_template(document.module)
        self._first: tuple[Assumptions, Program] | None = None
        self._template: Template | None = None
        self._tried = False

    def refine(self, assumptions: Assumptions) -> Program:
        whole_way = cache(lambda: refined(self._document, [(self._base, assumptions)]))
        if self._first is not None:
            with room_to_work():
                values = self._values(assumptions)
                if values is not None and not self._tried:
                    self._tried, self._template = True, self._make_template(*self._first, values)
                if values is not None and self._template is not None and self._template.fits(values):
                    return _Printed(lambda: whole_way()._document, self._template.fill(values))
        program = whole_way()
        if self._suits and self._first is None and not program.notes:
            program = _Printed(lambda: whole_way()._document)
            self._first = assumptions, program
        return program

    @cached_property
    def _formulas(self) -> Formulas:
        return Formulas(self._document.module, self._base.solution)

    def _values(self, assumptions: Assumptions) -> dict[Expr, int] | None:
        if any(symbol.kind == SymbolKind.SCALAR for condition, _ in assumptions.facts for symbol in condition.symbols):
            return None
        formulas = self._formulas
        with assumed(self._document, self._base, assumptions):
            return formulas.values(self._base.solution.store)

    def _make_template(self, assumptions: Assumptions, program: Program, wanted: dict[Expr, int]) -> Template | None:
        """Kept only if it gives, to the letter, the text that the whole way gives at other sizes."""
        earlier = self._values(assumptions)
        probes = self._formulas.probes([earlier or wanted, wanted]) if self._formulas.suit_a_template else []
        probed = self._probe(probes[0].sizes) if len(probes) > 1 else None
        if probed is None:
            return None
        template = Template.cut(*probed, probes[0].blanks)

        def confirmed_by(text: str, values: Mapping[Expr, int]) -> bool:
            differs = all(values[formula] != number for number, formula in probes[0].blanks.items())
            return differs and template.fits(values) and template.fill(values) == text

        if earlier is not None and confirmed_by(str(program), earlier):
            return template
        second = self._probe(probes[1].sizes)
        return template if second is not None and confirmed_by(*second) else None

    def _probe(self, sizes: Mapping[Symbol, int]) -> tuple[str, dict[Expr, int]] | None:
        own = self._base.solution.assumptions
        assumptions = Assumptions(
            own.ranks, (*own.facts, *((s.expr == n, "a probe") for s, n in sizes.items())), own.named
        )
        try:
            values = self._values(assumptions)
            evidence, _ = gather(self._document, self._base, assumptions)
            if values is None or evidence.full is not None or not self._formulas.account_for(evidence.forward, values):
                return None
            return self._document.derive(refine(self._document.module, [evidence])).text(), values
        except Error:
            return None
