"""Refuses text that would overflow a host's stack or fill memory, before a host sees it.

MLIR's parser and printer recurse over regions, types, attributes and affine expressions with no limit of their own.
"""

from __future__ import annotations

import re
from itertools import accumulate

from dimwise.errors import InputError
from dimwise.ir.aliases import MAX_EXPANSION
from dimwise.ir.syntax import MAX_NESTING, STRING

MAX_ALIAS_CHAIN = 2000

_STRING = re.compile(STRING.encode())
_STRING_OR_COMMENT = re.compile(STRING.encode() + rb"|//[^\n\r]*")
_AS_PARENTHESES = bytes.maketrans(b"<[{>]}", b"((()))")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"<[{()}]>"))
_AS_PLUS = bytes.maketrans(b"-*", b"++")
_NOT_OPERATORS_OR_SEPARATORS = bytes(set(range(256)) - set(b"+-*,:="))
_ALIAS_DEFINITION = re.compile(rb"\n[ \t]*([#!][\w$.-]+)\s*=\s*([^\n]*)")
_ALIAS_USE = re.compile(rb"[#!][\w$.-]+")


def code_of(text: bytes) -> bytes:
    """`text` without its strings and comments."""
    # A pattern with one first character is searched for several times faster, and most large files have no comment.
    code = _STRING.sub(b"", text)
    return _STRING_OR_COMMENT.sub(b"", text) if b"//" in code else code


def check_limits(code: bytes, name: str) -> None:
    if max(_depths(code), default=0) > MAX_NESTING:
        raise InputError(f"{name}: brackets are nested more than {MAX_NESTING} deep")
    if b"affine" in code:
        operators = re.sub(rb"div\b|mod\b", b"+", code).translate(_AS_PLUS, _NOT_OPERATORS_OR_SEPARATORS)
        if b"+" * MAX_NESTING in operators:
            raise InputError(f"{name}: an affine expression has more than {MAX_NESTING} operators")
    _check_aliases(code, name)


def has_unclosed_brackets(code: bytes) -> bool:
    return _depths(code)[-1] > 0


def _depths(code: bytes) -> list[int]:
    """The depth after each bracket, leaving out the innermost few levels: those are nearly all of the brackets."""
    brackets = (
        code.replace(b"->", b"").replace(b">=", b"").replace(b"<=", b"").translate(_AS_PARENTHESES, _NOT_BRACKETS)
    )
    for _ in range(3):
        brackets = brackets.replace(b"()", b"")
    return list(accumulate((1 if bracket == ord("(") else -1 for bracket in brackets), initial=0))


def _check_aliases(code: bytes, name: str) -> None:
    """Aliases nest without brackets, and can double in size with every line."""
    known: dict[bytes, tuple[int, int]] = {}
    for alias, value in _ALIAS_DEFINITION.findall(b"\n" + code):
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
        known[alias] = depth, 0 if value.startswith(b"loc(") else added + len(value)
