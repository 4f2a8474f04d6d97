"""Integers, booleans, floats and strings, with Python's semantics."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from dimwise.algebra import ONE, Cond, Expr, choice, floordiv_nonzero, indicator, lift, maximum, minimum, product
from dimwise.dialects.torch.rules.axes import filled, has_rank
from dimwise.dialects.torch.rules.schemas import Sizes, aten, qualified
from dimwise.rules import floats
from dimwise.rules.facts import Facts
from dimwise.rules.integers import COMPARISONS, Compute, computes
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule, declare, rule

SIZE_QUERIES = "size.int sym_size.int"
ITEMS = "item Int.Tensor IntImplicit ScalarImplicit"
_LARGEST_EXPONENT = 8

# These tell nothing of sizes.
declare(
    qualified("""
        ::constant.none ::constant.device ::promote_dtypes prim::device prim::dtype prim::layout prim::Uninitialized
        is_floating_point device.with_index eq.device Float.str add.str format join str len.str __contains__.str_list
        log.int sqrt.int pow.int_float sym_stride.int sym_storage_offset stride.int is_contiguous equal
    """)
)
declare(qualified("prim::Print warn"), pure=False)


@rule("torch.constant.int", "torch.constant.bool", "torch.constant.float", "torch.constant.number")
def constant(op: Op, facts: Facts) -> None:
    value = op.attr("value")
    if isinstance(value, float):
        op.result.element = "f64"
        floats.constant(op.result, value)
        op.result.text = (
            None if math.isfinite(value) else str(value)
        )  # No ratio holds it, and a norm's order may be inf.
    elif isinstance(value, int):
        facts.contents(op.result, [int(bool(value)) if op.result.element == "i1" else value])


@rule("torch.constant.str")
def string(op: Op, facts: Facts) -> None:
    op.result.text = str(op.attr("value"))


# Sizes


@aten(SIZE_QUERIES)
def size(facts: Facts, x: Value, dim: Expr, *, op: Op) -> None:
    has_rank(facts, x, 1)
    facts.contents(op.result, [element_at(facts, x.shape, dim, "there is no such dimension")])


def element_at(facts: Facts, elements: Sizes, index: Expr, reason: str) -> Expr:
    """As in Python, a negative index counts from the end."""
    count = len(elements)
    if not elements:
        facts.fail(reason)
    facts.require((index >= -count) & (index < count), reason)
    found = elements[-1]
    for position in reversed(range(count - 1)):
        found = choice((index == position) | (index == position - count), elements[position], found)
    return found


@aten("size sym_size")
def sizes(facts: Facts, x: Value, *, op: Op) -> None:
    op.result.contents = x.shape


@aten("dim")
def rank(facts: Facts, x: Value, *, op: Op) -> None:
    facts.contents(op.result, [x.rank])


@aten("numel sym_numel")
def numel(facts: Facts, x: Value, *, op: Op) -> None:
    facts.contents(op.result, [product(x)])


@aten("len.Tensor")
def length(facts: Facts, x: Value, *, op: Op) -> None:
    size(facts, x, lift(0), op=op)


@aten(f"{ITEMS} Bool.Tensor Float.Tensor FloatImplicit")
def item(facts: Facts, x: Value, *, op: Op) -> None:
    for extent in x:
        facts.equal(extent, 1, "only a tensor of one element can become a scalar")
    convert(op, facts)


@aten("_local_scalar_dense")
def first_element(facts: Facts, x: Value, *, op: Op) -> None:
    facts.require(filled(x), "an empty tensor cannot become a scalar")
    if facts.surely(product(x) == 1):
        convert(op, facts)


# Arithmetic


def convert(op: Op, facts: Facts) -> None:
    """Between integers, booleans, floats and `!torch.number`, which holds any of them as it is."""
    source, result = op.operand, op.result
    if result.element == "i1":
        if numerators := source.contents or (source.fractions and source.fractions[0]):
            facts.contents(result, [indicator(numerators[0] != 0)])
    elif result.element == "f64" or (result.element == "i64" and source.contents is None):
        floats.convert(op, facts)
    else:
        result.contents, result.fractions = source.contents, source.fractions


declare(qualified("Int.bool Int.float Int.Scalar Bool.int Bool.float Float.Scalar Float.int"), convert)


def _divide(facts: Facts, a: Expr, b: Expr) -> Expr:
    facts.require(b != 0, "an integer cannot be divided by zero")
    return floordiv_nonzero(a, b)


def _remainder(facts: Facts, a: Expr, b: Expr) -> Expr:
    return a - _divide(facts, a, b) * b


def _exported_remainder(facts: Facts, a: Expr, b: Expr) -> Expr:
    """The FX importer writes Python's `%` as `fmod`. The two agree unless the signs differ."""
    agree, remainder = (a >= 0) & (b >= 0), _remainder(facts, a, b)
    return (
        remainder
        if facts.surely(agree)
        else choice(agree, remainder, facts.unknown("fmod and % differ on negative numbers", -math.inf))
    )


