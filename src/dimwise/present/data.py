"""The analysis as plain data: what `--json` prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dimwise.algebra import Symbol, SymbolKind, show
from dimwise.hosts import Document
from dimwise.present.bounds import add_bounds_data, bounds_data, value_label
from dimwise.present.limits import limit_data
from dimwise.results import walk
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature, input_name
from dimwise.rules.values import AbstractValue

VERSION = 1
NO_OVERFLOW = "arithmetic of 32 bits or more on sizes does not overflow"


def describe(document: Document, signatures: Sequence[Signature]) -> dict[str, Any]:
    functions = {
        s.solution.frame.function.name: add_bounds_data(document, s, _Description(document, s).build())
        for s in signatures
    }
    return {"version": VERSION, "functions": functions}


def definition_text(signature: Signature, symbol: Symbol, spell: Callable[[Symbol], str] = input_name) -> str | None:
    definition = signature.definition(symbol)
    if definition is None:
        return None
    # Definitions are evaluated before it is known whether the inputs are legal, so any divisor may be 0.
    return show(definition, spell, lambda divisor, tests: False).replace("//", " // ")


def in_reading_order(symbols: set[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: (max(symbol.kind, SymbolKind.DIMENSION), symbol.place, symbol.key))


def assumptions(signature: Signature) -> list[str]:
    assumed = [text for _, text in signature.solution.assumptions.facts] + sorted(signature.solution.presumed)
    return [*assumed, NO_OVERFLOW] if signature.solution.assumed_no_overflow else assumed


class _Description:
    def __init__(self, document: Document, signature: Signature) -> None:
        self._document, self._signature = document, signature
        self._symbols: set[Symbol] = set(signature.solution.assumptions.named)
        self._shapes: dict[AbstractValue, list[str] | None] = {}

    def build(self) -> dict[str, Any]:
        signature = self._signature
        arguments = [self._shape(value) for value in signature.arguments]
        results = [self._shape(value) for value in signature.results]
        values = list(self._values())
        self._symbols.update(symbol for condition in signature.requires for symbol in condition.symbols)
        self._symbols.update(symbol for limit in signature.limits for symbol in limit.condition.symbols)
        data_facts = [fact for fact in signature.data_facts if _data(fact.symbols) <= self._symbols]
        self._symbols.update(symbol for condition in data_facts for symbol in condition.symbols)
        symbols = in_reading_order(self._symbols)
        return {
            "symbols": {signature.name(symbol): definition_text(signature, symbol) for symbol in symbols},
            "arguments": arguments,
            "results": results,
            "argument_names": list(signature.solution.problem.inputs.names.arguments),
            "result_names": list(signature.solution.problem.inputs.names.results),
            "argument_types": [declared.text for declared in signature.solution.frame.function.type.inputs],
            "result_types": [declared.text for declared in signature.solution.frame.function.type.results],
            "requires": [signature.show(condition) for condition in signature.requires],
            "limits": limit_data(self._document, signature),
            "assumes": assumptions(signature),
            "values": values,
            "unknown_ops": sorted(signature.solution.unknown_ops),
            "unread_types": [declared.text for declared in signature.solution.frame.function.unread_types],
            "unknown_sizes": {signature.name(s): s.source.why for s in symbols if isinstance(s.source, Unknown)},
            "data_facts": [signature.show(condition) for condition in data_facts],
        }

    def _shape(self, value: AbstractValue) -> list[str] | None:
        if value not in self._shapes:
            dims = self._signature.settle(value).dims
            self._shapes[value] = None if dims is None else [self._signature.show(size) for size in dims]
            self._symbols.update(symbol for size in dims or () for symbol in size.symbols)
        shape = self._shapes[value]
        return None if shape is None else list(shape)

    def _values(self) -> Iterator[dict[str, Any]]:
        root, document = self._signature.solution.frame, self._document
        seen = set()
        for frame in walk.frames(root, deeper=True):
            function = frame.function
            rows = [(op, name, self._shape(value)) for op, name, _, value in walk.results(frame)]
            key = (function, *((name, None if shape is None else tuple(shape)) for _, name, shape in rows))
            if key in seen and frame.demands is None:
                continue
            seen.add(key)
            for op, name, shape in rows:
                bounds = bounds_data(frame, name, op.key.result_types[op.results.index(name)]) if frame.demands else {}
                name = value_label(document, frame, name)
                yield {"name": name, "op": op.name, "location": document.where(op), "shape": shape, **bounds}


def _data(symbols: frozenset[Symbol]) -> set[Symbol]:
    return {symbol for symbol in symbols if symbol.kind == SymbolKind.DATA}
