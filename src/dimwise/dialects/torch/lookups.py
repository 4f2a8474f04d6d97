"""How PyTorch's ops carry counted positions, and look them up. A position past the end is an error."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

from dimwise.algebra import ONE, ZERO, Expr, choice, lift, maximum, minimum, product
from dimwise.dialects.torch.rules import elementwise, indexing, views
from dimwise.dialects.torch.rules.containers import CASTS
from dimwise.dialects.torch.rules.mutation import in_place
from dimwise.dialects.torch.rules.schemas import present, spellings
from dimwise.rules.arithmetic import positions
from dimwise.rules.arithmetic.lookups import Lookup, Overrun, looks_up
from dimwise.rules.arithmetic.positions import Element, NotCounted, PositionRule, arithmetic, position_rules
from dimwise.rules.integers import COMPARISONS
from dimwise.rules.op import Op, Value

_ARITHMETIC: dict[str, PositionRule] = {
    "add.Tensor add.Scalar": arithmetic(lambda a, b, alpha: a + alpha * b, 3),
    "sub.Tensor sub.Scalar": arithmetic(lambda a, b, alpha: a - alpha * b, 3),
    "rsub.Scalar": arithmetic(lambda a, b, alpha: b - alpha * a, 3),
    "mul.Tensor mul.Scalar": arithmetic(operator.mul),
    "neg": arithmetic(operator.neg, 1),
    "minimum clamp_max": arithmetic(minimum),
    "maximum clamp_min": arithmetic(maximum),
    f"{elementwise.CONVERSIONS} prim::NumToTensor.Scalar scalar_tensor": arithmetic(lift, 1),
    f"{elementwise.ALIASES} {CASTS} expand expand_as broadcast_to": positions.same,
    views.RESHAPES: positions.reshaped,
    "where.self": positions.selection,
    "zeros zeros_like new_zeros": lambda e: ZERO,
    "ones ones_like new_ones": lambda e: ONE,
    "arange": lambda e: e.fitted(e.point[0]),
    "arange.start": lambda e: e.fitted(_scalar(e.op.operand) + e.point[0]),
    "arange.start_step": lambda e: e.fitted(_scalar(e.op.operand) + e.point[0] * _scalar(e.op.operands[2])),
    "permute": lambda e: positions.transposed(e, [axis % len(e.point) for axis in _integers(e.op.operands[1])]),
    "cat": lambda e: positions.concatenated(e.items(0), _axis(e.op, e.op.result)),
    "gather": lambda e: positions.gathered(e, _axis(e.op, e.op.operand), 2),
    **{f"{name}.Tensor {name}.Scalar": positions.comparison(compare) for name, compare in COMPARISONS.items()},
}
positions.makes_list("torch.prim.ListConstruct")(True)
for _names, _rule in _ARITHMETIC.items():
    position_rules(*spellings(_names))(_rule)


def _scalar(value: Value) -> Expr:
    if not value.contents:
        raise NotCounted
    return value.contents[0]


def _integers(value: Value) -> list[int]:
    if value.known is None or (found := value.known.constant) is None:
        raise NotCounted
    return found


def _axis(op: Op, x: Value) -> int:
    """The one that the second operand names."""
    if not x.rank:
        raise NotCounted
    return _integers(op.operands[1])[0] % x.rank


@position_rules(*spellings("slice.Tensor"))
def _slice(element: Element) -> Expr:
    x, _, start, _, step = element.op.operands
    axis, point = _axis(element.op, x), list(element.point)
    first = ZERO if present(start) is None else _scalar(start)
    point[axis] = choice(first >= 0, first, maximum(first + x[axis], 0)) + point[axis] * _scalar(step)
    return element.operand(0, point)


@position_rules(*spellings("clamp"))
def _clamp(element: Element) -> Expr:
    value, limits = element.operand(0), map(present, element.op.operands[1:])
    for limit, pick in zip(limits, (maximum, minimum), strict=True):
        value = value if limit is None else pick(value, _scalar(limit))
    return element.fitted(value)


@position_rules(*spellings("repeat"))
def _repeat(element: Element) -> Expr:
    x = element.op.operand
    pairs = zip(element.point[len(element.point) - x.rank :], x, element.op.result[-x.rank :], strict=False)
    return element.operand(0, [i if size is whole else i % size for i, size, whole in pairs])


def _fails(names: str) -> Callable[[Callable[[Op], Iterator[Lookup]]], object]:
    listed = spellings(names)
    return looks_up(*listed, *map(in_place, listed), overrun=Overrun.FAILS)


@_fails("embedding")
def _embedding(op: Op) -> Iterator[Lookup]:
    yield Lookup(1, op.operand[0])


@_fails("take")
def _take(op: Op) -> Iterator[Lookup]:
    yield Lookup(1, product(op.operand))


@_fails(f"index_select gather {indexing.INDEX_UPDATE} {indexing.INDEX_FILL} {indexing.SCATTER}")
def _along_axis(op: Op) -> Iterator[Lookup]:
    yield Lookup(2, op.operand[_axis(op, op.operand)])


def _indexed(op: Op, alone: bool) -> Iterator[Lookup]:
    items = [present(Value(*item)) for item in op.operands[1].items or ()]
    places = [place for place, item in enumerate(items) if item is not None]
    for place, (axis, _, is_mask) in zip(places, indexing.indexed_axes(items), strict=True):
        if not is_mask and not (alone and len(places) > 1):
            yield Lookup(1, op.operand[axis], item=place)


_fails(indexing.INDEX)(lambda op: _indexed(op, alone=False))
# Beside another index that is empty, one is not looked at. Only the result of `index` shows that.
_fails(indexing.INDEX_PUT)(lambda op: _indexed(op, alone=True))
