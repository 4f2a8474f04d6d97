"""Types that a user declares to be written like a tensor's, as with `--shaped-type '!sig.buf'`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from dimwise.errors import InputError
from dimwise.ir.graph import Module, Operation, OpKey, make_op_key
from dimwise.ir.syntax import excerpt
from dimwise.ir.types import Decoded, TensorLike, Type, parse_type, sizes_text, tuple_type

_NAME = re.compile(r"\s*!?([A-Za-z_][\w$]*\.[\w$.]+)(?:<.*>)?\s*", re.DOTALL)
_SIZES = re.compile(r"<\s*(?:[\d?*]+\s*x\s*)*")
_ELEMENT = re.compile(r"(?:[su]?i|[bt]?f)\d+(?:E\d\w*)?|index|(?:complex|vector)<.*|!.*", re.DOTALL)
_ALIAS = re.compile(r"![\w$-]+")
_SIZES_AFTER = re.compile(r"[\[?]|\d+\s*x")


class _Declared(TensorLike):
    """Such a type may be a buffer, so its elements are not followed."""

    is_users = True

    def read(self, text: str) -> Decoded | None:
        # MLIR keeps the body of a type that it does not know as it was typed, with any spaces.
        decoded = super().read(_SIZES.sub(lambda sizes: "".join(sizes[0].split()), text, count=1))
        # Without this test, `!sig.buf<Nxf32>` would have rank 0 and elements of type `Nxf32`.
        if not (decoded and _ELEMENT.fullmatch(decoded.element)):
            return None
        if decoded.shape == () and _SIZES_AFTER.match(decoded.encoding):  # as in `!sig.buf<f32, 4x8>`
            return None
        # Nor does MLIR expand an alias in there, so `!elem` may stand for any element type.
        element = "" if _ALIAS.fullmatch(decoded.element) else decoded.element
        return decoded._replace(element=element if "!" in element else "".join(element.split()), mutable=True)

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        unchanged = declared.shape == (None if shape is None else tuple(shape))
        return declared.text if unchanged else _SIZES.sub(f"<{sizes_text(shape)}", declared.text, count=1)


_DECLARED = _Declared("tensor")


def type_names(given: Iterable[str]) -> set[str]:
    names = set()
    for text in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
        if not (found := isinstance(text, str) and _NAME.fullmatch(text)):
            raise InputError(f"a shaped type is named with its dialect, as in '!sig.buf'; got {str(text)[:80]!r}")
        names.add(f"!{found[1]}")
    return names


def with_shaped_types(module: Module, given: Iterable[str]) -> Module:
    """A copy in which the types of these names are read. Its text is the same."""
    names = type_names(given)

    @cache
    def read(declared: Type) -> Type:
        name, has_body, _ = declared.text.partition("<")
        if name == "tuple":
            return tuple_type(list(map(read, declared.parts)))
        if declared.kind != "opaque" or name not in names or not has_body:
            return declared
        if (shaped := parse_type(declared.text, _DECLARED)).kind == "opaque":
            raise InputError(f"{excerpt(declared.text)} is not written like a tensor, as {name}<4x?xf32> would be")
        return shaped

    @cache
    def key_of(old: OpKey) -> OpKey:
        operands, results = list(map(read, old.operand_types)), list(map(read, old.result_types))
        return make_op_key(old.name, operands, results, old.properties, old.attributes)

    copies: dict[Operation, Operation] = {}
    for op in reversed(list(module.root.walk())):
        regions = [
            [replace(block, types=list(map(read, block.types)), ops=[copies[o] for o in block.ops]) for block in region]
            for region in op.regions
        ]
        copies[op] = Operation(key_of(op.key), op.operands, op.results, op.location, regions or (), op.successors)
    return replace(module, root=copies[module.root], op_keys=frozenset(map(key_of, module.op_keys)))


def way_to_read(declared: Type) -> str:
    """For a message about an opaque type: what the user can do."""
    if declared.dialect == "builtin":
        return "its sizes are not plain numbers"
    shaped = parse_type(declared.text, _DECLARED)
    # `!sig.buf<f32, 4>` would be read as rank 0, but its 4 may well be a size.
    if shaped.kind == "opaque" or shaped.shape == ():
        return "--shaped-type reads a type that is written like a tensor, and xDSL a ShapedType that gives its sizes"
    return f"declare it with --shaped-type '{declared.text.partition('<')[0]}'"
