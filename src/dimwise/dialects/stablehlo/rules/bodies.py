"""The few reductions whose bodies matter. A rule that reads a body is not remembered, so the rest must not."""

from __future__ import annotations

from dataclasses import replace

from dimwise.algebra import ONE, Expr
from dimwise.dialects.stablehlo.rules.arithmetic import CONTENTS
from dimwise.dialects.stablehlo.rules.common import twins
from dimwise.dialects.stablehlo.rules.reductions import reduce
from dimwise.dialects.stablehlo.rules.windows import reduce_window
from dimwise.ir.graph import OpKey, Region
from dimwise.ir.types import Type, element_count
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import Rule, adapts
from dimwise.rules.tables import Cell, Index, fill, table
from dimwise.rules.values import MAX_CONTENTS, known, scalar, value_range

_IDEMPOTENT = ("and", "or", "maximum", "minimum")


def _neutral(kind: str, declared: Type) -> int | None:
    """For the ops that are indifferent to the order of a reduction, the value that changes nothing."""
    low, high = value_range(declared)
    all_ones = high if declared.unsigned else -1
    return {"add": 0, "xor": 0, "or": 0, "multiply": 1, "and": all_ones, "maximum": low, "minimum": high}.get(kind)


@adapts(*twins("reduce reduce_window"))
def _reads_body(rule: Rule, op_key: OpKey) -> Rule:
    types = op_key.operand_types
    if any(initial.shape for initial in types[len(types) // 2 :]):
        return replace(rule, flow=_on_slices)
    if op_key.name.endswith(".reduce") and len(types) == 2 and types[0].width:
        count = element_count(types[0].shape)
        return replace(rule, flow=_fold) if count is None or count <= MAX_CONTENTS else rule
    return rule


def _on_slices(op: Op, facts: Facts, flow: Flow) -> None:
    """The body takes tensors that are not scalars, and so fixes the shape of the initial values."""
    (reduce if op.name.endswith(".reduce") else reduce_window)(op, facts)
    if op.regions:
        flow.run(op.regions[0], [known(initial.shape) for initial in op.operands[len(op.results) :]] * 2)


def _combiner(body: Region) -> OpKey | None:
    """The op of a body that only applies it to its two arguments."""
    step = body[0].sole_step(body[0].arguments) if len(body) == 1 else None
    return step if step and step.name.startswith(("stablehlo.", "mhlo.")) else None


def _fold(op: Op, facts: Facts, flow: Flow) -> None:
    """The value of a reduction over a few integers, such as the product of a shape."""
    reduce(op, facts)
    if not op.regions:
        return
    flow.repeat(op.regions[0])
    step, cells, initial = _combiner(op.regions[0]), table(facts, op.operand), op.operands[1].contents
    if step is None or cells is None or not initial or op.result.element != op.operand.element:
        return
    kind, declared, axes = step.name.partition(".")[2], step.result_types[0], op.ints("dimensions")
    if not declared.width or (neutral := _neutral(kind, declared)) is None:
        return

    def combined(a: Expr, b: Expr) -> Expr | None:
        result = Value(declared, None, (0,))
        CONTENTS[kind](Op(step, [Value(declared, scalar(a)), Value(declared, scalar(b))], [result]), facts)
        return result.contents[0] if result.contents else None

    def cell_at(index: Index) -> Cell | None:
        places = (at for at in cells.indices() if tuple(i for axis, i in enumerate(at) if axis not in axes) == index)
        value, *rest = [cells[at][0] for at in places] or initial
        for element in rest:
            if (joined := combined(value, element)) is None:
                return None
            value = joined
        if initial[0].value == neutral:
            return value, ONE
        # The initial value is used any number of times. Over a single element, XLA does not use it at all.
        once = combined(value, initial[0]) if kind in _IDEMPOTENT else None
        return (value, ONE) if once is not None and facts.surely(once == value) else None

    fill(facts, op.result, cell_at)
