"""An analysis in a few lines: the signature, the legal inputs, and what is not known."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind
from dimwise.algebra.cond import GE
from dimwise.hosts import Document, jax_exports
from dimwise.ir.functions import Function
from dimwise.present.bounds import bounds_rows, bounds_text, sides
from dimwise.present.data import definition_text, in_reading_order
from dimwise.present.limits import limit_rows
from dimwise.present.series import grouped, positions_text, shortened
from dimwise.present.wording import clipped, count, listed, printable, unread_text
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
_MAX_ARGUMENTS = 1 << 16  # of a JAX export, whose file numbers them in 16 bits
_UNNAMED = re.compile(r"result(?:\[[0-9]+\])*")


def shape_text(signature: Signature, value: AbstractValue) -> str:
    value = signature.settle(value)
    if value.parts:
        return f"tuple<{', '.join(shape_text(signature, part) for part in value.parts)}>"
    return "(*)" if value.dims is None else f"({', '.join(map(signature.show, value.dims))})"


class _Side(NamedTuple):
    """The arguments or the results. `groups` has the shapes that are shown, each with the positions that have it."""

    noun: str
    total: int
    groups: list[tuple[list[int], str]]
    names: Sequence[str | None]

    def label(self, positions: Sequence[int]) -> str:
        return f"{self.noun}{'s' * (len(positions) > 1)} {positions_text(positions)}"

    @property
    def text(self) -> str:
        labelled = any(len(positions) > 1 for positions, _ in self.groups)
        texts = [f"{self.label(positions)}: {shape}" if labelled else shape for positions, shape in self.groups]
        return ", ".join(texts[:_MAX_DYNAMIC] + ["..."] * (len(texts) > _MAX_DYNAMIC)) or "nothing"

    def named(self) -> Iterator[str]:
        for positions, _ in self.groups:
            # JAX calls each result `result` or `result[0]`, unless it is in a dictionary or a class.
            if names := [name for i in positions if (name := self.names[i]) and not _UNNAMED.fullmatch(name)]:
                yield f"{self.label(positions)}: {' ... '.join(dict.fromkeys([names[0], names[-1]]))}"


def _sides(signature: Signature) -> Iterator[_Side]:
    frame, names = signature.solution.frame, signature.solution.problem.inputs.names
    declared = frame.function.interface
    for noun, values, types, typed, own in zip(
        ("arg", "result"),
        (signature.arguments, signature.results),
        (declared.inputs, declared.results),
        sides(frame),
        (names.arguments, names.results),
        strict=True,
    ):
        shown = range(len(values))
        varying = [i for i in shown if types[i].dynamic or bounded(types[i]) is not None]
        bounds = [bounds_text(frame, *pair) for pair in typed] or [None] * len(values)
        few = len(values) <= _MAX_SHOWN
        texts = {i: bounds[i] or shape_text(signature, values[i]) for i in (shown if few else varying or [0])}
        yield _Side(noun, len(values), [([i], text) for i, text in texts.items()] if few else grouped(texts), own)


def headline(signature: Signature) -> str:
    arguments, results = _sides(signature)
    return printable(f"@{signature.solution.frame.function.name}: {arguments.text} -> {results.text}")


def summary(document: Document, signature: Signature) -> str:
    function = signature.solution.frame.function
    rows: list[tuple[str, str]] = []
    both = list(_sides(signature))
    for noun, side in zip(("argument", "result"), both, strict=True):
        shown = sorted(i for positions, _ in side.groups for i in positions)
        if len(shown) < side.total:
            which = clipped(listed(positions_text(shown).split(", ")), 60)
            rows.append(("shown", f"{noun}{'s' * (len(shown) > 1)} {which} of {side.total}; the others are static"))
    rows += [("names", clipped(text, 200)) for side in both if (text := ", ".join(side.named()))]
    rows += [("note", text) for text in _calling_convention(document, function)]
    rows += [("requires", text) for text in shortened(requirement_texts(signature))]
    rows += [("assumes", text) for text in sorted(signature.solution.presumed)]
    rows += limit_rows(document, signature)
    sizes = [size for value in signature.arguments + signature.results for size in value.sizes() if size is not None]
    conditions = [*signature.requires, *(limit.stated for limit in signature.limits)]
    symbols = in_reading_order(set().union(*(s.symbols for s in sizes), *(c.symbols for c in conditions)))
    defined = [f"{signature.name(s)} = {meant}" for s in symbols if (meant := definition_text(signature, s))]
    rows += [("where", text) for text in shortened(defined)]
    unknown = [_why(document, signature, symbol) for symbol in symbols if symbol.kind == SymbolKind.DATA]
    rows += [("unknown", text) for text in shortened(unknown)]
    rows += bounds_rows(document, signature)
    if signature.solution.symbols.first_because(MANY_BROADCASTS):
        rows.append(("limit", PAST_BROADCAST_LIMIT))
    if unread := function.unread_types:
        rows.append(("not read", unread_text(unread)))
    if signature.solution.unknown_ops:
        rows.append(("no rule", clipped(", ".join(sorted(signature.solution.unknown_ops)))))
    labels = [label if i == 0 or rows[i - 1][0] != label else "" for i, (label, _) in enumerate(rows)]
    return printable(
        "\n".join([headline(signature), *(f"  {label:9}{row[1]}" for label, row in zip(labels, rows, strict=True))])
    )


def _calling_convention(document: Document, function: Function) -> Iterator[str]:
    """Why the positions of a JAX export are not those of the Python function."""
    for position, attributes in enumerate(function.argument_attributes):
        if attributes.get("jax.global_constant") == "_platform_index":
            yield f"argument {position} is the platform index, which JAX passes itself"
        elif "jax.token" in attributes:
            yield f"argument {position} is the token of an effect, which JAX passes itself"
    if document.jax_export is not None and function.name == "main":
        taken, kept = jax_exports.kept_arguments(document.jax_export)
        if dropped := sorted(set(range(min(taken, _MAX_ARGUMENTS))) - set(kept)):
            which = clipped(positions_text(dropped), 60)
            yield f"JAX dropped {len(dropped)} of the function's {taken} arrays, unused ({which}); positions skip them"


def requirement_texts(signature: Signature) -> list[str]:
    """With the two bounds of one formula joined, as in `1 <= s <= 512`."""
    texts, joined = [], set[Cond]()
    bounds = {c.expr - c.expr.offset: c for c in signature.requires if c.kind == GE}
    for condition in (condition for condition in signature.requires if condition not in joined):
        formula = condition.expr - condition.expr.offset
        if condition.kind == GE and -formula in bounds:
            formula = formula if formula.terms[0][1] > 0 else -formula
            lower, upper = bounds[formula], bounds[-formula]
            joined.update((lower, upper))
            texts.append(f"{-lower.expr.offset} <= {_bare(signature, formula)} <= {upper.expr.offset}")
        else:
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
    """For a refinement: what rules assumed, how many values keep a `?`, and the reason for each symbol in them."""
    name = signature.solution.frame.function.name
    assumed = [printable(f"@{name} assumes that {text}") for text in sorted(signature.solution.presumed)]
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
        return assumed
    reasons = [
        f"{_why(document, signature, s)} [{count(uses[s], 'value')}]" for s in in_reading_order(set(uses))[:_MAX_NOTES]
    ]
    reasons += [f"and {count(len(uses) - _MAX_NOTES, 'more symbol')}"] if len(uses) > _MAX_NOTES else []
    reasons += [f"the rank is not known [{count(unranked, 'value')}]"] if unranked else []
    start = f"@{name}: {count(dynamic, 'value')} stayed dynamic"
    return [printable("\n  ".join([start, *reasons])), *assumed]
