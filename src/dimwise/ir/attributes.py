"""Attribute text to Python values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dimwise.errors import InputError
from dimwise.ir.affine import parse_affine
from dimwise.ir.dense import Dense as Dense  # Rules take it from here, beside the other values.
from dimwise.ir.dense import parse_dense, parse_number
from dimwise.ir.syntax import MAX_ATTRIBUTE_DEPTH, STRING, excerpt, group_end, split_commas
from dimwise.ir.types import parse_function_type, parse_type

_BARE = r"[A-Za-z_][A-Za-z0-9_$.]*"
_BARE_NAME = re.compile(_BARE)
_ENTRY = re.compile(rf"({_BARE}|{STRING})\s*(?:=\s*(.+))?", re.DOTALL)
_NUMBER = re.compile(r"(-?(?:0x[0-9A-Fa-f]+|\d+(\.\d*(?:[eE][-+]?\d+)?)?))(?:\s*:\s*(\w+))?")
_TYPED_STRING = re.compile(rf"({STRING})(?:\s*:.*)?", re.DOTALL)
_SYMBOL = re.compile(rf"@([\w$.-]+|{STRING})")
_SYMBOL_PATH = re.compile(rf"{_SYMBOL.pattern}(?:::{_SYMBOL.pattern})*")
_ARRAY = re.compile(r"array<(\w+)(?::(.*))?>", re.DOTALL)
_ELEMENTS = re.compile(r"(dense|dense_resource|sparse)<")
_TYPE = re.compile(r"(?:tensor|memref|vector|tuple|complex)<.*>|!.*|[su]?i\d+|[bt]?f\d+\w*|index|none", re.DOTALL)
_SPACED_ENUM = re.compile(rf"#\w+<{_BARE}\s+({_BARE})>")
_DIALECT_ATTRIBUTE = re.compile(rf"#({_BARE})(?:<(.*)>)?", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)", re.DOTALL)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


@dataclass(frozen=True, slots=True)
class SymbolRef:
    """`@a::@b` has the path `("a", "b")`."""

    path: tuple[str, ...]

    @property
    def text(self) -> str:
        return "::".join(f"@{_name_text(name)}" for name in self.path)


@dataclass(frozen=True, slots=True)
class Struct:
    """`#dialect.name<body>`. `name` is `dialect.name`; `fields` is empty unless the body is `key = value` pairs."""

    name: str
    fields: dict[str, Any]
    body: str


@dataclass(frozen=True, slots=True)
class Opaque:
    """An attribute that has no Python value."""

    text: str


def quote(value: str) -> str:
    """`value` as an MLIR string literal."""
    data = value.encode(errors="surrogateescape")
    escaped = _NEEDS_ESCAPE.sub(lambda found: rb"\\" if found[0] == b"\\" else b"\\%02X" % found[0][0], data)
    return f'"{escaped.decode()}"'


def unquote(literal: str) -> str:
    """The inverse of `quote`. A name without quotes is returned as it is."""
    if not literal.startswith('"'):
        return literal
    if "\\" not in literal:
        return literal[1:-1]
    return _ESCAPE.sub(_unescape, literal[1:-1].encode(errors="surrogateescape")).decode(errors="surrogateescape")


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)


def _name_text(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def split_dictionary(text: str) -> dict[str, str]:
    """The text of each entry of `a = 1, b`, by name. An entry with no value has the text `unit`."""
    entries = {}
    for piece in split_commas(text) if text else ():
        entry = _ENTRY.fullmatch(piece)
        if not entry:
            raise InputError(f"expected `name = value`, found `{excerpt(piece)}`")
        entries[unquote(entry[1])] = entry[2] or "unit"
    return entries


def join_dictionary(entries: Mapping[str, str]) -> str:
    """The inverse of `split_dictionary`."""
    return ", ".join(_name_text(name) + ("" if text == "unit" else f" = {text}") for name, text in entries.items())


def decode(text: str, depth: int = 0) -> Any:
    """The Python value of an attribute.

    | MLIR                                              | Python                  |
    | ------------------------------------------------- | ----------------------- |
    | `1 : i32`, `0.5 : f32`, `true`, `unit`, `"a"`     | int, float, bool, str   |
    | `[...]`, `array<i64: ...>`; `{...}`               | list; dict              |
    | `#stablehlo<precision HIGH>`, `#a.kind<parallel>` | the last word, as a str |
    | any other `#dialect.name<...>`                    | Struct                  |
    | `dense<...>`, `dense_resource<...>`               | Dense                   |
    | `@a::@b`                                          | SymbolRef               |
    | `affine_map<...>`, `affine_set<...>`              | AffineMap, AffineSet    |
    | a type                                            | Type, FunctionType      |
    | anything else, or what is over 100 levels down    | Opaque                  |
    """
    text = text.strip()
    if depth > MAX_ATTRIBUTE_DEPTH:
        return Opaque(text)
    if text in ("true", "false", "unit"):
        return text != "false"
    if number := _NUMBER.fullmatch(text):
        return _decode_number(number[1], number[3] or ("f64" if number[2] else "i64"))
    if string := _TYPED_STRING.fullmatch(text):
        return unquote(string[1])
    if text.startswith(("[", "{")) and group_end(text, 0) == len(text):
        if text[0] == "[":
            items = split_commas(text[1:-1])
            return list(map({item: decode(item, depth + 1) for item in dict.fromkeys(items)}.__getitem__, items))
        return {name: decode(value, depth + 1) for name, value in split_dictionary(text[1:-1]).items()}
    if array := _ARRAY.fullmatch(text):
        return [_decode_number(item, array[1]) for item in split_commas(array[2] or "")]
    if elements := _ELEMENTS.match(text):
        end = group_end(text, elements.end() - 1)
        tensor = parse_type(text[end:].lstrip(" :"))
        return parse_dense(text[6 : end - 1], tensor) if elements[1] == "dense" else Dense(tensor, None)
    if _SYMBOL_PATH.fullmatch(text):
        return SymbolRef(tuple(map(unquote, _SYMBOL.findall(text))))
    if text.startswith(("affine_map<", "affine_set<")):
        return parse_affine(text)
    if text.startswith("(") and text.startswith(" -> ", group_end(text, 0)):
        return parse_function_type(text)
    if _TYPE.fullmatch(text):
        return parse_type(text)
    if enum := _SPACED_ENUM.fullmatch(text):
        return enum[1]
    if attribute := _DIALECT_ATTRIBUTE.fullmatch(text):
        return _decode_dialect_attribute(attribute[1], (attribute[2] or "").strip(), depth)
    return Opaque(text)


def _decode_number(literal: str, element: str) -> int | float | Opaque:
    if literal in ("true", "false"):
        return literal == "true"
    try:
        return parse_number(literal, parse_type(element))
    except ValueError:
        return Opaque(f"{literal} : {element}")


def _decode_dialect_attribute(name: str, body: str, depth: int) -> str | Struct:
    if _BARE_NAME.fullmatch(body):
        return body
    entries = [_ENTRY.fullmatch(piece) for piece in split_commas(body)]
    pairs = [(unquote(entry[1]), entry[2]) for entry in entries if entry and entry[2]]
    if len(pairs) < len(entries):
        return Struct(name, {}, body)
    try:
        return Struct(name, {key: decode(value, depth + 1) for key, value in pairs}, body)
    except InputError:
        # A dialect may use braces and brackets in its own way.
        return Struct(name, {}, body)
