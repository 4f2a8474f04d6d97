"""The op graph to xDSL's objects: a new module, or the least change to the one that was read."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl import ir
from xdsl.rewriter import Rewriter

from dimwise.hosts.xdsl.reader import Reading, ReadOp
from dimwise.hosts.xdsl.vocabulary import OP_NAME
from dimwise.ir.graph import Block, Module, Operation
from dimwise.ir.types import Type


def build(reading: Reading, module: Module) -> ir.Operation:
    """A new xDSL module for the graph that was read, or one rewritten from it."""
    return _ModuleWriter(reading).write(module, reuse=False)


def update(reading: Reading, module: Module) -> None:
    """Changes the xDSL module that was read. Ops that stay keep their identity. The reading is then out of date."""
    _ModuleWriter(reading).write(module, reuse=True)


class _ModuleWriter:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._vocabulary = reading, reading.vocabulary
        self._values: dict[str, ir.SSAValue] = {}
        self._blocks: dict[str, ir.Block] = {}
        self._reused: set[Operation] = set()
        self._displaced: list[ir.Operation] = []
        self._unconnected: list[tuple[ir.Operation, Operation]] = []

    def write(self, module: Module, reuse: bool) -> ir.Operation:
        root = self._op(module.root, reuse)
        self._connect(0)
        for displaced in self._displaced:
            if displaced.parent is None:
                displaced.drop_all_references()
        return root

    def _op(self, op: Operation, reuse: bool) -> ir.Operation:
        origin, start = self._reading.origins.get(op.location), len(self._unconnected)
        is_function = bool(op.regions) and "function_type" in op.key.texts
        if reuse and origin is not None and origin.op not in self._reused and _same_outline(op, origin.op):
            self._reused.add(origin.op)
            if is_function and op is origin.op and not op.results:
                return origin.source
            target = self._updated(op, origin)
        else:
            target = self._created(op, origin)
        if is_function:
            # A value may be used before it is defined, and the copies of a function use the same names.
            self._connect(start)
        if op.operands or op.successors or target.operands:
            self._unconnected.append((target, op))
        return target

    def _connect(self, start: int) -> None:
        for target, op in self._unconnected[start:]:
            operands = [self._values[name] for name in op.operands]
            if operands != list(target.operands):
                target.operands = operands
            if op.successors:
                target.successors = [self._blocks[label] for label in op.successors]
        del self._unconnected[start:]

    def _created(self, op: Operation, origin: ReadOp | None) -> ir.Operation:
        properties, attributes = self._vocabulary.entries(op.key)
        target = self._vocabulary.op_class(op.name).create(
            result_types=self._types(op.key.result_types),
            properties=properties,
            attributes=attributes,
            location=origin.source.location if origin else None,
            regions=[ir.Region([self._new_block(block) for block in region]) for region in op.regions],
        )
        self._define(op.results, target.results)
        return target

    def _new_block(self, block: Block) -> ir.Block:
        target = self._blocks[block.label] = ir.Block(arg_types=self._types(block.types))
        self._name(block.label, target)
        self._define(block.arguments, target.args)
        for name, argument in zip(block.arguments, target.args, strict=True):
            argument.location = self._reading.arguments.get(name, argument).location
        target.add_ops([self._op(op, reuse=False) for op in block.ops])
        return target

    def _types(self, types: Sequence[Type]) -> list[ir.Attribute]:
        return [self._vocabulary.attribute(declared.text) for declared in types]

    def _define(self, names: Sequence[str], values: Sequence[ir.SSAValue]) -> None:
        for name, value in zip(names, values, strict=True):
            self._values[name] = value
            self._name(name, value)

    def _name(self, name: str, named: ir.SSAValue | ir.Block) -> None:
        if (hint := self._reading.hints.get(name)) is not None:
            named.name_hint = f"{hint}_0"  # xDSL cuts one number off a name, and the hint has lost its own already.

    def _updated(self, op: Operation, origin: ReadOp) -> ir.Operation:
        target, op_key, before = origin.source, op.key, origin.op.key
        if (op_key.properties, op_key.attributes) != (before.properties, before.attributes):
            kept = {OP_NAME: target.attributes[OP_NAME]} if OP_NAME in target.attributes else {}
            target.properties, attributes = self._vocabulary.entries(op_key)
            target.attributes = attributes | kept
        self._retype(op.results, tuple(target.results), before.result_types, op_key.result_types)
        for region, old_region, target_region in zip(op.regions, origin.op.regions, target.regions, strict=True):
            for block, old_block, target_block in zip(region, old_region, target_region.blocks, strict=True):
                self._blocks[block.label] = target_block
                self._retype(block.arguments, target_block.args, old_block.types, block.types)
                self._arrange(target_block, [self._op(inner, reuse=True) for inner in block.ops])
        return target

    def _retype(
        self, names: Sequence[str], values: Sequence[ir.SSAValue], before: Sequence[Type], after: Sequence[Type]
    ) -> None:
        for name, value, old, new in zip(names, values, before, after, strict=True):
            if new is not old:
                retyped = Rewriter.replace_value_with_new_type(value, self._vocabulary.attribute(new.text))
                if isinstance(value, ir.BlockArgument) and isinstance(retyped, ir.BlockArgument):
                    retyped.location = value.location
                value = retyped
                self._name(name, value)
            self._values[name] = value

    def _arrange(self, block: ir.Block, ops: list[ir.Operation]) -> None:
        present = list(block.ops)
        if present != ops:
            self._displaced += present
            for op in present + ops:
                if op.parent is not None:
                    op.parent.detach_op(op)
            block.add_ops(ops)


def _same_outline(new: Operation, old: Operation) -> bool:
    """Whether the one can be made into the other by changing types, attributes, operands and the ops inside."""
    if new is old:
        return True
    if new.name != old.name or tuple(new.results) != tuple(old.results):
        return False
    return not (new.regions or old.regions) or _blocks(new) == _blocks(old)


def _blocks(op: Operation) -> list[list[tuple[str, ...]]]:
    return [[(block.label, *block.arguments) for block in region] for region in op.regions]
