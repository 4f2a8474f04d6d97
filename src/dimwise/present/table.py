"""An analysis as a short HTML table, for a notebook."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from dimwise.hosts import Document
from dimwise.present.summary import shape_text
from dimwise.present.verdict import outline
from dimwise.present.wording import clipped, count
from dimwise.results.signature import Signature

_MAX_ROWS = 8  # of arguments, and of results


def table(document: Document, signature: Signature) -> str:
    rows = "".join(
        f"<tr><th>{escape(label)}</th><td><code>{escape(clipped(text, 300))}</code></td></tr>"
        for label, text in _rows(document, signature)
    )
    return f"<table><caption>@{escape(signature.solution.frame.function.name)}</caption>{rows}</table>"


def _rows(document: Document, signature: Signature) -> Iterator[tuple[str, str]]:
    names, declared = signature.solution.problem.inputs.names, signature.solution.frame.function.type
    for noun, values, labels, types in (
        ("argument", signature.arguments, names.arguments, declared.inputs),
        ("result", signature.results, names.results, declared.results),
    ):
        shown = [i for i in range(len(values)) if types[i].dynamic or len(values) <= _MAX_ROWS][:_MAX_ROWS]
        for i in shown:
            yield (
                f"{noun} {i}" + f" ({clipped(labels[i] or '', 60)})" * bool(labels[i]),
                shape_text(signature, values[i]),
            )
        if len(shown) < len(values):
            yield "", f"and {count(len(values) - len(shown), f'more {noun}')}"
    summary = outline(document, signature)
    for label, texts in (
        ("requires", summary["requires"]),
        ("unknown", summary["unknown"]),
        ("no rule", sorted(signature.solution.unknown_ops)),
    ):
        if texts:
            yield label, "; ".join(texts)
