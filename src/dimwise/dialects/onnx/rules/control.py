"""If, Loop, Scan and SequenceMap."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import ONE, TRUE, Cond, Expr, SymbolKind, choice, implies, lift, maximum
from dimwise.algebra.broadcasts import in_cases
from dimwise.dialects.onnx.node import Node, axis_in, is_given, spellings
from dimwise.dialects.onnx.rules.sequences import give_items
from dimwise.ir.graph import Block, Region
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import truth
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import FlowRule, flow_rule, terminators
from dimwise.rules.values import AbstractValue, known, scalar

_ENDLESS = 1 << 62  # Exporters write a loop without a limit as one with a limit of 2**63 - 1.
_MAY_DIFFER = "it depends on what happens in a loop"

terminators("onnx.Yield", "onnx.Return")


def _flow_rule(op_type: str) -> Callable[[Callable[[Node, Facts, Flow], None]], FlowRule]:
    return lambda rule: flow_rule(*spellings(op_type))(lambda op, facts, flow: rule(Node(op), facts, flow))


def branches(op_name: str) -> tuple[int, int]:
    """The positions of the regions for true and for false. iree-import-onnx sorts them by their names."""
    return (1, 0) if op_name == "torch.operator" else (0, 1)


@_flow_rule("If")
def if_(node: Node, facts: Facts, flow: Flow) -> None:
    test, (then, otherwise) = truth(facts.scalar(node.operand)), branches(node.name)
    take_results(node, facts, flow.branch([(test, node.regions[then]), (~test, node.regions[otherwise])]))


def _seen_outside(facts: Facts, value: AbstractValue, iteration: Expr, runs: Cond = TRUE) -> list[Expr] | None:
    """The shape of what each iteration yields. Where none runs, onnxruntime has 0 for a size that is not constant."""

    def outside(size: Expr) -> Expr:
        start = min(symbol.place for symbol in iteration.symbols)
        if any(symbol.kind == SymbolKind.DATA and symbol.place >= start for symbol in size.symbols):
            return facts.unknown(_MAY_DIFFER)
        size = in_cases(size, facts.context.store.proves)
        return size if size.value is not None or facts.surely(runs) else choice(runs, size, facts.unknown(_MAY_DIFFER))

    return None if value.dims is None else [*map(outside, value.dims)]


def _goes_on(node: Node, flow: Flow, body: Block) -> bool:
    """Whether the body yields true whenever it is given true, so that only the limit ends the loop."""
    name, inside = body.ops[-1].operands[0], {name for op in body.ops for name in op.results}
    while name != body.arguments[1] and name != flow.operand_names()[1]:
        value, maker = flow.trace(name)
        if maker is None or name not in inside:
            return name not in body.arguments and value is not None and value.constant == [1]
        made = Node(Op(maker.key, [], []))
        if made.op_type == "Constant":
            return getattr(made.attr("value", None), "values", None) == [1]
        if made.op_type not in ("Identity", "Cast") or maker.key.operand_types[0].width != 1:
            return False
        name = maker.operands[0]
    return True


def _iterations(node: Node, facts: Facts, flow: Flow) -> Expr:
    limit, condition = node.input(0), node.input(1)
    most = maximum(facts.scalar(limit), 0) if limit else None
    if most is not None and (most.value or 0) >= _ENDLESS:
        most = None
    enters = truth(facts.scalar(condition)) if condition else TRUE
    if most is not None and _goes_on(node, flow, node.regions[0][0]):
        return choice(enters, most, 0)
    further = facts.unknown("it depends on when a loop stops")
    if most is not None:
        facts.given(further < maximum(most, 1), "a loop stops at its limit")
        enters &= most >= 1
    return choice(enters, further + 1, 0)


@_flow_rule("Loop")
def loop(node: Node, facts: Facts, flow: Flow) -> None:
    """The body takes the iteration, a condition and the carried values. It yields these but the first, and then the
    values to be stacked."""
    (body,), carried, count = node.regions, node.operands[2:], _iterations(node, facts, flow)
    numbers: list[Expr] = []

    def leading(iteration: Expr) -> list[AbstractValue]:
        numbers.append(iteration)
        return [known([ONE] * len(body[0].types[0].shape or ()), [iteration])]

    condition = node.input(1) or scalar(ONE)
    final = flow.counted_loop(body, [condition, *carried], count, leading)
    take_results(node, facts, final[1 : 1 + len(carried)])
    for result, name in zip(node.results[len(carried) :], body[0].ops[-1].operands[1 + len(carried) :], strict=False):
        value = flow.trace(name)[0] if numbers else None
        if value is not None and (shape := _seen_outside(facts, value, numbers[0], count >= 1)) is not None:
            facts.equal(result, [count, *shape])
        elif result.ranked and result.rank:
            facts.equal(result[0], count)


def _each_time(
    facts: Facts, flow: Flow, body: Region, count: Expr, shapes: Sequence[Value | Sequence[Expr]]
) -> list[list[Expr] | None]:
    """The shapes that the body yields, when it is run so many times on values of which only the shapes are known."""
    numbers: list[Expr] = []

    def arguments(indices: list[Expr]) -> list[AbstractValue]:
        numbers.extend(indices)
        return [known(s.dims, unranked=s.unranked) if isinstance(s, Value) else known(s) for s in shapes]

    return [_seen_outside(facts, value, numbers[0]) for value in flow.repeat(body, [count], arguments)]


@_flow_rule("Scan")
def scan(node: Node, facts: Facts, flow: Flow) -> None:
    """In opset 8 the first input holds the lengths, and every other value has a batch as its first dimension."""
    (body,), scanned = node.regions, node.int("num_scan_inputs")
    batched = len(node.operands) - len(body[0].arguments)
    states, inputs = node.operands[batched:-scanned], node.operands[-scanned:]
    batch = inputs[0][:batched]
    listed = node.ints("scan_input_axes", ()) or [batched] * scanned
    axes = [axis_in(facts, axis, x.rank) for axis, x in zip(listed, inputs, strict=True)]
    count = inputs[0][axes[0]]
    for x, axis in zip(inputs, axes, strict=True):
        facts.equal(x[axis], count, "the scanned inputs must be equally long")
    for x in node.operands[batched:] if batched else ():
        facts.equal(x[:1], batch, "the inputs must have one batch")
    slices = [x.without(axis)[batched:] for x, axis in zip(inputs, axes, strict=True)]
    node.give(facts, *states)
    yielded = _each_time(facts, flow, body, count, [*(x[1:] if batched else x for x in states), *slices])
    for state, shape in zip(states, yielded, strict=False):
        if shape is not None and state.ranked and len(shape) == state.rank - batched:
            for before, after in zip(state[batched:], shape, strict=True):
                facts.require(implies(count >= 1, before == after), "a state must keep its shape")
    places = node.ints("scan_output_axes", ()) or [0] * len(node.results)
    for result, shape, place in zip(node.results[len(states) :], yielded[len(states) :], places, strict=False):
        if shape is not None and is_given(result):
            shape.insert(axis_in(facts, place, len(shape) + 1), count)
            facts.equal(result, [*batch, *shape])


@_flow_rule("SequenceMap")
def sequence_map(node: Node, facts: Facts, flow: Flow) -> None:
    (body,), first = node.regions, node.operand.items
    if first is not None and all(x.shaped or len(x.items or ()) == len(first) for x in node.operands):
        rows = []
        for i in range(len(first)):
            arguments = [Value(*x.items[i]) if x.items else x for x in node.operands]
            rows.append(_each_time(facts, flow, body, lift(1), arguments))
        for position, result in enumerate(node.results):
            shapes = [shape for row in rows if position < len(row) and (shape := row[position]) is not None]
            if len(shapes) == len(first):
                give_items(result, shapes)
    # What is left on record of the body's values must hold for every item.
    flow.repeat(body)
