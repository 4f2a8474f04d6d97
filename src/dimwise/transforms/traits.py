"""What dialects declare of their ops, so that the transforms need name none."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.ir.dialects import Hook
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.registry import target_of


class Trait(Hook[Callable[[OpKey], object]]):
    """A set of ops: a dialect says `CAST.declare("tensor.cast")`, and a transform asks `op.key in CAST`.

    Where it depends on the op's attributes, the dialect gives a test: `@RESHAPE("tensor.extract_slice")`.
    """

    def declare(self, *names: str) -> None:
        self(*names)(lambda op_key: True)

    def __contains__(self, op_key: OpKey) -> bool:
        test = self.find(op_key.name, target_of(op_key))
        return test is not None and bool(test(op_key))


# Declared in a dialect's `refine` part.

# It has no operands. One that gives integers goes when it is unused, even if it always was.
CONSTANT = Trait("refine")
# It passes its operands to its `callee` and gives back the results, and does nothing else.
CALL = Trait("refine")
# It has an effect, though other ops of its name have none.
HAS_EFFECT = Trait("refine")
# It is valid whatever sizes its operands' types state, so it needs no casts even where it was never analysed.
TAKES_ANY_SIZES = Trait("refine")
# Its types may carry upper bounds, as in tensor<?xf32, #stablehlo.bounds<8>>.
TAKES_BOUNDS = Trait("refine")
# By the name of a function's op: those of the op that calls it, and of the op that returns from it.
call_and_return = Hook[tuple[str, str]]("refine")

# Declared in a dialect's `simplify` part.

# Its rule states a check, and it goes if that is proved. If it has a result, that is a witness, which becomes true.
ASSERTION = Trait("simplify")
# It gives its first operand another type, and changes nothing else if the elements' types agree.
CAST = Trait("simplify")
# It gives back its first operand whenever that has the result's shape.
RESHAPE = Trait("simplify")
# It reads a size of its first operand, which may be computed from the function's arguments instead.
SIZE_QUERY = Trait("simplify")
# It computes with shapes alone. Equal ones are shared, and one that is unused goes, even if it always was.
SHAPE_WORK = Trait("simplify")
# Its regions may use any value from around it.
SEES_OUTSIDE = Trait("simplify")
# It may give back its operand, but is there to tell a compiler something.
DELIBERATE = Trait("simplify")
# It takes only indices of certain origins, as `affine.load` does, so no value in a region may stand in for another.
RESTRICTS_INDICES = Trait("simplify")
# These three make up a test for overflow: arithmetic that may wrap, arithmetic that cannot, and `and`, `or` and `xor`.
MAY_WRAP, NEVER_WRAPS, LOGIC = Trait("simplify"), Trait("simplify"), Trait("simplify")

# How an op compares its operands: an operator such as "<=", or a word such as "equal". "" if neither says it.
relations = Hook[Callable[[OpKey], str]]("simplify")
# Types without integer elements whose values are nothing but their known contents, such as `shape.shape`.
size_types = Hook[bool]("simplify")


def holds_only_integers(declared: Type) -> bool:
    if declared.width:
        return declared.kind in ("scalar", "tensor")
    return declared.dialect != "builtin" and bool(size_types.find(declared.text[1:].partition("<")[0]))
