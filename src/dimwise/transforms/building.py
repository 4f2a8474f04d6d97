"""Building new ops. Casts, constants and size arithmetic are left to the dialect that owns the type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dimwise.ir.attributes import join_dictionary
from dimwise.ir.dialects import Hook, dialect_of
from dimwise.ir.graph import Operation, OpKey, Region, make_op_key
from dimwise.ir.types import Type, compatible, parse_type
from dimwise.rules.values import AbstractValue
from dimwise.transforms.retyping import join

INDEX, BOOL = parse_type("index"), parse_type("i1")


@dataclass(slots=True, unsafe_hash=True)  # It never changes, but a frozen one takes twice as long to make.
class Slot:
    """A value that a builder can use, by its number there."""

    position: int
    type: Type
    known: AbstractValue | None = None

    @property
    def constant(self) -> list[int] | None:
        """Its elements, if they are all constants."""
        return None if self.known is None else self.known.constant


class Step(NamedTuple):
    """One op of a recipe. `regions` of None stands for the regions of the op that is being rewritten.

    A `reversible` step acts as a cast of its first operand: a second one, back to that type, gives that operand.
    """

    key: OpKey
    operands: tuple[int, ...]
    regions: Sequence[Region] | None = ()
    reversible: bool = False


class Materializer:
    """The ops of one dialect that a rewrite may add. A method that cannot serve adds nothing, and gives None.

    Attributes:
        takes_builtin_types: in a program that has ops of this dialect, it is asked first for builtin types too.
            That keeps a StableHLO program free of `tensor.cast` and `arith.constant`.
        size_type: the type that `size` gives, and that `compute` works in.
    """

    takes_builtin_types = False
    size_type = INDEX

    def cast(self, builder: Builder, value: Slot, wanted: Type) -> Slot | None:
        """The same value with a type that states more or fewer of its sizes."""

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        """An integer, or a static tensor or list of integers."""

    def size(self, builder: Builder, value: Slot, axis: int) -> Slot | None:
        """One size of a shaped value, read at run time."""

    def compute(self, builder: Builder, operator: str, *operands: Slot) -> Slot | None:
        """One of `+ - * // min max`, `== != <= >=`, `and or` and `select`. `//` rounds down, and never gets a 0."""


materializers = Hook[Materializer]("refine")  # by dialect, as in "torch.*"
_NO_OPS = Materializer()


def materializer(dialect: str) -> Materializer:
    return materializers.find(dialect) or _NO_OPS


def dialect_for(op_name: str, otherwise: str) -> str:
    """The dialect in which to build what takes an op's place: its own, if that has a materializer."""
    return dialect_of(op_name) if materializers.find(op_name) else otherwise


def native_dialect(op_names: Iterable[str]) -> str:
    """The dialect whose ops a program with these ops prefers for builtin types."""
    dialects = sorted(set(map(dialect_of, op_names)), reverse=True)  # StableHLO goes before mhlo.
    return next((dialect for dialect in dialects if materializer(dialect).takes_builtin_types), "builtin")


class Builder:
    """Makes a recipe of ops that names no SSA value, so that equal ops can share it.

    The first slots are the inputs, and the results of the steps follow. `native` is from `native_dialect`.
    """

    def __init__(self, input_count: int, native: str) -> None:
        self.native = native
        self.steps: list[Step] = []
        self._count = input_count

    def add(self, op_key: OpKey, operands: Sequence[Slot], regions: Sequence[Region] | None = ()) -> list[Slot]:
        self.steps.append(Step(op_key, tuple(slot.position for slot in operands), regions))
        start, self._count = self._count, self._count + len(op_key.result_types)
        return [Slot(start + i, declared) for i, declared in enumerate(op_key.result_types)]

    def emit(
        self, name: str, operands: Sequence[Slot], results: Sequence[Type], properties: Mapping[str, str] | None = None
    ) -> list[Slot]:
        """Adds an op that has no regions."""
        op_key = make_op_key(name, [slot.type for slot in operands], results, join_dictionary(properties or {}))
        return self.add(op_key, operands)

    def mark_reversible(self) -> None:
        """Says so of the last step."""
        self.steps[-1] = self.steps[-1]._replace(reversible=True)

    def cast(self, slot: Slot, wanted: Type) -> Slot:
        """The value with a compatible type. Adds nothing if it has that type."""
        if slot.type is wanted:
            return slot
        if slot.type.shaped and wanted.shaped and not compatible(slot.type.shape, wanted.shape):
            # Only code that never runs asks for tensor<2xf32> as a tensor<3xf32>, but it must still verify.
            slot = self.cast(slot, join(slot.type, wanted))
        before = len(self.steps)
        result = next(filter(None, (ops.cast(self, slot, wanted) for ops in self._materializers(wanted))))
        if len(self.steps) == before + 1:
            self.mark_reversible()
        return Slot(result.position, wanted, slot.known)

    def try_constant(self, elements: Sequence[int], declared: Type) -> Slot | None:
        """None if no op gives such a constant."""
        attempts = (ops.constant(self, elements, declared) for ops in self._materializers(declared))
        return next(filter(None, attempts), None)

    def constant(self, elements: Sequence[int], declared: Type) -> Slot:
        """For a type that is known to have constants."""
        result = self.try_constant(elements, declared)
        assert result is not None, declared
        return result

    def _materializers(self, declared: Type) -> list[Materializer]:
        """The builtin dialect comes last, as it can cast between any two types."""
        owner = self.native if declared.dialect == "builtin" else declared.dialect
        return [materializer(owner), materializer("builtin")]


class OpBuilder(Builder):
    """Builds real ops on named values, each distinct one once. Later ops use earlier ones, so keep them in order.

    `prefix` is how new names start. No other value in the function may start like it.
    """

    def __init__(self, native: str, prefix: str, location: str = "") -> None:
        super().__init__(0, native)
        self.ops: list[Operation] = []
        self._prefix, self._location = prefix, location
        self._names: list[str] = []
        self._slots: dict[object, list[Slot]] = {}  # by a value's name, or by the op that gives them

    def use(self, name: str, declared: Type) -> Slot:
        """A value that is there already."""
        if name not in self._slots:
            self._slots[name] = [Slot(len(self._names), declared)]
            self._names.append(name)
        return self._slots[name][0]

    def name_of(self, slot: Slot) -> str:
        return self._names[slot.position]

    def add(self, op_key: OpKey, operands: Sequence[Slot], regions: Sequence[Region] | None = ()) -> list[Slot]:
        key = op_key, tuple(map(self.name_of, operands))
        if key not in self._slots:
            self._slots[key] = [self.use(f"{self._prefix}{len(self._names)}", of) for of in op_key.result_types]
            results = list(map(self.name_of, self._slots[key]))
            self.ops.append(Operation(*key, results, self._location, regions or ()))
        return self._slots[key]
