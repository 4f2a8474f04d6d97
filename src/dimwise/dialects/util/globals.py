"""What a load gives. A mutable global has just the sizes of its type."""

from __future__ import annotations

from dimwise.ir.attributes import Dense, SymbolRef
from dimwise.ir.types import element_count
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import constant_contents
from dimwise.rules.op import Op, Value
from dimwise.rules.values import MAX_CONTENTS, AbstractValue


def from_attribute(facts: Facts, result: Value, value: object) -> None:
    """The result is this constant, whose type may have sizes that the result's leaves out."""
    if isinstance(value, Dense):
        facts.equal(result, [size or 0 for size in value.type.shape or ()], "a constant has the shape of its value")
    constant_contents(facts, result, value)


def load(op: Op, facts: Facts, flow: Flow) -> None:
    """An immutable global gets its value once: from its attribute, or from an initializer."""
    definition, declared = flow.definition(op.attr("global")), op.key.result_types[0]
    if definition is None or definition.get("is_mutable"):
        return None
    if "initial_value" in definition.texts:
        return from_attribute(facts, op.result, definition.get("initial_value"))
    count = element_count(declared.shape)
    may_tell = count is None or (declared.width and count <= MAX_CONTENTS)  # Most are weights, which tell nothing.
    if may_tell and (stored := _initialized(flow, op.attr("global"))) and stored.static_shape is not None:
        facts.rank(op.result, len(stored.static_shape))
        for size, constant in zip(op.result, stored.static_shape, strict=True):
            if constant is not None:
                facts.equal(size, constant, "a global has the shape of what its initializer stores")
        facts.contents(op.result, stored.constant)
    return None


def _initialized(flow: Flow, symbol: SymbolRef) -> AbstractValue | None:
    """What the global's only store writes, if that is sure to run."""
    members = flow.enclosing().scope.regions[0][0].ops
    stores = [
        (member, op)
        for member in members
        for op in member.walk()
        if op.name in ("util.global.store", "util.global.address") and op.key.get("global").path == symbol.path
    ]
    match stores:
        case [(member, store)] if member.name == "util.initializer" and store in member.regions[0][0].ops:
            return flow.run_alone(member).get(store.operands[0]) if store.operands else None
    return None
