"""What dialects declare of their ops, so that the transforms need name none."""

from __future__ import annotations

from dimwise.ir.dialects import Hook
from dimwise.ir.graph import OpKey
from dimwise.rules.registry import target_of


class Trait(Hook[bool]):
    """A set of ops: a dialect says `CAST.declare("tensor.cast")`, and a transform asks `op.key in CAST`."""

    def declare(self, *names: str) -> None:
        self(*names)(True)

    def __contains__(self, op_key: OpKey) -> bool:
        return bool(self.find(op_key.name, target_of(op_key)))


# Declared in a dialect's `refine` part.
CONSTANT = Trait("refine")  # It has no operands. One that gives integers goes when it is unused, even if it always was.

# Declared in a dialect's `simplify` part.
ASSERTION = Trait("simplify")  # It has no result, and its rule states a check. It goes if that check is proved.
CAST = Trait(
    "simplify"
)  # It gives its first operand another type, and changes nothing else if the elements' types agree.
RESHAPE = Trait("simplify")  # It gives back its first operand whenever that has the result's shape.
SIZE_QUERY = Trait(
    "simplify"
)  # It reads a size of its first operand, which may be computed from the arguments instead.
SEES_OUTSIDE = Trait("simplify")  # Its regions may use any value from around it.
DELIBERATE = Trait("simplify")  # It may give back its operand, but is there to tell a compiler something.
