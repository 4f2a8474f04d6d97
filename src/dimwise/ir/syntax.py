"""Bracket- and string-aware scanning of MLIR text."""

from __future__ import annotations

import re
from itertools import accumulate

STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
MAX_NESTING = 1000
MAX_ATTRIBUTE_DEPTH = 100  # Types and attributes are decoded by recursion.

# As in MLIR's parser, every `<` and `>` is a bracket, but for the arrow and the comparisons of an affine set:
#   #my.map<tensor<4xf32>=1>        affine_set<(d0) : (d0 >= 0)>
_AFFINE_SET = r"(?<=affine_set)<\([^<>:]*+:\s*+\((?:[^<>]++|[<>]=)*+(?<=\))>"


def shallow_group(depth: int = 4) -> str:
    """A pattern for a bracket, all that is in it, and the bracket that closes it."""
    inner = f"|{shallow_group(depth - 1)}" if depth > 1 else ""
    return rf'(?:{_AFFINE_SET}|[<(\[{{](?:[^<>()\[\]{{}}"-]++|{STRING}|->?{inner})*+[>)\]}}])'


# A shallow group is one token, which keeps long lists out of Python.
_TOKEN = re.compile(rf"{STRING}|->|{shallow_group()}|[,<>()\[\]{{}}]")
_BRACKET = re.compile(rf"{STRING}|->|{_AFFINE_SET}|[<>()\[\]{{}}]")
_NOT_PLAIN = re.compile(r'["()\[\]{}=-]')
_STEP = dict.fromkeys("<([{", 1) | dict.fromkeys(">)]}", -1)


def split_commas(text: str) -> list[str]:
    """The stripped pieces of `text` between commas that are outside all brackets and strings."""
    if not _NOT_PLAIN.search(text):  # Most lists are of types or numbers that hold no comma.
        pieces = text.split(",")
        if all(piece.count("<") == piece.count(">") for piece in set(pieces)):
            return list(map(str.strip, pieces)) if text.strip() else []
    pieces, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark != ",":
            depth += _STEP.get(mark, 0)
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


def nesting(text: str) -> int:
    """How deep the brackets of `text` go."""
    return max(accumulate(_STEP.get(mark, 0) for mark in _BRACKET.findall(text)), default=0)


class _NameWithLineBreak(str):
    def __format__(self, specification: str) -> str:
        return format(self.replace("\n", "\\n"), specification)


def as_name(text: str) -> str:
    """Equal to `text`, for look-ups and JSON. In an f-string a line break is escaped, so it cannot forge a line."""
    return _NameWithLineBreak(text) if "\n" in text else text


def excerpt(text: str, limit: int = 60) -> str:
    """The start of `text` on one line, short enough for a message."""
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[:limit] + "..."
