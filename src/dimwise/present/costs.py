"""Costs as text and as plain data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from dimwise.algebra import FALSE, ZERO, Expr, Symbol, SymbolKind, lift, substitute
from dimwise.costs.choices import Choices
from dimwise.costs.lifetimes import Owner
from dimwise.costs.model import CostModel
from dimwise.costs.quantities import MAX, Quantity, Tree, symbols_of, text_of, value_at
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.present.bounds import value_label
from dimwise.present.data import definition_text, in_reading_order
from dimwise.present.series import shortened
from dimwise.present.summary import shape_text
from dimwise.present.terms import unknown_text
from dimwise.present.wording import clipped, count, op_place, printable
from dimwise.results import walk
from dimwise.results.signature import Signature

DEPLOYED = "deployed memory keeps weights resident, fuses views and elementwise ops, and honours donation"
FUSION = "the live peak is for ops run one at a time in program order; a compiler's fusion and scheduling change it"
COUNTED = "FLOPs are those of contractions and convolutions, at 2 for a multiply-add"
_PREFIXES = "KMGTPE"
_AMOUNT = re.compile(r"\s*([0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(?:([KMGTPE])(I?))?B?\s*", re.IGNORECASE)
_MAX_LINES = 6
_MAX_TENSORS = 5
_WIDTH = 200
_EXAMPLE_SIZES = (128, 8, 1)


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
    signature = model.signature
    unknown = in_reading_order({s for total in model.totals.values() for s in symbols_of(total)})
    rows = [
        ("arguments", _total(model, "argument_bytes", "bytes")),
        ("results", _total(model, "result_bytes", "bytes")),
        ("weights", [] if model.weight_bytes is ZERO else list(_lines(model, model.weight_bytes, "bytes"))),
        ("deployed", _total(model, "deployed_bytes", "bytes")),
        ("peak at", list(peak_lines(document, model, _example(model)))),
        ("peak live", _total(model, "peak_bytes", "bytes")),
        ("compute", _total(model, "flops", "FLOPs")),
        ("unknown", [unknown_text(document, signature.name(s), s) for s in unknown if s.kind == SymbolKind.DATA][:4]),
        ("note", [DEPLOYED, FUSION, COUNTED, *notes(document, model)]),
    ]
    lines = [f"  {'' if i else label:10}{text}" for label, texts in rows for i, text in enumerate(texts)]
    devices = f", on {'one of' if model.per_device else 'all'} {model.devices} devices" * (model.devices > 1)
    return printable("\n".join([f"costs of @{signature.solution.frame.function.name}{devices}", *lines]))


def _total(model: CostModel, name: str, unit: str) -> list[str]:
    first, *rest = _lines(model, model.totals[name], unit)
    if name in model.unknown_totals:
        first = "unknown" if model.totals[name] is ZERO else f"unknown; at least {first}"
    return [first, *rest]


def _lines(model: CostModel, quantity: Quantity, unit: str) -> Iterator[str]:
    def text(part: Quantity) -> str:
        whole = text_of(part, model.signature.show)
        if len(whole) > _WIDTH and isinstance(part, Expr) and not re.search(r"[(-]", whole):
            whole = " + ".join(f"sum({term})" if "{" in term else term for term in shortened(whole.split(" + ")))
        return clipped(whole, _WIDTH)

    if isinstance(quantity, Expr) and (number := quantity.value) is not None:
        short = bytes_text(number) if unit == "bytes" else _scaled(number, 1000, "FLOP")
        yield f"{number:,} {unit}" + (f" ({short})" if number >= 1024 else "")
    elif not (isinstance(quantity, Tree) and quantity.kind == MAX):
        shown = text(quantity)
        yield f"{shown} {unit}" + (" (--json has it whole)" if shown.endswith("...") else "")
    elif len(quantity.parts) <= _MAX_LINES and sum(map(len, parts := [*map(text, quantity.parts)])) <= 2 * _WIDTH:
        yield f"the greatest of these, in {unit}:"
        yield from (f"  {part}" for part in parts)
    else:
        yield f"the greatest of {len(quantity.parts)} formulas, which --json has; --set gives a number"


def _example(model: CostModel) -> dict[Symbol, int]:
    """Legal sizes at which to show the peak. The first is usually a batch size."""
    symbols = in_reading_order(set(symbols_of(model.deployed_bytes)))
    conditions = [*model.signature.requires, *(limit.condition for limit in model.signature.limits)]
    for size in _EXAMPLE_SIZES:
        wishes = dict.fromkeys(symbols, size) | (dict.fromkeys(symbols[:1], 1) if len(symbols) > 1 else {})
        values = Choices(model.signature).example(wishes)
        numbers = {symbol: lift(value) for symbol, value in values.items()}
        if not any(substitute(condition, numbers) is FALSE for condition in conditions):
            break
    return values


def peak_lines(document: Document, model: CostModel, sizes: Mapping[Symbol, int]) -> Iterator[str]:
    """The op at which deployed memory is greatest at these sizes, and the largest tensors that are live there."""
    if not model.deployed_peaks:
        return
    signature, deployment = model.signature, model.deployment
    peak = max(model.deployed_peaks, key=lambda peak: value_at(peak.bytes, sizes))
    live = list(deployment.live_at(peak.step))
    # Memory reached its peak when the last of them came to be.
    op = max(live, key=lambda entry: (deployment.births[entry[0]], entry[0]))[1].op
    given = shortened([f"{signature.name(symbol)}={value}" for symbol, value in sizes.items()])
    where = op_place(document, op) if op is not None else "the start"
    yield where + (
        f"; at {clipped(', '.join(given), 80)} it is {bytes_text(value_at(peak.bytes, sizes))}" * bool(given)
    )
    groups: dict[tuple[str, str], list[tuple[Owner, int]]] = {}
    for buffer, owner in live:
        size = model.sizing.bytes_of(owner.value, owner.type)
        role = "weights" if buffer in deployment.weights else "arguments" if owner.op is None else ""
        shape = "" if role else f"{shape_text(signature, owner.value)} {owner.type.element}"
        number = 0 if size is None else max(value_at(size, dict.fromkeys(symbols_of(size), 1) | dict(sizes)), 0)
        groups.setdefault((role, re.sub(r"(?<=s)[0-9]+", "", shape)), []).append((owner, number))
    ranked = sorted(groups.items(), key=lambda entry: -sum(number for _, number in entry[1]))
    for (role, _), members in ranked[:_MAX_TENSORS]:
        total = bytes_text(sum(number for _, number in members))
        yield f"  {total:>11}  {role or _tensors(document, signature, [owner for owner, _ in members])}"
    if rest := [number for _, members in ranked[_MAX_TENSORS:] for _, number in members]:
        yield f"  {bytes_text(sum(rest)):>11}  {count(len(rest), 'other tensor')}"
    copies = 1 if model.per_device else model.devices
    spare = value_at(peak.bytes, sizes) // copies - sum(number for members in groups.values() for _, number in members)
    if spare > 0:
        yield f"  {bytes_text(spare):>11}  allowance for the compiler's schedule"
    if copies > 1:
        yield f"  on each of {copies} devices"


def _tensors(document: Document, signature: Signature, owners: Sequence[Owner]) -> str:
    first = owners[0]
    name = value_label(document, first.frame, first.name) if first.name else "a result"
    shape = f"{shape_text(signature, first.value)} {first.type.element}"
    others = f" and {len(owners) - 1} like it" if len(owners) > 1 else ""
    return clipped(f"{name}{others}: {shape}" + (f", from {first.op.name}" if first.op else ""))


def describe_costs(document: Document, model: CostModel) -> dict[str, Any]:
    signature, root = model.signature, model.frame
    texts: dict[Quantity, str] = {}

    def text(quantity: Quantity | None) -> str | None:
        if quantity is not None and quantity not in texts:
            texts[quantity] = text_of(quantity, signature.show)
        return None if quantity is None else texts[quantity]

    values, seen = [], set()
    for frame in walk.frames(root):
        function = frame.function
        rows = [(name, model.sizing.bytes_of(value, of, op)) for op, name, of, value in walk.results(frame)]
        if (key := (function, *((name, text(size)) for name, size in rows))) not in seen:
            seen.add(key)
            values += [{"name": value_label(document, frame, n), "bytes": text(size)} for n, size in rows]
    totals = {name: None if name in model.unknown_totals else text(quantity) for name, quantity in model.totals.items()}
    symbols: set[Symbol] = set().union(*map(symbols_of, texts))
    defined = {signature.name(symbol): definition_text(signature, symbol) for symbol in in_reading_order(symbols)}
    told = [FUSION, COUNTED, *notes(document, model)]
    devices = {"devices": model.devices, "per_device": model.per_device}
    return {"symbols": defined, **totals, **devices, "values": values, "notes": told}
