"""A large function without the ops that only repeat an earlier one.

A model's layers apply the same ops to the same shapes. So one analysis sorts a function's values into *classes*, by
their types and formulas, and its ops into *kinds*, by their structures and the classes of what they take and give:

    %1 = add %x, %b : tensor<?x64xf32>      // [n, 64], [n, 64] -> [n, 64]
    %2 = add %1, %c : tensor<?x64xf32>      // the same kind

A later analysis at constant sizes visits only the first op of each kind. It takes nothing on trust: it checks that
each result equals what it found for the first value of that class. By induction over the ops, every other op then has
the operands of the first of its kind, and so its results.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation
from dimwise.ir.structure import structure_of
from dimwise.ir.types import Type
from dimwise.rules.values import AbstractValue


class Uneven(Exception):
    """At these sizes, values of one class differ."""


@dataclass(eq=False, slots=True)
class OpKind:
    """`inputs` are the values that its first op takes, also in its regions. `results` has the classes of its own."""

    first: Operation
    inputs: Sequence[str]
    results: Sequence[str]
    repeats: bool = False


class Likeness(IntEnum):
    """How far values of one type and formula may be taken to be alike at constant sizes."""

    ALWAYS = auto()
    IF_OF_DATA = auto()  # They are small, and so alike only if computed from data, as the sum of a large tensor is.
    IF_OF_ONE_KIND = auto()  # What is known of them depends on the ops that made them.
    NEVER = auto()  # They have symbols of their own.


class Skeleton:
    """Of a function with one block. A class is known by the name of its first value.

    `likeness` is a guess: a wrong one makes an analysis raise Uneven, or visit more ops than it need.

    Attributes:
        kinds: in the order of their first ops.
        kind_of: for each op of the block, in order.
        words: those that `structure_of` gives, for the ops that are not told apart by their key alone.
    """

    def __init__(
        self,
        function: Function,
        values: Mapping[str, AbstractValue],
        likeness: Callable[[Type, AbstractValue], Likeness],
    ) -> None:
        self.function, self.block = function, function.body[0]
        self.class_of: dict[str, str] = {}
        self.kind_of: list[OpKind] = []
        self.words: dict[Operation, list[str]] = {}
        firsts: dict[Hashable, str] = {}
        data: set[str] = set()  # classes whose elements are not known at any size
        for name, declared in zip(self.block.arguments, self.block.types, strict=True):
            alike = not declared.dynamic or likeness(declared, values[name]) is Likeness.ALWAYS
            self.class_of[name] = firsts.setdefault((declared, values[name], "argument"), name) if alike else name

        def new_kind(op: Operation) -> tuple[OpKind, bool]:
            """Also says whether other ops may be of it."""
            classes, least = [], Likeness.ALWAYS
            for name, declared in zip(op.results, op.key.result_types, strict=True):
                least = max(least, found := likeness(declared, value := values[name]))
                alike = found is Likeness.ALWAYS
                if found is Likeness.IF_OF_DATA:
                    alike = not data.isdisjoint(map(self.class_of.get, op.operands))
                classes.append(firsts.setdefault((declared, value), name) if alike else name)
                if alike and value.contents is None:
                    data.add(classes[-1])
            inputs = [word for word in self.words[op] if word in self.class_of] if op.regions else op.operands
            return OpKind(op, inputs, classes), least is not Likeness.NEVER

        self.kinds = self._sort(values, new_kind)

    def _sort(
        self, values: Mapping[str, AbstractValue], new_kind: Callable[[Operation], tuple[OpKind, bool]]
    ) -> list[OpKind]:
        kinds: dict[Hashable, OpKind] = {}
        class_of, note = self.class_of, self.kind_of.append
        for op in self.block.ops:
            operands, results = op.operands, op.results
            key: tuple[object, ...]
            # Spelling out the common cases saves half of this loop's time.
            if op.regions or len(results) != 1 or (len(operands) > 2 and len(set(operands)) < len(operands)):
                structure, self.words[op] = structure_of(op)
                key = structure, *map(class_of.get, self.words[op]), *map(values.__getitem__, results)
            elif len(operands) == 2:
                left, right = operands
                key = op.key, values[results[0]], class_of[left], left == right or class_of[right]
            elif len(operands) == 1:
                key = op.key, values[results[0]], class_of[operands[0]]
            else:
                key = op.key, values[results[0]], *map(class_of.__getitem__, operands)
            if (kind := kinds.get(key)) is None:
                kind, may_repeat = new_kind(op)
                kinds[key if may_repeat else op] = kind
            else:
                kind.repeats = True
            note(kind)
            if len(results) == 1:
                class_of[results[0]] = kind.results[0]
            else:
                class_of.update(zip(results, kind.results, strict=True))
        return list(kinds.values())

    def check(self, values: Mapping[str, AbstractValue], names: Sequence[str], repeats: bool = False) -> None:
        """Of values that were just found. Raises Uneven."""
        for name in names:
            value = values[name]
            if values[self.class_of[name]] is not value:
                raise Uneven
            # Two `nonzero`s of one shape may differ in size, so what has a symbol cannot stand for another result.
            if repeats and not value.is_settled:
                raise Uneven
