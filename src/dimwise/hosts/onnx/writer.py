"""A copy of a model with a shape for every tensor, and without its settled shape arithmetic and branches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import count

from dimwise.hosts.onnx import protos
from dimwise.hosts.onnx.attributes import STORED, tensor_with
from dimwise.hosts.onnx.elements import write_type
from dimwise.hosts.onnx.protos import Proto
from dimwise.hosts.onnx.reader import GraphBody, ModelReader
from dimwise.ir.annotations import Annotation, Size
from dimwise.ir.graph import Block, Operation
from dimwise.ir.types import Type

_INTEGER_CONSTANTS = 9  # the first opset whose Constant gives integers
_FUNCTION_SHAPES = 10  # the first version of the format in which functions declare shapes
_TO_THE_END = ((1 << 31) - 1, (1 << 63) - 1)  # as the end of a Slice, in onnxruntime, even going backward
_UNKNOWN = Annotation(None)


def refined(reader: ModelReader, annotations: Mapping[str, Annotation]) -> Proto:
    model, writer = protos.copy_of(reader.model), _Writer(reader, annotations)
    writer.write(writer.main, model.graph)
    for original, function in zip(reader.model.functions, model.functions, strict=True):
        # One that is called with several types or attributes has nothing that holds for all its calls.
        if len(instances := [body for body in writer.functions if body.proto == original]) == 1:
            writer.write(instances[0], function)
        if len(instances) != 1 or model.ir_version < _FUNCTION_SHAPES:
            del function.value_info[:]
    return model


def _set_shape(declared: Proto, shape: tuple[Size, ...]) -> None:
    """A dimension keeps its denotation."""
    sizes = declared.tensor_type.shape.dim
    declared.tensor_type.shape.SetInParent()
    if len(sizes) != len(shape):
        del sizes[:]
        for _ in shape:
            sizes.add()
    for dimension, size in zip(sizes, shape, strict=True):
        if isinstance(size, int):
            dimension.dim_value = size
        elif size is not None:
            dimension.dim_param = size
        else:
            dimension.ClearField("value")


def _clear_item_shape(declared: Proto) -> None:
    while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, kind).elem_type
    if kind == "tensor_type":
        declared.tensor_type.ClearField("shape")


def _type_proto(declared: Type, shape: tuple[Size, ...] | None) -> Proto | None:
    found = protos.new("TypeProto")
    if not write_type(declared, found):
        return None
    if shape is not None and declared.kind == "tensor":
        _set_shape(found, shape)
    return found


class _Writer:
    def __init__(self, reader: ModelReader, annotations: Mapping[str, Annotation]) -> None:
        self._reader, self._annotations, self._names = reader, annotations, dict(reader.names)
        self.main, *self.functions = (reader.bodies[op.regions[0][0]] for op in reader.module.root.regions[0][0].ops)
        self._had_uses = {value for op in reader.module.root.walk() for value in op.operands}
        self._live: set[str] = set()
        self._folded: set[str] = set()
        self._renamed: set[str] = set()
        self._type_proto = cache(_type_proto)

    # Deciding

    def _taken(self, op: Operation) -> Block | None:
        """The branch that a settled If runs."""
        test = self._annotations.get(op.operands[0], _UNKNOWN).elements if op.name == "onnx.If" else None
        branch = op.regions[0 if test[0] else 1][0] if test else None
        return None if branch is None or self._reader.bodies[branch].proto.sparse_initializer else branch

    def _folds(self, op: Operation) -> bool:
        """Floats count as shape arithmetic only if they come of it."""
        if op.name == "onnx.Constant" or not op.name.startswith("onnx.") or self._reader.opset < _INTEGER_CONSTANTS:
            return False
        for value, declared in zip(op.results, op.key.result_types, strict=True):
            if self._annotations.get(value, _UNKNOWN).elements is None or declared.element not in STORED:
                return False
            if not declared.width and self._folded.isdisjoint(op.operands):
                return False
        return True

    def _flattened(self, block: Block, hoisted: list[GraphBody]) -> list[Operation | tuple[str, str]]:
        """Its ops, with settled branches in line. A pair is a value and the result of an If that it becomes."""
        steps: list[Operation | tuple[str, str]] = []
        for op in block.ops[:-1]:
            if op.regions and (branch := self._taken(op)) is not None:
                hoisted.append(self._reader.bodies[branch])
                self._give_unique_names(hoisted[-1])
                steps += [*self._flattened(branch, hoisted), *zip(branch.ops[-1].operands, op.results, strict=False)]
            else:
                self._folded.update(op.results if self._folds(op) else ())
                steps.append(op)
        return steps

    @cached_property
    def _uses_of_names(self) -> Counter[str]:
        return Counter([*self._reader.names.values(), *(f"node {node.name}" for node in self._reader.nodes.values())])

    def _unique(self, name: str, kind: str = "") -> str:
        """Graphs that lie side by side may use the same name, until one of them is moved out."""
        if name and self._uses_of_names[kind + name] > 1:
            name = next(f"{name}_{n}" for n in count(1) if not self._uses_of_names[f"{kind}{name}_{n}"])
            self._uses_of_names[kind + name] = 1
        return name

    def _give_unique_names(self, body: GraphBody) -> None:
        for name, value in body.values.items():
            self._names[value] = self._unique(name)
            self._renamed.update([value] * (self._names[value] != name))

    def _is_needed(self, op: Operation) -> bool:
        """A node that had no use to begin with is the user's business, and so is one of another domain."""
        if not self._live.isdisjoint(op.results):
            return True
        return not op.name.startswith("onnx.") or self._had_uses.isdisjoint(op.results)

    # Writing

    def write(self, body: GraphBody, into: Proto) -> None:
        """`into` is a copy of the body's graph or function."""
        hoisted, is_graph = list[GraphBody](), hasattr(into, "initializer")
        steps, own = self._flattened(body.block, hoisted), set(body.block.ops)
        self._live.update(body.block.ops[-1].operands)
        nodes, values = list[Proto](), list[str]()
        for step in reversed(steps):
            if isinstance(step, tuple):
                if step[1] in self._live:
                    self._live.add(step[0])
                    source, result = (self._names[value] for value in step)
                    nodes.append(protos.new("NodeProto", op_type="Identity", input=[source], output=[result]))
                    values.append(step[1])
            elif step in self._reader.nodes and self._is_needed(step):
                nodes += self._nodes(step, step in own)
                values += reversed(step.results)
        initializers = [*self._initializers(hoisted)]
        if not is_graph:  # A function has no initializers.
            nodes += [_constant(tensor.name, tensor) for tensor in initializers]
        del into.node[:]
        into.node.extend(reversed(nodes))
        if is_graph:
            self._drop_shapes_among(into.initializer, body)
            into.initializer.extend(initializers)
            self._write_interface(body, into)
        self._write_value_info(body, into, reversed(values), is_graph)

    def _nodes(self, op: Operation, in_place: bool) -> list[Proto]:
        node = self._reader.nodes[op]
        if op.results and op.results[0] in self._folded:
            constants = []
            for value, declared in zip(op.results, op.key.result_types, strict=True):
                shape, elements = self._annotations[value]
                sizes = [int(size or 0) for size in shape or ()]
                constants.append(_constant(self._names[value], tensor_with(elements or (), sizes, declared.element)))
            return constants
        operands, respelt = self._joined(op) if op.name == "onnx.Concat" else op.operands, self._respelt(op)
        self._live.update(value for position, value in enumerate(operands) if position not in respelt)
        changed = respelt or len(operands) < len(op.operands) or not self._renamed.isdisjoint(operands)
        if op.regions or changed or not in_place:
            node = protos.copy_of(node)
            node.input[:] = [self._names[value] for value in operands[: len(node.input)]]
            node.output[:] = [self._names[value] for value in op.results[: len(node.output)]]
            if not in_place and node.name:
                node.name = self._unique(node.name, "node ")
            graphs = protos.subgraphs(node.attribute)
            for inner in (self._reader.bodies[region[0]] for region in op.regions):
                if inner.attribute in graphs:
                    self.write(inner, graphs[inner.attribute])
                else:  # It was passed to the function as an attribute, and stays as it is.
                    self._live.update(value for nested in op.walk() for value in nested.operands)
        nodes = [node]
        for position, entries in respelt.items():
            self._uses_of_names[name := f"{self._names[op.results[0]]}.{position}"] += 1
            node.input[position], element = self._unique(name), op.key.operand_types[position].element
            nodes.append(_constant(node.input[position], tensor_with(entries, [len(entries)], element)))
        return nodes

    # onnxruntime infers shapes by the specification when it loads a model, and may then refuse what it would run.

    def _respelt(self, op: Operation) -> dict[int, Sequence[int | float]]:
        """By position, new constants that mean by the specification what the op's own do in onnxruntime."""
        if op.name not in ("onnx.Reshape", "onnx.Slice"):
            return {}
        given = [self._annotations.get(value, _UNKNOWN).elements or () for value in op.operands]
        if op.key.get("allowzero") and {-1, 0}.issubset(given[1]):
            shape = self._annotations.get(op.results[0], _UNKNOWN).shape or ()
            sizes = [size for size in shape if isinstance(size, int)]
            return {1: sizes} if len(sizes) == len(given[1]) else {}
        if len(given) == 5 and len(given[2]) == len(given[4]):
            least = -(1 << op.key.operand_types[2].width - 1)
            ends = [
                least if end in _TO_THE_END and step < 0 else end for end, step in zip(given[2], given[4], strict=True)
            ]
            return {2: ends} if ends != list(given[2]) else {}
        return {}

    def _joined(self, op: Operation) -> Sequence[str]:
        """The inputs of a Concat, without the empty ones that do not fit it."""
        shapes = {value: self._annotations.get(value, _UNKNOWN).shape for value in (*op.operands, *op.results)}
        whole, axis, kept = shapes[op.results[0]], op.key.get("axis"), []
        for value in op.operands:
            if not whole or not (shape := shapes[value]) or len(shape) != len(whole) or None in shape:
                return op.operands
            if all(a == b for i, (a, b) in enumerate(zip(shape, whole, strict=True)) if i != axis % len(whole)):
                kept.append(value)
            elif shape[axis] != 0:
                return op.operands
        return kept or op.operands

    def _initializers(self, hoisted: Iterable[GraphBody]) -> Iterable[Proto]:
        for body in hoisted:
            for tensor in body.proto.initializer:
                if (value := body.values[tensor.name]) in self._live:
                    moved = protos.copy_of(tensor)
                    moved.name = self._names[value]
                    yield moved

    def _drop_shapes_among(self, initializers: Proto, body: GraphBody) -> None:
        """Shapes and axes go once nothing uses them. Weights always stay."""
        inputs = {info.name for info in body.proto.input}
        for position in reversed(range(len(initializers))):
            value = body.values[name := initializers[position].name]
            is_shape = self._reader.types[value].element == "i64" and self._annotations.get(value, _UNKNOWN).elements
            if is_shape and value in self._had_uses and value not in self._live and name not in inputs:
                del initializers[position]

    def _write_interface(self, body: GraphBody, graph: Proto) -> None:
        arguments = {self._reader.names[value]: value for value in body.block.arguments}
        inputs = [(info, arguments[info.name]) for info in graph.input if info.name in arguments]
        for info, value in [*inputs, *zip(graph.output, body.block.ops[-1].operands, strict=True)]:
            info.name, declared, annotation = (
                self._names[value],
                self._reader.types[value],
                self._annotations.get(value),
            )
            if annotation is None or not (info.type.WhichOneof("value") or self._type_proto(declared, None)):
                continue
            if not info.type.WhichOneof("value"):
                write_type(declared, info.type)
            if not info.type.HasField("tensor_type"):
                if declared.item is not None and not (body is self.main and value in body.block.arguments):
                    _clear_item_shape(info.type)
            elif annotation.shape is not None:
                _set_shape(info.type, annotation.shape)
            elif body is not self.main:
                info.type.tensor_type.ClearField("shape")
            else:  # The checker wants a rank for each output of a model, so one that we do not know stays as declared.
                for dimension in info.type.tensor_type.shape.dim:
                    dimension.ClearField("value")

    def _write_value_info(self, body: GraphBody, into: Proto, values: Iterable[str], is_graph: bool) -> None:
        outputs = body.block.ops[-1].operands if is_graph else ()
        earlier = {info.name: info for info in body.proto.value_info if info.doc_string or info.metadata_props}
        del into.value_info[:]
        add, skipped = into.value_info.add, set(outputs)
        for value in values:
            name, shape = self._names[value], self._annotations.get(value, _UNKNOWN).shape
            if name and value not in skipped and (declared := self._type_proto(self._reader.types[value], shape)):
                info = add(name=name, type=declared)
                if name in earlier:
                    info.doc_string = earlier[name].doc_string
                    info.metadata_props.extend(earlier[name].metadata_props)


def _constant(name: str, tensor: Proto) -> Proto:
    value = protos.new("AttributeProto", name="value", type=protos.TENSOR, t=tensor)
    return protos.new("NodeProto", op_type="Constant", output=[name], attribute=[value])
