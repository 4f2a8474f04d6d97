"""Costs as text and as plain data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from dimwise.algebra import Expr, Symbol
from dimwise.costs.model import CostModel
from dimwise.costs.quantities import MAX, Quantity, Tree, symbols_of, text_of
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.present.data import definition_text, in_reading_order
from dimwise.present.wording import clipped, op_place, printable
from dimwise.results import walk

FUSION = "the peak is for ops run one at a time in program order; a compiler's fusion and scheduling change it"
COUNTED = "FLOPs are those of contractions and convolutions, at 2 for a multiply-add"
_PREFIXES = "KMGTPE"
_AMOUNT = re.compile(r"\s*([0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(?:([KMGTPE])(I?))?B?\s*", re.IGNORECASE)
_MAX_LINES = 6
_WIDTH = 300


def read_bytes(amount: int | str) -> int:
    """`16 GiB` is 16*2**30, and `16 GB` is 16*10**9."""
    if isinstance(amount, int) and not isinstance(amount, bool) and amount >= 0:
        return amount
    found = _AMOUNT.fullmatch(amount) if isinstance(amount, str) else None
    if found is None:
        raise InputError(f"an amount of memory is a number of bytes, or like '16 GiB'; got {str(amount)[:40]!r}")
    power = _PREFIXES.index(found[2].upper()) + 1 if found[2] else 0
    return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power)


def bytes_text(number: int) -> str:
    return _scaled(number, 1024, "iB") if number >= 1024 else f"{number} B"


def _scaled(number: int, base: int, unit: str) -> str:
    power = max(p for p in range(1, len(_PREFIXES) + 1) if p == 1 or number >= base**p)
    whole, rest = divmod((number * 200 // base**power + 1) // 2, 100)
    return f"{whole}.{rest:02}".rstrip("0").rstrip(".") + f" {_PREFIXES[power - 1]}{unit}"


def notes(document: Document, model: CostModel) -> list[str]:
    """Where the costs are not exact."""
    return [
        printable(gap.value + (f" (first: {op_place(document, op)})" if op else ""))
        for gap, op in model.sizing.gaps.items()
    ]


def cost_summary(document: Document, model: CostModel) -> str:
    rows = [
        ("arguments", list(_lines(model, model.argument_bytes, "bytes"))),
        ("results", list(_lines(model, model.result_bytes, "bytes"))),
        ("peak live", list(_lines(model, model.peak_bytes, "bytes"))),
        ("compute", list(_lines(model, model.flops, "FLOPs"))),
        ("note", [FUSION, COUNTED, *notes(document, model)]),
    ]
    lines = [f"  {'' if i else label:10}{text}" for label, texts in rows for i, text in enumerate(texts)]
    return printable("\n".join([f"costs of @{model.signature.solution.frame.function.name}", *lines]))


def _lines(model: CostModel, quantity: Quantity, unit: str) -> Iterator[str]:
    def text(part: Quantity) -> str:
        return clipped(text_of(part, model.signature.show), _WIDTH)

    parts = quantity.parts if isinstance(quantity, Tree) else ()
    if isinstance(quantity, Expr) and (number := quantity.value) is not None:
        short = bytes_text(number) if unit == "bytes" else _scaled(number, 1000, "FLOP")
        yield f"{number:,} {unit}" + (f" ({short})" if number >= 1024 else "")
    elif isinstance(quantity, Tree) and quantity.kind == MAX:
        yield f"the greatest of these, in {unit}:"
        yield from (f"  {text(part)}" for part in parts[:_MAX_LINES])
        if len(parts) > _MAX_LINES:
            yield f"  and {len(parts) - _MAX_LINES} more, which --json has"
    else:
        shown = text(quantity)
        yield f"{shown} {unit}" + (" (--json has it whole)" if shown.endswith("...") else "")


def describe_costs(document: Document, model: CostModel) -> dict[str, Any]:
    signature, root = model.signature, model.signature.solution.frame
    texts: dict[Quantity, str] = {}

    def text(quantity: Quantity | None) -> str | None:
        if quantity is not None and quantity not in texts:
            texts[quantity] = text_of(quantity, signature.show)
        return None if quantity is None else texts[quantity]

    values, seen = [], set()
    for frame in walk.frames(root):
        function = frame.function
        rows = [(name, model.sizing.bytes_of(value, of, op)) for op, name, of, value in walk.results(frame)]
        if (key := (function, *(text(size) for _, size in rows))) not in seen:
            seen.add(key)
            prefix = "" if frame is root else f"@{function.name}:"
            values += [{"name": prefix + document.value_name(function.op, n), "bytes": text(size)} for n, size in rows]
    totals = {name: text(quantity) for name, quantity in model.totals.items()}
    symbols: set[Symbol] = set().union(*map(symbols_of, texts))
    defined = {signature.name(symbol): definition_text(signature, symbol) for symbol in in_reading_order(symbols)}
    return {"symbols": defined, **totals, "values": values, "notes": [FUSION, COUNTED, *notes(document, model)]}
