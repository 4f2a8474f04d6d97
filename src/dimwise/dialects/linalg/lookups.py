"""How linalg's ops carry counted positions."""

from collections.abc import Callable, Iterator

from dimwise.algebra import ZERO, Cond, Expr, all_of, lift
from dimwise.dialects.linalg.rules.structured import loop_ranges
from dimwise.ir.graph import Operation
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.arithmetic.lookups import body_ends
from dimwise.rules.arithmetic.positions import (
    BodyTracer,
    Element,
    NotCounted,
    Point,
    Tracer,
    arithmetic,
    position_rules,
    transposed,
)
from dimwise.rules.op import Op

position_rules("linalg.fill")(arithmetic(lift, 1))
position_rules("linalg.transpose")(lambda element: transposed(element, element.op.ints("permutation")))


@position_rules("linalg.broadcast")
def _broadcast(element: Element) -> Expr:
    added = element.op.ints("dimensions")
    return element.operand(0, [index for axis, index in enumerate(element.point) if axis not in added])


@position_rules("linalg.index")
def _index(element: Element) -> Expr:
    if (loop := element.op.int("dim")) >= len(element.tracer.indices):
        raise NotCounted
    return element.tracer.indices[loop]


@position_rules("linalg.generic")
def _generic(element: Element) -> Expr:
    op, last = element.op, element.op.regions[0][0].ops[-1]
    written = op.attr("indexing_maps")[len(op.segments()[0]) + element.result]
    if written.results != tuple(("d", loop) for loop in range(written.dims)):
        raise NotCounted  # An element may be written more than once.
    body = _iteration(element.tracer, op, element.point, element.operand)
    return body.element(last.operands[element.result], last.key.operand_types[element.result], ())


@body_ends("linalg.generic")
def _ends(tracer: Tracer, generic: Operation) -> Iterator[tuple[Cond, Tracer]]:
    def operand(position: int, point: Point) -> Expr:
        return tracer.element(generic.operands[position], generic.key.operand_types[position], point)

    op = tracer.view(generic)
    ranges = loop_ranges(op)
    for point in ([ZERO] * len(ranges), [count - 1 for count in ranges]):
        yield all_of(count >= 1 for count in ranges), _iteration(tracer, op, point, operand)


def _iteration(tracer: Tracer, op: Op, point: Point, operand: Callable[[int, Point], Expr]) -> Tracer:
    def argument(position: int) -> Expr:
        if position >= len(op.segments()[0]) or op.key.operand_types[position].kind == "memref":
            raise NotCounted
        return operand(position, apply_map(op.attr("indexing_maps")[position], point))

    return BodyTracer(tracer, op.regions[0][0], point, argument)
