"""Refuses text that would overflow a host's stack or fill memory, before a host sees it.

MLIR's parser and printer recurse over regions, types, attributes and affine expressions with no limit of their own.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate

from dimwise.errors import InputError
from dimwise.hosts.stack import SHALLOW
from dimwise.ir.aliases import MAX_EXPANSION
from dimwise.ir.syntax import MAX_NESTING, STRING, shallow_group
from dimwise.ir.types import MAX_RANK

MAX_ALIAS_CHAIN = 2000

_STRING = re.compile(STRING.encode())
# In the body of a dialect's attribute or type, `//` starts no comment.
_STRING_OR_COMMENT = rf"{STRING}|//[^\n\r]*|([#!][\w$.]++(?=<){shallow_group()})".encode()
_AFFINE_SET = re.compile(rb"affine_set\s*+<(?:[^<>]++|[<>]\s*+=)*+")
_AS_PARENTHESES = bytes.maketrans(b"<[{>]}", b"((()))")
_OPEN = ord("(")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"<[{()}]>"))
_AS_PLUS = bytes.maketrans(b"-*", b"++")
_NOT_OPERATORS_OR_SEPARATORS = bytes(set(range(256)) - set(b"+-*,:="))
_ALIAS_DEFINITIONS = [re.compile(rb"(%b[\w$.-]++)\s*+=\s*+" % sigil) for sigil in (b"#", b"!")]
# A line that starts with an arrow or a colon continues the one before it.
_LINE = re.compile(rb"[^\n]*+(?:\s++(?:->|:)\s*+[^\n]*+)*+\n?")
_HIGH_RANK = re.compile(rb"<(?:[\d?\s]++x){%d}" % (MAX_RANK + 1))
_ALIAS_USE = re.compile(rb"[#!][\w$.-]+")


def code_of(text: bytes) -> bytes:
    """`text` without its strings and comments."""
    # A pattern with one first character is searched for several times faster, and most large files have no comment.
    code = _STRING.sub(b"", text)
    has_comment = b"/" in code and b"//" in code  # One byte is found twenty times faster than two.
    return _STRING.sub(b"", re.sub(_STRING_OR_COMMENT, rb"\1", text)) if has_comment else code


def check_limits(code: bytes, name: str) -> bool:
    """Returns whether a host needs a large stack for it."""
    if (depth := max(_depths(code))) > MAX_NESTING:
        raise InputError(f"{name}: brackets are nested more than {MAX_NESTING} deep")
    # MLIR's parser takes time in the square of the rank.
    if b"x" * (MAX_RANK + 1) in code.translate(None, b"0123456789? \t\r\n") and _HIGH_RANK.search(code):
        raise InputError(f"{name}: a type has a rank above {MAX_RANK}, which is the limit")
    if b"affine" in code:
        operators = re.sub(rb"div\b|mod\b", b"+", code).translate(_AS_PLUS, _NOT_OPERATORS_OR_SEPARATORS)
        if b"+" * MAX_NESTING in operators:
            raise InputError(f"{name}: an affine expression has more than {MAX_NESTING} operators")
        depth += SHALLOW * (b"+" * SHALLOW in operators)
    return depth + _alias_depth(code, name) > SHALLOW


def has_unclosed_brackets(code: bytes) -> bool:
    return _depths(code)[-1] > 0


def _brackets(code: bytes) -> bytes:
    # MLIR has comparisons only in affine sets.
    code = _AFFINE_SET.sub(lambda found: b"<" + found[0].translate(None, b"<>"), code)
    return code.replace(b"->", b"  ").translate(_AS_PARENTHESES, _NOT_BRACKETS)


def _depths(code: bytes) -> list[int]:
    """The depth after each bracket, leaving out the innermost few levels: those are nearly all of the brackets."""
    brackets = _brackets(code)
    for _ in range(3):
        brackets = brackets.replace(b"()", b"")
    # In text that is not valid, a bracket may close nothing.
    return list(accumulate(brackets, lambda depth, mark: depth + 1 if mark == _OPEN else max(depth - 1, 0), initial=0))


def _definitions(code: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each alias and its value, however they are laid out in lines."""
    found = sorted((each for pattern in _ALIAS_DEFINITIONS for each in pattern.finditer(code)), key=re.Match.start)
    for definition, limit in zip(found, [*map(re.Match.start, found[1:]), len(code)], strict=False):
        start = end = definition.end()
        unclosed = 0
        for line in _LINE.finditer(code, start, limit):
            brackets, end = _brackets(line[0]), line.end()
            unclosed += 2 * brackets.count(b"(") - len(brackets)
            if unclosed <= 0:
                break
        yield definition[1], code[start:end]


def _alias_depth(code: bytes, name: str) -> int:
    """Aliases nest without brackets, and can double in size with every line."""
    known: dict[bytes, tuple[int, int]] = {}
    for alias, value in _definitions(code):
        depth, added = 0, 0
        for use in _ALIAS_USE.findall(value):
            used_depth, used_size = known.get(use, (0, 0))
            depth, added = max(depth, used_depth), added + used_size
        depth += 1 + (0 if value.startswith(b"loc(") else max(_depths(value)))
        if depth > MAX_ALIAS_CHAIN:
            raise InputError(f"{name}: aliases are nested more than {MAX_ALIAS_CHAIN} deep")
        if added > MAX_EXPANSION:
            raise InputError(f"{name}: the alias {alias.decode()} expands to more than {MAX_EXPANSION >> 20} MB")
        # Locations are printed through aliases again, so they never expand.
        known.setdefault(alias, (depth, 0 if value.startswith(b"loc(") else added + len(value)))
    return max((depth for depth, _ in known.values()), default=0)
