"""Elementwise arithmetic of `arith`, `affine`, StableHLO and CHLO."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fuzz.executor.machine import SEMANTICS, Run, op
from fuzz.executor.reading import Array, Node, Type
from fuzz.executor.values import need, sized

Function = Callable[..., Any]


def _divisor(b: int) -> int:
    need(b != 0, "divides by zero")
    return b


def _truncating(a: int, b: int) -> int:
    return abs(a) // abs(_divisor(b)) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: int, b: int) -> int:
    return a - _truncating(a, b) * b


def _ceiling(a: int, b: int) -> int:
    return -(-a // _divisor(b))


def _unsigned(value: Any, width: int) -> Any:
    return value % (1 << width)


def _signed(value: Any, width: int) -> Any:
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def _as_held(value: Any, declared: Type) -> Any:
    """The same bits, which is no overflow."""
    plain = declared.width == 1 or declared.element[0] == "u"
    return (_unsigned if plain else _signed)(value, declared.width)


def _each(function: Function, *operands: Any) -> Any:
    return np.frompyfunc(function, len(operands), 1)(*operands)


def _one_shape(node: Node, operands: tuple[Array, ...]) -> None:
    shapes = {value.shape for value, declared in zip(operands, node.operand_types, strict=True) if declared.is_tensor}
    need(len(shapes) <= 1, "has operands of different shapes")


def _define(names: str, on_integers: Function | None, on_floats: Function | None = None, read: str = "held") -> None:
    @op(names)
    def elementwise(run: Run, node: Node, *operands: Array) -> Any:
        _one_shape(node, operands)
        width = node.type.width
        if not width:
            assert on_floats
            return on_floats(*operands)
        assert on_integers
        if ".sh" in node.name:
            need(np.all((operands[1] >= 0) & (operands[1] < width)), "shifts too far")
        if read == "unsigned":
            return _as_held(_each(on_integers, *(_unsigned(value, width) for value in operands)), node.type)
        if read == "signed":
            operands = tuple(_signed(value, width) for value in operands)
        exact = _each(on_integers, *operands)
        if on_integers in (_truncating, _ceiling) and not node.name.startswith("stablehlo"):
            need(np.all(exact < 1 << width - 1), "overflows in a division")
        return run.wrap(exact, node.type)


_define("arith.addi arith.addf stablehlo.add", operator.add, np.add)
_define("arith.subi arith.subf stablehlo.subtract", operator.sub, np.subtract)
_define("arith.muli arith.mulf stablehlo.multiply", operator.mul, np.multiply)
_define("arith.negf stablehlo.negate", operator.neg, np.negative)
_define("arith.maximumf stablehlo.maximum", max, np.maximum)
_define("arith.minimumf stablehlo.minimum", min, np.minimum)
_define("arith.divf stablehlo.divide", _truncating, np.divide)
_define("stablehlo.remainder", _remainder)
_define("math.absf math.absi stablehlo.abs", abs, np.abs)
_define("math.ceil stablehlo.ceil", None, np.ceil)
_define("math.floor stablehlo.floor", None, np.floor)
_define("stablehlo.sign", lambda a: (a > 0) - (a < 0), np.sign)
_define("arith.andi stablehlo.and", operator.and_)
_define("arith.ori stablehlo.or", operator.or_)
_define("arith.xori stablehlo.xor", operator.xor)
_define("stablehlo.not", operator.invert)
_define("arith.shli stablehlo.shift_left", operator.lshift)
_define("arith.shrsi stablehlo.shift_right_arithmetic", operator.rshift, read="signed")
_define("arith.shrui stablehlo.shift_right_logical", operator.rshift, read="unsigned")
_define("arith.divsi", _truncating, read="signed")
_define("arith.divui", _truncating, read="unsigned")
_define("arith.remsi", _remainder, read="signed")
_define("arith.remui", _remainder, read="unsigned")
_define("arith.ceildivsi", _ceiling, read="signed")
_define("arith.ceildivui", _ceiling, read="unsigned")
_define("arith.floordivsi", lambda a, b: a // _divisor(b), read="signed")
_define("arith.maxsi", max, read="signed")
_define("arith.maxui", max, read="unsigned")
_define("arith.minsi", min, read="signed")
_define("arith.minui", min, read="unsigned")


# The index dialect spells the same operations without the `i`.
SEMANTICS.update(
    {f"index.{name[6:-1]}": f for name, f in SEMANTICS.items() if name.startswith("arith.") and name[-1] == "i"}
)


@op("arith.constant stablehlo.constant")
def constant(run: Run, node: Node) -> Any:
    return _as_held(node["value"], node.type) if node.type.width else node["value"]


_TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_CMPI = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_CMPF = {1: "eq", 2: "gt", 3: "ge", 4: "lt", 5: "le"}


@op("arith.cmpi arith.cmpf stablehlo.compare")
def compare(run: Run, node: Node, a: Array, b: Array) -> Any:
    _one_shape(node, (a, b))
    if node.name == "arith.cmpi":
        test, width = _CMPI[node["predicate"]], node.operand_types[0].width
        a, b = ((_unsigned if test[0] == "u" else _signed)(value, width) for value in (a, b))
    else:
        test = _CMPF[node["predicate"]] if node.name == "arith.cmpf" else node["comparison_direction"][:-1].lower()
    return np.asarray(_TESTS[test[-2:]](a, b)).astype(int).astype(object)


@op("arith.select stablehlo.select")
def select(run: Run, node: Node, test: Array, a: Array, b: Array) -> Any:
    if node.name == "arith.select" and node.type.is_tensor and not node.operand_types[0].is_tensor:
        return a if test else b
    if node.type.is_tensor:
        need(a.shape == b.shape and test.shape in ((), a.shape), "has operands of different shapes")
    return np.where(test.astype(bool), a, b)


@op("stablehlo.clamp")
def clamp(run: Run, node: Node, low: Array, value: Array, high: Array) -> Any:
    need({low.shape, high.shape} <= {(), value.shape}, "has operands of different shapes")
    return _each(lambda a, x, b: min(max(x, a), b), low, value, high)


@op("index_cast index_castui extsi extui trunci sitofp fptosi extf truncf", "arith")
@op("stablehlo.convert")
def convert(run: Run, node: Node, value: Array) -> Any:
    source, target = node.operand_types[0], node.type
    if source.width and node.name.startswith("arith"):
        widens_with_zeros = node.name.endswith("ui") and target.width > source.width
        value = (_unsigned if widens_with_zeros else _signed)(value, source.width)
    if not target.width:
        return value
    if target.width == 1 and node.name == "stablehlo.convert":
        return _each(lambda x: int(x != 0), value)
    if not source.width:
        need(np.all(np.abs(value) < 1 << target.width - 1), "converts a float that does not fit")
        value = _each(int, value)
    return run.wrap(value, target)


@op("apply min max", "affine")
def affine(run: Run, node: Node, *operands: Array) -> Any:
    results = [result([int(operand) for operand in operands]) for result in node["map"].results]
    return run.wrap(max(results) if node.name == "affine.max" else min(results), node.type)


def broadcast_shape(*shapes: Any) -> tuple[int, ...] | None:
    rank = max(map(len, shapes), default=0)
    columns = [set(column) - {1} for column in zip(*([1] * (rank - len(s)) + list(s) for s in shapes), strict=True)]
    return None if any(len(column) > 1 for column in columns) else tuple(min(column, default=1) for column in columns)


@op("broadcast_add broadcast_subtract broadcast_multiply broadcast_maximum broadcast_select", "chlo")
def broadcasting(run: Run, node: Node, *operands: Array) -> Any:
    shape = broadcast_shape(*(operand.shape for operand in operands))
    need(shape is not None, "cannot broadcast its operands")
    expanded = [np.broadcast_to(operand, sized(shape or ())) for operand in operands]
    return SEMANTICS[node.name.replace("chlo.broadcast_", "stablehlo.")](run, node, *expanded)
