"""Control flow, tuples and tokens."""

from __future__ import annotations

from dimwise.algebra import all_of
from dimwise.dialects.stablehlo.rules.common import check_count, hlo_rule, twins
from dimwise.dialects.stablehlo.rules.traits import result_for_each_operand
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import if_else, passes_on, take_results
from dimwise.rules.registry import flow_rule, terminators
from dimwise.rules.values import known

terminators(*twins("return"))


@hlo_rule("while", result_for_each_operand)
def while_without_body(op: Op, facts: Facts) -> None:
    """(C3): the results have the operands' types. A size that a type leaves open may change between iterations."""
    for result, operand in zip(op.results, op.operands, strict=True):
        if operand.type is not None:
            facts.element(result, operand.type.element)
            facts.fits(result, operand.type.shape, f"the result must fit {operand.type}")


@flow_rule(*twins("while"))
def while_(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.while_loop(op.regions[0], op.regions[1], op.operands, forwards=False))


@flow_rule(*twins("if"))
def if_(op: Op, facts: Facts, flow: Flow) -> None:
    facts.rank(op.operand, 0, "the predicate must be a scalar")
    if_else(op, facts, flow)


@flow_rule(*twins("case"))
def case(op: Op, facts: Facts, flow: Flow) -> None:
    facts.rank(op.operand, 0, "the index must be a scalar")
    index = facts.scalar(op.operand)
    tests = [index == i for i in range(len(op.regions) - 1)]
    tests.append(all_of(~test for test in tests))  # any other index takes the last branch
    take_results(op, facts, flow.branch(list(zip(tests, op.regions, strict=True))))


@flow_rule(*twins("composite"))
def composite(op: Op, facts: Facts, flow: Flow) -> None:
    take_results(op, facts, flow.call(op.attr("decomposition"), op.operands))
    for region in op.regions:
        flow.repeat(region)


hlo_rule("optimization_barrier", result_for_each_operand)(passes_on)


@hlo_rule("tuple")
def tuple_(op: Op, facts: Facts) -> None:
    result = op.result
    if result.type is None:
        result.parts = [Value(None, None, (*result.path, i)) for i in range(len(op.operands))]
    facts.rank(result, 0)
    check_count(facts, result.parts, len(op.operands), "the tuple")  # (C1)
    for part, operand in zip(result.parts, op.operands, strict=True):
        facts.copy(part, operand, "a member has its operand's shape")


@hlo_rule("get_tuple_element")
def get_tuple_element(op: Op, facts: Facts) -> None:
    index, parts = op.int("index"), op.operand.parts
    if not 0 <= index < len(parts):  # (C1)
        facts.fail(f"index is {index}, but the tuple has {len(parts)} members")
    facts.copy(op.result, parts[index], "the result has the member's shape")  # (C2)


def token(op: Op, facts: Facts, value: Value) -> None:
    if value.element is None:
        value.element = f"!{op.name.partition('.')[0]}.token"
    elif not value.element.endswith(".token"):
        facts.fail(f"a token is needed in the place of {value.type or value.element}")
    facts.rank(value, 0)


@hlo_rule("after_all create_token")
def after_all(op: Op, facts: Facts) -> None:
    for value in op.operands + op.results:
        token(op, facts, value)


@hlo_rule("infeed recv outfeed send", pure=False)
def transfer(op: Op, facts: Facts) -> None:
    """Only its declared type says what arrives."""
    if not op.results or not op.operands:
        facts.fail("a token must come in and go out")
    token(op, facts, op.operands[-1])
    token(op, facts, op.results[-1])


@flow_rule("stablehlo.async_start", pure=False)
def async_start(op: Op, facts: Facts, flow: Flow) -> None:
    # The region may hold only its one op. With contents, a rewrite would put constants beside it.
    held = flow.run(op.regions[0], [known(operand.shape) for operand in op.operands])
    for part, value in zip(op.result.parts, held, strict=False):
        facts.copy(part, value, "a future holds what its region gives")


@hlo_rule("async_done", pure=False)
def async_done(op: Op, facts: Facts) -> None:
    check_count(facts, op.results, len(op.operand.parts), "the list of results")
    take_results(op, facts, op.operand.parts)
