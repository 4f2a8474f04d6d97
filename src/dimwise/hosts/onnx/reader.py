"""A model as ops. Only the inputs keep their declared shapes: those of other values are often stale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dimwise.errors import InputError
from dimwise.hosts.onnx import elements, protos
from dimwise.hosts.onnx.attributes import attribute_text, dense, tensor_type
from dimwise.hosts.onnx.elements import NONE, UNKNOWN, read_type, tensor_of, without_shape
from dimwise.hosts.onnx.ordering import in_order, node_label
from dimwise.hosts.onnx.protos import DEFAULT_DOMAINS, Proto
from dimwise.hosts.onnx.weights import ModelWeights
from dimwise.ir.attributes import SymbolRef, join_dictionary, quote
from dimwise.ir.dimension_names import ATTRIBUTE as DIMENSION_NAMES
from dimwise.ir.dimension_names import is_plain
from dimwise.ir.graph import Block, Module, Operation, OpKey, make_op_key
from dimwise.ir.names import ASSUMED
from dimwise.ir.types import FunctionType, Type, shaped_type

NEWEST_OPSET = 29  # An op that is newer has no rule, and is read as the function that defines it.
MAX_DEPTH = 64  # of graphs and functions inside each other
_CONSTANTS = {"value_int": "i64", "value_float": "f32", "value_string": "!onnx.String"}


@dataclass(eq=False)
class GraphBody:
    """A graph or a function. `values` has the value for each name that it defines, and `block` its ops."""

    proto: Proto
    block: Block
    values: dict[str, str] = field(default_factory=dict)
    attribute: str = ""  # under which its node holds it

    @cached_property
    def declared(self) -> dict[str, Proto]:
        """The types that it declares for values other than its inputs."""
        outputs = self.proto.output if hasattr(self.proto, "initializer") else ()
        return {info.name: info.type for info in (*self.proto.value_info, *outputs)}


class _Scope(NamedTuple):
    """`visible` holds the values of the graphs around the body too. `bound` has the attributes of a function's call."""

    body: GraphBody
    visible: dict[str, str]
    bound: Mapping[str, Proto]
    depth: int


class _OutOfOrder(Exception):
    """A node uses a name that is not defined yet."""


