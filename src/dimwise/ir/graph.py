"""The op graph. A value is its SSA name, such as `%3` or `%4#1`, and is unique within its function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from dimwise.ir.attributes import decode, split_dictionary
from dimwise.ir.types import Type
from dimwise.runtime import Interned

# Properties that are one attribute, and not a dictionary, are held under the empty name, which no entry can have.
WHOLE_PROPERTIES = '"" = '

_T = TypeVar("_T")
_LONGEST_SHARED = 1000  # characters


def _shared(read: Callable[[str], _T]) -> Callable[[str], _T]:
    """Keys that differ only in their types have the same attributes, so a short text is read once for all of them."""
    remembering = lru_cache(maxsize=1024)(read)
    return lambda text: remembering(text) if len(text) <= _LONGEST_SHARED else read(text)


_decoded, _entries = _shared(decode), _shared(split_dictionary)


class OpKey:
    """What is left of an op without its values, regions and location. Immutable, and shared by equal ops.

    `properties` and `attributes` are the texts inside `<{...}>` and `{...}`, with no alias left in them.
    """

    __slots__ = (
        "__weakref__",
        "_decoded",
        "_entries",
        "_texts",
        "attributes",
        "name",
        "operand_types",
        "properties",
        "result_types",
    )

    def __init__(
        self,
        name: str,
        properties: str,
        attributes: str,
        operand_types: tuple[Type, ...],
        result_types: tuple[Type, ...],
    ) -> None:
        self.name = name
        self.properties = properties
        self.attributes = attributes
        self.operand_types = operand_types
        self.result_types = result_types
        self._entries: tuple[Mapping[str, str], Mapping[str, str]] | None = None
        self._texts: dict[str, str] | None = None
        self._decoded: dict[str, Any] = {}

    @property
    def texts(self) -> Mapping[str, str]:
        """The text of each property and attribute, by name. A unit attribute has the text `unit`."""
        if self._texts is None:
            self._texts = {**self.entries[1], **self.entries[0]}
        return self._texts

    @property
    def entries(self) -> tuple[Mapping[str, str], Mapping[str, str]]:
        """Those of its properties, and those of its attributes. Whoever has just joined them may set this."""
        if self._entries is None:
            self._entries = _entries(self.properties), _entries(self.attributes)
        return self._entries

    @entries.setter
    def entries(self, entries: tuple[Mapping[str, str], Mapping[str, str]]) -> None:
        self._entries = entries

    def get(self, name: str, default: Any = None) -> Any:
        """A property or attribute as a Python value: see `attributes.decode`."""
        if name not in self._decoded:
            if name not in self.texts:
                return default
            self._decoded[name] = _decoded(self.texts[name])
        return self._decoded[name]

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
    found = _op_keys.get(key)
    if found is None:
        found = _op_keys.add(key, OpKey(*key))
    return found


class Operation:
    """One op. Rewrites build new ops and share the old ones, so an op in a module is never changed.

    `location` is the text inside `loc(...)`, or empty. Several results are named `%n#0`, `%n#1` and so on.
    """

    __slots__ = ("key", "location", "operands", "regions", "results", "successors")

    def __init__(
        self,
        op_key: OpKey,
        operands: Sequence[str] = (),
        results: Sequence[str] = (),
        location: str = "",
        regions: Sequence[Region] = (),
        successors: Sequence[str] = (),
    ) -> None:
        self.key = op_key
        self.operands = operands
        self.results = results
        self.location = location
        self.regions = regions
        self.successors = successors

    @property
    def name(self) -> str:
        return self.key.name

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
        plain = (
            len(ops) == 2 and sorted(ops[0].operands) == sorted(arguments) and [*ops[1].operands] == [*ops[0].results]
        )
        return ops[0].key if plain else None


Region = list[Block]


@dataclass(slots=True, eq=False)
class Module:
    """A whole program.

    Attributes:
        root: the outermost op, a `builtin.module`.
        locations: the text of the `#loc... = loc(...)` definitions that ops refer to. Those before its
            empty line must come before the module, since block arguments refer to them.
        op_keys: every form that occurs in it, and perhaps more.
    """

    root: Operation
    locations: str = ""
    op_keys: frozenset[OpKey] = frozenset()
