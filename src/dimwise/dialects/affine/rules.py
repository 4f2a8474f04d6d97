"""The affine dialect."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

from dimwise.algebra import Expr, floordiv_nonzero, lift, maximum, minimum, product, total
from dimwise.ir.affine import AffineExpr, AffineMap
from dimwise.ir.types import parse_type
from dimwise.rules.affine_maps import apply_expr, apply_map, in_set
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import wrap
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import Range, if_else, mixed, run_at_once, run_in_turn
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import Usually, as_yielded, result_counts
from dimwise.rules.signless import require_of_sizes

terminators("affine.yield")
declare(["affine.prefetch"], pure=False)
result_counts("affine.dma_start", "affine.dma_wait", "affine.prefetch", "affine.store", "affine.vector_store")(0)
result_counts("affine.for", "affine.if", "affine.parallel")(as_yielded)
# One more is allowed too, for a basis that leaves out its outermost size.
result_counts("affine.delinearize_index")(lambda key, regions: Usually(len(key.get("static_basis", ()))) or None)


def _divisors(expr: AffineExpr) -> Iterator[AffineExpr]:
    if not isinstance(expr, int) and len(expr) == 3:
        yield from (*_divisors(expr[1]), *_divisors(expr[2]))
        if expr[0] not in ("+", "*") and not isinstance(expr[2], int):
            yield expr[2]


def _apply(facts: Facts, affine_map: AffineMap, operands: Sequence[Value]) -> list[Expr]:
    values = [facts.scalar(operand) for operand in operands]
    dims, symbols = values[: affine_map.dims], values[affine_map.dims :]
    for result in affine_map.results:
        for divisor in _divisors(result):
            require_of_sizes(facts, apply_expr(divisor, dims, symbols) != 0, "a divisor cannot be zero")
    return apply_map(affine_map, dims, symbols)


def _give(facts: Facts, result: Value, value: Expr) -> None:
    facts.single(result, "index")
    held = wrap(facts, value, parse_type("index"))
    facts.contents(result, None if held is None else [held])


@rule("affine.apply", "affine.min", "affine.max")
def apply(op: Op, facts: Facts) -> None:
    pick = maximum if op.name == "affine.max" else minimum
    _give(facts, op.result, pick(*_apply(facts, op.attr("map"), op.operands)))


def _strides(op: Op, facts: Facts, dynamic: Sequence[Value], count: int) -> tuple[list[Expr], list[Expr]]:
    """The basis, and what a step in each of the `count` indices is worth. An outer bound has no part in that."""
    basis = mixed(facts, op.ints("static_basis"), dynamic)
    inner = basis[len(basis) - count + 1 :]
    return basis, [product(inner[i:]) for i in range(count)]


@rule("affine.linearize_index")
def linearize_index(op: Op, facts: Facts) -> None:
    indices, basis = op.segments()
    if not any(index.shaped or index.element != "index" for index in indices):
        _, strides = _strides(op, facts, basis, len(indices))
        _give(facts, op.result, total(facts.scalar(i) * stride for i, stride in zip(indices, strides, strict=True)))


@rule("affine.delinearize_index")
def delinearize_index(op: Op, facts: Facts) -> None:
    if op.operand.element != "index" or op.operand.shaped:
        return
    basis, strides = _strides(op, facts, op.operands[1:], len(op.results))
    for size in basis:
        require_of_sizes(facts, size >= 1, "a basis must be positive")
    if facts.options.audited and len(basis) == len(op.results):
        index = facts.scalar(op.operand)
        facts.may_need((index >= 0) & (index < product(basis)), "the index must lie within the outer bound")
    quotients = [floordiv_nonzero(facts.scalar(op.operand), stride) for stride in strides]
    for i, (result, quotient) in enumerate(zip(op.results, quotients, strict=True)):
        _give(facts, result, quotient % basis[i - len(strides)] if i else quotient)


@rule("affine.load", "affine.store", pure=False)
def access(op: Op, facts: Facts) -> None:
    buffer, *operands = op.operands[0 if op.results else 1 :]
    for result in op.results:
        result.element = result.element or buffer.element
        if result.type is None:
            facts.rank(result, 0)
    for index, size in zip(_apply(facts, op.attr("map"), operands), buffer, strict=True):
        facts.require((index >= 0) & (index < size), "an index must lie inside the buffer")


@flow_rule("affine.if")
def if_(op: Op, facts: Facts, flow: Flow) -> None:
    points, values = op.attr("condition"), [facts.scalar(operand) for operand in op.operands]
    if_else(op, facts, flow, in_set(points, values[: points.dims], values[points.dims :]))


@flow_rule("affine.for")
def for_(op: Op, facts: Facts, flow: Flow) -> None:
    lower, upper, initial = op.segments()
    start = maximum(*_apply(facts, op.attr("lowerBoundMap"), lower))
    end = minimum(*_apply(facts, op.attr("upperBoundMap"), upper))
    run_in_turn(op, facts, flow, Range(start, end, lift(op.int("step"))), initial)


@flow_rule("affine.parallel")
def parallel(op: Op, facts: Facts, flow: Flow) -> None:
    def bounds(side: str, operands: Sequence[Value], tightest: Callable[..., Expr]) -> list[Expr]:
        values = _apply(facts, op.attr(f"{side}BoundsMap"), operands)
        return [tightest(*values[a:b]) for a, b in pairwise(accumulate(op.ints(f"{side}BoundsGroups"), initial=0))]

    lower = op.attr("lowerBoundsMap")
    split = lower.dims + lower.symbols
    starts, ends = bounds("lower", op.operands[:split], maximum), bounds("upper", op.operands[split:], minimum)
    run_at_once(facts, flow, op.regions[0], list(map(Range, starts, ends, map(lift, op.ints("steps")))))


@rule("affine.dma_start", "affine.dma_wait", "affine.vector_load", "affine.vector_store", pure=False)
def transfer(op: Op, facts: Facts) -> None:
    facts.may_need(False, "a transfer must lie within its buffers")