class ModelReader:
    """A value's name is unique in the module.

    Attributes:
        names, types: those of each value, in the model and as the ops have it.
        nodes: the node that an op stands for.
        bodies: the graph or function that a block stands for.
        defaults: the names of initializers that may hold sizes, but are also inputs and so may be fed.
    """

    def __init__(self, model: Proto, weights: ModelWeights, sorts: bool) -> None:
        self.model, self._weights, self._sorts = model, weights, sorts
        self.names: dict[str, str] = {}
        self.types: dict[str, Type] = {}
        self.nodes: dict[Operation, Proto] = {}
        self.bodies: dict[Block, GraphBody] = {}
        self.defaults: list[str] = []
        self._keys: dict[tuple[object, ...], OpKey] = {}
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._instances: dict[tuple[object, ...], Operation | None] = {}
        if not model.HasField("graph") or not model.opset_import:
            lacking = "names no opset" if model.HasField("graph") else "has no graph"
            raise InputError(f"it {lacking}; it may be truncated, or no ONNX model")
        # A model that only calls its functions need not import the default domain itself.
        imports = (entry for holder in (model, *model.functions) for entry in holder.opset_import)
        self.opset = next((entry.version for entry in imports if entry.domain in DEFAULT_DOMAINS), NEWEST_OPSET)
        main = self._main()
        functions = [main, *filter(None, self._instances.values())]
        root = Operation(make_op_key("builtin.module"), regions=[[Block(ops=functions)]])
        self.module = Module(root, op_keys=frozenset([op.key for op in root.walk()]))

    def _main(self) -> Operation:
        graph = self.model.graph
        initialized = {tensor.name for tensor in (*graph.initializer, *(s.values for s in graph.sparse_initializer))}
        inputs = [info for info in graph.input if info.name not in initialized]
        block = self._body(graph, {info.name: read_type(info.type) for info in inputs}, None, {}, 0)

        def named(info: Proto, with_sizes: bool) -> str:
            sizes = enumerate(elements.declared_shape(info.type) or () if with_sizes else ())
            names = ",".join(f"{axis}:{size}" for axis, size in sizes if isinstance(size, str) and is_plain(size))
            return f"{{dimwise.name = {quote(str(info.name))}{f', {DIMENSION_NAMES} = {quote(names)}' * bool(names)}}}"

        attributes = {
            "arg_attrs": f"[{', '.join(named(info, True) for info in inputs)}]",
            "res_attrs": f"[{', '.join(named(info, False) for info in graph.output)}]",
            "onnx.opset": str(self.opset),
        }
        for entry in self.model.metadata_props:
            if entry.key == ASSUMED:
                attributes[ASSUMED] = f"[{', '.join(map(quote, str(entry.value).splitlines()))}]"
        return _function("main", block, attributes)

    def _define(self, scope: _Scope, name: str, declared: Type) -> str:
        value = f"%{len(self.names)}"
        self.names[value], self.types[value] = name, declared
        if name:
            if name in scope.body.values:
                raise InputError(f"the name {name!r} is defined twice")
            scope.visible[name] = scope.body.values[name] = value
        return value

    def _body(
        self, proto: Proto, inputs: Mapping[str, Type], outer: _Scope | None, bound: Mapping[str, Proto], depth: int
    ) -> Block:
        if depth > MAX_DEPTH:
            raise InputError(f"its graphs and functions are nested more than {MAX_DEPTH} deep")
        block = Block(types=list(inputs.values()))
        body = self.bodies[block] = GraphBody(proto, block)
        scope = _Scope(body, dict(outer.visible) if outer else {}, bound, depth)
        block.arguments = [self._define(scope, name, declared) for name, declared in inputs.items()]
        is_graph = hasattr(proto, "initializer")
        if is_graph:
            self._initializers(scope, inputs)
        nodes = in_order(proto.node, scope.visible) if self._sorts else proto.node
        for node in nodes:
            self._node(scope, node)
        returned = []
        for name in [info.name for info in proto.output] if is_graph else proto.output:
            if name not in scope.visible:
                raise _OutOfOrder if outer and not self._sorts else InputError(f"nothing defines the output {name!r}")
            returned.append(scope.visible[name])
        end = make_op_key("onnx.Yield" if outer else "func.return", [self.types[value] for value in returned])
        block.ops.append(Operation(end, returned))
        return block

    def _initializers(self, scope: _Scope, inputs: Mapping[str, Type]) -> None:
        graph = scope.body.proto
        # Until version 4 of the format every initializer had to be an input, and none could be fed.
        fed = {info.name: info.type for info in graph.input} if self.model.ir_version >= 4 and not scope.depth else {}
        dense_ones = [(tensor, tensor.dims) for tensor in graph.initializer]
        for position, (tensor, dims) in enumerate(dense_ones + [(s.values, s.dims) for s in graph.sparse_initializer]):
            if tensor.name in inputs:
                continue
            declared = tensor_type(tensor, dims)
            text = dense(tensor, declared, self._weights) if position < len(dense_ones) else None
            if tensor.name in fed:
                self.defaults += [tensor.name] if text else []
                declared, text = read_type(fed[tensor.name]), None
            value = self._define(scope, tensor.name, declared)
            key = make_op_key("onnx.Constant", (), [declared], "", f"value = {text}" if text else "")
            scope.body.block.ops.append(Operation(key, (), [value]))

    def _operand(self, scope: _Scope, name: str) -> str:
        """For a name that is not defined. An empty one stands for an input that is left out."""
        if name:
            raise _OutOfOrder
        if name not in scope.visible:
            value = scope.visible[name] = self._define(scope, name, NONE)
            scope.body.block.ops.append(Operation(make_op_key("onnx.NoValue", (), [NONE]), (), [value]))
        return scope.visible[name]

    def _node(self, scope: _Scope, node: Proto) -> None:
        visible, types, outputs = scope.visible, self.types, node.output[:]
        operands = [visible.get(name) or self._operand(scope, name) for name in node.input[:]]
        operand_types = [types[value] for value in operands]
        attributes = _resolved(node.attribute, scope.bound) if scope.depth else node.attribute[:]
        regions: list[list[Block]] = []
        # Most nodes differ from an earlier one only in their names.
        outline = (
            node.op_type,
            node.domain,
            node.overload,
            *operand_types,
            *map(bool, outputs),
            *map(_identity, attributes),
        )
        if (key := self._keys.get(outline)) is None:
            try:
                key = self._key(scope, node, attributes, operand_types, regions)
            except InputError as error:
                raise InputError(f"{node_label(node)}: {error}" if not scope.depth else str(error)) from None
            if any(UNKNOWN in result.text for result in key.result_types):
                key = _with_declared_elements(key, outputs, scope.body)
            elif not regions:
                self._keys[outline] = key
        while len(operands) < len(key.operand_types):  # A call may leave out the last inputs of its function.
            operands.append(self._operand(scope, ""))
        outputs += [""] * (len(key.result_types) - len(outputs))
        results = [self._define(scope, name, of) for name, of in zip(outputs, key.result_types, strict=True)]
        op = Operation(key, operands, results, "", regions)
        self.nodes[op] = node
        scope.body.block.ops.append(op)

    def _key(
        self, scope: _Scope, node: Proto, attributes: list[Proto], operands: list[Type], regions: list[list[Block]]
    ) -> OpKey:
        """Also adds the op's regions."""
        if (function := self._function_of(node, attributes, operands)) is not None:
            return self._call(scope, node, function, attributes, operands)
        texts = {str(a.name): text for a in attributes if (text := attribute_text(a)) is not None}
        graphs = protos.subgraphs(attributes)
        op_type = node.op_type if node.domain in DEFAULT_DOMAINS else ""
        for name in sorted(graphs, key=lambda name: name != "then_branch"):  # as onnx-mlir has them
            inputs = _body_inputs(op_type, graphs[name], operands)
            regions.append([self._body(graphs[name], inputs, scope, scope.bound, scope.depth + 1)])
            self.bodies[regions[-1][0]].attribute = name
        if op_type == "If" and (graphs.keys() != {"then_branch", "else_branch"} or len(operands) != 1):
            raise InputError("it must have a condition and two branches")
        if op_type in ("Constant", "ConstantOfShape"):
            results = [self._constant(op_type, attributes, texts)]
        elif op_type in ("If", "Loop", "Scan", "SequenceMap") and regions:
            results = [*map(without_shape, regions[0][0].ops[-1].key.operand_types[op_type == "Loop" :])]
            results = [elements.container("Seq", item) for item in results] if op_type == "SequenceMap" else results
            results = _scanned(attributes, graphs[name], results, len(operands)) if op_type == "Scan" else results
        elif op_type or elements.is_fusion(node):
            results = elements.result_types(node.op_type, attributes, operands, len(node.output))
            results[1:] = results[:1] * len(results[1:]) if op_type == "Dropout" and self.opset < 10 else results[1:]
        else:
            results = [tensor_of(UNKNOWN)] * len(node.output)
        if len(results) < len(node.output):
            raise InputError(f"it has {len(node.output)} outputs, but gives {len(results)}")
        for position, name in enumerate(node.output):
            if not name:
                results[position] = NONE
        name = f"{'onnx' if op_type else node.domain}.{node.op_type}"
        return make_op_key(name, operands, results[: len(node.output)], "", join_dictionary(texts))

    def _constant(self, op_type: str, attributes: list[Proto], texts: dict[str, str]) -> Type:
        """The result's type. Adds the value to `texts`, unless it is a weight."""
        for attribute in attributes:
            if attribute.type == protos.TENSOR:
                declared = tensor_type(attribute.t, attribute.t.dims)
                text = dense(attribute.t, declared, self._weights)
                texts.update({"value": text or "unit"} if text or op_type != "Constant" else {})
                return declared if op_type == "Constant" else without_shape(declared)
            if attribute.type == protos.SPARSE_TENSOR:
                return tensor_type(attribute.sparse_tensor.values, attribute.sparse_tensor.dims)
            if element := _CONSTANTS.get(attribute.name.removesuffix("s")):
                count = len(attribute.ints) + len(attribute.floats) + len(attribute.strings)
                return shaped_type([count] if attribute.name.endswith("s") else [], element)
        if op_type == "Constant":
            raise InputError("it has no value")
        return tensor_of("f32")

    def _function_of(self, node: Proto, attributes: list[Proto], operands: list[Type]) -> Proto | None:
        own = self._functions.get((node.domain, node.op_type, node.overload))
        if own is not None and not elements.is_fusion(node):
            return own
        if node.domain in DEFAULT_DOMAINS and self.opset > NEWEST_OPSET:
            return _specified_function(node, attributes, operands, self.opset)
        return None

    def _call(
        self, scope: _Scope, node: Proto, function: Proto, attributes: list[Proto], operands: list[Type]
    ) -> OpKey:
        """A function is read once for each set of attributes and element types."""
        if len(operands) > len(function.input) or len(node.output) > len(function.output):
            raise InputError(f"it has more inputs or outputs than the function {function.name}")
        operands = operands + [NONE] * (len(function.input) - len(operands))
        inputs = dict(zip(function.input, map(without_shape, operands), strict=True))
        instance = node.domain, node.op_type, node.overload, *inputs.values(), *map(_identity, attributes)
        if instance not in self._instances:
            taken = sum(other[1] == node.op_type for other in self._instances) + (node.op_type == "main")
            self._instances[instance] = None
            bound = {attribute.name: attribute for attribute in (*function.attribute_proto, *attributes)}
            block = self._body(function, inputs, None, bound, scope.depth + 1)
            name = f"{node.op_type}#{taken + 1}" if taken else node.op_type
            self._instances[instance] = _function(name, block, {"sym_visibility": '"private"'})
        if (callee := self._instances[instance]) is None:
            raise InputError(f"the function {function.name} calls itself, which makes a cycle")
        reference = SymbolRef((callee.key.get("sym_name"),))
        return make_op_key("func.call", operands, callee.key.get("function_type").results, f"callee = {reference.text}")


