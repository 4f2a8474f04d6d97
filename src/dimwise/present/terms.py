"""What a message calls each symbol, and the notes that define those that the reader has not named."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, show
from dimwise.diagnostics import Note
from dimwise.hosts import Document
from dimwise.present.data import definition_text, in_reading_order
from dimwise.present.wording import clipped, input_text, note_at
from dimwise.results.inputs import Input
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature

_MAX_DEFINED = 4


class Terms:
    """`named` holds the user's symbols with their definitions. The signature need not have been told of them."""

    def __init__(self, document: Document, signature: Signature | None, named: Mapping[Symbol, Expr]) -> None:
        self._document, self._signature, self._named = document, signature, named
        self._users = {definition: symbol.name for symbol, definition in reversed(list(named.items()))}
        self._undefined: dict[Symbol, str] = {}

    def raw(self, formula: Expr | Cond) -> str:
        """A formula as an op stated it. A size that the user has not named reads like `image.shape[1]`."""
        return show(formula, self._raw_name)

    def final(self, formula: Expr | Cond) -> str:
        """A formula of the signature."""
        return show(formula, self._final_name)

    def _raw_name(self, symbol: Symbol) -> str:
        if symbol.kind != SymbolKind.DATA:
            return self._users.get(symbol.expr) or input_text(symbol)
        name = self._signature.name(symbol) if self._signature else f"d{len(self._undefined)}"
        return self._undefined.setdefault(symbol, name)

    def _final_name(self, symbol: Symbol) -> str:
        signature = self._signature
        if signature is None or (definition := signature.definition(symbol)) is None:
            return self._raw_name(symbol)
        simplify = signature.solution.store.simplify
        equal = (name for other, name in reversed(self._users.items()) if simplify(other) is simplify(definition))
        if users := self._users.get(definition) or next(equal, None):
            return users
        name = signature.name(symbol)
        if self._named and name not in signature.solution.names and isinstance(symbol.source, Input):
            return input_text(symbol)  # Beside the user's names, `s9` would look like one more of them.
        while any(name == other.name for other in self._named):
            name += "_"
        if symbol.kind != SymbolKind.NAMED and name not in signature.solution.names:
            self._undefined[symbol] = name
        return name

    def definitions(self) -> Iterator[Note]:
        """For the names that were shown so far, but for the user's and the exporter's."""
        symbols = in_reading_order(set(self._undefined))
        defined = [
            f"{self._undefined[symbol]} = {text}"
            for symbol in symbols
            if self._signature and (text := definition_text(self._signature, symbol, input_text))
        ]
        if defined:
            yield Note(clipped(f"where {', '.join(defined)}", 300))
        for symbol in [s for s in symbols if isinstance(s.source, Unknown)][:_MAX_DEFINED]:
            yield note_at(
                self._document, symbol.source.op, unknown_text(self._document, self._undefined[symbol], symbol)
            )


def unknown_text(document: Document, name: str, symbol: Symbol) -> str:
    where = document.where(symbol.source.op) if symbol.source.op is not None else None
    return f"{name} is not known: {symbol.source.why}" + (f", at {where}" if where else "")
