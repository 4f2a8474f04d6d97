"""CHLO: the ops that frameworks emit and StableHLO decomposes."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr
from dimwise.dialects.stablehlo.rules.arithmetic import CONTENTS
from dimwise.dialects.stablehlo.rules.elementwise import complex_element, one_type, to_boolean
from dimwise.dialects.stablehlo.rules.layout import constant
from dimwise.dialects.stablehlo.rules.linear import ragged_dot
from dimwise.dialects.stablehlo.rules.reductions import top_k
from dimwise.dialects.stablehlo.rules.scan import scan
from dimwise.dialects.stablehlo.rules.types import same_element
from dimwise.ir.attributes import Dense
from dimwise.ir.types import element_count, parse_type
from dimwise.rules import floats
from dimwise.rules.facts import Facts
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import declare, flow_rule, rule
from dimwise.rules.results import as_yielded, result_counts
from dimwise.rules.tables import has_contents, small_shape, spread
from dimwise.rules.traits import broadcastable


def _names(names: str, prefix: str = "") -> list[str]:
    return [f"chlo.{prefix}{name}" for name in names.split()]


_ONE_TYPE = """
    _asin_acos_kernel acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc lgamma mulhi
    next_after polygamma sinh square tan zeta
"""
_BROADCASTING = """
    add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power remainder select
    shift_left shift_right_arithmetic shift_right_logical subtract xor zeta
"""

declare(_names(_ONE_TYPE), one_type)
declare(_names("is_inf is_neg_inf is_pos_inf"), to_boolean)
declare(["chlo.constant"], constant)
declare(["chlo.ragged_dot"], ragged_dot)
declare(["chlo.top_k"], lambda op, facts: top_k(op, facts, op.int("k")))
flow_rule("chlo.scan")(scan)
result_counts("chlo.scan")(as_yielded)
result_counts("chlo.top_k")(2)
result_counts("chlo.*")(1)


@rule("chlo.constant_like")
def constant_like(op: Op, facts: Facts) -> None:
    facts.equal(op.operand, op.result, "the result has the operand's shape")
    _, typed, element = op.key.texts["value"].rpartition(" : ")
    if typed and op.result.element is None and not element.startswith("tensor"):
        op.result.element = element
    if op.result.element and (count := element_count(small_shape(facts, op.result))) is not None:
        value = Dense(parse_type(op.result.element), [op.attr("value")] * count)
        constant_contents(facts, op.result, value)
        floats.constant(op.result, value)


@rule(*_names(_BROADCASTING, "broadcast_"))
def broadcasting(op: Op, facts: Facts) -> None:
    kind = op.name.removeprefix("chlo.broadcast_")
    if kind == "complex":
        complex_element(op, facts)
    elif kind == "compare":
        facts.element(op.result, "i1")
    elif len({operand.element for operand in op.operands[-2:]}) == 1:  # CHLO's verifier lets them differ
        op.result.element = op.result.element or op.operands[-1].element
    if kind == "select":
        facts.element(op.operand, "i1", "the predicate must be boolean")
        same_element(facts, *op.operands[1:], op.result)
    if not op.has("broadcast_dimensions") and not all(operand.ranked for operand in op.operands):
        return broadcastable(op, facts)
    rank = max(operand.rank for operand in op.operands)
    places = [_axes(op, operand, rank) for operand in op.operands]
    if any(axes is None for axes in places):
        return facts.no_rule(op.name)
    common: list[Expr] = [ONE] * rank
    for operand, axes in zip(op.operands, places, strict=True):
        for size, axis in zip(operand, axes or (), strict=True):
            common[axis] = facts.broadcast(common[axis], size)
    facts.equal(op.result, common, "the result has the broadcast shape")
    if kind in CONTENTS and any(map(has_contents, op.operands)):
        wide = [_widened(facts, value, axes or (), common) for value, axes in zip(op.operands, places, strict=True)]
        CONTENTS[kind](Op(op.key, wide, op.results), facts)


def _axes(op: Op, operand: Value, rank: int) -> Sequence[int] | None:
    """Where an operand's dimensions go. None for a list that has no meaning, which CHLO's verifier lets pass."""
    trailing = range(rank - operand.rank, rank)
    if operand.rank in (0, rank):
        return trailing
    axes = op.ints("broadcast_dimensions", trailing)
    return axes if len(axes) == len(set(axes) & set(range(rank))) == operand.rank else None


def _widened(facts: Facts, operand: Value, axes: Sequence[int], shape: Sequence[Expr]) -> Value:
    wide = Value(None)
    wide.dims, wide.element = tuple(shape), operand.element
    spread(facts, wide, operand, axes)
    return wide
