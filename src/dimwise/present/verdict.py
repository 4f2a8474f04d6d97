"""What `check` says of a program in which it found no conflict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dimwise.hosts import Document
from dimwise.present.limits import limit_texts, open_limits
from dimwise.present.summary import headline, requirement_texts
from dimwise.present.terms import unknown_text
from dimwise.present.wording import clipped, printable
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature


def outline(document: Document, signature: Signature) -> dict[str, Any]:
    sizes = [size for value in signature.arguments + signature.results for size in value.sizes() if size is not None]
    unknown = {symbol for size in sizes for symbol in size.symbols if isinstance(symbol.source, Unknown)}
    return {
        "file": document.name,
        "function": signature.solution.frame.function.name,
        "signature": headline(signature),
        "unread": signature.solution.frame.function.is_unread,
        "requires": requirement_texts(signature),
        "limits": limit_texts(signature, open_limits(signature)),
        "unknown": sorted(unknown_text(document, signature.name(symbol), symbol) for symbol in unknown),
    }


def outline_text(functions: Sequence[dict[str, Any]]) -> str:
    """One line."""
    if len(functions) == 1:
        (only,) = functions
        parts = [clipped(only["signature"], 200), _requires(only), clipped("; ".join(only["unknown"]), 300)]
        parts += [clipped(f"limit {', '.join(only['limits'])}", 200)] if only["limits"] else []
    else:
        limited = [f"@{function['function']} {_requires(function)}" for function in functions if function["requires"]]
        parts = [f"{len(functions)} functions", clipped("; ".join(limited), 400)]
    unread = ", ".join(f"@{function['function']}" for function in functions if function["unread"])
    verdict = (
        f"cannot tell, as no shape in the signature of {clipped(unread, 200)} is read" if unread else "no conflict"
    )
    return printable("; ".join(filter(None, [verdict, *parts])))


def _requires(function: dict[str, Any]) -> str:
    return clipped(f"requires {', '.join(function['requires'])}", 400) if function["requires"] else ""
