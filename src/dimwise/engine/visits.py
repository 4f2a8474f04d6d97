"""One visit to one op: its rule runs, and what it states is taken in."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.engine.context import OpContext, Runner
from dimwise.engine.control import scopes
from dimwise.engine.control.flow import OpFlow
from dimwise.engine.demands import DemandSolver
from dimwise.engine.effects import Effect
from dimwise.ir.graph import Operation
from dimwise.results.records import Frame
from dimwise.rules.apply import MalformedOp, attempt, conclude, view
from dimwise.rules.facts import USE_FORMULAS, Facts
from dimwise.rules.integers import why_unknown
from dimwise.rules.op import Op
from dimwise.rules.registry import BUILT_IN, Rule, no_facts, target_of
from dimwise.rules.values import AbstractValue, names_its_elements


def visit(
    runner: Runner, frame: Frame, op: Operation, demands: DemandSolver | None, inert: Callable[[Operation], bool]
) -> tuple[list[AbstractValue], bool]:
    """The results, and whether they depend on nothing but the op's key and operands, as far as its rule goes."""
    rule = runner.rule(op.key)
    if rule is not None and rule.shapes is no_facts and not (rule.flow or op.results or op.regions):
        return [], True  # A function may return thousands of values.
    operands, knowledge = runner.operands_of(frame, op), runner.knowledge
    follows_regions = bool(rule and rule.flow)
    # A rule may read other things into the same slot once it knows more, so that must not give the same symbol.
    context = OpContext(runner, frame, op, tuple([(v.dims is None, v.contents is None) for v in operands]))
    seen, facts = _apply(context, rule, operands, demands)
    if facts.unknowns and not (op.regions and follows_regions):
        # A rule's symbols go by their order. Once it asks for more or fewer, they stand for other things.
        asked = facts.unknowns, facts.stuck
        if runner.symbols.asked.setdefault((context.place, context.purpose), asked) != asked:
            seen, facts = _apply(OpContext(runner, frame, op, (context.purpose, asked)), rule, operands, demands)
    label = facts.unknown_op
    outcome = conclude(seen.results, facts, f"{label} has no rule" if label else _why(op, rule, facts))
    knowledge.commit(outcome.statements, op, frame)
    context.note(Effect.STUCK, facts.stuck)
    if facts.presumed:
        runner.findings.presumed.add(facts.presumed)
    if facts.unportable:
        runner.findings.unportable.setdefault(facts.unportable, op)
    if label:
        runner.findings.unknown_ops.setdefault(label, op)
    if label or (rule and rule.source != BUILT_IN and not rule.pure):
        # For all that is known, it tests the integers that it is given.
        context.note(Effect.MAY_STOP, any(value.contents is not None for value in operands))
    results = [knowledge.normal(value) for value in outcome.results]
    if op.regions and not follows_regions and not inert(op):
        _run_bodies(OpContext(runner, frame, op, "body"), rule, operands)
        # A rewrite casts an op's operands to fit its results, so those must not rest on a check in the op's own body.
        if context.assumes_preconditions:
            results = [knowledge.normal(value) for value in results]
    for i, declared in enumerate(op.key.result_types):
        if declared.width and results[i].contents is None and names_its_elements(declared, results[i].static_shape):
            why = f"{label} has no rule" if label else why_unknown(seen)
            results[i] = context.name_elements(results[i], declared, i, why)
    return results, not follows_regions and op not in frame.checks and bool(rule or label)


def run_rule(context: OpContext, rule: Rule, seen: Op, facts: Facts) -> None:
    if (through := rule.flow) is not None:
        attempt(lambda: through(seen, facts, OpFlow(context, facts)), seen, facts)
    elif (shapes := rule.shapes) is not None:
        attempt(lambda: shapes(seen, facts), seen, facts)


def _apply(
    context: OpContext, rule: Rule | None, operands: list[AbstractValue], demands: DemandSolver | None
) -> tuple[Op, Facts]:
    op, facts = context.op, Facts(context)
    seen = view(op.key, operands, op.key.result_types, op.regions)
    if demands is not None:
        facts.demands.final = demands.reader(op, seen)
    if rule is not None:
        try:
            run_rule(context, rule, seen, facts)
        except MalformedOp as error:
            error.op = error.op or op
            raise
        return seen, facts
    is_last = op in context.frame.function.body[-1].ops[-1:]
    if op.results or op.regions or not (is_last and context.runner.problem.registry.returns_operands(op.key)):
        facts.no_rule(target_of(op.key) or op.name)
    return seen, facts


def _why(op: Operation, rule: Rule | None, facts: Facts) -> str:
    if facts.undecided and rule is not None and rule.source != BUILT_IN:
        return f"the rule for {op.name} branches on a size that is not known; {USE_FORMULAS}"
    return f"{op.name} needs more to be known of its operands" if facts.stuck else f"{op.name} does not determine it"


def _run_bodies(context: OpContext, rule: Rule | None, operands: list[AbstractValue]) -> None:
    facts, frame = Facts(context), context.frame
    flow = OpFlow(context, facts)
    if rule is not None and (body := rule.body) is not None:
        seen = view(context.op.key, operands, (), context.op.regions)
        attempt(lambda: body(seen, facts, flow), seen, facts)
    for region in context.op.regions:
        if not flow.has_run(region):
            # It may be a graph region, where a use before the definition would see the value of an earlier visit.
            scopes.forget(frame, region)
            defined = (op.key.get("sym_name") for block in region for op in block.ops if "sym_name" in op.key.texts)
            context.runner.progress.hidden.update((frame.function, str(name)) for name in defined)
            flow.repeat(region)
