"""Tests on shapes, and the witnesses that carry their outcome as 1 or 0 to the code that relies on it."""

from __future__ import annotations

from dimwise.algebra import Expr, all_of, indicator
from dimwise.dialects.shape.encoding import WITNESS, all_broadcastable, all_equal, gives, read, typed
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import truth
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import ShapeRule, declare, flow_rule


def _outcome(facts: Facts, witness: Value) -> Expr:
    return witness.contents[0] if witness.contents else facts.unknown("it is the outcome of a run-time check", 0, 1)


def _test_broadcastable(op: Op, facts: Facts) -> None:
    shapes, valid = read(facts, *op.operands)
    facts.contents(op.result, [indicator(valid & all_broadcastable(shapes))])


def _test_equal(op: Op, facts: Facts) -> None:
    shapes, valid = read(facts, *op.operands)
    # Two errors are equal whatever ranks they are held with.
    if facts.decide(valid):
        facts.contents(op.result, [indicator(all_equal(shapes))])


def _test_predicate(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [facts.scalar(op.operand)])


def _constraint(name: str, test: ShapeRule, message: str) -> None:
    """A constraint is an assertion where it stands, whether or not its witness is used."""

    @gives(typed(WITNESS), name, pure=False)
    def shapes(op: Op, facts: Facts) -> None:
        try:
            test(op, facts)
        finally:
            # Even a test that cannot be put as a formula yet may stop the program.
            facts.constrain(truth(_outcome(facts, op.result)), op.attr("msg", "") or message)


declare(["shape.const_witness"], typed(WITNESS), lambda op, facts: facts.contents(op.result, [op.int("passing")]))
declare(["shape.is_broadcastable"], typed("i1"), _test_broadcastable)
declare(["shape.shape_eq"], typed("i1"), _test_equal)
_constraint("shape.cstr_broadcastable", _test_broadcastable, "the shapes must be broadcastable")
_constraint("shape.cstr_eq", _test_equal, "the shapes must be equal")
_constraint("shape.cstr_require", _test_predicate, "the constraint must hold")


@gives(typed(WITNESS), "shape.assuming_all")
def assuming_all(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [indicator(all_of([truth(_outcome(facts, witness)) for witness in op.operands]))])


@flow_rule("shape.assuming", pure=False)
def assuming(op: Op, facts: Facts, flow: Flow) -> None:
    facts.check(truth(_outcome(facts, op.operand)), "the shape constraint that it assumes must hold")
    take_results(op, facts, flow.run(op.regions[0]))
