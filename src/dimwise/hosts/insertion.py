"""Builds ops in a program that the caller is building, at the current insertion point of MLIR's bindings or xDSL."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from dimwise.errors import InputError
from dimwise.hosts.messages import shorten


class Inserter(Protocol):
    def type(self, text: str) -> Any:
        """The host's object for a type."""

    def insert(self, name: str, operands: Sequence[Any], result: Any, properties: Mapping[str, str]) -> Any:
        """Builds an op with one result, which it returns."""


def _base(thing: object, *names: str) -> type | None:
    return next((kind for kind in reversed(type(thing).__mro__) if kind.__name__ in names), None)


def as_value(thing: Any) -> Any:
    """The SSA value that it is, or that is its only result; else None."""
    if _base(thing, "Value", "SSAValue"):
        return thing
    if _base(thing, "Operation", "OpView") and len(thing.results) == 1:
        return thing.results[0]
    return None


def inserter_for(things: Iterable[Any]) -> Inserter:
    """That of the host to which these values and types belong. With none, IREE's in its current context."""
    things = [thing for thing in things if _base(thing, "Value", "Type", "SSAValue", "TypeAttribute")]
    homes = {base.__module__ for thing in things if (base := _base(thing, "Value", "Type"))}
    if things and not homes:
        return _Xdsl([getattr(thing, "type", thing) for thing in things])
    if not homes:
        ir = importlib.import_module("iree.compiler.ir")
        return _Mlir(ir, _current(ir.Context))
    if len(homes) > 1 or any(getattr(thing, "context", None) is not things[0].context for thing in things):
        raise InputError("the values and types belong to different contexts")
    return _Mlir(sys.modules[homes.pop()], things[0].context)


def _current(kind: Any) -> Any:
    try:
        return kind.current
    except ValueError:
        return None


class _Mlir:
    def __init__(self, ir: Any, context: Any) -> None:
        if context is None:
            raise InputError("there is no MLIR context; call this inside `with Context():`")
        self._ir, self._context = ir, context

    def type(self, text: str) -> Any:
        try:
            return self._ir.Type.parse(text, self._context)
        except self._ir.MLIRError:
            raise InputError(f"{shorten(text)} is not a type that MLIR accepts") from None

    def insert(self, name: str, operands: Sequence[Any], result: Any, properties: Mapping[str, str]) -> Any:
        ir, context = self._ir, self._context
        if (point := _current(ir.InsertionPoint)) is None:
            raise InputError("there is nowhere to put the ops; call this inside `with InsertionPoint(...):`")
        try:
            context.get_dialect_descriptor(name.partition(".")[0])  # loads the dialect
        except ValueError:
            raise InputError(f"the sizes need {name}, and this context does not have its dialect") from None
        attributes = {key: ir.Attribute.parse(text, context) for key, text in properties.items()}
        location = _current(ir.Location) or ir.Location.unknown(context)
        return ir.Operation.create(name, [result], list(operands), attributes, loc=location, ip=point).results[0]


class _Xdsl:
    def __init__(self, types: Sequence[Any]) -> None:
        from xdsl.context import Context
        from xdsl.dialects import arith, builtin, tensor

        self._context = Context()
        for dialect in (builtin.Builtin, arith.Arith, tensor.Tensor):
            self._context.load_dialect(dialect)
        # The caller's own dialects are not at hand, so their types and encodings are found by their texts.
        parts = [getattr(of, part, of) for of in types for part in ("element_type", "encoding")]
        self._seen = {str(part): part for part in parts}

    def _attribute(self, text: str) -> Any:
        from xdsl.parser import Parser
        from xdsl.utils.exceptions import ParseError

        try:
            return self._seen[text] if text in self._seen else Parser(self._context, text).parse_attribute()
        except ParseError:
            raise InputError(f"{shorten(text)} is not a type that xDSL accepts") from None

    def type(self, text: str) -> Any:
        from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType

        from dimwise.ir.types import parse_type

        of = parse_type(text)
        if of.kind != "tensor" or of.shape is None:
            return self._attribute(text)
        shape = [DYNAMIC_INDEX if size is None else size for size in of.shape]
        return TensorType(self._attribute(of.element), shape, *([self._attribute(of.encoding)] if of.encoding else []))

    def insert(self, name: str, operands: Sequence[Any], result: Any, properties: Mapping[str, str]) -> Any:
        if (kind := self._context.get_optional_op(name)) is None:
            raise InputError(f"the sizes need {name}, which xDSL does not have")
        attributes = {key: self._attribute(text) for key, text in properties.items()}
        op = kind.create(operands=operands, result_types=[result], properties=attributes)
        if op.parent is None:
            op.erase()
            raise InputError("there is nowhere to put the ops; call this inside `with ImplicitBuilder(...):`")
        return op.results[0]
