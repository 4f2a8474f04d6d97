"""When each buffer is live, if the ops run one at a time in the order of the text, with calls inlined.

- The entry's arguments are live throughout, even if they are donated.
- A result is live from its op to its last use, so an op's operands and results are live together.
- What a loop or a branch uses from outside is live until that op ends.
- What a loop carries is a new buffer, unless the loop passes it on unchanged.
- A branch's values count only at sizes that can take it. A loop body's count even where it has no iteration.
- Tuples, casts, barriers and memref views share their operand's buffer. Every other result has its own, even a reshape,
  a constant or a `tensor.empty`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dimwise.algebra import FALSE, TRUE, ZERO, indicator
from dimwise.costs.devices import Resharded, placement
from dimwise.costs.hooks import Role, role_of
from dimwise.costs.quantities import Quantity, multiply
from dimwise.costs.sizing import Sizing
from dimwise.errors import InputError
from dimwise.ir.cfg import BlockGraph
from dimwise.ir.graph import Block, Operation, Region
from dimwise.ir.types import Type
from dimwise.results.records import Frame, Runs
from dimwise.results.requirements import on_inputs
from dimwise.results.walk import is_plain_call, value_of
from dimwise.rules.registry import BUILT_IN, Rule
from dimwise.rules.values import AbstractValue

Held = tuple[int, ...]  # the buffers of a value: one, or for a tuple one for each member
NOTHING = 0  # the buffer of whatever takes no memory
_MAX_OPS = 2_000_000


class _View(tuple[int, ...]):
    """The buffers of a memref that shows part of them."""


def _width(declared: Type) -> int:
    return sum(map(_width, declared.parts)) if declared.kind == "tuple" or declared.parts else 1


def _inlined_ops(frame: Frame, counted: dict[Frame, int]) -> int:
    if frame not in counted:
        own = sum(1 for _ in frame.function.op.walk())
        counted[frame] = own + sum([_inlined_ops(callee, counted) for callee in frame.callees.values()])
    return counted[frame]


def refuse_if_too_large(root: Frame) -> None:
    if _inlined_ops(root, {}) > _MAX_OPS:
        raise InputError(f"with its calls inlined the program has over {_MAX_OPS:,} ops, the limit for costs")


def is_understood(rule: Rule | None) -> bool:
    """A call that is not followed may give new buffers, as may an op without a rule."""
    return rule is not None and rule.flow is None and rule.source == BUILT_IN


class Owner(NamedTuple):
    """The value that a buffer was made for. The entry's arguments have no op."""

    frame: Frame
    op: Operation | None
    name: str
    value: AbstractValue
    type: Type


