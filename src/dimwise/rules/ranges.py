"""Control flow that several dialects have: regions that run once, branches, calls, and loops over ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, ceildiv, lift, maximum
from dimwise.ir.graph import Region
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow, Operands
from dimwise.rules.op import Op, Value
from dimwise.rules.signless import require_of_sizes
from dimwise.rules.values import AbstractValue, scalar


class Range(NamedTuple):
    """From `start` to just before `end`. `held` gives the bits of an index as its variable holds them."""

    start: Expr
    end: Expr
    step: Expr
    held: Callable[[Expr], Expr] = lambda index: index

    def trip_count(self, facts: Facts) -> Expr:
        require_of_sizes(facts, self.step >= 1, "a loop's step must be positive")
        return maximum(0, ceildiv(self.end - self.start, self.step))

    def variable(self, facts: Facts, iteration: Expr) -> AbstractValue:
        index = self.start + iteration * self.step
        facts.given((index >= self.start) & (index < self.end), "a loop's variable lies within its bounds")
        return scalar(self.held(index))


def take_results(op: Op, facts: Facts, values: Operands | None) -> None:
    """The results are what a region or a callee gave. None, for one that was not followed, says nothing."""
    for result, value in zip(op.results, values or (), strict=False):
        # A function may return thousands of weights, of which the types say all.
        bare = value if isinstance(value, AbstractValue) and value.is_plain and value.text is None else None
        if not (bare and result.type and result.type.shape == bare.static_shape):
            facts.copy(result, value, "a result must fit its declared type")


def passes_on(op: Op, facts: Facts) -> None:
    take_results(op, facts, op.operands)


def unreachable(op: Op, facts: Facts) -> None:
    facts.fail("this place is declared unreachable")


def runs_once(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.run(op.regions[0], op.operands))


def calls_callee(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.call(op.attr("callee"), op.operands))


def if_else(op: Op, facts: Facts, flow: Flow, test: Cond | None = None) -> None:
    """By default the test is the first operand."""
    test = facts.scalar(op.operand) != 0 if test is None else test
    take_results(op, facts, flow.branch([(test, op.regions[0]), (~test, op.regions[1])]))


def run_in_turn(op: Op, facts: Facts, flow: Flow, over: Range, initial: Operands) -> None:
    """The op's one region takes the variable and then the carried values."""
    final = flow.counted_loop(
        op.regions[0], initial, over.trip_count(facts), lambda iteration: [over.variable(facts, iteration)]
    )
    take_results(op, facts, final)


def run_at_once(facts: Facts, flow: Flow, region: Region, ranges: Sequence[Range], shared: Operands = ()) -> None:
    """The region takes one variable for each range, and then the shared values."""

    def arguments(iterations: list[Expr]) -> Operands:
        return [*(over.variable(facts, iteration) for over, iteration in zip(ranges, iterations, strict=True)), *shared]

    flow.repeat(region, [over.trip_count(facts) for over in ranges], arguments)


DYNAMIC = -(1 << 63)  # in a static list, the mark of an entry that an operand gives


def mixed(facts: Facts, static: Iterable[int | None], dynamic: Iterable[Value]) -> list[Expr]:
    """A list whose constant entries are in an attribute or a type, and whose others are operands."""
    merged, remaining = [], iter(dynamic)
    for entry in static:
        if entry is not None and entry != DYNAMIC:
            merged.append(lift(entry))
        elif (operand := next(remaining, None)) is not None:
            merged.append(facts.scalar(operand))
        else:
            raise LookupError("it has too few size operands")
    return merged
