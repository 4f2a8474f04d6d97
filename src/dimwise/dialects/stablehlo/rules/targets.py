"""The targets of custom calls that JAX, XLA and StableHLO give a meaning."""

from __future__ import annotations

import re
from typing import Any

from dimwise.dialects.stablehlo.rules.common import check_axes, replaced, shape_from_operand, vector
from dimwise.dialects.stablehlo.rules.custom_calls import custom_call, stated_shapes
from dimwise.dialects.stablehlo.rules.elementwise import one_shape
from dimwise.dialects.stablehlo.rules.random import rng_bit_generator
from dimwise.dialects.stablehlo.rules.reductions import top_k
from dimwise.dialects.stablehlo.rules.windows import padding_operand, pool, reduction_inputs, windows
from dimwise.rules.facts import Facts, Size
from dimwise.rules.messages import Message
from dimwise.rules.op import Op
from dimwise.rules.ranges import passes_on
from dimwise.rules.registry import declare, rule
from dimwise.rules.traits import same_shape

_LONGEST_MESSAGE = 160
MHLO_ELEMENTWISE = ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "mulhi", "sinh")  # StableHLO lacks these.


def _complaint(text: str) -> str:
    """The sentence of an assertion's message that says what is wrong. JAX buries it in a paragraph."""
    sentences = re.split(r"(?<=\.)\s+", " ".join(text.split()))
    return next((s for s in sentences if not s.startswith("Input shapes do not match")), sentences[0]).rstrip(".")


def short_message(text: str) -> str:
    """The complaint without its values."""
    message = re.sub(r"\{\d+\}", "?", re.sub(r"\s*\(=? ?\{\d+\}\)", "", _complaint(text)))
    return message if len(message) <= _LONGEST_MESSAGE else message[: _LONGEST_MESSAGE - 3] + "..."


@rule("@shape_assertion", pure=False)
def shape_assertion(op: Op, facts: Facts) -> None:
    text = op.attr("error_message", "") or "a shape assertion"
    values = [value.contents[0] if value.contents else None for value in op.operands[1:]]
    facts.check(facts.scalar(op.operand) != 0, Message(short_message(text), _complaint(text), values))


@rule("@check.eq", "@check.expect_eq", "@check.expect_almost_eq", "@check.expect_close", pure=False)
def expectation(op: Op, facts: Facts) -> None:
    same_shape(op.operands[:2], facts, "values that are compared must have one shape")


declare(["@Sharding", "@LayoutConstraint", "@stablehlo.shape_refinement_operand_wrapper"], passes_on, stated_shapes)
declare(["@annotate_device_placement", "@MoveToDevice", "@MoveToHost"], passes_on, stated_shapes, pure=False)
declare(["@xla.sdy.FuncResultSharding", "@xla.sdy.PropagationBarrier"], passes_on, stated_shapes, pure=False)
declare([f"@mhlo.{name}" for name in (*MHLO_ELEMENTWISE, "tan")], one_shape, stated_shapes)
declare(["@mhlo.topk"], lambda op, facts: top_k(op, facts, op.attr("mhlo.attributes")["k"]))
declare(["@stablehlo.dynamic_top_k"], lambda op, facts: top_k(op, facts, facts.scalar(op.operands[1])))


@rule("@Pin", "@Unpin", "@InspectSharding", pure=False)
def keeps_shape(op: Op, facts: Facts) -> None:
    """The elements are not followed: a buffer's may change."""
    facts.equal(op.result, op.operand, "the result has the operand's shape")
    stated_shapes(op, facts)


@rule("@ragged_all_to_all", pure=False)
def ragged_all_to_all(op: Op, facts: Facts) -> None:
    """What arrives is written into a copy of the second operand."""
    facts.equal(op.result, op.operands[1], "the result has the shape of the output operand")
    stated_shapes(op, facts)


def approximation_options(op: Op) -> dict[str, Any]:
    given = op.attr("mhlo.backend_config", None) or op.attr("backend_config", None)
    return given if isinstance(given, dict) else {}


def _approximate_top_k(op: Op, facts: Facts, k: Size) -> None:
    options = approximation_options(op)
    operand, axis = reduction_inputs(facts, op.operands[: 2 * len(op.results)], op.results), options["reduction_dim"]
    check_axes(facts, [axis], operand.rank, "reduction_dim")
    stated_shapes(op, facts)
    same_shape(op.results, facts, "the results have one shape")
    facts.rank(op.result, operand.rank, "the results have the inputs' rank")
    # Without aggregation, XLA chooses how many candidates to give.
    aggregates = options.get("aggregate_to_topk", True)
    kept = k if aggregates else op.result[axis]
    facts.equal(op.result, replaced(operand, axis, kept), "the result has k elements along reduction_dim")
    if aggregates:
        facts.require(operand[axis] >= k, "k cannot exceed the size of reduction_dim")


@rule("@ApproxTopK")
def approximate_top_k(op: Op, facts: Facts) -> None:
    if {"top_k", "reduction_dim"} <= approximation_options(op).keys():
        _approximate_top_k(op, facts, approximation_options(op)["top_k"])
    else:
        custom_call(op, facts)


@rule("@stablehlo.dynamic_approx_top_k")
def dynamic_approximate_top_k(op: Op, facts: Facts) -> None:
    _approximate_top_k(op, facts, facts.scalar(op.operands[2 * len(op.results)]))


@rule("@stablehlo.dynamic_reduce_window")
def dynamic_reduce_window(op: Op, facts: Facts) -> None:
    count = 2 * len(op.results)
    operand = reduction_inputs(facts, op.operands[:count], op.results)
    *lists, padding = op.operands[count : count + 5]
    entries = [vector(facts, value, "a list of the window", operand.rank) for value in lists]
    pool(facts, operand, windows(*entries, padding=padding_operand(facts, padding, operand.rank)), op.results)


@rule("@stablehlo.dynamic_rng_bit_generator")
def dynamic_rng_bit_generator(op: Op, facts: Facts) -> None:
    rng_bit_generator(op, facts)
    shape_from_operand(facts, op.results[1], op.operands[1], "the shape operand")
