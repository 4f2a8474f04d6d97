"""How linalg's ops carry counted positions."""

from dimwise.algebra import Expr, lift
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.arithmetic.positions import BodyTracer, Element, NotCounted, arithmetic, position_rules, transposed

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
    op, point = element.op, element.point
    maps, inputs, block = op.attr("indexing_maps"), len(op.segments()[0]), op.regions[0][0]
    written = maps[inputs + element.result]
    if written.results != tuple(("d", loop) for loop in range(written.dims)):
        raise NotCounted  # An element may be written more than once.

    def argument(position: int) -> Expr:
        if position >= inputs or op.key.operand_types[position].kind == "memref":
            raise NotCounted
        return element.operand(position, apply_map(maps[position], point))

    body, last = BodyTracer(element.tracer, block, point, argument), block.ops[-1]
    return body.element(last.operands[element.result], last.key.operand_types[element.result], ())
