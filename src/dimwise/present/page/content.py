"""All that the page shows, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dimwise.algebra import Symbol, SymbolKind, show
from dimwise.costs.choices import Choices, legality
from dimwise.costs.model import CostModel
from dimwise.costs.quantities import symbols_of, text_of
from dimwise.costs.sizing import Sizing
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present import costs
from dimwise.present.data import assumptions, definition_text, in_reading_order
from dimwise.present.page.graph import Graph
from dimwise.present.page.nodes import Nodes
from dimwise.present.summary import headline
from dimwise.present.warnings import warnings
from dimwise.present.wording import clipped, printable
from dimwise.results.inputs import Input
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature, input_name
from dimwise.rules.facts import Kind

_MAX_LINE = 600
_MAX_FACTS = 5000
_FIRST_SIZE, _OTHER_SIZES = 8, 128  # the first symbol is most often the batch
_VERBS = {Kind.CHECK: "checks", Kind.PRECONDITION: "needs", Kind.GIVEN: "gives"}


def content(document: Document, signatures: Sequence[Signature], conflict: str | None) -> dict[str, Any]:
    listing = document.listing()
    numbers = [found[0] if op is not None and (found := document.line(op)) else 0 for _, op in listing]
    row_of = {number: row for row, number in enumerate(numbers) if number}
    rows = {op: row_of[at[0]] for op in document.module.root.walk() if (at := document.line(op)) and at[0] in row_of}
    return {
        "name": printable(document.name),
        "conflict": conflict,
        "lines": [printable(text if len(text) <= _MAX_LINE else f"{text[:_MAX_LINE]}...") for text, _ in listing],
        "numbers": numbers,
        "functions": [_Function(document, signature, rows).content() for signature in signatures],
    }


class _Function:
    def __init__(self, document: Document, signature: Signature, rows: Mapping[Operation, int]) -> None:
        self._document, self._signature, self._nodes = document, signature, Nodes()
        self._model: CostModel | None = None
        self._warnings = list(map(str, warnings(document, signature)))
        try:
            self._model = CostModel(signature)
        except InputError as error:
            self._warnings.append(str(error))
        self._graph = Graph(document, self._model.sizing if self._model else Sizing(signature), self._nodes, rows)

    def content(self) -> dict[str, Any]:
        signature, graph, nodes = self._signature, self._graph, self._nodes
        frame = signature.solution.frame
        results = [graph.shape(*pair) for pair in zip(signature.results, frame.function.type.results, strict=True)]
        conditions = [
            {"text": signature.show(condition), "node": nodes.add(condition), "evident": i >= len(signature.requires)}
            for i, condition in enumerate(legality(signature))
        ]
        found = {
            "name": frame.function.name,
            "headline": clipped(headline(signature), 400),
            "arguments": graph.value_ids(frame, frame.function.body[0].arguments),
            "results": results,
            "conditions": conditions,
            "assumes": assumptions(signature),
            "warnings": self._warnings,
            "unknownOps": sorted(signature.solution.unknown_ops),
            "costs": self._costs(self._model) if self._model else None,
            "shapes": graph.shapes,
            "values": graph.values,
            "ops": graph.ops,
            "texts": list(graph.texts),
            "rules": list(graph.rules),
        }
        fields = self._fields()
        return found | {
            "fields": [[nodes.symbols[symbol], str(value)] for symbol, value in fields.items()],
            "symbols": [self._symbol(symbol) for symbol in nodes.symbols],
            "facts": self._facts(),
            "nodes": list(nodes.table),
        }

    def _costs(self, model: CostModel) -> dict[str, Any]:
        lifetimes, nodes = model.lifetimes, self._nodes
        return {
            "totals": {
                name: {"node": nodes.add(quantity), "text": clipped(text_of(quantity, self._signature.show), 2000)}
                for name, quantity in model.totals.items()
            },
            "notes": [costs.FUSION, costs.COUNTED, *costs.notes(self._document, model)],
            "steps": [self._graph.op_id(*step) for step in lifetimes.steps],
            "sizes": [nodes.add(size) for size in lifetimes.sizes],
            "kinds": lifetimes.kinds,
            "births": lifetimes.births,
            "deaths": lifetimes.deaths,
        }

    def _fields(self) -> dict[Symbol, int]:
        """The symbols that sizes, conditions and costs depend on, each with a value to start from."""
        symbols = {symbol for symbol in self._graph.size_symbols if symbol.kind != SymbolKind.DATA}
        symbols = symbols.union(*(condition.symbols for condition in self._signature.requires))
        if self._model is not None:
            symbols = symbols.union(*map(symbols_of, [*self._model.totals.values(), *self._model.lifetimes.sizes]))
        ordered = in_reading_order(symbols)
        sizes = [size for value in self._signature.arguments for size in value.dims or ()]
        scales = {atom: abs(times) for size in sizes for atom, times in size.linear_atoms()}
        values = {symbol: max(_OTHER_SIZES // scales.get(symbol, 1), 1) for symbol in ordered}
        values |= {ordered[0]: _FIRST_SIZE} if len(ordered) > 1 else {}
        with suppress(ShapeError):
            values = Choices(self._signature).example(values)
        return values

    def _symbol(self, symbol: Symbol) -> dict[str, Any]:
        source = symbol.source if isinstance(symbol.source, Unknown) else None
        return {
            "name": self._signature.name(symbol),
            "definition": definition_text(self._signature, symbol),
            "why": source.why if source else "",
            "op": self._graph.op_id(source.frame, source.op) if source else -1,
        }

    def _facts(self) -> list[dict[str, Any]]:
        signature, numbers = self._signature, self._nodes.symbols

        def name(symbol: Symbol) -> str:
            return (
                signature.name(symbol) if symbol.kind == SymbolKind.DATA and symbol in numbers else input_name(symbol)
            )

        found = []
        for condition, origin in signature.facts[:_MAX_FACTS]:
            about = {final for symbol in condition.symbols for final in signature.formula(symbol.expr).symbols}
            found.append(
                {
                    "text": clipped(show(condition, name), 300),
                    "verb": _VERBS[origin.kind],
                    "reason": clipped(origin.reason, 300),
                    "op": self._graph.op_id(origin.frame, origin.op),
                    "symbols": sorted(numbers[symbol] for symbol in about if symbol in numbers),
                    "arguments": sorted({s.source.argument for s in condition.symbols if isinstance(s.source, Input)}),
                }
            )
        return found