def read(model: Proto, weights: ModelWeights) -> ModelReader:
    try:
        return ModelReader(model, weights, sorts=False)
    except _OutOfOrder:
        return ModelReader(model, weights, sorts=True)


def _with_declared_elements(key: OpKey, outputs: Sequence[str], body: GraphBody) -> OpKey:
    """Where no rule gives the type of an output's elements, the file may."""
    results = list(key.result_types)
    for position, name in enumerate(outputs):
        if UNKNOWN in results[position].text and name in body.declared:
            results[position] = without_shape(read_type(body.declared[name]))
    return make_op_key(key.name, key.operand_types, results, key.properties, key.attributes)


def _identity(attribute: Proto) -> object:
    """Equal only for equal attributes. A graph or a large tensor is not worth comparing."""
    return (
        object()
        if attribute.type in (protos.GRAPH, protos.GRAPHS) or attribute.t.dims[1:]
        else attribute.SerializeToString()
    )


def _resolved(attributes: Sequence[Proto], bound: Mapping[str, Proto]) -> list[Proto]:
    """With those that refer to an attribute of the function's call replaced by it, or left out."""
    found = []
    for attribute in attributes:
        if not attribute.ref_attr_name:
            found.append(attribute)
        elif attribute.ref_attr_name in bound:
            found.append(protos.copy_of(bound[attribute.ref_attr_name]))
            found[-1].name = attribute.name
    return found


