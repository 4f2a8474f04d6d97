"""What is suspect in a program that has no conflict."""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.algebra import Expr, Symbol
from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.ir.users_types import way_to_read
from dimwise.present.bounds import stray_stores
from dimwise.present.summary import PAST_BROADCAST_LIMIT
from dimwise.present.wording import clipped, count, diagnostic, input_place, note, op_place
from dimwise.results.blame import Forced, forced_names, forced_sizes, whole_tiles
from dimwise.results.signature import Signature
from dimwise.rules.facts import MANY_BROADCASTS, Kind

_MAX_OF_A_KIND = 8


def warnings(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    yield from _forced_sizes(document, signature)
    for symbol, step, fact in whole_tiles(signature)[:_MAX_OF_A_KIND]:
        message = f"{input_place(symbol)} is declared ? but must be a multiple of {step}, or a loop runs past its end"
        cause = note(document, fact.origin, "forces this in the last iteration")
        yield diagnostic(document, "warning", "partial-tile", message, fact.origin.op, [cause])
    yield from stray_stores(document, signature)
    if (function := signature.solution.frame.function).is_unread:
        first = function.unread_types[0]
        message = f"no shape in the signature of @{function.name} is read, such as that of {clipped(first.text)}"
        yield diagnostic(document, "warning", "unread-type", f"{message}; {way_to_read(first)}", function.op)
    if limited := signature.solution.symbols.first_because(MANY_BROADCASTS):
        yield diagnostic(document, "warning", "limit", PAST_BROADCAST_LIMIT, limited.op)
    for label, op in list(signature.solution.unknown_ops.items())[:_MAX_OF_A_KIND]:
        message = f"there is no rule for {label}, so only its declared types are known ({op_place(document, op)})"
        yield diagnostic(document, "warning", "no-rule", message, op)


def _forced_sizes(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """Sizes declared `?` that are not free. An exporter's own check of the shapes it was told is no surprise."""
    by_op: dict[object, list[Forced]] = {}
    for forced in forced_sizes(signature):
        if not (forced.fact.origin.kind is Kind.CHECK and signature.solution.names):
            by_op.setdefault(forced.fact.origin.op, []).append(forced)
    for group in list(by_op.values())[:_MAX_OF_A_KIND]:
        told = "; ".join(f"{input_place(f.symbol)} is declared ? but must {_target(f.to)}" for f in group[:3])
        origin = group[0].fact.origin
        yield diagnostic(document, "warning", "forced-size", told, origin.op, [note(document, origin, "forces this")])
    if len(by_op) > _MAX_OF_A_KIND:
        message = f"{count(len(by_op) - _MAX_OF_A_KIND, 'more op')} force sizes that are declared ?"
        yield diagnostic(document, "warning", "forced-size", message)


def not_free(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """An error for each symbol that the user declared, if it can take only one value, or only another's."""
    for symbol, to, (_, origin) in forced_names(signature)[:4]:
        message = f"{symbol.name} was declared free, but must {_target(to)}"
        yield diagnostic(document, "error", "not-free", message, origin.op, [note(document, origin, "forces this")])


def _target(to: Expr) -> str:
    return f"equal {input_place(to.atom)}" if isinstance(to.atom, Symbol) else f"be {to.value}"
