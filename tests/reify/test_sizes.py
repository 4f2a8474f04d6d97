"""Formulas as arith ops, run in IREE and held against the algebra."""

import itertools

import pytest
from reify.running import compiled

import dimwise
from dimwise.algebra import Symbol, broadcast, choice, evaluate, indicator, maximum, minimum
from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.types import FunctionType
from dimwise.ir.writer import write_module
from dimwise.transforms.sizes import INDEX, SizeBuilder

A, B = Symbol("a"), Symbol("b")
a, b = A.expr, B.expr


def test_ops_compute_what_the_algebra_does_at_negative_and_zero_operands():
    formulas = [a // 3, a % 4, a // b, a % b, -a * b - 2, 5 - a, minimum(a, b, 2), maximum(a * a, b), broadcast(a, b)]
    formulas += [choice(b != 0, (a + 1) // b, 7), indicator((a <= 2) & (b > a) | (a + b == -1)), indicator(a * b != 4)]
    builder = SizeBuilder({A: "%a", B: "%b"})
    names = [builder.value(formula) for formula in formulas]
    types = FunctionType((INDEX, INDEX), (INDEX,) * len(names))
    body = Block(
        "^bb0",
        ["%a", "%b"],
        types.inputs,
        [*builder.take(), Operation(make_op_key("func.return", types.results), names)],
    )
    function = Operation(
        make_op_key("func.func", properties=f'function_type = {types.text}, sym_name = "f"'), regions=[[body]]
    )
    run = compiled(
        write_module(Module(Operation(make_op_key("builtin.module"), regions=[[Block(ops=[function])]]))), "f"
    )
    for x, y in itertools.product(range(-5, 6), range(-3, 4)):
        assert run(x, y) == [evaluate(formula, {A: x, B: y}) for formula in formulas], (x, y)


def test_equal_subterms_are_built_once():
    builder = SizeBuilder({A: "%a", B: "%b"})
    builder.value((a * b) // 7 + 1)
    builder.take()
    builder.value((a * b) // 7 + b)
    assert [op.name for op in builder.take()] == ["arith.addi"]


def test_a_divisor_that_is_known_not_to_be_zero_has_no_guard():
    builder = SizeBuilder({A: "%a", B: "%b"}, nonzero=lambda divisor: divisor is b)
    builder.value(a // b)
    assert [op.name for op in builder.take()] == ["arith.floordivsi"]


def test_a_number_too_large_for_an_index_is_refused():
    with pytest.raises(dimwise.InputError, match="does not fit"):
        SizeBuilder({A: "%a"}).value(a + (1 << 63))