def _body_inputs(op_type: str, graph: Proto, operands: Sequence[Type]) -> dict[str, Type]:
    """Of the shapes that a body declares for its inputs, onnxruntime goes only by those of a Loop's first two."""
    initialized = {tensor.name for tensor in graph.initializer}
    infos = [info for info in graph.input if info.name not in initialized]
    declared = [read_type(info.type) for info in infos]
    types = [*map(without_shape, declared)]
    if op_type in ("Loop", "Scan", "SequenceMap"):
        if len(operands) - len(infos) not in ((0, 1) if op_type == "Scan" else (0,)):
            raise InputError(f"it has {len(operands)} inputs, but its body takes {len(infos)}")
        types = [*map(without_shape, operands[len(operands) - len(infos) :])]
    if op_type == "Loop" and len(infos) >= 2:
        types[0] = shaped_type([1] * bool(declared[0].shape), "i64")
        types[1] = shaped_type([1] if declared[1].shape else None, "i1")
    elif op_type == "SequenceMap":
        types = [given.item or given for given in types]
    return {info.name: given for info, given in zip(infos, types, strict=True)}


def _scanned(attributes: list[Proto], body: Proto, results: list[Type], inputs: int) -> list[Type]:
    """onnxruntime holds a Scan's results to the shapes that its body declares for its outputs."""
    named = {attribute.name: attribute for attribute in attributes}
    states = len(body.input) - (named["num_scan_inputs"].i if "num_scan_inputs" in named else 0)
    axes = dict(enumerate(named["scan_output_axes"].ints if "scan_output_axes" in named else (), states))
    types = []
    for position, (info, result) in enumerate(zip(body.output, results, strict=True)):
        declared = read_type(info.type).shape
        if declared is None and position < states:  # It then infers them from those of the inputs.
            declared = read_type(body.input[position].type).shape
        if declared is not None:
            shape = list(declared)
            if position >= states:
                shape.insert(axes.get(position, 0) % (len(shape) + 1), None)
            batch = [None] * (inputs > len(body.input))  # in opset 8
            result = shaped_type([*batch, *shape], result.element)
        types.append(result)
    return types


