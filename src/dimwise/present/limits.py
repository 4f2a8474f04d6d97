"""Telling of the limits that lookups put on the inputs, where nothing in the program enforces them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.present.series import shortened
from dimwise.present.wording import clipped, diagnostic, op_place
from dimwise.results.limits import Limit
from dimwise.results.signature import Signature

_MAX_SHOWN = 4


def open_limits(signature: Signature) -> list[Limit]:
    """Those that some legal inputs keep and others do not."""
    return [limit for limit in signature.limits if signature.solution.store.decide(limit.stated) is None]


def limit_texts(signature: Signature, limits: Iterable[Limit]) -> list[str]:
    return shortened(list(dict.fromkeys(signature.show(limit.stated) for limit in limits)))


def limit_rows(document: Document, signature: Signature) -> list[tuple[str, str]]:
    by_cause: dict[str, list[Limit]] = {}
    for limit in open_limits(signature):
        by_cause.setdefault(_consequence(document, limit), []).append(limit)
    rows = [f"{clipped(', '.join(limit_texts(signature, same)))}; past that, {why}" for why, same in by_cause.items()]
    more = [f"and {len(rows) - _MAX_SHOWN} more, which --json has"] * (len(rows) > _MAX_SHOWN)
    return [("limit", text) for text in rows[:_MAX_SHOWN] + more]


def limit_data(document: Document, signature: Signature) -> list[dict[str, Any]]:
    return [
        {
            "condition": signature.show(limit.condition),
            "op": limit.op.name,
            "location": document.where(limit.op),
            "beyond": limit.overrun.name.lower(),
        }
        for limit in signature.limits
    ]


def beyond_limits(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """A warning for each limit that no input can keep, given all that the store now holds."""
    broken = [limit for limit in signature.limits if signature.solution.store.decide(limit.condition) is False]
    causes = {(signature.formula(limit.end).key, signature.formula(limit.rows).key): limit for limit in broken[::-1]}
    for limit in list(causes.values())[::-1][:_MAX_SHOWN]:
        end, rows = (signature.show(signature.formula(size)) for size in (limit.end, limit.rows))
        message = f"these sizes need {end} positions, but the limit is {rows}: {_consequence(document, limit)}"
        yield diagnostic(document, "warning", "beyond-limit", message, limit.op)


def _consequence(document: Document, limit: Limit) -> str:
    return f"{op_place(document, limit.op)} {limit.overrun.value}"
