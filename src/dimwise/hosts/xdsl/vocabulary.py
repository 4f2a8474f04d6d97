"""xDSL's attributes, types and op classes as the texts of the op graph, and back."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from functools import cached_property

from xdsl import ir
from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from dimwise.hosts.xdsl.contexts import full_context
from dimwise.hosts.xdsl.shaped import ShapedTypes
from dimwise.ir.attributes import join_dictionary, split_dictionary
from dimwise.ir.dense import MAX_ELEMENTS, WEIGHT_ATTRIBUTES
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type, parse_function_type, parse_type, tuple_type

OP_NAME = "op_name__"  # the attribute in which an unregistered op keeps its name

_TEMP = re.compile(r"!stencil\.temp<((?:\[-?\d+,-?\d+\]x)+)(.+)>", re.DOTALL)
_INTEGER = re.compile(r"-?\d+")

Attributes = dict[str, ir.Attribute]


class Vocabulary:
    """Whatever was read is given back as the same object, so it needs no dialect and weights are never printed."""

    def __init__(self, context: Context | None = None) -> None:
        self._given = context
        self.classes: dict[str, type[ir.Operation]] = {}
        self._stream = io.StringIO()
        self._printer = Printer(self._stream)
        self._attributes: Attributes = {}
        # Attributes are slow to hash, so they are found by identity. Holding each keeps its id from being reused.
        self._texts: dict[int, tuple[str, ir.Attribute]] = {}
        self._types: dict[int, Type] = {}
        self._dictionaries: dict[str, Attributes] = {"": {}}
        self._shaped = ShapedTypes(self.attribute, self.text)

    @cached_property
    def context(self) -> Context:
        return full_context(self._given)

    # From xDSL

    def text(self, attribute: ir.Attribute, name: str = "value") -> str:
        """`name` is the one that an op holds it under."""
        found = self._texts.get(id(attribute))
        if found is None:
            if (
                isinstance(attribute, builtin.DenseIntOrFPElementsAttr)
                and len(attribute) > MAX_ELEMENTS
                and (name in WEIGHT_ATTRIBUTES or not self.type_of(attribute.type).width)
            ):
                text = f"dense_resource<weight.{len(self._texts)}> : {self.text(attribute.type)}"
            else:
                self._stream.seek(0)
                self._stream.truncate()
                self._printer.print_attribute(attribute)
                text = self._stream.getvalue()
            found = self._texts[id(attribute)] = text, attribute
            if text not in self._attributes:
                self._attributes[text] = attribute
                self._learn_parts(attribute)
        return found[0]

    def _learn_parts(self, attribute: ir.Attribute) -> None:
        """New types are made of the parts of old ones."""
        if isinstance(attribute, builtin.FunctionType):
            for part in (*attribute.inputs, *attribute.outputs):
                self.text(part)
        elif isinstance(attribute, builtin.ContainerType):
            self.text(attribute.get_element_type())

    def type_of(self, attribute: ir.Attribute) -> Type:
        found = self._types.get(id(attribute))
        if found is None:
            found = parse_type(self.text(attribute))
            if found.kind == "opaque" and found.dialect != "builtin" and isinstance(attribute, builtin.ShapedType):
                found = parse_type(found.text, self._shaped)
            elif isinstance(attribute, builtin.TupleType):
                found = tuple_type(list(map(self.type_of, attribute.types)))
            self._types[id(attribute)] = found
        return found

    def dictionary(self, entries: Mapping[str, ir.Attribute]) -> str:
        return join_dictionary({name: self.text(value, name) for name, value in entries.items() if name != OP_NAME})

    # To xDSL

    def attribute(self, text: str) -> ir.Attribute:
        found = self._attributes.get(text)
        if found is None:
            found = self._attributes[text] = self._build(text)
            self._texts[id(found)] = text, found
        return found

    def _build(self, text: str) -> ir.Attribute:
        if text.startswith("("):
            signature = parse_function_type(text)
            inputs, results = ([self.attribute(t.text) for t in side] for side in (signature.inputs, signature.results))
            return builtin.FunctionType.from_lists(inputs, results)
        if text.startswith("tuple<"):
            members = [self.attribute(part.text) for part in parse_type(text).parts]
            return builtin.TupleType.new([builtin.ArrayAttr(members)])
        if temp := _TEMP.fullmatch(text):
            from xdsl.dialects.stencil import IndexAttr, StencilBoundsAttr, TempType

            ends = list(map(int, _INTEGER.findall(temp[1])))
            bounds = StencilBoundsAttr(IndexAttr.from_indices(*ends[::2]), IndexAttr.from_indices(*ends[1::2]))
            return TempType(bounds, self.attribute(temp[2]))
        if text.startswith("tensor<") and (tensor := parse_type(text)).shape is not None:
            shape = [builtin.DYNAMIC_INDEX if size is None else size for size in tensor.shape]
            encoding = self.attribute(tensor.encoding) if tensor.encoding else builtin.NoneAttr()
            return builtin.TensorType(self.attribute(tensor.element), shape, encoding)
        return Parser(self.context, text).parse_attribute()

    def op_class(self, name: str) -> type[ir.Operation]:
        return self.classes.get(name) or self.context.get_op(name)

    def entries(self, op_key: OpKey) -> tuple[Attributes, Attributes]:
        """The properties and the attributes. A rewrite adds properties, which xDSL may define as attributes."""
        properties, attributes = dict(self._entries(op_key.properties)), dict(self._entries(op_key.attributes))
        op_class = self.op_class(op_key.name)
        if properties and issubclass(op_class, IRDLOperation):
            defined = op_class.get_irdl_definition().properties
            attributes |= {name: properties.pop(name) for name in list(properties) if name not in defined}
        return properties, attributes

    def _entries(self, text: str) -> Attributes:
        if text not in self._dictionaries:
            self._dictionaries[text] = {name: self.attribute(value) for name, value in split_dictionary(text).items()}
        return self._dictionaries[text]
