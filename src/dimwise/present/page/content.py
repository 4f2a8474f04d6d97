"""All that the page shows, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dimwise.algebra import ZERO, Expr, Symbol, SymbolKind, show, unfold_quotients
from dimwise.costs.model import CostModel
from dimwise.costs.quantities import symbols_of, text_of
from dimwise.costs.sizing import Sizing
from dimwise.diagnostics import Diagnostic
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present import costs
from dimwise.present.bounds import bounds_text, sides
from dimwise.present.data import assumptions, definition_text
from dimwise.present.limits import open_limits
from dimwise.present.page.alerts import Alerts
from dimwise.present.page.fields import Fields
from dimwise.present.page.graph import Graph
from dimwise.present.page.nodes import Nodes
from dimwise.present.summary import headline
from dimwise.present.warnings import warnings
from dimwise.present.wording import clipped, input_text, printable
from dimwise.results.inputs import Input
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature
from dimwise.rules.facts import Kind
from dimwise.rules.messages import Message

_MAX_LINE = 600
_MAX_FACTS = 5000
_VERBS = {Kind.CHECK: "checks", Kind.PRECONDITION: "needs", Kind.GIVEN: "gives"}


def content(document: Document, signatures: Sequence[Signature], conflicts: Sequence[Diagnostic]) -> dict[str, Any]:
    listing = document.listing()
    numbers = [found[0] if op is not None and (found := document.line(op)) else 0 for _, op in listing]
    row_of = {number: row for row, number in enumerate(numbers) if number}
    rows = {op: row_of[at[0]] for op in document.module.root.walk() if (at := document.line(op)) and at[0] in row_of}
    alerts = Alerts(document, rows, row_of)
    return {
        "name": printable(document.name),
        "conflicts": alerts.content(conflicts),
        "lines": [printable(text if len(text) <= _MAX_LINE else f"{text[:_MAX_LINE]}...") for text, _ in listing],
        "numbers": numbers,
        "functions": [_Function(document, signature, rows).content(alerts) for signature in signatures],
    }


class _Function:
    def __init__(self, document: Document, signature: Signature, rows: Mapping[Operation, int]) -> None:
        self._document, self._signature, self._nodes = document, signature, Nodes(signature.spelt_out)
        self._model: CostModel | None = None
        self._warnings = [found for found in warnings(document, signature) if found.code != "no-rule"]
        try:
            self._model = CostModel(signature)
        except InputError as error:
            self._warnings.append(Diagnostic("warning", "no-costs", str(error)))
        self._graph = Graph(document, self._model.sizing if self._model else Sizing(signature), self._nodes, rows)

    def content(self, alerts: Alerts) -> dict[str, Any]:
        signature, graph, nodes = self._signature, self._graph, self._nodes
        frame = signature.solution.frame
        bounds = [bounds_text(frame, *pair) for pair in sides(frame)[1]]
        returned = zip(signature.results, frame.function.type.results, bounds, strict=True)
        results = [graph.shape(value, declared, None, text) for value, declared, text in returned]
        fields = Fields(signature, self._sized_by(), nodes)
        found = {
            "name": frame.function.name,
            "headline": clipped(headline(signature), 400),
            "argumentNames": signature.solution.problem.inputs.names.arguments,
            "resultNames": signature.solution.problem.inputs.names.results,
            "results": results,
            "fields": fields.content(),
            "conditions": fields.conditions(),
            "limits": self._limits(),
            "assumes": assumptions(signature),
            "warnings": alerts.content(self._warnings),
            "unknownOps": alerts.unknown_ops(signature.solution.unknown_ops),
            "understood": not (signature.solution.unknown_ops or frame.function.unread_types),
            "costs": self._costs(self._model) if self._model else None,
            "frames": graph.frames,
            "shapes": graph.shapes,
            "values": graph.values,
            "ops": graph.ops,
            "texts": list(graph.texts),
            "rules": list(graph.rules),
        }
        return found | {
            "facts": self._facts(fields),
            "symbols": [self._symbol(symbol) for symbol in nodes.symbols],
            "nodes": list(nodes.table),
        }

    def _limits(self) -> list[dict[str, Any]]:
        """An input that is past one still runs."""
        found: dict[str, dict[str, Any]] = {}
        for limit in open_limits(self._signature):
            told = {"node": self._nodes.add(limit.condition), "site": self._graph.site(limit.frame, limit.op)}
            found.setdefault(self._signature.show(limit.stated), told | {"beyond": limit.overrun.value})
        return [{"text": text, **told} for text, told in found.items()]

    def _costs(self, model: CostModel) -> dict[str, Any]:
        lifetimes, nodes = model.lifetimes, self._nodes
        return {
            "totals": {
                name: {"node": nodes.add(quantity), "text": clipped(text_of(quantity, self._signature.show), 2000)}
                | ({"text": "unknown", "unknown": True} if name in model.unknown_totals else {})
                for name, quantity in model.totals.items()
                if name != "weight_bytes" or quantity is not ZERO  # The weights may be among the arguments.
            },
            "notes": [costs.DEPLOYED, costs.FUSION, costs.COUNTED, *costs.notes(self._document, model)],
            "steps": [self._graph.op_id(*step) for step in lifetimes.steps],
            "calls": [[self._graph.op_id(frame, op), *steps] for frame, op, *steps in reversed(lifetimes.calls)],
            "sizes": [nodes.add(size) for size in lifetimes.sizes],
            "kinds": lifetimes.kinds,
            "births": lifetimes.births,
            "deaths": lifetimes.deaths,
        }

    def _sized_by(self) -> set[Symbol]:
        """The symbols that sizes and costs depend on."""
        symbols = {symbol for symbol in self._graph.size_symbols if symbol.kind != SymbolKind.DATA}
        if self._model is None:
            return symbols
        return symbols.union(*map(symbols_of, [*self._model.totals.values(), *self._model.lifetimes.sizes]))

    def _symbol(self, symbol: Symbol) -> dict[str, Any]:
        source = symbol.source if isinstance(symbol.source, Unknown) else None
        return {
            "name": self._signature.name(symbol),
            "definition": definition_text(self._signature, symbol),
            "why": source.why if source else "",
            "site": self._graph.site(source.frame, source.op) if source else None,
        }

    def _facts(self, fields: Fields) -> list[dict[str, Any]]:
        signature, numbers = self._signature, self._nodes.symbols

        def name(symbol: Symbol) -> str:
            return (
                signature.name(symbol) if symbol.kind == SymbolKind.DATA and symbol in numbers else input_text(symbol)
            )

        def shown(value: Expr) -> str:
            return show(unfold_quotients(value), name)

        found = []
        for condition, origin in signature.facts[:_MAX_FACTS]:
            about = {final for symbol in condition.symbols for final in signature.formula(symbol.expr).symbols}
            quoted = origin.reason.filled(shown) if isinstance(origin.reason, Message) else origin.reason
            found.append(
                {
                    "text": clipped(show(condition, name), 300),
                    "verb": _VERBS[origin.kind],
                    "reason": clipped(quoted, 300),
                    "node": fields.node_of(condition),
                    "site": self._graph.site(origin.frame, origin.op),
                    "symbols": sorted(numbers[symbol] for symbol in about if symbol in numbers),
                    "arguments": sorted({s.source.argument for s in condition.symbols if isinstance(s.source, Input)}),
                }
            )
        return found
