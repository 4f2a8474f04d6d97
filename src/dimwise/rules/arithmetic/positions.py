"""Tensors that count, such as `arange(s) + past`: an element follows from its position, however long the tensor is.

Nothing is stored for them. One element is traced back on demand, through the ops that have a `position_rules` entry.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dimwise.algebra import FALSE, ONE, TRUE, ZERO, Cond, Expr, SymbolKind, TooLarge, choice, indicator, lift, minimum
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Block, Operation
from dimwise.ir.types import Type
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import target_of
from dimwise.rules.values import AbstractValue, known

Point = Sequence[Expr]
Trace = Callable[[str], tuple[AbstractValue | None, Operation | None]]  # as `Flow.trace`
Fit = Callable[[Expr, Type], Expr | None]  # what an integer of the type holds when it is given the value


class NotCounted(Exception):
    """The element does not follow from its position."""


class Element:
    """The element at `point` of result number `result`. The values of `op` have their shapes."""

    def __init__(self, tracer: Tracer, maker: Operation, op: Op, result: int, point: Point) -> None:
        self.tracer, self._maker, self.op, self.result, self.point = tracer, maker, op, result, point

    def operand(self, position: int, point: Point | None = None) -> Expr:
        """An element of an operand: by default, the one that NumPy's broadcasting puts here. A boolean is 0 or 1."""
        if point is None:
            rank = len(self.point)
            return self.broadcast(position, range(rank - self.op.operands[position].rank, rank))
        return self.tracer.element(self._maker.operands[position], self._maker.key.operand_types[position], point)

    def broadcast(self, position: int, axes: Sequence[int]) -> Expr:
        """The same, for an operand whose dimensions go to these of the result."""
        point, sizes = self.point, self.op.results[self.result]
        source = [
            ZERO if size is ONE else point[axis] if size is sizes[axis] else minimum(point[axis], size - 1)
            for size, axis in zip(self.op.operands[position], axes, strict=True)
        ]
        return self.operand(position, source)

    def items(self, position: int) -> Element:
        """The same element, as if the items of a list were the op's operands."""
        maker = self.tracer.list_maker(self._maker, position)
        op = Op(self.op.key, self.tracer.view(maker).operands, self.op.results)
        return Element(self.tracer, maker, op, self.result, self.point)

    def fitted(self, value: Expr) -> Expr:
        """As the result's type holds it."""
        declared = self.op.key.result_types[self.result]
        if not is_wide(declared) or (held := self.tracer.fit(value, declared)) is None:
            raise NotCounted
        return held


PositionRule = Callable[[Element], Expr]
position_rules = Hook[PositionRule]("lookups")
makes_list = Hook[bool]("lookups")  # It gives a list of its operands.


def is_wide(declared: Type | None) -> bool:
    """Narrow and unsigned integers wrap too readily to be followed."""
    return declared is not None and declared.width >= 32 and not declared.unsigned


