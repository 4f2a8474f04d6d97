"""Bracket- and string-aware scanning of MLIR text."""

from __future__ import annotations

import re

# `->` and `>=` hold a `>` that closes nothing.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|->|>=|<=|[,<>()\[\]{}]')


def split_commas(text: str) -> list[str]:
    """The stripped pieces of `text` between commas that are outside all brackets and strings."""
    pieces, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark in ("<", "(", "[", "{"):
            depth += 1
        elif mark in (">", ")", "]", "}"):
            depth -= 1
        elif mark == "," and depth == 0:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*pieces, last] if pieces or last else []
