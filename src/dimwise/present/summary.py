"""An analysis in a few lines: the signature, the legal inputs, and what is not known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind
from dimwise.algebra.cond import GE
from dimwise.hosts import Document
from dimwise.ir.types import Type
from dimwise.ir.users_types import way_to_read
from dimwise.present.bounds import bounds_rows, bounds_text, sides
from dimwise.present.data import definition_text, in_reading_order
from dimwise.present.wording import clipped, count, listed, printable
from dimwise.results import walk
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature
from dimwise.rules.bounded import bounded
from dimwise.rules.facts import MANY_BROADCASTS
from dimwise.rules.values import AbstractValue

PAST_BROADCAST_LIMIT = f"a size is left unknown, as {MANY_BROADCASTS}; some illegal inputs may be admitted"
_MAX_SHOWN = 6  # past this many arguments or results, static ones are left out
_MAX_DYNAMIC = 40
_MAX_NOTES = 8


def shape_text(signature: Signature, value: AbstractValue) -> str:
    value = signature.settle(value)
    if value.parts:
        return f"tuple<{', '.join(shape_text(signature, part) for part in value.parts)}>"
    return "(*)" if value.dims is None else f"({', '.join(map(signature.show, value.dims))})"


def headline(signature: Signature) -> str:
    name, function = signature.solution.frame.function.name, signature.solution.frame.function
    frame = signature.solution.frame
    given, returned = ([bounds_text(frame, *typed) for typed in side] for side in sides(frame))
    arguments = _side(signature, signature.arguments, _varying(function.type.inputs), given)
    results = _side(signature, signature.results, _varying(function.type.results), returned)
    return printable(f"@{name}: {arguments[0]} -> {results[0]}")


def _varying(types: Sequence[Type]) -> list[bool]:
    return [declared.dynamic or bounded(declared) is not None for declared in types]


def _side(
    signature: Signature, values: Sequence[AbstractValue], dynamic: Sequence[bool], bounds: Sequence[str | None] = ()
) -> tuple[str, list[int]]:
    shown = list(range(len(values)))
    if len(values) > _MAX_SHOWN:
        shown = [i for i in shown if dynamic[i]] or shown[:1]
    texts = [(bounds[i] if bounds else None) or shape_text(signature, values[i]) for i in shown[:_MAX_DYNAMIC]]
    return ", ".join(texts + ["..."] * (len(shown) > _MAX_DYNAMIC)) or "nothing", shown


def summary(document: Document, signature: Signature) -> str:
    function = signature.solution.frame.function
    rows: list[tuple[str, str]] = []
    for noun, values, types in (
        ("argument", signature.arguments, function.type.inputs),
        ("result", signature.results, function.type.results),
    ):
        shown = _side(signature, values, _varying(types))[1]
        if len(shown) < len(values):
            which = clipped(listed([str(i) for i in shown]), 60)
            rows.append(("shown", f"{noun}{'s' * (len(shown) > 1)} {which} of {len(values)}; the others are static"))
    rows += [("requires", text) for text in requirement_texts(signature)]
    sizes = [size for value in signature.arguments + signature.results for size in value.dims or ()]
    symbols = in_reading_order(set().union(*(s.symbols for s in sizes), *(c.symbols for c in signature.requires)))
    for symbol in symbols:
        if (text := definition_text(signature, symbol)) is not None:
            rows.append(("where", f"{signature.name(symbol)} = {text}"))
    rows += [("unknown", _why(document, signature, symbol)) for symbol in symbols if symbol.kind == SymbolKind.DATA]
    rows += bounds_rows(document, signature)
    if signature.solution.symbols.first_because(MANY_BROADCASTS):
        rows.append(("limit", PAST_BROADCAST_LIMIT))
    if unread := function.unread_types:
        rows.append(("not read", f"{clipped(', '.join(map(str, unread)))}; {way_to_read(unread[0])}"))
    if signature.solution.unknown_ops:
        rows.append(("no rule", clipped(", ".join(sorted(signature.solution.unknown_ops)))))
    labels = [label if i == 0 or rows[i - 1][0] != label else "" for i, (label, _) in enumerate(rows)]
    return printable(
        "\n".join([headline(signature), *(f"  {label:9}{row[1]}" for label, row in zip(labels, rows, strict=True))])
    )


def requirement_texts(signature: Signature) -> list[str]:
    """With the two bounds of one formula joined, as in `1 <= s <= 512`."""
    texts, joined = [], set[Cond]()
    bounds = {c.expr - c.expr.offset: c for c in signature.requires if c.kind == GE}
    for condition in signature.requires:
        op_key = condition.expr - condition.expr.offset
        if condition.kind == GE and -op_key in bounds and condition not in joined:
            op_key = op_key if op_key.terms[0][1] > 0 else -op_key
            lower, upper = bounds[op_key], bounds[-op_key]
            joined.update((lower, upper))
            texts.append(f"{-lower.expr.offset} <= {_bare(signature, op_key)} <= {upper.expr.offset}")
        elif condition not in joined:
            texts.append(signature.show(condition))
    return texts


def _bare(signature: Signature, formula: Expr) -> str:
    text = signature.show(formula)
    return f"({text})" if " if " in text else text


def _why(document: Document, signature: Signature, symbol: Symbol) -> str:
    source, name = symbol.source, signature.name(symbol)
    if not isinstance(source, Unknown):
        return f"{name} ({definition_text(signature, symbol)}) was not given"
    high = signature.solution.store.bounds(symbol.expr)[1]
    limit = f" (at most {high})" if high is not None and high < (1 << 31) - 1 else ""
    where = document.where(source.op) if source.op is not None else None
    return f"{name}{limit}: {source.why}" + (f", at {where}" if where else "")


def stayed_dynamic(document: Document, signature: Signature) -> list[str]:
    """For a refinement: how many values keep a `?`, and the reason for each symbol in them."""
    values: Counter[AbstractValue] = Counter()
    for frame in walk.frames(signature.solution.frame):
        values.update(frame.values.values())
    uses: Counter[Symbol] = Counter()
    dynamic = unranked = 0
    for value, times in values.items():
        dims = signature.settle(value).dims
        symbols = {symbol for size in dims or () for symbol in size.symbols}
        uses.update(dict.fromkeys(symbols, times))
        dynamic += times * (dims is None or bool(symbols))
        unranked += times * (dims is None)
    if not dynamic:
        return []
    reasons = [
        f"{_why(document, signature, s)} [{count(uses[s], 'value')}]" for s in in_reading_order(set(uses))[:_MAX_NOTES]
    ]
    reasons += [f"and {count(len(uses) - _MAX_NOTES, 'more symbol')}"] if len(uses) > _MAX_NOTES else []
    reasons += [f"the rank is not known [{count(unranked, 'value')}]"] if unranked else []
    start = f"@{signature.solution.frame.function.name}: {count(dynamic, 'value')} stayed dynamic"
    return [printable("\n  ".join([start, *reasons]))]