@dataclass
class Budget:
    """How many more ops may be looked at."""

    left: int

    def spend(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise NotCounted


class Tracer:
    """Finds elements among the values that `trace` can see."""

    indices: Point = ()  # those of the loop nest, inside a body

    def __init__(self, trace: Trace, fit: Fit, budget: Budget) -> None:
        self.trace, self.fit, self.budget = trace, fit, budget
        self._found: dict[tuple[object, ...], Expr] = {}

    def find(self, name: str, declared: Type, point: Point) -> Expr | None:
        """The element at a point that lies inside the value."""
        try:
            return self.element(name, declared, point)
        except (NotCounted, RankUnknown, TooLarge):
            return None

    def element(self, name: str, declared: Type, point: Point) -> Expr:
        if not is_wide(declared) and declared.width != 1:
            raise NotCounted
        key = (name, *(index.key for index in point))
        if key not in self._found:
            value = self.trace(name)[0]
            listed = _listed(value, point) if value is not None else None
            # The elements of a small tensor get symbols of their own, which would hide that they count.
            if listed is None or any(symbol.kind == SymbolKind.DATA for symbol in listed.symbols):
                try:
                    listed = self.computed(name, declared, point)
                except (NotCounted, RankUnknown):
                    if listed is None:
                        raise
            self._found[key] = listed
        return self._found[key]

    def computed(self, name: str, declared: Type, point: Point) -> Expr:
        maker = self.trace(name)[1]
        rule = None if maker is None else position_rules.find(maker.name, target_of(maker.key))
        if maker is None or rule is None:
            raise NotCounted
        self.budget.spend()
        return rule(Element(self, maker, self.view(maker), maker.results.index(name), point))

    def list_maker(self, op: Operation, position: int) -> Operation:
        """The op whose operands are the items of this operand."""
        value, maker = self.trace(op.operands[position])
        if value is None or maker is None or value.items is None or not makes_list.find(maker.name):
            raise NotCounted
        return maker

    def view(self, op: Operation) -> Op:
        def value(name: str, declared: Type) -> Value:
            given = self.trace(name)[0]
            if given is None and declared.dynamic:
                raise NotCounted
            return Value(declared, given or known([lift(size or 0) for size in declared.shape or ()]))

        operands, results = map(value, op.operands, op.key.operand_types), map(value, op.results, op.key.result_types)
        return Op(op.key, list(operands), list(results), op.regions)


class BodyTracer(Tracer):
    """Inside one iteration of a body that works on scalars."""

    def __init__(self, outer: Tracer, block: Block, indices: Point, argument: Callable[[int], Expr]) -> None:
        super().__init__(self._trace, outer.fit, outer.budget)
        self._outer, self._block, self.indices, self._argument = outer, block, indices, argument
        self._makers = {name: op for op in block.ops for name in op.results}

    def _trace(self, name: str) -> tuple[AbstractValue | None, Operation | None]:
        # What the analysis knows of the body's own values is about some other iteration.
        if name in self._makers or name in self._block.arguments:
            return None, self._makers.get(name)
        return self._outer.trace(name)

    def computed(self, name: str, declared: Type, point: Point) -> Expr:
        if name in self._block.arguments:
            return self._argument(self._block.arguments.index(name))
        if name in self._makers:
            return super().computed(name, declared, point)
        return self._outer.computed(name, declared, point)


def _listed(value: AbstractValue, point: Point) -> Expr | None:
    if not value.contents or value.denominators is not None or len(point) != len(value.dims or ()):
        return None
    first = value.contents[0]
    if all(element is first for element in value.contents):
        return first
    if None in (value.static_shape or ()):
        return None
    position = ZERO
    for index, size in zip(point, value.dims or (), strict=True):
        position = position * size + index
    if position.value is not None:
        return value.contents[position.value] if 0 <= position.value < len(value.contents) else None
    step = value.contents[1] - first
    return first + step * position if all(e is first + step * i for i, e in enumerate(value.contents)) else None


# Ready-made rules. For a broadcast of the first operand, or a copy, use `same`.


def same(element: Element) -> Expr:
    return element.operand(0)


def arithmetic(combine: Callable[..., Expr], count: int = 2) -> PositionRule:
    """Of the first `count` operands, broadcast as in NumPy. `arithmetic(lift, 1)` is a change of integer type."""
    return lambda element: element.fitted(combine(*_integers(element, count)))


def comparison(compare: Callable[[Expr, Expr], Cond]) -> PositionRule:
    return lambda element: indicator(compare(*_integers(element, 2)))


def _integers(element: Element, count: int) -> list[Expr]:
    if not all(map(is_wide, element.op.key.operand_types[:count])):
        raise NotCounted
    return [element.operand(position) for position in range(count)]


def selection(element: Element) -> Expr:
    """The operands are a condition, the value where it holds, and the value elsewhere."""
    return _either(element.operand(0) != 0, lambda: element.operand(1), lambda: element.operand(2))


def _either(test: Cond, then: Callable[[], Expr], otherwise: Callable[[], Expr]) -> Expr:
    return then() if test is TRUE else otherwise() if test is FALSE else choice(test, then(), otherwise())


def reshaped(element: Element) -> Expr:
    """Follows any element where sizes of 1 come or go, and otherwise the first and the last."""
    before, after, point = element.op.operand.shape, element.op.result.shape, element.point
    kept = [axis for axis, size in enumerate(after) if size is not ONE]
    if [size.key for size in before if size is not ONE] == [after[axis].key for axis in kept]:
        indices = (point[axis] for axis in kept)
        return element.operand(0, [ZERO if size is ONE else next(indices) for size in before])
    if all(index is ZERO for index in point):
        return element.operand(0, [ZERO] * len(before))
    if all(index is size - 1 for index, size in zip(point, after, strict=True)):
        return element.operand(0, [size - 1 for size in before])
    raise NotCounted


def transposed(element: Element, permutation: Sequence[int]) -> Expr:
    """Dimension `i` of the result is `permutation[i]` of the operand."""
    return element.operand(0, [element.point[list(permutation).index(axis)] for axis in range(len(permutation))])


def sliced(element: Element, starts: Sequence[Expr | int], steps: Sequence[Expr | int]) -> Expr:
    """`starts` are as the op uses them, after any clamping."""
    return element.operand(0, [i * step + start for i, start, step in zip(element.point, starts, steps, strict=True)])


def gathered(element: Element, axis: int, indices: int) -> Expr:
    """The operand at position `indices` has the result's shape, and gives each element's index along one dimension."""
    index, point = element.operand(indices, element.point), list(element.point)
    point[axis] = choice(index >= 0, index, index + element.op.operand[axis])
    return element.operand(0, point)


def concatenated(element: Element, axis: int) -> Expr:
    """All operands are joined along a dimension, which is not negative."""

    def among(position: int, index: Expr) -> Expr:
        size = element.op.operands[position][axis]
        here = TRUE if position == len(element.op.operands) - 1 else index < size
        point = [index if i == axis else other for i, other in enumerate(element.point)]
        return _either(here, lambda: element.operand(position, point), lambda: among(position + 1, index - size))

    return among(0, element.point[axis])
