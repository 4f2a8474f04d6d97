"""Keeps large constants in the host. In the graph each is a short text that stands for the host's attribute."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from types import SimpleNamespace
from typing import Any

from dimwise.hosts.bindings import Bindings, plain_objects
from dimwise.hosts.splicing import Weight
from dimwise.ir.attributes import decode, join_dictionary, split_dictionary
from dimwise.ir.dense import MAX_ELEMENTS, WEIGHT_ATTRIBUTES, Dense
from dimwise.ir.graph import Module, Operation, OpKey, make_op_key
from dimwise.ir.reader import read_module
from dimwise.ir.types import element_count

# With these options a host prints every large constant as `dense_resource<__elided__>`, and no resource's data.
WITHOUT_WEIGHTS = {"large_elements_limit": MAX_ELEMENTS, "large_resource_limit": 0}
WITHOUT_RESOURCES = {"large_resource_limit": 0}

_RESOURCE = "dense_resource<"
_ONNX_VALUE = "torch.onnx.value"  # iree-import-onnx makes even a scalar a resource
_ONNX_SCALAR_BYTES = {"i1": 1, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
_ELIDED = "dense_resource<__elided__>"
# A blob starts with four bytes that give its alignment.
_BLOB = re.compile(rb': "0x[0-9A-F]{8}([0-9A-F]*)"')
_BLOB_START = re.compile(rb': (?="0x)')
_IN_LOCATION = re.compile(r"fused<.*?dense_resource<")
_WHOLE_BYTES = re.compile(r"(?:[su]?i|b?f)(8|16|32|64)(?:E\w+)?")
_LEAST_SPLICED = 1 << 16  # bytes
_XLA_DIALECTS = ("stablehlo.", "func.", "builtin.", "chlo.", "sdy.")


class Weights:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self._attributes: dict[str, Any] = {}
        self._texts: dict[tuple[Any, bool], str] = {}
        self._named: dict[str, str] = {}  # the stand-ins that are resources of ours, by their names
        self._inlined: dict[str, Any] = {}
        self._was_for_xla = False

    def __bool__(self) -> bool:
        return bool(self._attributes)

    @property
    def some_are_unnamed(self) -> bool:
        """Whether `put_back` has work to do even where the stand-ins that `named` finds stay."""
        return len(self._attributes) > len(self._named)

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

    def goes_inline(self, module: Module) -> bool:
        """XLA cannot read resources, so a program that a rewrite rid of the ops that XLA lacks gets them inline."""
        return bool(self) and not self._was_for_xla and _is_for_xla(module)

    def put_back(self, parsed: Any, module: Module, inline: bool, splats: Mapping[str, bytes] | None = None) -> None:
        """Replace the stand-ins in `parsed`, which was just parsed from the text of `module`.

        Those in `splats` become a splat of that element instead. With None, those that `named` finds stay as they are.
        """
        ir, context = self._bindings
        wanted = self._attributes.keys() - (self._named.values() if splats is None else ())

        @cache
        def stand_ins(op_key: OpKey) -> list[str]:
            return [name for name, text in op_key.texts.items() if text in wanted]

        def restore(op: Operation, host_op: Any) -> None:
            for name in stand_ins(op.key):
                text = op.key.texts[name]
                if splats and text in splats:
                    splat = f'dense<"0x{splats[text].hex()}"> : {decode(text).type.text}'
                    host_op.attributes[name] = ir.Attribute.parse(splat, context)
                elif not inline:
                    host_op.attributes[name] = self._attributes[text]
                elif _RESOURCE in text:
                    host_op.attributes[name] = self._inline(text)

        if wanted:
            self._visit(parsed, module, stand_ins, restore)

    def named(self, resource: str) -> str | None:
        """The stand-in that the host printed as this resource. It adds a suffix to a name that it has seen before."""
        return self._named.get(resource.partition("_")[0])

    def resource_name(self, stand_in: str, inline: bool) -> bytes:
        """Empty if the weight is printed where it is used."""
        attribute = self._final(stand_in, inline)
        return str(attribute)[len(_RESOURCE) :].rpartition("> : ")[0].encode() if self._is_resource(attribute) else b""

    def printed(self, stand_in: str, inline: bool) -> memoryview:
        """The quoted data of a resource, if it has any, or else the weight without its type."""
        text = self._print(attribute := self._final(stand_in, inline))
        if not self._is_resource(attribute):
            return memoryview(text)[text.index(b" = ") + 3 : text.rindex(b" : ")]
        found = _BLOB_START.search(text)
        return memoryview(text)[found.end() : text.rindex(b'"') + 1] if found else memoryview(b"")

    def _is_resource(self, attribute: Any) -> bool:
        """A cast that fails would print the whole weight into its message."""
        return bool(attribute.typeid == self._resource_kind)

    @cached_property
    def _resource_kind(self) -> Any:
        with plain_objects():
            return self._bindings.ir.Attribute.parse(f"{_ELIDED} : tensor<1xi8>", self._bindings.context).typeid

    def spliceable(self, module: Module) -> list[Weight]:
        """The module's large weights whose data can be had as it is laid out in bytecode."""
        op_keys = dict.fromkeys(op.key for op in module.root.walk() if _has_resource(op.key)) if self else {}
        stand_ins, found = set(self._named.values()), []
        for text in dict.fromkeys(text for op_key in op_keys for text in op_key.texts.values() if text in stand_ins):
            declared = decode(text).type
            width = int(bits[1]) // 8 if (bits := _WHOLE_BYTES.fullmatch(declared.element)) else 0
            length = width * (element_count(declared.shape) or 0)
            data = partial(self._data, self._attributes[text], length)
            if length >= _LEAST_SPLICED and data():
                found.append(Weight(text, width, length, data))
        return found

    def _final(self, text: str, inline: bool) -> Any:
        return self._inline(text) if inline else self._attributes[text]

    def _inline(self, text: str) -> Any:
        """The weight as a `dense` attribute, if it is a resource whose data is there."""
        if text not in self._inlined:
            ir, context = self._bindings
            attribute = self._inlined[text] = self._attributes[text]
            with suppress(ir.MLIRError), plain_objects():
                if self._is_resource(attribute) and (data := self._blob(attribute)):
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
        if name == _ONNX_VALUE and (data := self._onnx_scalars(value, attribute)):
            return f'dense<"0x{data}"> : {value.type.text}'
        if value.type.width and name not in (*WEIGHT_ATTRIBUTES, _ONNX_VALUE):
            # Such as `replica_groups`: the op's verifier reads it, and would refuse a resource.
            return str(attribute)
        resource = f"dimwise.weight.{len(self._texts)}"
        return self._named.setdefault(resource, f"dense_resource<{resource}> : {value.type.text}")

    def _small_resource(self, value: Dense, attribute: Any) -> str | None:
        """The hexadecimal data of a resource that may hold a shape."""
        elements = element_count(value.type.shape) or 0
        if not (value.type.width and 0 < elements <= MAX_ELEMENTS) or value.type.width % 8:
            return None
        data = self._blob(attribute)
        return data if data and len(data) * 4 == elements * value.type.width else None

    def _onnx_scalars(self, value: Dense, attribute: Any) -> str | None:
        """The same, for the few floats or booleans from which an ONNX op takes sizes, such as a resize's scales."""
        elements, size = element_count(value.type.shape) or 0, _ONNX_SCALAR_BYTES.get(value.type.element, 0)
        data = self._blob(attribute) if size and 0 < elements <= 8 else None
        return data if data and len(data) == 2 * elements * size else None

    def _blob(self, attribute: Any) -> str | None:
        """The hexadecimal data of a resource."""
        blob = _BLOB.search(self._print(attribute))
        return blob[1].decode() if blob else None

    def _print(self, attribute: Any) -> bytes:
        pieces: list[bytes] = []
        self._holder(attribute).operation.print(file=SimpleNamespace(write=pieces.append), binary=True)
        return b"".join(pieces)

    def _data(self, attribute: Any, length: int) -> bytes:
        """The bindings give no access to a resource, but the writer of bytecode hands its data over in one piece."""
        pieces: list[bytes] = []
        self._holder(attribute).operation.write_bytecode(SimpleNamespace(write=pieces.append))
        return next((piece for piece in pieces if len(piece) == length), b"")

    def _holder(self, attribute: Any) -> Any:
        holder = self._bindings.ir.Module.parse("module {}", self._bindings.context)
        holder.operation.attributes["dimwise.resource"] = attribute
        return holder

    def _visit(
        self, parsed: Any, module: Module, wanted: Callable[[OpKey], object], visit: Callable[[Operation, Any], None]
    ) -> None:
        """Call `visit` on each wanted op and its twin in the host."""
        twins: dict[Operation, Any] = dict.fromkeys(op for op in module.root.walk() if wanted(op.key))
        missing, pending = len(twins), deque([(module.root, parsed.operation)])
        with plain_objects():
            while missing:  # Breadth first, since weights are seldom deep.
                op, twin = pending.popleft()
                if op in twins:
                    twins[op], missing = twin, missing - 1
                for region, host_region in zip(op.regions, twin.regions, strict=True):
                    for block, host_block in zip(region, host_region.blocks, strict=True):
                        pairs = zip(block.ops, host_block.operations, strict=True)
                        found = [pair for pair in pairs if pair[0].regions or pair[0] in twins]
                        pending += sorted(found, key=lambda pair: pair[0] not in twins)
            for op, twin in twins.items():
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
