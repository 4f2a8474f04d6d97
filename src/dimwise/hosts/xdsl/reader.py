"""xDSL's objects to the op graph, with no text in between."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from xdsl import ir
from xdsl.dialects.builtin import UnknownLoc, UnregisteredOp

from dimwise.hosts.xdsl.vocabulary import Vocabulary
from dimwise.ir.graph import Block, Module, Operation, OpKey, Region, make_op_key

Positions = Mapping[ir.Operation | ir.SSAValue, str]


class ReadOp(NamedTuple):
    """An op as it was read, and the xDSL op that it was read from."""

    op: Operation
    source: ir.Operation


class Reading:
    """A module's graph, and the way back to its objects. Names of values and blocks are unique in the whole module.

    With `positions`, these are the locations. Without, each op's location has a name of its own, which rewrites keep.

    Attributes:
        origins: by location.
        hints: what xDSL calls each value and block, if it has a name for it.
        arguments: xDSL's block arguments, by name.
    """

    def __init__(self, root: ir.Operation, vocabulary: Vocabulary, positions: Positions | None = None) -> None:
        self.vocabulary, self._positions = vocabulary, positions
        self.origins: dict[str, ReadOp] = {}
        self.hints: dict[str, str] = {}
        self.arguments: dict[str, ir.BlockArgument] = {}
        self._names: dict[int, str] = {}
        self._op_keys: dict[tuple[object, ...], OpKey] = {}
        self.module = Module(self._op(root))
        self.module.op_keys = frozenset(self._op_keys.values())

    def _name(self, named: ir.SSAValue | ir.Block, sigil: str = "%") -> str:
        name = self._names.get(id(named))
        if name is None:
            name = self._names[id(named)] = f"{sigil}{len(self._names)}"
            if (hint := named.name_hint) is not None:
                self.hints[name] = hint
        return name

    def _op(self, source: ir.Operation) -> Operation:
        vocabulary, name_of, type_of = self.vocabulary, self._name, self.vocabulary.type_of
        operands, results = tuple(source.operands), tuple(source.results)
        name = source.op_name.data if isinstance(source, UnregisteredOp) else source.name
        key = (
            name,
            tuple([type_of(value.type) for value in operands]),
            tuple([type_of(value.type) for value in results]),
            vocabulary.dictionary(source.properties) if source.properties else "",
            vocabulary.dictionary(source.attributes) if source.attributes else "",
        )
        op_key = self._op_keys.get(key)
        if op_key is None:
            op_key = self._op_keys[key] = make_op_key(*key)
            vocabulary.classes[name] = type(source)
        op = Operation(op_key, tuple(map(name_of, operands)), tuple(map(name_of, results)), self._location(source))
        self.origins[op.location] = ReadOp(op, source)
        if source.regions:
            op.regions = [self._region(region) for region in source.regions]
        if source.next_op is None and source.successors:
            op.successors = [name_of(block, "^bb") for block in source.successors]
        return op

    def _location(self, source: ir.Operation) -> str:
        if self._positions is not None:
            return self._positions.get(source, "")
        if isinstance(source.location, UnknownLoc):
            return f'"op{len(self.origins)}"'
        return f'"op{len(self.origins)}"{self.vocabulary.text(source.location).removeprefix("loc")}'

    def _region(self, region: ir.Region) -> Region:
        blocks = []
        for block in region.blocks:
            names, types = list(map(self._name, block.args)), [self.vocabulary.type_of(a.type) for a in block.args]
            self.arguments.update(zip(names, block.args, strict=True))
            places = [self._positions.get(argument, "") for argument in block.args] if self._positions else ()
            blocks.append(Block(self._name(block, "^bb"), names, types, list(map(self._op, block.ops)), places))
        return blocks
