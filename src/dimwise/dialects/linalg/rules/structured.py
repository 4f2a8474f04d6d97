"""Ops that are a nest of loops around a body. All their shape facts follow from their indexing maps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from dimwise.algebra import ZERO, Cond, Expr, any_of, lift
from dimwise.dialects.linalg.rules.destinations import destination_of, is_container, pure_on_tensors
from dimwise.dialects.linalg.rules.indexing import STRUCTURED_OPS, indexing_maps, loop_of
from dimwise.dialects.tensor.rules.access import like_destination
from dimwise.dialects.tensor.rules.building import fill_contents
from dimwise.dialects.tensor.rules.contents import element_at, may_hold_sizes, tabulate
from dimwise.ir.affine import AffineExpr, AffineMap
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.affine_maps import apply_expr, apply_map
from dimwise.rules.arithmetic.positions import Budget, Tracer, is_wide
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow, Operands
from dimwise.rules.integers import element_type, wrap
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Rule, adapts, body_rule, rule, terminators
from dimwise.rules.values import AbstractValue, known, scalar

_FAR = lift(1 << 20)  # an index at which to see whether an expression rises or falls
_MAX_TRACED = 48  # ops looked at for one element

Indexed = Sequence[tuple[Value, AffineMap]]

terminators("linalg.yield")


def _indexed(op: Op) -> Indexed:
    """Each operand with its map. An op that is not built yet may lack destinations; its results stand in."""
    return list(zip(op.operands + op.results, indexing_maps(op), strict=False))


def _sources(indexed: Indexed) -> list[tuple[int, int]]:
    """For each loop, the first operand and axis that it indexes directly. That size is its number of iterations."""
    found: dict[int | None, tuple[int, int]] = {}
    for position, (_, indexing) in enumerate(indexed):
        for axis, expr in enumerate(indexing.results):
            found.setdefault(loop_of(expr), (position, axis))
    return [found[loop] for loop in range(indexed[0][1].dims if indexed else 0)]


def loop_ranges(op: Op) -> list[Expr]:
    """The number of iterations of each loop of a structured op."""
    indexed = _indexed(op)
    return [indexed[position][0][axis] for position, axis in _sources(indexed)]


def _within(expr: AffineExpr, ranges: Sequence[Expr], size: Expr) -> Cond:
    """The index is in bounds at the corners of the iteration space where it is least and greatest."""
    origin = apply_expr(expr, [ZERO] * len(ranges)).offset
    lowest, highest = [], []
    for loop, count in enumerate(ranges):
        far = apply_expr(expr, [_FAR if other == loop else ZERO for other in range(len(ranges))]).offset
        lowest.append(count - 1 if far < origin else ZERO)
        highest.append(ZERO if far < origin else count - 1)
    return (apply_expr(expr, lowest) >= 0) & (apply_expr(expr, highest) < size)


def _within_throughout(facts: Facts, expr: AffineExpr, ranges: Sequence[Expr], size: Expr) -> Cond | bool:
    """An index that divides may be greatest between the corners, as `d0 mod 2` is in a loop of three iterations."""
    point = [facts.unknown("it is the index of a loop") for _ in ranges]
    index = apply_expr(expr, point)
    past_the_end = any_of(i >= count for i, count in zip(point, ranges, strict=True))
    return past_the_end | ((index >= 0) & (index < size)) if index.depth else True


@rule(*STRUCTURED_OPS, pure=False)
def structured(op: Op, facts: Facts) -> None:
    indexed = _indexed(op)
    for result, (destination, _) in zip(reversed(op.results), reversed(indexed), strict=False):
        if result is not destination:
            like_destination(result, destination, facts)
        elif op.name in ("linalg.transpose", "linalg.broadcast"):  # the others may cast to the destination's type
            facts.element(result, op.operand)
    for position, (value, indexing) in enumerate(indexed):
        if is_container(value):
            facts.rank(value, len(indexing.results), f"operand {position} must have the rank of its indexing map")
    sources, ranges = _sources(indexed), loop_ranges(op)
    for position, (value, indexing) in enumerate(indexed):
        for axis, expr in enumerate(indexing.results):
            here = f"dimension {axis} of operand {position}"
            if (loop := loop_of(expr)) is not None:
                first, first_axis = sources[loop]
                reason = f"dimension {first_axis} of operand {first} and {here} share a loop, so they must match"
                if (first, first_axis) != (position, axis):
                    facts.equal(ranges[loop], value[axis], reason)
            elif op.name == "linalg.scaled_contract" and isinstance(expr, tuple) and expr[0] == "floordiv":
                blocks = apply_expr(expr, [count - 1 for count in ranges]) + 1
                facts.equal(value[axis], blocks, f"{here} must have one scale for each block")
            else:
                never_runs = any_of(count == 0 for count in ranges)
                facts.require(never_runs | _within(expr, ranges, value[axis]), f"{here} is too small for the loops")
                if facts.options.audited:
                    facts.may_need(_within_throughout(facts, expr, ranges, value[axis]), f"{here} is too small")
    if op.name == "linalg.fill" and op.results and op.operand.element == op.result.element:
        fill_contents(op.result, op.operand, facts)


def _of_scalars(indexed: Indexed) -> Indexed:
    """The operands before the first that gives the body a vector, or anything else with a shape of its own."""

    def gives_scalar(value: Value) -> bool:
        element = element_type(value) if is_container(value) else value.type
        return element is None or element.kind == "scalar"

    return list(takewhile(lambda entry: gives_scalar(entry[0]), indexed))


@body_rule(*STRUCTURED_OPS)
def loop_body(op: Op, facts: Facts, flow: Flow) -> None:
    def counted(name: str, declared: Type | None, point: Sequence[Expr]) -> Expr | None:
        """With this, a check on each index in a table lookup becomes a condition on the number of positions."""
        if declared is None or declared.kind != "tensor" or not is_wide(declared):
            return None
        return Tracer(flow.trace, partial(wrap, facts), Budget(_MAX_TRACED)).find(name, declared, point)

    def arguments(indices: list[Expr]) -> list[AbstractValue]:
        # A destination may hold what an earlier iteration wrote, so only the inputs count.
        inputs = zip(flow.operand_names(), _of_scalars(_indexed(op)[: len(op.segments()[0])]), strict=False)
        elements = (counted(name, value.type, apply_map(indexing, indices)) for name, (value, indexing) in inputs)
        return [known() if element is None else scalar(element) for element in elements]

    flow.repeat(op.regions[0], loop_ranges(op), arguments if op.name == "linalg.generic" else lambda indices: ())


def _computing_sizes(op: Op, facts: Facts, flow: Flow) -> None:
    """The rule for tiny integer results, whose elements are followed through the body."""
    structured(op, facts)
    indexed = _indexed(op)
    identity = tuple(("d", loop) for loop in range(indexed[-1][1].dims))
    if any(indexing.results != identity for _, indexing in indexed[-len(op.results) :]):
        return loop_body(op, facts, flow)

    def arguments(indices: list[Expr]) -> Operands:
        elements = ((value, apply_map(indexing, indices)) for value, indexing in _of_scalars(indexed))
        return [element_at(value, point) if is_container(value) else value for value, point in elements]

    return tabulate(op.results, facts, flow, op.regions[0], arguments)


@adapts(*STRUCTURED_OPS)
def adapt(general: Rule, op_key: OpKey) -> Rule:
    follows = op_key.name in ("linalg.generic", "linalg.map", "linalg.elementwise", "linalg.copy", "linalg.broadcast")
    flow = _computing_sizes if follows and may_hold_sizes(op_key) else None
    return replace(pure_on_tensors(general, op_key), flow=flow)


@rule("linalg.index")
def index(op: Op, facts: Facts) -> None:
    facts.single(op.result, "index")
    if (loop := op.int("dim")) < len(facts.indices):
        facts.contents(op.result, [facts.indices[loop]])


@rule("linalg.softmax", pure=False)
def softmax(op: Op, facts: Facts) -> None:
    facts.equal(op.operand, destination_of(op, facts), "the input and the output must have one shape")


adapts("linalg.softmax")(pure_on_tensors)