def _function(name: str, block: Block, attributes: Mapping[str, str]) -> Operation:
    signature = FunctionType(tuple(block.types), block.ops[-1].key.operand_types)
    properties = join_dictionary({"sym_name": quote(name), "function_type": signature.text, **attributes})
    return Operation(make_op_key("func.func", properties=properties), regions=[[block]])


def _specified_function(node: Proto, attributes: list[Proto], operands: list[Type], opset: int) -> Proto | None:
    """The function by which the installed `onnx` defines an op that is newer than the rules."""
    import onnx

    if onnx.defs.has(node.op_type, NEWEST_OPSET) or not onnx.defs.has(node.op_type, opset):
        return None
    schema, function = onnx.defs.get_schema(node.op_type, opset), protos.new("FunctionProto")
    if schema.has_function:
        function.ParseFromString(schema.function_body.SerializeToString())
    elif schema.has_context_dependent_function:
        resolved = protos.new("NodeProto", op_type=node.op_type, input=node.input, output=node.output)
        resolved.attribute.extend(attributes)
        types = [protos.new("TypeProto") for _ in operands]
        for declared, into in zip(operands, types, strict=True):
            elements.write_type(declared, into)
        serialized = [into.SerializeToString() for into in types]
        function.ParseFromString(schema.get_context_dependent_function(resolved.SerializeToString(), serialized))
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    return function if function.node else None
