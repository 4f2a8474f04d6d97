"""How arith's ops carry counted positions."""

import operator

from dimwise.algebra import Expr, lift, maximum, minimum
from dimwise.rules.arithmetic.positions import Element, NotCounted, arithmetic, comparison, position_rules, selection

_SIGNED_PREDICATES = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)

position_rules("arith.addi")(arithmetic(operator.add))
position_rules("arith.subi")(arithmetic(operator.sub))
position_rules("arith.muli")(arithmetic(operator.mul))
position_rules("arith.minsi")(arithmetic(minimum))
position_rules("arith.maxsi")(arithmetic(maximum))
position_rules("arith.index_cast", "arith.extsi", "arith.trunci")(arithmetic(lift, 1))
position_rules("arith.select")(selection)


@position_rules("arith.constant")
def _constant(element: Element) -> Expr:
    if not isinstance(value := element.op.attr("value"), int):
        raise NotCounted
    return element.fitted(lift(int(value)))


@position_rules("arith.cmpi")
def _compare(element: Element) -> Expr:
    if (predicate := element.op.int("predicate")) >= len(_SIGNED_PREDICATES):
        raise NotCounted
    return comparison(_SIGNED_PREDICATES[predicate])(element)
