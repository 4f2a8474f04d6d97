"""An op's attributes and regions, from Python values or MLIR text."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dimwise.errors import InputError
from dimwise.ir.attributes import Opaque, Struct, decode, join_dictionary, quote, split_dictionary
from dimwise.ir.dense import MAX_ELEMENTS
from dimwise.ir.graph import AttributeTable, OpKey, Region
from dimwise.ir.reader import read_module
from dimwise.ir.syntax import MAX_ATTRIBUTE_DEPTH, excerpt, open_brackets
from dimwise.ir.types import shaped_type
from dimwise.rules.ranges import DYNAMIC

Attributes = Mapping[str, object] | str | None

# MLIR holds these as tensors. Any other list of lists is an array of arrays.
_TENSORS = {"padding", "replica_groups", "source_target_pairs", "value"}
_MLIR_SYNTAX = re.compile(r"[#\[{]|\w+<")


def attribute_text(attributes: Attributes) -> str:
    if attributes is None:
        return ""
    if isinstance(attributes, str):
        text = attributes.strip()
        for opening, closing in (("<{", "}>"), ("{", "}")):
            if text.startswith(opening) and text.endswith(closing):
                text = text[len(opening) : -len(closing)]
        if open_brackets(text):
            raise InputError(f"the attributes have an unmatched bracket: `{excerpt(text)}`")
        return join_dictionary(split_dictionary(text))
    if not isinstance(attributes, Mapping):
        raise InputError(f"attributes are a mapping from names, or MLIR text, not {type(attributes).__name__}")
    return _entries(attributes, 0)


def _entries(entries: Mapping[Any, object], depth: int) -> str:
    return join_dictionary({str(k): _text(str(k), value, depth) for k, value in entries.items() if value is not None})


def _text(name: str, value: Any, depth: int) -> str:
    if depth > MAX_ATTRIBUTE_DEPTH:
        raise InputError(f"the attribute {name} is nested too deeply")
    if name == "value" and not depth and hasattr(value, "dtype"):
        return _array(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{value} : i64"
    if isinstance(value, float):
        return f"{value:.17e} : f64"
    if isinstance(value, str):
        return _text_or_string(name, value)
    if isinstance(value, Mapping):
        return f"{{{_entries(value, depth + 1)}}}"
    if any(kind.__name__ in ("Attribute", "Type") for kind in type(value).__mro__):
        return str(value)
    if isinstance(value, list | tuple | range):
        if name in _TENSORS and not depth:
            return _dense(name, value)
        items = [_text(name, DYNAMIC if item is None else item, depth + 1) for item in value]
        return f"[{', '.join(items)}]"
    raise InputError(f"the attribute {name} cannot be a {type(value).__name__}")


def _text_or_string(name: str, text: str) -> str:
    """A text that is not an attribute stands for itself, as `RFFT` and `glue` do."""
    if _MLIR_SYNTAX.match(text):
        if open_brackets(text):
            raise InputError(f"the attribute {name} has an unmatched bracket: `{excerpt(text)}`")
        if text.startswith("dense") and ":" not in text:
            raise InputError(f"the attribute {name} needs its type, as in dense<1> : tensor<2xi64>")
        return text
    return quote(text) if isinstance(decode(text), Opaque) else text


def _array(array: Any) -> str:
    """A constant's value from a NumPy array, which tells its element type. Only a few integers can bear on shapes."""
    found = re.fullmatch(r"(u?i)nt(\d+)|(b?f)loat(\d+)|bool", str(array.dtype))
    if not found:
        raise InputError(f"an array of {array.dtype} cannot be an attribute; give it as MLIR text")
    of = shaped_type(array.shape, "".join(filter(None, found.groups())) or "i1")
    if not of.width or array.size > MAX_ELEMENTS:
        return f"dense_resource<elided> : {of}"
    return f"dense<[{', '.join(str(int(item)) for item in array.reshape(-1))}]> : {of}"


def _dense(name: str, rows: Sequence[Any]) -> str:
    shape, level = [len(rows)], list(rows)
    while level and all(isinstance(row, list | tuple) and len(row) == len(level[0]) for row in level):
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
        if len(shape) > MAX_ATTRIBUTE_DEPTH:
            break
    if not all(isinstance(item, int | float) for item in level):
        raise InputError(f"the attribute {name} must hold numbers, in rows of one length")
    element = "f64" if any(isinstance(item, float) for item in level) else "i64"
    listed = ", ".join(str(item + 0) for item in level)
    return f"dense<[{listed}]> : {shaped_type(shape, element)}"


def read_regions(regions: Sequence[str] | str) -> list[Region]:
    """Each is a region's blocks in MLIR's generic form, with one op to a line."""
    found: list[Region] = []
    if not isinstance(regions, Sequence):
        raise InputError(f"regions must be a list of texts, not {type(regions).__name__}")
    for index, text in enumerate([regions] if isinstance(regions, str) else regions):
        if not isinstance(text, str):
            raise InputError(f"a region is a text in MLIR's generic form, not {type(text).__name__}")
        text = text.strip()
        blocks = text[1:-1] if text.startswith("{") and text.endswith("}") else text
        try:
            found += read_module(f'"holder"() ({{\n{blocks}\n}}) : () -> ()').root.regions
        except InputError as error:
            raise InputError(f"region {index}: {error}") from None
    return found


class _Watched(dict[str, Any]):
    """Remembers which names were looked for."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.asked: set[object] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> Any:
        self.asked.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.asked.add(name)
        return super().get(name, default)


class WatchedKey(OpKey):
    """No verifier has seen this op, and a misspelt attribute would pass for an absent one and give a wrong shape."""

    def __init__(self, op_key: OpKey) -> None:
        super().__init__(op_key.name, op_key.properties, op_key.attributes, op_key.operand_types, op_key.result_types)
        self._watched = [_Watched(op_key.texts)]
        self.table = AttributeTable(*op_key.table.entries)
        self.table.texts = self._watched[0]

    def get(self, name: str, default: Any = None) -> Any:
        first, value = name not in self.table.decoded, super().get(name, default)
        if first and name in self.table.decoded and isinstance(value, dict | Struct):
            self._watched.append(_Watched(value.fields if isinstance(value, Struct) else value))
            value = replace(value, fields=self._watched[-1]) if isinstance(value, Struct) else self._watched[-1]
            self.table.decoded[name] = value
        return value

    def misspellings(self) -> Iterator[tuple[str, str]]:
        """Names that the rule never read, each with a like one that it looked for in vain."""
        for entries in self._watched:
            missing = sorted(map(str, entries.asked - set(entries)))
            for name in sorted(set(entries) - entries.asked):
                for close in difflib.get_close_matches(name, missing, 1, 0.8):
                    yield name, close
