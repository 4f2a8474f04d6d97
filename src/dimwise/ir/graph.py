"""The op graph. A value is its SSA name, such as `%3` or `%4#1`, and is unique within its function."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dimwise.ir.attributes import decode, split_dictionary
from dimwise.ir.types import Type
from dimwise.runtime import Interned

# Properties that are one attribute, and not a dictionary, are held under the empty name, which no entry can have.
WHOLE_PROPERTIES = '"" = '

_T = TypeVar("_T")


class AttributeTable:
    """The properties and attributes of an op, taken apart. Keys that differ only in their types share one.

    Attributes:
        entries: the text of each property, and that of each attribute, by name. A unit attribute has the text `unit`.
        texts: both together.
        decoded: the values that have been asked for.
    """

    __slots__ = ("__weakref__", "decoded", "entries", "texts")

    def __init__(self, properties: Mapping[str, str], attributes: Mapping[str, str]) -> None:
        self.entries = properties, attributes
        self.texts: Mapping[str, str] = {**attributes, **properties}
        self.decoded: dict[str, Any] = {}


_tables: Interned[tuple[str, str], AttributeTable] = Interned()


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class OpKey:
    """What is left of an op without its values, regions and location. Immutable, and shared by equal ops.

    `properties` and `attributes` are the texts inside `<{...}>` and `{...}`, with no alias left in them.
    """

    name: str
    properties: str
    attributes: str
    operand_types: tuple[Type, ...]
    result_types: tuple[Type, ...]
    _table: AttributeTable | None = None

    @property
    def table(self) -> AttributeTable:
        """Whoever has just joined its texts from their entries may set this."""
        if self._table is None:
            texts = self.properties, self.attributes
            self._table = _tables.get(texts) or _tables.add(texts, AttributeTable(*map(split_dictionary, texts)))
        return self._table

    @table.setter
    def table(self, table: AttributeTable) -> None:
        self._table = table

    @property
    def texts(self) -> Mapping[str, str]:
        """The text of each property and attribute, by name."""
        return (self._table or self.table).texts

    def get(self, name: str, default: Any = None) -> Any:
        """A property or attribute as a Python value: see `attributes.decode`."""
        table = self._table or self.table
        if name not in table.decoded:
            if name not in table.texts:
                return default
            table.decoded[name] = decode(table.texts[name])
        return table.decoded[name]

    def __repr__(self) -> str:
        return f"<{self.name} {self.operand_types} -> {self.result_types}>"


_op_keys: Interned[tuple[object, ...], OpKey] = Interned()


def make_op_key(
    name: str,
    operand_types: Sequence[Type] = (),
    result_types: Sequence[Type] = (),
    properties: str = "",
    attributes: str = "",
) -> OpKey:
    key = (name, properties, attributes, tuple(operand_types), tuple(result_types))
    return _op_keys.get(key) or _op_keys.add(key, OpKey(*key))


@dataclass(slots=True, eq=False, repr=False)
class Operation:
    """One op. Rewrites build new ops and share the old ones, so an op in a module is never changed.

    `location` is the text inside `loc(...)`, or empty. Several results are named `%n#0`, `%n#1` and so on.
    """

    key: OpKey
    operands: Sequence[str] = ()
    results: Sequence[str] = ()
    location: str = ""
    regions: Sequence[Region] = ()
    successors: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def blocks(self) -> list[Block]:
        """Those of all its regions."""
        return [block for region in self.regions for block in region] if self.regions else []

    def uses(self) -> Iterator[str]:
        """Its operands, and those of all ops inside it."""
        return (name for inner in self.walk() for name in inner.operands)

    def walk(self) -> Iterator[Operation]:
        """This op and all inside it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                for region in reversed(op.regions):
                    for block in reversed(region):
                        pending += reversed(block.ops)

    def __repr__(self) -> str:
        return f"<{', '.join(self.results)} = {self.key.name}({', '.join(self.operands)})>"


@dataclass(slots=True, eq=False)
class Block:
    """A block. `label` is like `^bb1`; `locations` has one entry for each argument, or none at all."""

    label: str = "^bb0"
    arguments: Sequence[str] = ()
    types: Sequence[Type] = ()
    ops: list[Operation] = field(default_factory=list)
    locations: Sequence[str] = ()

    def sole_step(self, arguments: Sequence[str]) -> OpKey | None:
        """The op of a block that only applies it to these arguments, in any order, and yields its result."""
        ops = self.ops
        takes_them = len(ops) == 2 and sorted(ops[0].operands) == sorted(arguments)
        return ops[0].key if takes_them and [*ops[1].operands] == [*ops[0].results] else None


Region = list[Block]


@dataclass(slots=True, eq=False)
class Module:
    """A whole program.

    Attributes:
        root: the outermost op, a `builtin.module`.
        locations: the text of the `#loc... = loc(...)` definitions that ops refer to. Those before its
            empty line must come before the module, since block arguments refer to them.
        op_keys: every key that occurs in it, and perhaps more.
    """

    root: Operation
    locations: str = ""
    op_keys: frozenset[OpKey] = frozenset()


def reachable(roots: Iterable[_T], successors: Callable[[_T], Iterable[_T]]) -> Set[_T]:
    """The roots and all that they lead to, in any graph, such as that of calls. The nearest come first."""
    found, pending = dict[_T, None](), deque(roots)
    while pending:
        if (node := pending.popleft()) not in found:
            found[node] = None
            pending += successors(node)
    return found.keys()
