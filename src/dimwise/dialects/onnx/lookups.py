"""How ONNX's ops carry counted positions, and look them up."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from dimwise.algebra import ONE, ZERO, Expr, choice, lift, maximum, minimum
from dimwise.dialects.onnx.node import MICROSOFT, Node, spellings
from dimwise.dialects.onnx.rules.layout import permutation
from dimwise.rules.arithmetic import positions
from dimwise.rules.arithmetic.lookups import Lookup, Overrun, looks_up
from dimwise.rules.arithmetic.positions import Element, NotCounted, arithmetic, comparison, position_rules
from dimwise.rules.op import Op


def _axis(op: Op) -> int:
    return Node(op).int("axis", 0) % max(op.operand.rank, 1)


def _only(element: Element, position: int) -> Expr:
    return element.operand(position, [ZERO] * element.op.operands[position].rank)


for _op_types, _rule in {
    "Add": arithmetic(operator.add),
    "Sub": arithmetic(operator.sub),
    "Mul": arithmetic(operator.mul),
    "Min": lambda e: arithmetic(minimum, len(e.op.operands))(e),
    "Max": lambda e: arithmetic(maximum, len(e.op.operands))(e),
    "Cast CastLike": arithmetic(lift, 1),
    "Less": comparison(operator.lt),
    "Greater": comparison(operator.gt),
    "LessOrEqual": comparison(operator.le),
    "GreaterOrEqual": comparison(operator.ge),
    "Where": positions.selection,
    "Expand Identity": positions.same,
    "Reshape Flatten Squeeze Unsqueeze": positions.reshaped,
    "Range": lambda e: e.fitted(_only(e, 0) + e.point[0] * _only(e, 2)),
    "Transpose": lambda e: positions.transposed(e, permutation(Node(e.op))),
    "GatherElements": lambda e: positions.gathered(e, _axis(e.op), 1),
    "Concat": lambda e: positions.concatenated(e, _axis(e.op)),
}.items():
    position_rules(*spellings(_op_types))(_rule)


@position_rules(*spellings("Slice"))
def _slice(element: Element) -> Expr:
    """Only a slice that goes forward is followed."""
    node = Node(element.op)
    given = [node.input(position) for position in (1, 3, 4)]
    if given[0] is None or any(value is not None and value.contents is None for value in given):
        raise NotCounted
    firsts, axes, strides = (value and value.contents for value in given)
    starts, steps = [ZERO] * node.operand.rank, [ONE] * node.operand.rank
    for i, first in enumerate(firsts or ()):
        axis, step = axes[i].value if axes else i, strides[i] if strides else ONE
        if axis is None or (step.value or 0) < 1:
            raise NotCounted
        starts[axis], steps[axis] = choice(first >= 0, first, maximum(first + node.operand[axis], 0)), step
    return positions.sliced(element, starts, steps)


@looks_up(*spellings("Gather GatherElements Scatter ScatterElements"), overrun=Overrun.FAILS)
def _along_axis(op: Op) -> list[Lookup]:
    return [Lookup(1, op.operand[_axis(op)])]


@looks_up(*spellings("GatherND ScatterND"), overrun=Overrun.FAILS)
def _by_coordinates(op: Op) -> Iterator[Lookup]:
    indices, batch = op.operands[1], Node(op).int("batch_dims", 0)
    for column, rows in enumerate(op.operand[batch : batch + (indices[-1].value or 0)]):
        yield Lookup(1, rows, column=(indices.rank - 1, column))


@looks_up(*spellings("RotaryEmbedding"), *spellings("RotaryEmbedding", MICROSOFT), overrun=Overrun.FAILS)
def _angles(op: Op) -> list[Lookup]:
    """The positions are the last input in the default domain, and the second in onnxruntime's."""
    given = [i for i, value in enumerate(op.operands) if i and value.type and value.type.width and value.rank == 2]
    return [Lookup(position, op.operands[2][0]) for position in given]
