"""Formulas as arith ops, run in IREE and held against the algebra."""

import itertools

import pytest
from reify.running import compiled

import dimwise
from dimwise.algebra import Symbol, broadcast, choice, evaluate, indicator, maximum, minimum
from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.writer import write_module
from dimwise.transforms.building import INDEX
from dimwise.transforms.reify_mlir import reifier
from dimwise.transforms.sizes import SizeBuilder

A, B = Symbol("a"), Symbol("b")
a, b = A.expr, B.expr


def size_builder(**options):
    builder = SizeBuilder(lambda symbol: builder.use({A: "%a", B: "%b"}[symbol], INDEX), **options)
    return builder


def test_ops_compute_what_the_algebra_does_at_negative_and_zero_operands():
    formulas = [a // 3, a % 4, a // b, a % b, -a * b - 2, 5 - a, minimum(a, b, 2), maximum(a * a, b), broadcast(a, b)]
    formulas += [choice(b != 0, (a + 1) // b, 7), indicator((a <= 2) & (b > a) | (a + b == -1)), indicator(a * b != 4)]
    builder = size_builder()
    results = [builder.value(formula) for formula in formulas]
    function = reifier().function(builder, "f", [builder.value(a), builder.value(b)], results)
    run = compiled(
        write_module(Module(Operation(make_op_key("builtin.module"), regions=[[Block(ops=[function])]]))), "f"
    )
    for x, y in itertools.product(range(-5, 6), range(-3, 4)):
        assert run(x, y) == [evaluate(formula, {A: x, B: y}) for formula in formulas], (x, y)


def test_equal_subterms_are_built_once():
    builder = size_builder()
    builder.value((a * b) // 7 + 1)
    builder.ops.clear()
    builder.value((a * b) // 7 + b)
    assert [op.name for op in builder.ops] == ["arith.addi"]


def test_a_divisor_that_is_known_not_to_be_zero_has_no_guard():
    builder = size_builder(nonzero=lambda divisor: divisor is b)
    builder.value(a // b)
    assert [op.name for op in builder.ops] == ["arith.floordivsi"]


def test_a_number_too_large_for_an_index_is_refused():
    with pytest.raises(dimwise.InputError, match="does not fit"):
        size_builder().value(a + (1 << 63))