class Lifetimes:
    """Buffer `i` has `sizes[kinds[i]]` bytes, and is live from step `births[i]` to step `deaths[i]`.

    With `whole`, a body that is written for one device counts once for each device that runs it.

    Attributes:
        steps: the op at each step. An op with regions has a step before them and one after.
        calls: each call that was inlined, with its first step and the one after its last. Outer calls come last.
    """

    def __init__(self, sizing: Sizing, root: Frame, resharded: Resharded, whole: bool = False) -> None:
        self._resharded = resharded
        self._sizing, self._solution, self._root, self._whole = sizing, sizing.signature.solution, root, whole
        self.steps: list[tuple[Frame, Operation]] = [(root, root.function.op)]
        self.calls: list[tuple[Frame, Operation, int, int]] = []
        self.sizes: list[Quantity] = [ZERO]
        self.kinds, self.births, self.deaths = [0], [0], [0]
        self.owners: dict[int, Owner] = {}
        self._kinds: dict[tuple[object, ...], int] = {}
        self._numbers: dict[Quantity, int] = {ZERO: 0}
        self._guard, self._copies = TRUE, 1
        self._sure = True  # whether the guard is enough to get here
        self._escaped: list[Held] = []
        self._holds: list[tuple[int, set[int]]] = []
        block = root.function.body[0]
        arguments = [
            self._new(root, None, *pair) for pair in zip(block.arguments, root.function.interface.inputs, strict=True)
        ]
        self._run(arguments)

    def _run(self, arguments: list[Held]) -> None:
        results = self._function(self._root, arguments)
        for held in (*arguments, *results, *self._escaped):
            self._use(held)

    def _function(self, frame: Frame, arguments: Sequence[Held]) -> list[Held]:
        body, names = frame.function.body, dict[str, Held]()
        for name, held in zip(body[0].arguments, arguments, strict=True):
            self._bind(frame, names, name, held)
        if len(body) == 1:
            return self._block(frame, body[0], names)
        self._blocks(frame, body, names)
        results = zip(frame.results, frame.function.interface.results, strict=True)
        return [self._allocate(frame, body[-1].ops[-1], "", *pair) for pair in results]

    def _blocks(self, frame: Frame, region: Region, names: dict[str, Held]) -> None:
        graph = BlockGraph(region)
        kept: set[int] = set()
        sure = self._sure
        for block in graph.order:
            self._sure = sure and block is region[0]
            start = self._step(frame, block.ops[0])
            for name, declared in zip(block.arguments, block.types, strict=True):
                if name not in names:
                    names[name] = self._new(frame, block.ops[0], name, declared)
            with self._holding(start, kept if block in graph.in_cycle else None):
                self._pass_on(self._block(frame, block, names))
        self._sure = sure
        self._step(frame, graph.order[-1].ops[-1])
        self._use(tuple(kept))

    def _pass_on(self, operands: list[Held]) -> None:
        """What a yield or jump passes on counts as a new buffer. A view also keeps its own, to the end."""
        self._escaped += [held for held in operands if isinstance(held, _View)]

    def _block(self, frame: Frame, block: Block, names: dict[str, Held]) -> list[Held]:
        """Returns the operands of the last op."""
        operands: list[Held] = []
        for op in block.ops:
            operands = [names.get(name, (NOTHING,)) for name in op.operands]
            if pieces := self._resharded.get((frame, op)):
                operands = [self._reshard(frame, op, i, held, pieces.get(i)) for i, held in enumerate(operands)]
            if op in frame.callees and is_plain_call(frame, op):
                start = len(self.steps)
                results: Sequence[Held] = self._function(frame.callees[op], operands)
                self.calls.append((frame, op, start, len(self.steps)))
            else:
                results = self._op(frame, op, operands, names)
            if pieces:
                numbered = enumerate(results, len(operands))
                results = [self._reshard(frame, op, i, held, pieces.get(i)) for i, held in numbered]
            for name, held in zip(op.results, results, strict=True):
                self._bind(frame, names, name, held)
        return operands

    def _reshard(self, frame: Frame, op: Operation, position: int, held: Held, piece: AbstractValue | None) -> Held:
        return held if piece is None else self._exchange(frame, op, [*op.operands, *op.results][position], held, piece)

    def _exchange(self, frame: Frame, op: Operation, name: str, held: Held, piece: AbstractValue) -> Held:
        """What this device has of a value once the devices have passed their pieces around."""
        self._step(frame, op)
        self._use(held)
        return self._allocate(frame, op, name, piece, frame.function.definitions[name].type)

    def _bind(self, frame: Frame, names: dict[str, Held], name: str, held: Held) -> None:
        names[name] = held

    def _op(self, frame: Frame, op: Operation, operands: list[Held], names: dict[str, Held]) -> Sequence[Held]:
        self._step(frame, op)
        for held in operands:
            self._use(held)
        rule = self._solution.rule(op.key)
        if op.regions and (rule is None or rule.flow is not None) and role_of(op) is not Role.KERNEL:
            return self._regions(frame, op, operands, names)
        # A body that works on single elements is part of its op.
        for inner in op.walk() if op.regions else ():
            for name in inner.operands:
                self._use(names.get(name, ()))
        shared = _aliases(op, operands) if op.results and not op.regions and is_understood(rule) else {}
        return [
            shared.get(i) or self._new(frame, op, name, op.key.result_types[i]) for i, name in enumerate(op.results)
        ]

    def _regions(self, frame: Frame, op: Operation, operands: list[Held], names: dict[str, Held]) -> list[Held]:
        """What a loop carries comes last among its operands, arguments, yields and results."""
        count, outside = len(op.results), (self._guard, self._sure, self._copies)
        unchanged = {i: operands[i] for i in range(-count, 0) if _carried_unchanged(op, i)}
        carried = dict(enumerate(operands, -len(operands)))
        self._copies *= placement(self._solution.problem.table, frame.function, op).copies if self._whole else 1
        kept: set[int] = set()
        with self._holding(len(self.steps), kept):
            for region in filter(None, op.regions):
                runs, first = frame.runs.get(region[0]), region[0]
                guard = self._sizing.condition(runs.guard) if runs else TRUE
                self._guard = outside[0] & on_inputs(guard)
                self._sure = outside[1] and runs is not None and not runs.counts
                self._sure &= not self._sizing.upper_bounds.data(guard)
                if self._guard is FALSE:
                    continue
                self._step(frame, op)
                for i, (name, declared) in enumerate(zip(first.arguments, first.types, strict=True), -len(first.types)):
                    source = carried.get(i, ())
                    carried[i] = names[name] = unchanged.get(i) or self._enter(frame, op, name, declared, source, runs)
                if len(region) == 1:
                    self._pass_on(yields := self._block(frame, first, names))
                    carried |= self._leave(carried, [] if _only_tests(op, region) else yields, first)
                else:
                    self._blocks(frame, region, names)
        self._guard, self._sure, self._copies = outside
        self._step(frame, op)
        self._use(tuple(kept))
        return [
            unchanged.get(i) or self._enter(frame, op, name, declared, carried.get(i, ()), None)
            for i, (name, declared) in enumerate(zip(op.results, op.key.result_types, strict=True), -count)
        ]

    def _enter(self, frame: Frame, op: Operation, name: str, declared: Type, source: Held, runs: Runs | None) -> Held:
        """The buffer of a region's argument, or of a result of its op, which gets its value from `source`."""
        return self._new(frame, op, name, declared)

    def _leave(self, carried: dict[int, Held], yields: list[Held], block: Block) -> dict[int, Held]:
        """What a region's yields change of what is carried."""
        return {}

    @contextmanager
    def _holding(self, start: int, kept: set[int] | None) -> Iterator[None]:
        """Gathers in `kept` the buffers from before `start` that are used inside: the next iteration needs them."""
        self._holds += [] if kept is None else [(start, kept)]
        yield
        if kept is not None:
            self._holds.pop()

    def _step(self, frame: Frame, op: Operation) -> int:
        self.steps.append((frame, op))
        return len(self.steps) - 1

    def _use(self, held: Held) -> None:
        now = len(self.steps) - 1
        for buffer in held:
            self.deaths[buffer] = now
            if self._holds and self.births[buffer] < self._holds[-1][0]:
                self._holds[-1][1].add(buffer)

    def _new(self, frame: Frame, op: Operation | None, name: str, declared: Type) -> Held:
        return self._allocate(frame, op, name, value_of(frame, name, declared), declared)

    def _allocate(
        self, frame: Frame, op: Operation | None, name: str, value: AbstractValue | None, declared: Type
    ) -> Held:
        if declared.parts:
            members = value.parts if value is not None and value.parts else [None] * len(declared.parts)
            pairs = zip(members, declared.parts, strict=True)
            return tuple(buffer for pair in pairs for buffer in self._allocate(frame, op, name, *pair))
        if value is None or not (kind := self._kind(value, declared, op)):
            return (NOTHING,) * _width(declared)
        self.owners[len(self.kinds)] = Owner(frame, op, name, value, declared)
        self.kinds.append(kind)
        self.births.append(len(self.steps) - 1)
        self.deaths.append(len(self.steps) - 1)
        return (len(self.kinds) - 1,)

    def _kind(self, value: AbstractValue | None, declared: Type, op: Operation | None) -> int:
        key = (value, declared, self._guard, self._sure, self._copies)
        if key not in self._kinds:
            size = None if value is None else self._sizing.bytes_of(value, declared, op, self._sure)
            if size is not None and (self._guard is not TRUE or self._copies > 1):
                size = multiply([size, indicator(self._guard), self._copies])
            self._kinds[key] = 0 if size is None else self._number(size)
        return self._kinds[key]

    def _number(self, size: Quantity) -> int:
        if size not in self._numbers:
            self._numbers[size] = len(self.sizes)
            self.sizes.append(size)
        return self._numbers[size]


