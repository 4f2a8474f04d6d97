"""Ops on whole tensors."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.algebra import Expr, lift
from dimwise.dialects.tensor.rules.access import may_need_bounds
from dimwise.dialects.tensor.rules.building import fill_contents
from dimwise.dialects.util.explicit_sizes import Groups, nothing_more, same_elements, sized_rule
from dimwise.dialects.util.globals import from_attribute
from dimwise.rules.arithmetic.reshapes import same_count
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import declare, rule
from dimwise.rules.results import result_counts
from dimwise.rules.tables import constants, read_slice, table, write_slice

_WHOLE_BYTES = re.compile(r"(?:[su]?i|b?f)(8|16|32|64)")  # Narrower elements may be packed, and then padded.


def named(names: str) -> list[str]:
    return [f"flow.{name}" for name in names.split()]


sized_rule(named("tensor.empty tensor.alloca"), "{results}")(nothing_more)
sized_rule(named("tensor.tie_shape dispatch.tie_shape"), "source {source} -> source")(same_elements)
sized_rule(named("tensor.clone tensor.barrier tensor.transfer"), "source {source} -> source")(same_elements)
sized_rule(named("tensor.encode"), "source {source} {results}")(same_elements)
sized_rule(named("tensor.trace"), "values {values}", pure=False)(nothing_more)
sized_rule(named("parameter.load"), "scope key offset {results}", pure=False)(nothing_more)
sized_rule(named("parameter.write"), "source {source} scope key offset -> source", pure=False)(same_elements)
declare(named("channel.default channel.split"), pure=False)
result_counts("flow.tensor.trace")(0)


@rule(*named("tensor.constant tensor.dynamic_constant"))
def constant(op: Op, facts: Facts) -> None:
    from_attribute(facts, op.result, op.attr("value"))


@sized_rule(named("tensor.splat"), "value {results}")
def splat(op: Op, facts: Facts, groups: Groups) -> None:
    if op.operand.element == op.result.element:
        fill_contents(op.result, op.operand, facts)


@sized_rule(named("tensor.reshape"), "source {source} {results}")
def reshape(op: Op, facts: Facts, groups: Groups) -> None:
    same_count(facts, op.operand.shape, op.result.shape)
    facts.contents(op.result, op.operand.contents)


@sized_rule(named("tensor.bitcast"), "source {source} {results}")
def bitcast(op: Op, facts: Facts, groups: Groups) -> None:
    before, after = (_WHOLE_BYTES.fullmatch(value.element or "") for value in (op.operand, op.result))
    if before and after:
        bits = [*op.operand, lift(int(before[1]))], [*op.result, lift(int(after[1]))]
        same_count(facts, *bits, "a bitcast must keep the number of bytes")


@sized_rule(named("tensor.load"), "source {source} indices")
def load(op: Op, facts: Facts, groups: Groups) -> None:
    may_need_bounds(op.operand, groups["indices"], facts)
    point = constants(facts, [facts.scalar(index) for index in groups["indices"]])
    cells = table(facts, op.operand)
    if cells and point is not None and len(point) == op.operand.rank and not op.result.shaped:
        read_slice(facts, op.result, op.operand, list(map(lift, point)), (), ())


@sized_rule(named("tensor.store"), "value target {target} indices -> target")
def store(op: Op, facts: Facts, groups: Groups) -> None:
    value, target = op.operands[:2]
    may_need_bounds(target, groups["indices"], facts)
    if table(facts, value) and not value.shaped and len(groups["indices"]) == target.rank:
        write_slice(facts, op.result, target, value, [facts.scalar(index) for index in groups["indices"]], (), ())


def _place(facts: Facts, whole: Value, part: Value, operands: Sequence[Value]) -> tuple[list[Expr], list[int], range]:
    """`part` lies in `whole` from these starts on. Returns them, its strides and its axes."""
    starts = [facts.scalar(operand) for operand in operands]
    for axis, (extent, start, size) in enumerate(zip(whole, starts, part, strict=True)):
        facts.require((start >= 0) & (start + size <= extent), f"the slice must lie within dimension {axis}")
    return starts, [1] * len(starts), range(len(starts))


@sized_rule(named("tensor.slice"), "source {source} starts lengths {results}")
def slice_(op: Op, facts: Facts, groups: Groups) -> None:
    facts.equal(op.result, [facts.scalar(length) for length in groups["lengths"]], "a slice has its given lengths")
    read_slice(facts, op.result, op.operand, *_place(facts, op.operand, op.result, groups["starts"]))


@sized_rule(named("tensor.update"), "target {target} starts update {update} -> target")
def update(op: Op, facts: Facts, groups: Groups) -> None:
    (part,) = groups["update"]
    write_slice(facts, op.result, op.operand, part, *_place(facts, op.operand, part, groups["starts"]))


@rule(*named("channel.rank channel.count"))
def participant(op: Op, facts: Facts) -> None:
    least = int(op.name == "flow.channel.count")
    facts.contents(op.result, [facts.unknown("it depends on the devices that run the program", least)])


# How a source is split among the devices is not in the program, so only the target is followed.
COLLECTIVES = named("collective.all_gather collective.all_reduce collective.all_to_all collective.reduce_scatter")
sized_rule(COLLECTIVES, "target {target} source channel -> target", pure=False)(nothing_more)
sized_rule(named("collective.send_recv"), "target {target} source channel to from -> target", pure=False)(nothing_more)
