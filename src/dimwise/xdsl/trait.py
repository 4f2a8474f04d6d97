"""The trait with which an xDSL op carries its dimwise rule, and short ways to write one."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dimwise.algebra import Expr, Undecided
from dimwise.errors import ShapeError
from dimwise.hosts.xdsl.trait import CarriesRule
from dimwise.rules.facts import USE_FORMULAS, Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import FlowRule, Rule, ShapeRule, combine
from dimwise.rules.signatures import parse_rule

_SOURCE = "its InferShapes trait"


@dataclass(frozen=True)
class CallRule:
    """See `calls`."""

    flow: FlowRule


class InferShapes(CarriesRule):
    """Gives an op its rules, all of which hold. With none, it says that the op has no bearing on shapes.

    Each is a text of traits or a signature, such as `"SameOperandsAndResultShape"` or `"[m, k], [k, n] -> [m, n]"`,
    a function `rule(op, facts)`, or what `forward` or `calls` returns.
    """

    def __init__(self, *rules: str | ShapeRule | CallRule) -> None:
        for rule in rules:
            if not (isinstance(rule, str | CallRule) or callable(rule)):
                raise TypeError(f"a rule is a text or a function, not {type(rule).__name__}")
        parts = (parse_rule(r).shapes if isinstance(r, str) else r for r in rules if not isinstance(r, CallRule))
        shapes = combine(*filter(None, parts))
        flows = [rule.flow for rule in rules if isinstance(rule, CallRule)]

        def through(op: Op, facts: Facts, flow: Flow) -> None:
            for one in flows:
                one(op, facts, flow)
            shapes(op, facts)

        super().__init__(Rule(flow=through, source=_SOURCE) if flows else Rule(shapes, source=_SOURCE))


def forward(function: Callable[..., Any]) -> ShapeRule:
    """The rule for a function from operand shapes to the result's shape, or to a list of shapes for several results.

    A shape is a tuple of sizes, each an int or, where it is not a constant, a formula. A keyword-only parameter gets
    the attribute of its name. Raise `dimwise.ShapeError` to refuse the operands. The function is called once all
    ranks are known, and again later if it branches on a size that is not.
    """
    parameters = inspect.signature(function).parameters.values()
    attributes = {p.name: p.default is p.empty for p in parameters if p.kind is p.KEYWORD_ONLY}

    def rule(op: Op, facts: Facts) -> None:
        shapes = [tuple([size if size.value is None else size.value for size in operand]) for operand in op.operands]
        named = {name: op.attr(name) for name, required in attributes.items() if required or op.has(name)}
        try:
            returned = function(*shapes, **named)
        except ShapeError as refusal:
            facts.fail(str(refusal))
        except Undecided:
            # The pass shows no reasons, and this is seldom what the author meant.
            if {"max", "min"} & set(getattr(getattr(function, "__code__", None), "co_names", ())):
                warnings.warn(f"the rule for {op.name} compares a size that is not known; {USE_FORMULAS}", stacklevel=1)
            raise
        found = [returned] if len(op.results) == 1 else list(returned or ())
        if len(found) != len(op.results) or not all(map(_is_shape, found)):
            raise ValueError(f"it has {len(op.results)} results, and its forward function returned {returned!r}")
        for result, shape in zip(op.results, found, strict=True):
            facts.equal(result, shape, "the result must have the shape that follows from the operands")

    return rule


def _is_shape(shape: object) -> bool:
    return isinstance(shape, Sequence) and all(isinstance(size, int | Expr) for size in shape)


def calls(attribute: str = "callee") -> CallRule:
    """The rule for an op that passes its operands to the function that `attribute` names, and has its results."""

    def flow_rule(op: Op, facts: Facts, flow: Flow) -> None:
        callee = op.attr(attribute)
        signature = (flow.definition(callee) or op.key).get("function_type")
        counts = len(op.operands), len(op.results)
        if signature is not None and (len(signature.inputs), len(signature.results)) != counts:
            raise ValueError(f"its operands and results do not fit {callee.text}: {signature.text}")
        take_results(op, facts, flow.call(callee, op.operands))

    return CallRule(flow_rule)
