"""What is suspect in a program that has no conflict."""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.algebra import Expr, Symbol
from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.ir.users_types import way_to_read
from dimwise.present.bounds import stray_stores
from dimwise.present.declared import replaceable_constants, stale_shapes
from dimwise.present.limits import beyond_limits
from dimwise.present.series import positions_text
from dimwise.present.summary import PAST_BROADCAST_LIMIT
from dimwise.present.wording import clipped, count, diagnostic, input_place, note, op_place
from dimwise.results.blame import Forced, forced_names, forced_sizes, whole_tiles
from dimwise.results.signature import Signature
from dimwise.rules.facts import MANY_BROADCASTS, Kind

_MAX_OF_A_KIND = 8


def warnings(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    yield from beyond_limits(document, signature)
    yield from _forced_sizes(document, signature)
    for symbol, step, fact in whole_tiles(signature)[:_MAX_OF_A_KIND]:
        message = f"{input_place(symbol)} is declared ? but must be a multiple of {step}, or a loop runs past its end"
        cause = note(document, fact.origin, "forces this in the last iteration")
        yield diagnostic(document, "warning", "partial-tile", message, fact.origin.op, [cause])
    yield from unportable(document, signature)
    yield from stray_stores(document, signature)
    yield from stale_shapes(document, signature)
    yield from replaceable_constants(document, signature)
    if (function := signature.solution.frame.function).is_unread:
        first = function.unread_types[0]
        message = f"no shape in the signature of @{function.name} is read, such as that of {clipped(first.text)}"
        yield diagnostic(document, "warning", "unread-type", f"{message}; {way_to_read(first)}", function.op)
    if limited := signature.solution.symbols.first_because(MANY_BROADCASTS):
        yield diagnostic(document, "warning", "limit", PAST_BROADCAST_LIMIT, limited.op)
    for label, op in list(signature.solution.unknown_ops.items())[:_MAX_OF_A_KIND]:
        message = f"there is no rule for {label}, so only its declared types are known ({op_place(document, op)})"
        yield diagnostic(document, "warning", "no-rule", message, op)


def unportable(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    for reason, op in signature.solution.unportable.items():
        yield diagnostic(document, "warning", "unportable", f"{reason} ({op_place(document, op)})", op)


def _forced_sizes(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """Sizes declared `?` that are not free. An exporter's own check of the shapes it was told is no surprise."""
    by_cause: dict[object, list[Forced]] = {}
    causes: dict[object, object] = {}
    for forced in forced_sizes(signature):
        origin = forced.fact.origin
        if not (origin.kind is Kind.CHECK and signature.solution.names):
            # Each layer of a model has its own op, but they are one cause.
            cause = causes.setdefault(origin.op, (origin.op and origin.op.name, str(origin.reason)))
            by_cause.setdefault(cause, []).append(forced)
    for group in list(by_cause.values())[:_MAX_OF_A_KIND]:
        alike: dict[object, list[Forced]] = {}
        for forced in group:
            alike.setdefault((forced.symbol.source.axis, forced.to.key), []).append(forced)
        told = [_declared_open(same) for same in alike.values()]
        message = "; ".join(told[:3] + [f"and {len(told) - 3} more"] * (len(told) > 3))
        origin, others = group[0].fact.origin, len({forced.fact.origin.op for forced in group}) - 1
        claim = "forces this" + (f", with {count(others, 'more op')} like it" if others else "")
        yield diagnostic(document, "warning", "forced-size", message, origin.op, [note(document, origin, claim)])
    if len(by_cause) > _MAX_OF_A_KIND:
        message = f"{count(len(by_cause) - _MAX_OF_A_KIND, 'more kind')} of op force sizes that are declared ?"
        yield diagnostic(document, "warning", "forced-size", message)


def _declared_open(same: list[Forced]) -> str:
    """For one dimension of several arguments, tied to one thing."""
    what = input_place(same[0].symbol)
    if len(same) > 1:
        sources = sorted(forced.symbol.source for forced in same)
        names = f" ({sources[0].name} ... {sources[-1].name})" if sources[0].name and sources[-1].name else ""
        positions = clipped(positions_text([source.argument for source in sources]), 60)
        what = f"dimension {sources[0].axis} of arguments {positions}{names}"
    return f"{what} is declared ? but must {_target(same[0].to)}"


def not_free(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """An error for each symbol that the user declared, if it can take only one value, or only another's."""
    for symbol, to, (_, origin) in forced_names(signature)[:4]:
        message = f"{symbol.name} was declared free, but must {_target(to)}"
        yield diagnostic(document, "error", "not-free", message, origin.op, [note(document, origin, "forces this")])


def _target(to: Expr) -> str:
    return f"equal {input_place(to.atom)}" if isinstance(to.atom, Symbol) else f"be {to.value}"
