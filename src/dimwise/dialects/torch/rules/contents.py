"""The elements of small tensors, in which traced and converted models compute their sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable

from dimwise.algebra import (
    ONE,
    ZERO,
    Cond,
    Expr,
    choice,
    floordiv_nonzero,
    lift,
    maximum,
    minimum,
    product,
    total,
    truncdiv,
)
from dimwise.dialects.torch.rules import elementwise, views
from dimwise.dialects.torch.rules.scalars import plain
from dimwise.dialects.torch.rules.schemas import followed, integer, items_of, present, qualified
from dimwise.dialects.torch.types import is_mutable_tensor
from dimwise.rules import floats, tables
from dimwise.rules.arithmetic.slices import from_end, python_slice
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, Compute, computes, element_type
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule

_FLOATS = ("f32", "f64")


def _follows(names: str) -> Callable[[ShapeRule], ShapeRule]:
    """The function is called only for a result that is small, immutable, and of a type that can hold a size."""

    def register(follow: ShapeRule) -> ShapeRule:
        def guarded(op: Op, facts: Facts) -> None:
            declared = op.result.type
            if declared is None or is_mutable_tensor(declared) or not (declared.width or declared.element in _FLOATS):
                return
            if tables.small_shape(facts, op.result) is not None:
                follow(op, facts)

        followed.update(dict.fromkeys(qualified(names), guarded))
        return follow

    return register


def _count(facts: Facts, value: Value) -> int:
    return product(tables.small_shape(facts, value) or ()).value or 0


def _converted(facts: Facts, op: Op, source: Value) -> Value:
    """The source's elements in the result's element type."""
    converted = Value(None)
    converted.element = op.result.element
    view = Op(op.key, [source], [converted])
    if source.contents is not None and converted.element not in _FLOATS:
        computes(plain((lambda a: a != 0) if converted.element == "i1" else lift))(view, facts)
    else:
        floats.convert(view, facts)
    return converted


def _store(facts: Facts, op: Op, source: Value) -> None:
    """A source of one element fills the result."""
    converted, count = _converted(facts, op, source), _count(facts, op.result)
    if converted.fractions:
        above, below = (part * count if len(part) == 1 else part for part in converted.fractions)
        op.result.fractions = above, below
    elif converted.contents is not None:
        op.result.contents = converted.contents * count if len(converted.contents) == 1 else converted.contents


def _integers(elements: tuple[Expr, ...] | None) -> Value:
    value = Value(None)
    value.element, value.contents = "i64", elements
    return value


for _names, _position in {
    f"{elementwise.ALIASES} {elementwise.CONVERSIONS} {views.RESHAPES}": 0,
    "prim::NumToTensor.Scalar scalar_tensor tensor tensor.bool tensor.float tensor.int": 0,
    "full full_like fill.Scalar": 1,
    "new_full": 2,
}.items():
    _follows(_names)(lambda op, facts, at=_position: _store(facts, op, op.operands[at]))  # type: ignore[misc]
_follows("zeros zeros_like new_zeros")(lambda op, facts: _store(facts, op, _integers((ZERO,))))
_follows("ones ones_like new_ones")(lambda op, facts: _store(facts, op, _integers((ONE,))))
_follows("_shape_as_tensor")(lambda op, facts: _store(facts, op, _integers(op.operand.shape)))


# Arithmetic


def _arithmetic(names: str, of_integers: Compute | None, of_floats: ShapeRule | None = None, count: int = 2) -> None:
    @_follows(names)
    def compute(op: Op, facts: Facts) -> None:
        operands, size = op.operands[:count], _count(facts, op.result)
        # An operand that has as many elements as the result has them in the same order.
        if not all(map(tables.has_contents, operands)) or any(_count(facts, x) not in (1, size) for x in operands):
            return
        if op.result.element in _FLOATS:
            if of_floats is not None:
                of_floats(Op(op.key, [_converted(facts, op, x) for x in operands], op.results), facts)
        elif of_integers is not None and all(map(_is_wide, operands)):
            whole = _integers(None)
            computes(of_integers)(Op(op.key, operands, [whole]), facts)
            _store(facts, op, whole)  # Booleans do not wrap: True + True is True.


def _sum(names: str, combine: Callable[[Expr, Expr, Expr], Expr]) -> None:
    """The third operand, `alpha`, scales one of the others."""

    def of_floats(op: Op, facts: Facts) -> None:
        if (alpha := op.operands[2].fractions) and all(part[0] is ONE for part in alpha):
            floats.aligned(lambda a, b: combine(a, b, ONE))(Op(op.key, op.operands[:2], op.results), facts)

    _arithmetic(_both(names), plain(combine), of_floats, count=3)


def _is_wide(value: Value) -> bool:
    """PyTorch first converts the operands to one type, which leaves those of 64 bits as they are."""
    declared = element_type(value)
    return declared is not None and declared.element in ("si64", "i64", "i1")


def _floor_divide(facts: Facts, a: Expr, b: Expr) -> Expr | None:
    return floordiv_nonzero(a, b) if facts.decide(b != 0) else None


def _remainder(facts: Facts, a: Expr, b: Expr) -> Expr | None:
    return a % b if facts.decide(b != 0) else None


def _both(names: str) -> str:
    return " ".join(f"{name}.Tensor {name}.Scalar" for name in names.split())


_sum("add", lambda a, b, alpha: a + alpha * b)
_sum("sub", lambda a, b, alpha: a - alpha * b)
_sum("rsub", lambda a, b, alpha: b - alpha * a)
_arithmetic(_both("mul"), plain(operator.mul), floats.multiply)
_arithmetic(_both("div"), None, floats.divide)
_arithmetic("floor_divide floor_divide.Scalar", _floor_divide)
_arithmetic(_both("remainder"), _remainder)
_arithmetic("maximum clamp_min", plain(maximum), floats.aligned(maximum))
_arithmetic("minimum clamp_max", plain(minimum), floats.aligned(minimum))
_arithmetic("neg", plain(operator.neg), floats.aligned(operator.neg), count=1)
_arithmetic("abs", plain(lambda a: maximum(a, -a)), count=1)
_arithmetic("floor", plain(lift), floats.floor, count=1)
_arithmetic("ceil", plain(lift), floats.ceil, count=1)
_arithmetic("logical_not", plain(lambda a: a == 0), count=1)
_arithmetic("logical_and", plain(lambda a, b: (a != 0) & (b != 0)))
_arithmetic("logical_or", plain(lambda a, b: (a != 0) | (b != 0)))
_arithmetic("where.self where.ScalarOther where.ScalarSelf", plain(lambda c, a, b: choice(c != 0, a, b)), count=3)
for _name, _compare in COMPARISONS.items():
    _arithmetic(_both(_name), plain(_compare))


@_follows("div.Tensor_mode div.Scalar_mode")
def _rounded_division(op: Op, facts: Facts) -> None:
    mode = present(op.operands[2])
    operands = op.operands[:2]
    if mode is None or not all(_is_wide(x) and _count(facts, x) in (1, _count(facts, op.result)) for x in operands):
        return
    if divide := {"floor": floordiv_nonzero, "trunc": truncdiv}.get(mode.text or ""):
        computes(lambda facts, a, b: divide(a, b) if facts.decide(b != 0) else None)(
            Op(op.key, operands, op.results), facts
        )


def _reduction(names: str, combine: Callable[[tuple[Expr, ...]], Expr | Cond]) -> None:
    @_follows(names)
    def reduce(op: Op, facts: Facts) -> None:
        if (elements := op.operand.contents) and _count(facts, op.result) == 1 and op.result.element == "si64":
            computes(lambda facts: combine(elements))(Op(op.key, [], op.results), facts)


_reduction("sum sum.dim_IntList", total)
_reduction("prod prod.dim_int", product)
_reduction("max amax", lambda elements: maximum(*elements))
_reduction("min amin", lambda elements: minimum(*elements))


# Moving elements


def _axis(facts: Facts, op: Op, rank: int) -> int:
    return integer(facts, facts.scalar(op.operands[1])) % max(rank, 1)


@_follows("select.int select_copy.int")
def _select(op: Op, facts: Facts) -> None:
    if tables.has_contents(x := op.operand):
        axis, starts = _axis(facts, op, x.rank), [lift(0)] * x.rank
        starts[axis] = from_end(facts, facts.scalar(op.operands[2]), x[axis])
        tables.read_slice(facts, op.result, x, starts, [1] * x.rank, [i for i in range(x.rank) if i != axis])


@_follows("slice.Tensor slice_copy.Tensor")
def _slice(op: Op, facts: Facts) -> None:
    if tables.has_contents(x := op.operand):
        axis, starts, steps = _axis(facts, op, x.rank), [lift(0)] * x.rank, [ONE] * x.rank
        start, end, step = (None if x is None else facts.scalar(x) for x in map(present, op.operands[2:5]))
        starts[axis], steps[axis], _ = python_slice(facts, x[axis], start, end, ONE if step is None else step)
        tables.read_slice(facts, op.result, x, starts, steps, range(x.rank))


@_follows("index_select")
def _index_select(op: Op, facts: Facts) -> None:
    cells, indices = tables.table(facts, op.operand), op.operands[2].contents
    if cells and indices and op.operand.rank:
        axis = _axis(facts, op, op.operand.rank)
        tables.fill(
            facts, op.result, lambda at: cells.pick([indices[i] if a == axis else lift(i) for a, i in enumerate(at)])
        )


@_follows("expand broadcast_to")
def _expand(op: Op, facts: Facts) -> None:
    if tables.has_contents(op.operand):
        tables.spread(facts, op.result, op.operand, range(op.result.rank - op.operand.rank, op.result.rank))


@_follows("cat stack")
def _join(op: Op, facts: Facts) -> None:
    pieces = items_of(facts, op.operand)
    # Along the first dimension, the elements just follow each other.
    known = all(x.contents is not None and x.element == op.result.element for x in pieces)
    if known and _axis(facts, op, op.result.rank) == 0:
        facts.contents(op.result, [element for x in pieces for element in x.contents or ()])
