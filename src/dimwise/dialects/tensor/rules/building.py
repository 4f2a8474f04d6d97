"""Ops that make a tensor from sizes, elements or other tensors."""

from __future__ import annotations

from dataclasses import replace

from dimwise.dialects.tensor.rules.contents import (
    holds_elements_like,
    is_known_number,
    may_hold_sizes,
    tabulate,
)
from dimwise.dialects.tensor.rules.sizes import mixed_lists, size_result
from dimwise.ir.graph import OpKey
from dimwise.rules.arithmetic.concatenation import concatenate
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import mixed
from dimwise.rules.registry import Rule, adapts, rule
from dimwise.rules.tables import fill, spread, table
from dimwise.rules.values import scalar


@rule("tensor.empty", "tensor.generate")
def sized_by_operands(op: Op, facts: Facts) -> None:
    size_result(op, facts, op.operands)


def _generate_elements(op: Op, facts: Facts, flow: Flow) -> None:
    size_result(op, facts, op.operands)
    tabulate(op.results, facts, flow, op.regions[0], lambda indices: [scalar(index) for index in indices])


@adapts("tensor.generate")
def generate(general: Rule, op_key: OpKey) -> Rule:
    if may_hold_sizes(op_key):
        return replace(general, flow=_generate_elements)

    def body(op: Op, facts: Facts, flow: Flow) -> None:
        counts = mixed(facts, op_key.result_types[0].shape or (), op.operands)
        flow.repeat(op.regions[0], counts, lambda indices: [scalar(index) for index in indices])

    return replace(general, body=body)


@rule("tensor.from_elements")
def from_elements(op: Op, facts: Facts) -> None:
    if op.result.type is None:
        facts.equal(op.result, [len(op.operands)])
    if op.operands:
        holds_elements_like(facts, op.result, op.operand)
    if all(map(is_known_number, op.operands)):
        cells = (number[()] for operand in op.operands if (number := table(facts, operand)))
        fill(facts, op.result, lambda index: next(cells, None))


def fill_contents(result: Value, element: Value, facts: Facts) -> None:
    if is_known_number(element):
        spread(facts, result, element, ())


@rule("tensor.splat")
def splat(op: Op, facts: Facts) -> None:
    size_result(op, facts, op.operands[1:])
    holds_elements_like(facts, op.result, op.operand)
    fill_contents(op.result, op.operand, facts)


@rule("tensor.concat")
def concat(op: Op, facts: Facts) -> None:
    facts.element(op.result, op.operand)
    concatenate(facts, op.result, op.operands, op.int("dim"))


@rule("tensor.pad")
def pad(op: Op, facts: Facts) -> None:
    low, high = mixed_lists(op, facts, op.operands[1:], "static_low", "static_high")
    facts.rank(op.operand, len(low), "there must be padding for each dimension")
    facts.element(op.result, op.operand)
    for amount in low + high:
        facts.require(amount >= 0, "padding cannot be negative")
    padded = [before + size + after for before, size, after in zip(low, op.operand, high, strict=True)]
    facts.equal(op.result, padded, "the result is the source with its padding")