def _power(facts: Facts, a: Expr, b: Expr) -> Expr | None:
    exponent = facts.constant(b)
    return product([a] * exponent) if exponent is not None and 0 <= exponent <= _LARGEST_EXPONENT else None


def _range_length(facts: Facts, start: Expr, stop: Expr, step: Expr) -> Expr:
    return maximum(-_divide(facts, start - stop, step), 0)


def plain(function: Callable[..., Expr | Cond]) -> Compute:
    return lambda facts, *operands: function(*operands)


OF_INTEGERS: dict[str, Compute] = {
    "add.int": plain(operator.add),
    "sub.int": plain(operator.sub),
    "mul.int": plain(operator.mul),
    "neg.int": plain(operator.neg),
    "floordiv.int": _divide,
    "remainder.int": _remainder,
    "fmod.int": _exported_remainder,
    "pow.int pow.int_to_int": _power,
    "prim::max.int": plain(maximum),
    "prim::min.int": plain(minimum),
    "prim::abs.int": plain(lambda a: maximum(a, -a)),
    "__range_length": _range_length,
    "__derive_index": plain(lambda index, start, step: start + index * step),
    "__not__": plain(lambda a: a == 0),
    "__and__.bool": plain(lambda a, b: (a != 0) & (b != 0)),
    "__or__.bool": plain(lambda a, b: (a != 0) | (b != 0)),
    "eq.bool": plain(operator.eq),
    "ne.bool": plain(operator.ne),
    **{f"{name}.int": plain(compare) for name, compare in COMPARISONS.items()},
}
for _names, _compute in OF_INTEGERS.items():
    declare(qualified(_names), computes(_compute))


def _mixed(of_integers: Compute | None, of_floats: ShapeRule) -> ShapeRule:
    """For operands that may be integers or floats, and whose types need not say which."""

    def compute(op: Op, facts: Facts) -> None:
        result = op.result
        if of_integers and result.element != "f64" and all(operand.contents for operand in op.operands):
            result.element = "i64"
            computes(of_integers)(op, facts)
        elif result.element != "i64":
            result.element = "f64"
            of_floats(op, facts)

    return compute


_ALIGNED: dict[str, Callable[..., Expr]] = {
    "add add.float add.float_int add.int_float": operator.add,
    "sub sub.float sub.float_int sub.int_float": operator.sub,
    "neg.float": operator.neg,
    "prim::abs.Scalar": lambda a: maximum(a, -a),
}
for _names, _function in _ALIGNED.items():
    declare(qualified(_names), _mixed(plain(_function), floats.aligned(_function)))
declare(qualified("mul mul.float mul.float_int mul.int_float"), _mixed(plain(operator.mul), floats.multiply))
declare(qualified("div div.int div.float"), _mixed(None, floats.divide))


def _rounded(rounding: ShapeRule) -> ShapeRule:
    def compute(op: Op, facts: Facts) -> None:
        whole = Value(None)
        whole.element, op.result.element = "f64", "i64"
        rounding(Op(op.key, op.operands, [whole]), facts)
        floats.convert(Op(op.key, [whole], op.results), facts)

    return compute


declare(qualified("ceil.float ceil.Scalar"), _rounded(floats.ceil))
declare(qualified("floor.float floor.Scalar"), _rounded(floats.floor))


def _compare_floats(compare: Callable[[Expr, Expr], Cond]) -> ShapeRule:
    def compute(op: Op, facts: Facts) -> None:
        left, right = (x.fractions or (x.contents and (x.contents, (ONE,))) for x in op.operands)
        if left and right:
            ((a,), (b,)), ((c,), (d,)) = left, right
            # Only a power of two below the line marks a value that was not rounded.
            if all(below.value and below.value > 0 and below.value.bit_count() == 1 for below in (b, d)):
                facts.contents(op.result, [indicator(compare(a * d, c * b))])

    return compute


for _name, _compare in COMPARISONS.items():
    declare(qualified(f"{_name}.float {_name}.float_int"), _compare_floats(_compare))


@aten("eq.str")
def equal_strings(facts: Facts, a: str, b: str, *, op: Op) -> None:
    facts.contents(op.result, [int(a == b)])


@aten("ne.str")
def unequal_strings(facts: Facts, a: str, b: str, *, op: Op) -> None:
    facts.contents(op.result, [int(a != b)])
