"""The scf dialect: structured branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import choice
from dimwise.dialects.cf.rules import switch_guards
from dimwise.ir.types import parse_type
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import as_signed
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import Range, if_else, mixed, run_at_once, run_in_turn, runs_once, take_results
from dimwise.rules.registry import flow_rule, terminators
from dimwise.rules.results import as_last_operands, as_yielded, result_counts
from dimwise.rules.signless import from_unsigned
from dimwise.rules.values import known

terminators("scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return")
result_counts("scf.forall.in_parallel")(0)
result_counts("scf.execute_region", "scf.for", "scf.if", "scf.index_switch")(as_yielded)
result_counts("scf.forall", "scf.parallel")(as_last_operands)
result_counts("scf.while")(lambda key, regions: (tested := as_yielded(key, regions)) and tested[1:])
flow_rule("scf.execute_region", "scf.forall.in_parallel")(runs_once)
flow_rule("scf.if")(if_else)


@flow_rule("scf.index_switch")
def index_switch(op: Op, facts: Facts, flow: Flow) -> None:
    guards = switch_guards(facts.scalar(op.operand), op.ints("cases"))
    take_results(op, facts, flow.branch(list(zip(guards, op.regions, strict=True))))


def _range(op: Op, facts: Facts, bounds: Sequence[Value]) -> Range:
    width = parse_type(bounds[0].element or "index").width
    values = [facts.scalar(bound) for bound in bounds]
    if not op.has("unsignedCmp"):
        start, end, step = (as_signed(value, width) for value in values)
        return Range(start, end, step, lambda index: as_signed(index, width))
    start, end, step = (choice(value >= 0, value, value + (1 << width)) for value in values)
    if facts.surely(values[1] >= 0):
        return Range(start, values[1], step)
    return Range(start, end, step, lambda index: from_unsigned(index, width))


@flow_rule("scf.for")
def for_(op: Op, facts: Facts, flow: Flow) -> None:
    run_in_turn(op, facts, flow, _range(op, facts, op.operands[:3]), op.operands[3:])


@flow_rule("scf.while", pure=False)
def while_(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.while_loop(op.regions[0], op.regions[1], op.operands, forwards=True))


@flow_rule("scf.parallel")
def parallel(op: Op, facts: Facts, flow: Flow) -> None:
    starts, ends, steps, _ = op.segments()
    ranges = [_range(op, facts, bounds) for bounds in zip(starts, ends, steps, strict=True)]
    run_at_once(facts, flow, op.regions[0], ranges)


@flow_rule("scf.forall")
def forall(op: Op, facts: Facts, flow: Flow) -> None:
    *bounds, outputs = op.segments()
    names = "staticLowerBound", "staticUpperBound", "staticStep"
    starts, ends, steps = (mixed(facts, op.ints(name), values) for name, values in zip(names, bounds, strict=True))
    for result, output in zip(op.results, outputs, strict=True):
        facts.alike(result, output, "a result has the shape of its shared output")
    # Other threads write to the outputs, so only their shapes are known inside.
    shared = [known(output.dims, unranked=output.unranked) for output in outputs]
    run_at_once(facts, flow, op.regions[0], list(map(Range, starts, ends, steps)), shared)
