"""The functions of a module, and what a symbol reference means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from operator import attrgetter
from typing import Any, NamedTuple

from dimwise.ir.attributes import SymbolRef
from dimwise.ir.cfg import used_before_defined
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Block, Module, Operation, Region
from dimwise.ir.syntax import as_name
from dimwise.ir.types import FunctionType, Type

# The function ops whose verifier sees to it that no value is used before it is defined.
ordered_bodies = Hook[bool]("rules")


class Definition(NamedTuple):
    """A result of `op`, or with a `block`, an argument of that block in one of its regions."""

    op: Operation
    block: Block | None
    position: int
    type: Type


@dataclass(frozen=True, eq=False)
class Function:
    """Any op with a `sym_name` and a `function_type`.

    Attributes:
        name: `f`, or `inner::f` inside the nested module `inner`.
        scope: the module op that holds it.
    """

    op: Operation
    name: str
    type: FunctionType
    scope: Operation

    @property
    def public(self) -> bool:
        return bool(self.op.key.get("sym_visibility", "public") == "public")

    @property
    def body(self) -> Region:
        """Empty for a declaration."""
        return self.op.regions[0] if self.op.regions else []

    @cached_property
    def is_graph(self) -> bool:
        """Whether it uses a value before defining it, as `ml_program.subgraph` may."""
        return not ordered_bodies.find(self.op.name) and len(self.body) == 1 and bool(used_before_defined(self.body))

    @cached_property
    def interface(self) -> FunctionType:
        """Its type as a caller sees it: a handle to a tensor is replaced by that tensor's type."""
        handles = (declared for declared in self.type.inputs + self.type.results if declared.shape is None)
        read = next(filter(None, (interfaces.find(declared.text[1:].partition("<")[0]) for declared in handles)), None)
        return read(self) if read else self.type

    @property
    def unread_types(self) -> list[Type]:
        """The opaque types of its signature, also inside tuples and lists."""
        return [leaf for leaf in _leaves(self.interface) if leaf.kind == "opaque"]

    @property
    def is_unread(self) -> bool:
        """Whether all the types of its signature that may have a shape are opaque."""
        return {leaf.kind for leaf in _leaves(self.interface) if leaf.shaped} == {"opaque"}

    @cached_property
    def positions(self) -> dict[Operation, int]:
        """Its ops, numbered in the order of the text."""
        return dict(zip(self.op.walk(), count(), strict=False))

    @cached_property
    def makers(self) -> dict[str, Operation]:
        """The op that gives each result."""
        return {name: op for op in self.positions for name in op.results}

    @cached_property
    def used(self) -> frozenset[str]:
        """The values that are an operand of some op."""
        return frozenset(chain.from_iterable(map(attrgetter("operands"), self.positions)))

    @cached_property
    def users(self) -> dict[str, list[Operation]]:
        found: dict[str, list[Operation]] = {}
        for op in self.positions:
            for name in op.operands:
                found.setdefault(name, []).append(op)
        return found

    @cached_property
    def parents(self) -> dict[Operation, Operation]:
        return {child: op for op in self.positions for child in _children(op)}

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return dict(definitions_in(self.op))

    @cached_property
    def argument_attributes(self) -> list[dict[str, Any]]:
        return self.op.key.get("arg_attrs") or [{} for _ in self.type.inputs]


interfaces = Hook[Callable[[Function], FunctionType]]("types")  # by the name of a handle's type


class SymbolTable:
    """`functions` holds every function by its name, in the order of the text."""

    def __init__(self, module: Module) -> None:
        self.op_keys, self._locations = module.op_keys, module.locations
        self.functions: dict[str, Function] = {}
        self._by_op: dict[Operation, Function] = {}
        self._members: dict[tuple[Operation, str], Operation] = {}
        pending = [(module.root, "", _children(module.root))]
        while pending:
            scope, prefix, children = pending[-1]
            op = next(children, None)
            if op is None:
                pending.pop()
                continue
            name, signature = op.key.get("sym_name"), op.key.get("function_type")
            if isinstance(name, str) or op.regions:  # In a path, the empty name stands for a module without one.
                self._members[scope, name if isinstance(name, str) else ""] = op
            if isinstance(name, str) and isinstance(signature, FunctionType):
                function = self._by_op[op] = Function(op, self._unused(prefix + name), signature_of(op), scope)
                self.functions[function.name] = function
            elif op.regions:
                pending.append((op, f"{prefix}{name}::" if isinstance(name, str) else prefix, _children(op)))

    @cached_property
    def op_count(self) -> int:
        return sum(1 for function in self.functions.values() for _ in function.op.walk())

    def location(self, text: str) -> str:
        """The text of a location, or if that is an alias such as `#loc3`, the text that it stands for."""
        return self._aliases.get(text, text) if text.startswith("#") else text

    @cached_property
    def _aliases(self) -> dict[str, str]:
        definitions = (line.partition(" = loc(") for line in self._locations.splitlines())
        return {alias: text[:-1] for alias, _, text in definitions}

    def resolve(self, caller: Function, ref: SymbolRef) -> Function | None:
        return self.resolve_in(caller.scope, ref)

    def resolve_in(self, scope: Operation, ref: SymbolRef) -> Function | None:
        found = self._find_in(scope, ref)
        return self._by_op.get(found) if found else None

    def find(self, caller: Function, ref: SymbolRef) -> Operation | None:
        """As in MLIR, a reference starts from the nearest module around its user."""
        return self._find_in(caller.scope, ref)

    def _find_in(self, scope: Operation, ref: SymbolRef) -> Operation | None:
        found = scope
        for name in ref.path:
            member = self._members.get((found, name))
            if member is None:
                return None
            found = member
        return found

    def _unused(self, name: str) -> str:
        """Modules without names can each have a `main`: the second is `main#2`."""
        candidate, number = name, 1
        while candidate in self.functions:
            number += 1
            candidate = f"{name}#{number}"
        return as_name(candidate)


def signature_of(function: Operation) -> FunctionType:
    """Attributes are read without users' type models, so an opaque type is taken as the function's body has it."""
    written: FunctionType = function.key.get("function_type")
    if all(leaf.kind != "opaque" for leaf in _leaves(written)):
        return written
    blocks = [block for block in function.blocks if block.ops]
    read = {of.text: of for block in blocks for of in (*block.types, *block.ops[-1].key.operand_types)}
    return FunctionType(*(tuple(read.get(of.text, of) for of in side) for side in (written.inputs, written.results)))


def _leaves(signature: FunctionType) -> Iterable[Type]:
    return dict.fromkeys(leaf for of in dict.fromkeys(signature.inputs + signature.results) for leaf in of.leaves)


def definitions_in(root: Operation) -> Iterator[tuple[str, Definition]]:
    """Op by op in the order of the text: its results, then the arguments of its blocks."""
    for op in root.walk():
        for position, (name, declared) in enumerate(zip(op.results, op.key.result_types, strict=True)):
            yield name, Definition(op, None, position, declared)
        for block in op.blocks:
            for position, (name, declared) in enumerate(zip(block.arguments, block.types, strict=True)):
                yield name, Definition(op, block, position, declared)


def _children(op: Operation) -> Iterator[Operation]:
    return (child for block in op.blocks for child in block.ops)
