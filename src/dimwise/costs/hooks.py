"""What a dialect's `costs` part says of its ops. An op that it leaves out gives new buffers and has no FLOPs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

from dimwise.algebra import Expr
from dimwise.ir.dialects import Hook
from dimwise.rules.op import Op

Factors = Sequence[Expr]


class Role(Enum):
    """How an op's results come by their memory."""

    RENAME = auto()  # Each result is the operand at its position: a cast.
    TUPLE = auto()  # The result holds the operands.
    MEMBER = auto()  # The result is the member of the operand that the attribute `index` gives.
    COPY = auto()  # A new buffer. Only needed for a memref, which is otherwise taken for a view of its operands.
    CALL = auto()  # It runs a function, whose costs are missing if the call is not followed.
    # As written, the rest give new buffers. A compiler does better.
    VIEW = auto()  # The first operand's elements in another shape: a reshape, broadcast, transpose or slice.
    ELEMENTWISE = auto()  # Each element is cheap to compute where it is used: add, select, convert, iota.
    REDUCTION = auto()  # It can compute its operands as it goes, but its results are stored.
    UPDATE = auto()  # The first operand with some elements replaced, in place if nothing else needs it.
    CONSTANT = auto()  # Weights, or other data that come with the program.


roles = Hook[Role]("costs")
# The factors whose product is the number of multiply-adds. The op's results have their shapes.
multiply_adds = Hook[Callable[[Op], Factors]]("costs")
# How often the op's region runs, for an op whose rule does not say. None if that is not known.
iterations = Hook[Callable[[Op], Expr | None]]("costs")
