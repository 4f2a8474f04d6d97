"""What a dialect's `costs` part says of its ops. An op that it leaves out gives new buffers and has no FLOPs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from dimwise.algebra import Expr
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Operation, OpKey
from dimwise.rules.op import Op
from dimwise.rules.registry import target_of

Factors = Sequence[Expr]


class Role(Enum):
    """How an op's results come by their memory."""

    RENAME = auto()  # Each result is the operand at its position: a cast.
    TUPLE = auto()  # The result holds the operands.
    MEMBER = auto()  # The result is the member of the operand that the attribute `index` gives.
    COPY = auto()  # A new buffer. Only needed for a memref, which is otherwise taken for a view of its operands.
    CALL = auto()  # It runs a function, whose costs are missing if the call is not followed.
    KERNEL = auto()  # Its region or callee is compiled to one kernel, so only its results take memory.
    SIZE_QUERY = auto()  # It reads only the shape of its operand.
    # As written, the rest give new buffers. A compiler does better.
    VIEW = auto()  # The first operand's elements in another shape: a reshape, broadcast, transpose or slice.
    ELEMENTWISE = auto()  # Each element is cheap to compute where it is used: add, select, convert, iota.
    REDUCTION = auto()  # It can compute its operands as it goes, but its results are stored.
    UPDATE = auto()  # An operand with some elements replaced, in place if nothing else needs it.
    CONSTANT = auto()  # Weights, or other data that come with the program.


# A role, or a function that gives it where the op's attributes or body decide.
roles = Hook[Role | Callable[[Operation], Role | None]]("costs")
# The factors whose product is the number of multiply-adds, or None for work that cannot be counted, which gets a note.
# The op's results have their shapes.
multiply_adds = Hook[Callable[[Op], Factors | None]]("costs")
# The operands that the op's kernel first copies into another layout.
copied_operands = Hook[Callable[[OpKey], Iterable[int]]]("costs")
# For a CONSTANT op that names its global by a string, and not by a symbol: that attribute.
global_names = Hook[str]("costs")
# How often the op's region runs, for an op whose rule does not say. None if that is not known.
iterations = Hook[Callable[[Op], Expr | None]]("costs")


def role_of(op: Operation) -> Role | None:
    found = roles.find(op.name, target_of(op.key))
    return found(op) if callable(found) else found


def not_counted(op: Op) -> None:
    """For `multiply_adds`."""


# Programs for several devices


class MeshAxis(NamedTuple):
    name: str
    size: int


Sharding = Sequence[tuple[MeshAxis, ...]]  # for each dimension, the axes that cut it; empty if the value is replicated
Definitions = Callable[[SymbolRef], OpKey | None]


class Placement(NamedTuple):
    """The shardings that an op gives its values. With `copies` above 1, its body is written for one device of those."""

    operands: Sequence[Sharding | None] = ()
    results: Sequence[Sharding | None] = ()
    copies: int = 1


# By the name of an attribute: reads its text, which has a sharding for each value that it describes.
sharding_attributes = Hook[Callable[[str, Definitions], Sequence[Sharding | None]]]("costs")
# By the name of a module's attribute: the number of partitions and of replicas that its value stands for.
device_attributes = Hook[Callable[[int], tuple[int, int]]]("costs")
placements = Hook[Callable[[OpKey, Definitions], Placement]]("costs")
# Groups of dimensions that are cut alike, each dimension as (position among operands and then results, axis). A group
# without a result is summed over. With no entry, an ELEMENTWISE, RENAME or VIEW op has `aligned_dimensions`.
Link = Sequence[tuple[int, int]]
dimension_links = Hook[Callable[[Op], Iterable[Link]]]("costs")


def aligned_dimensions(op: Op) -> Iterable[Link]:
    """Those of one position and size, in the values of the first result's rank. So not one that is sliced or joined."""
    values = {i: value for i, value in enumerate(op.operands + op.results) if value.rank == op.result.rank}
    for axis, size in enumerate(op.result):
        yield [(i, axis) for i, value in values.items() if value[axis] is size]
