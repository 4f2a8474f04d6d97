"""Bracket- and string-aware scanning of MLIR text."""

from __future__ import annotations

import re

from dimwise.errors import InputError

STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
MAX_NESTING = 1000
MAX_ATTRIBUTE_DEPTH = 100


def _whole_group(depth: int) -> str:
    inner = f"|{_whole_group(depth - 1)}" if depth > 1 else ""
    return rf'[<(\[{{](?:[^<>()\[\]{{}}"-]++|{STRING}|->?|[<>]={inner})*+[>)\]}}]'


# `->` and `>=` hold a `>` that closes nothing. A shallow group is one token, which keeps long lists out of Python.
_TOKEN = re.compile(rf"{STRING}|->|>=|<=|{_whole_group(4)}|[,<>()\[\]{{}}]")
_STEP = dict.fromkeys("<([{", 1) | dict.fromkeys(">)]}", -1)


def split_commas(text: str) -> list[str]:
    """The stripped pieces of `text` between commas that are outside all brackets and strings."""
    pieces, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark != ",":
            depth += _STEP.get(mark, 0)
            # Every recursive decoder splits before it descends, so this one check bounds them all.
            if depth > MAX_ATTRIBUTE_DEPTH:
                raise InputError(f"a type or attribute is nested more than {MAX_ATTRIBUTE_DEPTH} deep")
        elif depth == 0:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*pieces, last] if pieces or last else []


def group_end(text: str, start: int) -> int:
    """The index just past the bracket that closes the one at `start`, or -1 if none does."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += _STEP.get(token[0], 0)
        if depth <= 0:
            return token.end() if depth == 0 else -1
    return -1


def open_brackets(text: str) -> int:
    """How many more brackets `text` opens than it closes."""
    return sum(_STEP.get(mark, 0) for mark in _TOKEN.findall(text))


def excerpt(text: str, limit: int = 60) -> str:
    """The start of `text` on one line, short enough for a message."""
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[:limit] + "..."
