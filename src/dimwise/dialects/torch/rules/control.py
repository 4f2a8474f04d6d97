"""Branches, loops and checks."""

from __future__ import annotations

from dimwise.algebra import ZERO, Expr, choice, maximum
from dimwise.dialects.torch.rules.axes import same_sizes
from dimwise.dialects.torch.rules.schemas import Sizes, aten, qualified
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import truth
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import if_else, runs_once, take_results
from dimwise.rules.registry import flow_rule, rule, terminators
from dimwise.rules.values import scalar

ASSERTIONS = "::runtime.assert _assert_scalar sym_constrain_range sym_constrain_range_for_size"

terminators(*qualified("prim::If.yield ::shape.calculate.yield ::shape.calculate.yield.shapes"))
terminators(*qualified("::dtype.calculate.yield ::dtype.calculate.yield.dtypes"))
terminators("torch.prim.Loop.condition", first_yielded=1)
flow_rule("torch.prim.If")(if_else)
# The first region holds an op. The second is torch-mlir's account of its shapes, which we do without.
flow_rule("torch.shape.calculate", "torch.dtype.calculate", pure=False)(runs_once)


@flow_rule("torch.prim.Loop", pure=False)
def loop(op: Op, facts: Facts, flow: Flow) -> None:
    """It runs at most so many times, and for as long as its terminator says to go on."""
    most, enters = map(facts.scalar, op.operands[:2])
    goes_on = op.regions[0][0].ops[-1].operands[0]
    maker = flow.trace(goes_on)[1]
    trip_count = maximum(most, 0)
    if goes_on != flow.operand_names()[1] and not (
        maker and maker.name == "torch.constant.bool" and maker.key.get("value")
    ):
        further = facts.unknown("it depends on when a loop stops")
        facts.given(further < maximum(most, 1), "a loop stops at its greatest trip count")
        trip_count = choice(most >= 1, further + 1, 0)
    final = flow.counted_loop(
        op.regions[0], op.operands[2:], choice(truth(enters), trip_count, 0), lambda i: [scalar(i)]
    )
    take_results(op, facts, final)


@rule("torch.runtime.assert", pure=False)
def runtime_assert(op: Op, facts: Facts) -> None:
    facts.check(truth(facts.scalar(op.operand)), op.attr("message"))


@aten("_assert_scalar", pure=False)
def assert_scalar(facts: Facts, test: Value, message: Value) -> None:
    outcome = test.contents[0] if test.contents else facts.unknown("it is run-time data", 0, 1)
    facts.check(truth(outcome), message.text or "an assertion must hold")


@aten("_assert_async _assert_async.msg", pure=False)
def assert_tensor(facts: Facts, test: Value) -> None:
    facts.may_need(truth(test.contents[0]) if test.contents else False, "an assertion must hold")


@aten("sym_constrain_range", pure=False)
def constrain_range(facts: Facts, size: Expr, low: Expr | None, high: Expr | None) -> None:
    facts.check((low is None or size >= low) & (size <= (size if high is None else high)), "it must lie in its range")


@aten("sym_constrain_range_for_size", pure=False)
def constrain_size(facts: Facts, size: Expr, low: Expr | None, high: Expr | None) -> None:
    constrain_range(facts, size, ZERO if low is None else low, high)


@aten("_assert_tensor_metadata", pure=False)
def assert_metadata(facts: Facts, x: Value, size: Sizes | None) -> None:
    if size is not None:
        facts.check(same_sizes(x.shape, size), "the tensor must have the asserted shape")


@aten("prim::RaiseException", pure=False)
def raise_exception(facts: Facts, message: Value) -> None:
    facts.check(False, message.text or "it raises an exception")
