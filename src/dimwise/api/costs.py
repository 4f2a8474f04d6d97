"""The result of `Analysis.costs`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from dimwise.algebra import Expr, SymbolKind
from dimwise.api.assumptions import UnknownSymbol
from dimwise.api.shapes import read_integer
from dimwise.api.turns import takes_turns
from dimwise.costs.choices import Choices
from dimwise.costs.model import CostModel
from dimwise.costs.quantities import Quantity, add, symbols_of, text_of
from dimwise.costs.sizing import Gap
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.present.costs import cost_summary, describe_costs, notes, read_bytes
from dimwise.present.data import in_reading_order
from dimwise.present.terms import unknown_text
from dimwise.results.signature import Signature


def _meaning(signature: Signature, cost: Quantity, name: str) -> Expr:
    own = {signature.name(symbol): symbol.expr for symbol in symbols_of(cost)}
    if name in own:
        return own[name]
    if name not in signature.meanings:
        raise UnknownSymbol(name, [*own, *signature.meanings])
    return signature.formula(signature.meanings[name])


def _choices(signature: Signature, cost: Quantity, sizes: Mapping[str, int]) -> Choices:
    given = [(n, _meaning(signature, cost, n), read_integer(value, f"the value of {n}")) for n, value in sizes.items()]
    return Choices(signature, given)


@takes_turns(lambda self: [self._signature])
class Formula:
    """`str` gives it as a Python expression, and a call its value, as in `formula(b=8, s=128)`.

    A call raises ShapeError for sizes that the program cannot take. A total that would leave out a value
    whose rank or type is not known is "unknown", and a call raises InputError.
    """

    def __init__(self, model: CostModel, name: str) -> None:
        self._signature, self._quantity = model.signature, getattr(model, name)
        self._known = name not in model.unknown_totals

    def __call__(self, /, **sizes: int) -> int:
        if not self._known:
            raise InputError(f"this cost is unknown: {Gap.UNSIZED.value}")
        return _choices(self._signature, self._quantity, sizes).value(self._quantity)

    def __repr__(self) -> str:
        return text_of(self._quantity, self._signature.show) if self._known else "unknown"


@takes_turns(lambda self: [self._signature])
class Costs:
    """The memory and work of one function, as formulas.

    Attributes:
        deployed_bytes: the most that is in use at once when the program is compiled, weights and arguments included.
        weight_bytes: the part of that which is weights.
        peak_bytes: the most that is live at once as the program is written, with its ops run one at a time.
        flops: those of contractions and convolutions.
    """

    def __init__(self, document: Document, signature: Signature, per_device: bool = False) -> None:
        self._document, self._signature, self._model = document, signature, CostModel(signature, per_device)
        self.argument_bytes = Formula(self._model, "argument_bytes")
        self.result_bytes = Formula(self._model, "result_bytes")
        self.flops = Formula(self._model, "flops")

    @cached_property
    def peak_bytes(self) -> Formula:
        return Formula(self._model, "peak_bytes")

    @cached_property
    def deployed_bytes(self) -> Formula:
        return Formula(self._model, "deployed_bytes")

    @cached_property
    def weight_bytes(self) -> Formula:
        return Formula(self._model, "weight_bytes")

    @property
    def notes(self) -> list[str]:
        """What was bounded or left out. Empty if the formulas are exact."""
        return notes(self._document, self._model)

    def largest(self, symbol: str, memory: int | str, /, **sizes: int) -> int | None:
        """The greatest legal value whose deployed memory fits, or None: `costs.largest("s", "16 GiB", b=8)`.

        It keeps within the limits of the program's lookups, such as a language model's context length.
        """
        peak, budget = self._model.deployed_bytes, read_bytes(memory)
        if Gap.UNSIZED in self._model.sizing.gaps:
            raise InputError(f"cannot tell what fits: {Gap.UNSIZED.value}")
        self._refuse_data(given=[symbol, *sizes])
        target = _meaning(self._signature, peak, str(symbol))
        return _choices(self._signature, peak, sizes).largest(symbol, target, peak, budget)

    def _refuse_data(self, given: Collection[str]) -> None:
        """The user cannot choose a size that data decides, so it is no use to ask for its value."""
        for symbol in in_reading_order(set(symbols_of(self._model.deployed_bytes))):
            name = self._signature.name(symbol)
            if symbol.kind == SymbolKind.DATA and name not in given and name not in self._signature.meanings:
                raise InputError(f"cannot tell what fits: {unknown_text(self._document, name, symbol)}")

    @property
    def free_symbols(self) -> list[str]:
        """The names that the memory depends on, deployed or as written."""
        return Choices(self._signature).open_names(add([self._model.deployed_bytes, self._model.peak_bytes]))

    def to_dict(self) -> dict[str, Any]:
        """What `dimwise infer --cost --json` has under "cost". It holds the bytes of every value too."""
        return describe_costs(self._document, self._model)

    def __str__(self) -> str:
        return cost_summary(self._document, self._model)
