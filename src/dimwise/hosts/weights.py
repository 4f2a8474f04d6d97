"""Keeps large constants in the host. In the graph each is a short text that stands for the host's attribute."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

from dimwise.hosts.bindings import Bindings
from dimwise.ir.attributes import decode, join_dictionary, split_dictionary
from dimwise.ir.dense import MAX_ELEMENTS, WEIGHT_ATTRIBUTES, Dense, element_count
from dimwise.ir.graph import Module, Operation, OpKey, make_op_key
from dimwise.ir.reader import read_module

# With these options a host prints every large constant as `dense_resource<__elided__>`, and no resource's data.
WITHOUT_WEIGHTS = {"large_elements_limit": MAX_ELEMENTS, "large_resource_limit": 0}
WITHOUT_RESOURCES = {"large_resource_limit": 0}

_RESOURCE = "dense_resource<"
_ELIDED = "dense_resource<__elided__>"
# A blob starts with four bytes that give its alignment.
_BLOB = re.compile(rb': "0x[0-9A-F]{8}([0-9A-F]*)"')
_IN_LOCATION = re.compile(r"fused<.*?dense_resource<")
_XLA_DIALECTS = ("stablehlo.", "func.", "builtin.", "chlo.", "sdy.")


class Weights:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self._attributes: dict[str, Any] = {}
        self._texts: dict[tuple[Any, bool], str] = {}
        self._inlined: dict[str, Any] = {}
        self._was_for_xla = False

    def __bool__(self) -> bool:
        return bool(self._attributes)

    def set_aside(self, parsed: Any, module: Module) -> None:
        """Give each weight its own text in `module`, which was just read from `parsed` printed `WITHOUT_WEIGHTS`."""
        elided = {op_key for op_key in module.op_keys if _has_resource(op_key) and _can_set_aside(op_key)}
        if not elided:
            return
        op_keys, self._was_for_xla = set(module.op_keys - elided), _is_for_xla(module)

        def rename(op: Operation, host_op: Any) -> None:
            op_key = op.key
            properties, attributes = (self._rename(text, host_op) for text in (op_key.properties, op_key.attributes))
            op.key = make_op_key(op_key.name, op_key.operand_types, op_key.result_types, properties, attributes)
            op_keys.add(op.key)

        self._visit(parsed, module, elided.__contains__, rename)
        module.op_keys = frozenset(op_keys)

    def put_back(self, parsed: Any, module: Module) -> None:
        """Replace the stand-ins in `parsed`, which was just parsed from the text of `module`.

        XLA cannot read resources, so a program that a rewrite rid of the ops that XLA lacks gets its constants inline.
        """
        if not self:
            return
        for_xla = not self._was_for_xla and _is_for_xla(module)

        def stand_ins(op_key: OpKey) -> list[str]:
            return [name for name, text in op_key.texts.items() if text in self._attributes]

        def restore(op: Operation, host_op: Any) -> None:
            for name in stand_ins(op.key):
                text = op.key.texts[name]
                if not for_xla:
                    host_op.attributes[name] = self._attributes[text]
                elif _RESOURCE in text:
                    host_op.attributes[name] = self._inline(text)

        self._visit(parsed, module, stand_ins, restore)

    def _inline(self, text: str) -> Any:
        """The weight as a `dense` attribute, if it is a resource whose data is there."""
        if text not in self._inlined:
            ir, context = self._bindings
            attribute = self._inlined[text] = self._attributes[text]
            with suppress(ValueError, ir.MLIRError):
                if data := self._blob(ir.DenseResourceElementsAttr(attribute)):
                    self._inlined[text] = ir.Attribute.parse(f'dense<"0x{data}"> : {attribute.type}', context)
        return self._inlined[text]

    def _rename(self, dictionary: str, host_op: Any) -> str:
        if _RESOURCE not in dictionary:
            return dictionary
        entries = split_dictionary(dictionary)
        for name, printed in entries.items():
            if printed.startswith(_ELIDED) and _is_complex(decode(printed)):
                whole_op = host_op.get_asm(print_generic_op_form=True, use_local_scope=True, assume_verified=True)
                printed = entries[name] = read_module(whole_op).root.key.texts[name]
            if _RESOURCE in printed:
                attribute = host_op.attributes[name]
                key = attribute, name in WEIGHT_ATTRIBUTES
                if key not in self._texts:
                    text = self._texts[key] = self._stand_in(name, decode(printed), attribute)
                    self._attributes[text] = attribute
                entries[name] = self._texts[key]
        return join_dictionary(entries)

    def _stand_in(self, name: str, value: object, attribute: Any) -> str:
        if not isinstance(value, Dense):
            return str(attribute)
        if data := self._blob(attribute) if _is_complex(value) else self._small_resource(value, attribute):
            return f'dense<"0x{data}"> : {value.type.text}'
        if value.type.width and name not in WEIGHT_ATTRIBUTES:
            # Such as `replica_groups`: the op's verifier reads it, and would refuse a resource.
            return str(attribute)
        return f"dense_resource<weight.{len(self._texts)}> : {value.type.text}"

    def _small_resource(self, value: Dense, attribute: Any) -> str | None:
        """The hexadecimal data of a resource that may hold a shape."""
        elements = element_count(value.type) or 0
        if not (value.type.width and 0 < elements <= MAX_ELEMENTS) or value.type.width % 8:
            return None
        data = self._blob(attribute)
        return data if data and len(data) * 4 == elements * value.type.width else None

    def _blob(self, attribute: Any) -> str | None:
        """The hexadecimal data of a resource. The bindings can only print it."""
        holder = self._bindings.ir.Module.parse("module {}", self._bindings.context)
        holder.operation.attributes["dimwise.resource"] = attribute
        blob = _BLOB.search(holder.operation.get_asm(binary=True))
        return blob[1].decode() if blob else None

    def _visit(
        self, parsed: Any, module: Module, wanted: Callable[[OpKey], object], visit: Callable[[Operation, Any], None]
    ) -> None:
        """Call `visit` on each wanted op and its twin in the host. Both have the same place in a pre-order walk."""
        ops = {place: op for place, op in enumerate(module.root.walk()) if wanted(op.key)}
        ir, places, twins = self._bindings.ir, count(), []
        advance, stop = ir.WalkResult.ADVANCE, ir.WalkResult.INTERRUPT

        def collect(host_op: Any) -> Any:
            if next(places) in ops:
                twins.append(host_op)
            return advance if len(twins) < len(ops) else stop

        parsed.operation.walk(collect, ir.WalkOrder.PRE_ORDER)
        for op, twin in zip(ops.values(), twins, strict=True):
            visit(op, twin)


def has_stray_weights(generic: str, module: Module) -> bool:
    """Whether a weight is where the bindings cannot get and set it by name, as in a type or a location."""
    if _RESOURCE not in generic:
        return False
    types = {of for op in module.root.walk() for region in op.regions for block in region for of in block.types}
    types.update(of for op_key in module.op_keys for of in op_key.result_types)
    return (
        any(_RESOURCE in of.text for of in types)
        or any(_has_resource(op_key) and not _can_set_aside(op_key) for op_key in module.op_keys)
        or bool(_IN_LOCATION.search(generic))
    )


def _is_complex(value: object) -> bool:
    """The bindings have no class for `dense` complex numbers, and fail or abort on one. So these stay text."""
    return isinstance(value, Dense) and value.type.element.startswith("complex<")


def _has_resource(op_key: OpKey) -> bool:
    return _RESOURCE in op_key.properties or _RESOURCE in op_key.attributes


def _can_set_aside(op_key: OpKey) -> bool:
    """A property hides an attribute of the same name."""
    properties = split_dictionary(op_key.properties)
    return "" not in properties and properties.keys().isdisjoint(split_dictionary(op_key.attributes))


def _is_for_xla(module: Module) -> bool:
    return all(op.name.startswith(_XLA_DIALECTS) for op in module.root.walk())