def _aliases(op: Operation, operands: list[Held]) -> dict[int, Held]:
    """The results that are no new buffers."""
    role, op_key = role_of(op), op.key
    if role is Role.RENAME:
        return dict(enumerate(operands))
    if role is Role.TUPLE:
        return {0: sum(operands, ())}
    if role is Role.MEMBER:
        start = sum(map(_width, op_key.operand_types[0].parts[: op_key.get("index")]))
        return {0: operands[0][start : start + _width(op_key.result_types[0])]}
    if not op_key.result_types or op_key.result_types[0].kind != "memref" or role is Role.COPY:
        return {}
    viewed = sum((held for held, of in zip(operands, op_key.operand_types, strict=True) if of.kind == "memref"), ())
    return {0: _View(viewed)} if viewed else {}


def _only_tests(op: Operation, region: Region) -> bool:
    """Whether it is a loop's test that gives its verdict alone, and passes nothing on."""
    block = region[0]
    return region is not op.regions[-1] and bool(block.arguments) and len(block.ops[-1].operands) <= len(op.results)


def _carried_unchanged(op: Operation, index: int) -> bool:
    """`index` counts from the end, where a loop has its carried operands, arguments, yields and results."""
    if len(op.operands) < len(op.results) or any(len(region) != 1 or not region[0].ops for region in op.regions):
        return False
    for region in op.regions:
        arguments, yields = region[0].arguments, region[0].ops[-1].operands
        if len(arguments) < len(op.results):
            return False
        if not _only_tests(op, region) and (len(yields) < len(op.results) or yields[index] != arguments[index]):
            return False
    return True
