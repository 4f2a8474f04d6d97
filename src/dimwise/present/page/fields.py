"""What a reader may type: the real sizes of the inputs, and the conditions on them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from typing import Any

from dimwise.algebra import TRUE, Cond, Expr, Symbol, SymbolKind, TooLarge, evaluate, holds, show, substitute
from dimwise.algebra.search import example
from dimwise.costs.choices import Choices, legality
from dimwise.errors import ShapeError
from dimwise.present.data import in_reading_order
from dimwise.present.page.nodes import Nodes
from dimwise.present.wording import clipped, input_text
from dimwise.results.inputs import Input
from dimwise.results.legal import legal_inputs
from dimwise.results.signature import Signature, input_name

_FIRST_SIZE, _OTHER_SIZES = 8, 128  # the first symbol is most often the batch


class Fields:
    """A field for each input that defines one of `symbols`. For `h = arg0.shape[1] // 16` that is the height itself.

    The other sizes of the inputs follow from these.
    """

    def __init__(self, signature: Signature, symbols: Iterable[Symbol], nodes: Nodes) -> None:
        self._signature, self._nodes, self._legal = signature, nodes, legality(signature)
        self._limits = [limit.condition for limit in signature.limits]
        self._symbols = set(symbols).union(*(condition.symbols for condition in self._legal + self._limits))
        inputs = {found for symbol in self._symbols for found in signature.spelt_out(symbol.expr).symbols}
        self._formulas = {
            symbol: symbol.expr if symbol in self._symbols else signature.formula(symbol.expr)
            for symbol in in_reading_order(inputs)
        }
        self._symbols = self._symbols.union(*(formula.symbols for formula in self._formulas.values()))
        self._legal += [fact for fact in signature.data_facts if fact.symbols <= self._symbols]
        self._with_formula = {formula: symbol.expr for symbol, formula in self._formulas.items()}

    def content(self) -> list[dict[str, Any]]:
        start, found = self._legal_values(), []
        for symbol, formula in self._formulas.items():
            label, real = clipped(self._signature.show(formula), 40), isinstance(symbol.source, Input)
            found.append(
                {
                    "symbol": self._nodes.number(symbol),
                    "label": label,
                    "key": label if formula.atom is not None and label.isidentifier() else input_name(symbol),
                    "input": input_text(symbol) if real else label,
                    "note": input_text(symbol) if real else "run-time data",
                    "step": str(_step(formula)),
                    "offset": str(formula.offset % _step(formula)),
                    "start": "" if start is None else str(evaluate(formula, start)),
                }
            )
        return found

    def conditions(self) -> list[dict[str, Any]]:
        """An `evident` one is shown only when it is broken."""
        signature, found = self._signature, {}
        for condition, _, size in legal_inputs(signature):
            if size in self._formulas and condition is not TRUE:
                found[condition] = show(condition, input_text), False
        for position, condition in enumerate(self._legal):
            found.setdefault(condition, (signature.show(condition), position >= len(signature.requires)))
        for symbol in self._formulas:
            limits = [symbol.expr >= int(symbol.low)] if isfinite(symbol.low) else []
            for condition in limits + ([symbol.expr <= int(symbol.high)] if isfinite(symbol.high) else []):
                found.setdefault(condition, (show(condition, self._input_name), True))
        return [{"text": text, "node": self._nodes.add(c), "evident": evident} for c, (text, evident) in found.items()]

    def node_of(self, fact: Cond) -> int | None:
        """For a condition on any of the inputs. None for one on run-time data."""
        signature = self._signature
        if any(symbol.kind == SymbolKind.DATA for symbol in fact.symbols):
            return None
        others = {symbol: signature.formula(symbol.expr) for symbol in fact.symbols if symbol not in self._formulas}
        with suppress(TooLarge):
            return self._nodes.add(substitute(fact, {s: self._with_formula.get(f, f) for s, f in others.items()}))
        return None

    def _input_name(self, symbol: Symbol) -> str:
        return input_text(symbol) if isinstance(symbol.source, Input) else self._signature.name(symbol)

    def _legal_values(self) -> dict[Symbol, int] | None:
        """Typical sizes, or smaller ones, if those are legal and within the lookups' limits. Otherwise any that are."""
        ordered, wanted = in_reading_order(self._symbols), self._legal + self._limits
        steps = {symbol: _step(formula) for formula in self._formulas.values() for symbol in formula.symbols}
        wishes = {symbol: _OTHER_SIZES // steps.get(symbol, 1) for symbol in ordered}
        wishes |= {ordered[0]: _FIRST_SIZE} if len(ordered) > 1 else {}
        for divisor in (1, 2, 4, 16):
            with suppress(ShapeError):
                values = Choices(self._signature).example({s: max(n // divisor, 1) for s, n in wishes.items()})
                if all(holds(condition, values) for condition in wanted):
                    return values
        hardest_first = (sorted(each, key=lambda condition: -condition.size) for each in (wanted, self._legal))
        return next(filter(None, (example(conditions, ordered) for conditions in hardest_first)), None)


def _step(formula: Expr) -> int:
    return abs(formula.terms[0][1]) if len(formula.terms) == 1 else 1
