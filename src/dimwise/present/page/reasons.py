"""What an op's rule says, in the rule's own words. The rule is run once more, and nothing that it says is kept."""

from __future__ import annotations

from contextlib import suppress

from dimwise.algebra import FALSE, TRUE, Cond, SymbolKind, TooLarge, map_exprs
from dimwise.errors import Error
from dimwise.ir.graph import Operation
from dimwise.present.wording import clipped, listed
from dimwise.results.records import Frame
from dimwise.results.signature import Signature
from dimwise.results.walk import value_of
from dimwise.rules.apply import attempt, view
from dimwise.rules.facts import Context, Facts, Shape, Size
from dimwise.rules.registry import BUILT_IN

Reason = tuple[str, str]  # the words, and what they come to here
_MAX_REASONS = 10


class _Listener(Facts):
    """`axes` holds each reason for an equality, with the axes of the results that it settled."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.axes: dict[str, set[int]] = {}

    def equal(self, left: Size | Shape, right: Size | Shape, reason: str = "") -> None:
        count = len(self.bound)
        super().equal(left, right, reason)
        axes = {symbol.place[-1] for symbol in list(self.bound)[count:]}
        if reason or axes:
            self.axes.setdefault(reason or "the result's size follows from the operands", set()).update(axes)


def reasons(signature: Signature, frame: Frame, op: Operation) -> list[Reason]:
    solution = signature.solution
    rule = solution.rule(op.key)
    if rule is None:
        return [("there is no rule for this op, so only its declared types are known", "")] if op.results else []
    found = [] if rule.source == BUILT_IN else [("the rule comes from", clipped(rule.source))]
    if rule.flow is not None or (shapes := rule.shapes) is None:
        inside = "function that it calls" if op in frame.callees else "regions"
        return [*found, (f"the results come from the {inside}", "")] if op in frame.callees or op.regions else found
    operands = [value_of(frame, *pair) for pair in zip(op.operands, op.key.operand_types, strict=True)]
    given = [solution.normal(value) for value in operands if value is not None]
    if len(given) < len(operands):
        return found
    facts = _Listener(solution.onlooker(frame, op))
    seen = view(op.key, given, op.key.result_types, op.regions)
    said: dict[str, dict[str, None]] = {}
    with suppress(Error, TooLarge):
        attempt(lambda: shapes(seen, facts), seen, facts)
        for reason, axes in facts.axes.items():
            sets = f"gives dimension{'s' * (len(axes) > 1)} {listed([*map(str, sorted(axes))])}" if axes else ""
            said[reason] = {sets: None}
        for statement in facts.statements:
            said.setdefault(statement.reason, {})[_shown(signature, facts.resolve_cond(statement.condition))] = None
    if any(value.contents is not None and value.dims is not None for value in seen.results):
        said["the result's elements are followed too, since they may be sizes"] = {}
    found += [(clipped(reason, 300), clipped("; ".join(filter(None, parts)), 300)) for reason, parts in said.items()]
    return found[:_MAX_REASONS]


def _shown(signature: Signature, condition: Cond) -> str:
    final = map_exprs(condition, signature.formula)
    if final is FALSE:
        return "this does not hold here"
    return (
        ""
        if final is TRUE or any(symbol.kind == SymbolKind.DATA for symbol in final.symbols)
        else signature.show(final)
    )
