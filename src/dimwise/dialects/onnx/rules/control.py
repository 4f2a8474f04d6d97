"""If, Loop, Scan and SequenceMap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, repeat

from dimwise.algebra import (
    ONE,
    TRUE,
    ZERO,
    Cond,
    Expr,
    Symbol,
    SymbolKind,
    choice,
    implies,
    lift,
    maximum,
    minimum,
    substitute,
)
from dimwise.algebra.broadcasts import in_cases
from dimwise.algebra.cond import GE
from dimwise.dialects.onnx.node import Node, alike, axis_in, is_given, spellings
from dimwise.dialects.onnx.rules.sequences import give_items
from dimwise.ir.graph import Block, Region
from dimwise.rules.facts import Facts, Shape
from dimwise.rules.flow import Flow, Operands
from dimwise.rules.integers import truth
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import FlowRule, flow_rule, terminators
from dimwise.rules.values import AbstractValue, known

_ENDLESS = 1 << 62  # Exporters write a loop without a limit as one with a limit of 2**63 - 1.
_MOST_UNROLLED = 10_000  # ops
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


def _is_local(formula: Expr | Cond, iteration: Expr) -> bool:
    """Whether it has a symbol that was made in the loop, and so may be another number in each iteration."""
    start = min(symbol.place for symbol in iteration.symbols)
    return any(symbol.kind == SymbolKind.DATA and symbol.place >= start for symbol in formula.symbols)


def _seen_outside(facts: Facts, value: AbstractValue, iteration: Expr, runs: Cond = TRUE) -> list[Expr] | None:
    """The shape of what each iteration yields. Where none runs, onnxruntime has 0 for a size that is not constant."""

    def outside(size: Expr) -> Expr:
        if _is_local(size, iteration):
            return facts.unknown(_MAY_DIFFER)
        size = in_cases(size, facts.context.store.proves)
        return size if size.value is not None or facts.surely(runs) else choice(runs, size, facts.unknown(_MAY_DIFFER))

    return None if value.dims is None else [*map(outside, value.dims)]


def _repeat(flow: Flow, body: Region, count: Expr, arguments: Operands) -> tuple[Expr, list[AbstractValue]]:
    """The symbol for the number of an iteration, and what that yields."""
    index = [ZERO]

    def given(indices: list[Expr]) -> Operands:
        index[:] = indices
        return arguments

    yielded = flow.repeat(body, [count], given)
    return index[0], yielded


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


class _Loop:
    """The body takes the iteration, a condition and the carried values. It yields these but the first, and then the
    values to be stacked. `most` is None where there is no limit."""

    def __init__(self, node: Node, facts: Facts, flow: Flow) -> None:
        self.facts, self.flow, self.body, self.carried = facts, flow, node.regions[0], node.operands[2:]
        limit, condition = node.input(0), node.input(1)
        most = maximum(facts.scalar(limit), 0) if limit else None
        self.most = None if most is None or (most.value or 0) >= _ENDLESS else most
        self.enters = truth(facts.scalar(condition)) if condition else TRUE
        self.iteration: Expr | None = None

    def _argument(self, position: int, element: Expr) -> AbstractValue:
        return known([ONE] * len(self.body[0].types[position].shape or ()), [element])

    def any_count(self) -> Expr:
        count, runs = self.facts.unknown("it depends on when a loop stops"), self.enters
        if self.most is not None:
            self.facts.given(count <= self.most, "a loop stops at its limit")
            runs &= self.most >= 1
        self.facts.given(implies(runs, count >= 1) & implies(~runs, count == 0), "a loop that is entered runs once")
        return count

    def run(self, count: Expr) -> list[AbstractValue]:
        """The carried values after so many iterations."""

        def leading(iteration: Expr) -> list[AbstractValue]:
            self.iteration = iteration
            return [self._argument(0, iteration)]

        final = self.flow.counted_loop(self.body, [self._argument(1, ONE), *self.carried], count, leading)
        return final[1 : 1 + len(self.carried)]

    def counted(self, count: Expr, final: Sequence[AbstractValue]) -> Expr | None:
        """The count, if the condition is like `i + 1 < n` for a value `i` that grows by a fixed amount."""
        going, iteration = self.flow.trace(self.body[0].ops[-1].operands[0])[0], self.iteration
        if going is None or not going.contents or iteration is None or not isinstance(count.atom, Symbol):
            return None
        # What a value is after `count` iterations, it is at the start of the iteration with that number.
        during: dict[Symbol, Expr] = {}
        for name, first, last in zip(self.body[0].arguments[2:], self.carried, final, strict=False):
            current = self.flow.trace(name)[0]
            columns = [list(value.leaves()) if value else [] for value in (first.known, current, last)]
            for start, now, end in zip(*columns, strict=True) if len(set(map(len, columns))) == 1 else ():
                starts_right = substitute(end, {count.atom: ZERO}) is start
                if isinstance(now.atom, Symbol) and _is_local(now, iteration) and starts_right:
                    during[now.atom] = substitute(end, {count.atom: iteration})
        test = substitute(truth(going.contents[0]), during)
        step = next((-times for atom, times in test.expr.linear_atoms() if atom.expr is iteration), 0)
        if test.kind != GE or step <= 0 or _is_local(room := test.expr + iteration * step, iteration):
            return None
        until_false = maximum(in_cases(room) // step + 2, 1)
        return choice(self.enters, until_false if self.most is None else minimum(until_false, self.most), 0)

    def unrolled(self, count: int) -> Sequence[AbstractValue] | None:
        """For sequences, whose items induction does not follow."""
        values = [value.known or known() for value in self.carried]
        for number in range(count):
            arguments = [self._argument(0, lift(number)), self._argument(1, ONE), *values]
            index, yielded = _repeat(self.flow, self.body, ONE, arguments)
            values = [value.map(in_cases) for value in yielded[1 : 1 + len(values)]]
            formulas = [formula for value in values for formula in value.leaves()]
            if not values or any(value.dims is None for value in values) or any(_is_local(f, index) for f in formulas):
                return None
        return values


@_flow_rule("Loop")
def loop(node: Node, facts: Facts, flow: Flow) -> None:
    state = _Loop(node, facts, flow)
    is_counted = state.most is not None and _goes_on(node, flow, state.body[0])
    count = choice(state.enters, state.most, 0) if is_counted and state.most is not None else state.any_count()
    unrolled = None
    if any(value.items is not None for value in state.carried) and (times := facts.constant(count)) is not None:
        unrolled = state.unrolled(times) if times * len(state.body[0].ops) <= _MOST_UNROLLED else None
    final = state.run(count)
    if not is_counted and (exact := state.counted(count, final)) is not None:
        facts.given(count == exact, "a loop stops when its condition is false")
    take_results(node, facts, unrolled or final)
    stacked = state.body[0].ops[-1].operands[1 + len(state.carried) :]
    for result, name in zip(node.results[len(state.carried) :], stacked, strict=False):
        value, iteration = flow.trace(name)[0], state.iteration
        if (
            value
            and iteration is not None
            and (shape := _seen_outside(facts, value, iteration, count >= 1)) is not None
        ):
            facts.equal(result, [count, *shape])
        elif result.dims:
            facts.equal(result[0], count)


def _each_time(
    facts: Facts, flow: Flow, body: Region, count: Expr, shapes: Sequence[Value | Sequence[Expr]]
) -> list[list[Expr] | None]:
    """The shapes that the body yields, when it is run so many times on values of which only the shapes are known."""
    arguments = [known(s.dims, unranked=s.unranked) if isinstance(s, Value) else known(s) for s in shapes]
    index, yielded = _repeat(flow, body, count, arguments)
    return [_seen_outside(facts, value, index) for value in yielded]


def _keep_shape(facts: Facts, state: Value, result: Value, yielded: Sequence[Expr] | None, count: Expr) -> None:
    """Where the body declares a size of a state, onnxruntime lets the only iteration start from another."""
    reason, declared = "a state must keep its shape", result.type and result.type.shape
    final: Shape = state
    if declared and state.ranked and state.rank == len(declared):
        final = [size if fixed is None else lift(fixed) for size, fixed in zip(state, declared, strict=True)]
        facts.require((count == 1) | alike(state, final), reason)
    if is_given(result):
        facts.equal(result, final, reason)
    if yielded is not None and state.ranked and len(yielded) == state.rank:
        for size, other in zip(yielded, final, strict=True):
            facts.require(implies(count >= 1, size == other), reason)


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
    # In opset 8, onnxruntime gives the outputs the body's declared shapes if it never runs, whatever the inputs are.
    if batched and not facts.presumes(count * batch[0] >= 1, "the inputs of a Scan fit its body even if it never runs"):
        for position, result in enumerate(node.results):
            leading = batch if position < len(states) else (*batch, count)
            if result.ranked:
                facts.equal(result[: len(leading)], leading)
        return
    runs = maximum(count, 1) if batched else count
    yielded = _each_time(facts, flow, body, runs, [*(x[1:] if batched else x for x in states), *slices])
    for state, result, shape in zip(states, node.results, chain(yielded, repeat(None)), strict=False):
        _keep_shape(facts, state, result, shape and [*batch, *shape], runs)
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
