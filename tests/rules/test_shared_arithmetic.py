"""The arithmetic that dialects share, worked out on symbols and then compared with NumPy or with counting."""

from itertools import product
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest

from dimwise.algebra import Store, Symbol, evaluate, holds, lift
from dimwise.rules.arithmetic.contractions import einsum, matmul
from dimwise.rules.arithmetic.reshapes import reshaped
from dimwise.rules.arithmetic.slices import python_slice
from dimwise.rules.arithmetic.windows import Rounding, Window
from dimwise.rules.facts import Facts, Options
from dimwise.rules.op import Value
from dimwise.rules.values import known

SIZES = [Symbol(name, low=0, high=inf) for name in "abcd"]
INTEGERS = [Symbol(name) for name in "ijk"]
A, B, C, D, I, J, K = (symbol.expr for symbol in SIZES + INTEGERS)  # noqa: E741


def solved(compute):
    """A function from the symbols' values to what `compute` gave, or to None where it refuses them."""
    facts = Facts(SimpleNamespace(options=Options(), store=Store(), assumes_preconditions=True))
    formulas = [lift(formula) for formula in compute(facts)]

    def at(sizes, integers=()):
        values = dict(zip(SIZES, sizes, strict=False)) | dict(zip(INTEGERS, integers, strict=False))
        if not all(holds(statement.condition, values) for statement in facts.statements):
            return None
        return tuple(evaluate(formula, values) for formula in formulas)

    return at


def shape_or_none(function, *arguments):
    try:
        return function(*arguments).shape
    except ValueError:
        return None


@pytest.mark.parametrize("rounding", Rounding)
def test_window_positions(rounding):
    for size, stride, dilation, low, high in product((1, 2, 3), (1, 2, 3), (1, 2), (0, 1), (0, 1, 4)):
        window, span = Window(size, stride, dilation, low, high), (size - 1) * dilation + 1
        at = solved(lambda facts, window=window: [window.positions(facts, A, rounding)])
        for extent in range(span, span + 4):
            starts = list(range(0, extent + low + high - span + 1, stride))
            left_over = starts[-1] + span < extent + low + high
            if left_over and rounding in (Rounding.CEIL, Rounding.CEIL_INSIDE):
                starts.append(starts[-1] + stride)
            if rounding is Rounding.CEIL_INSIDE and starts[-1] >= extent + low:
                starts.pop()
            assert at([extent]) == (None if left_over and rounding is Rounding.EXACT else (len(starts),))


def test_a_transposed_window_undoes_one():
    window = Window(3, 2, 2, 1, 2)
    assert solved(lambda facts: [window.positions(facts, window.transposed(facts, A), Rounding.EXACT)])([5]) == (5,)


def test_slices_with_constant_indices():
    ends = (None, -(2**63), -3, -1, 0, 2, 2**63 - 1)
    for given in product(ends, ends, (-2, -1, 1, 3)):
        at = solved(lambda facts, given=given: python_slice(facts, A, *given))
        for extent in range(6):
            start, step, length = at([extent])
            assert [start + i * step for i in range(length)] == list(range(extent)[slice(*given)])


@pytest.mark.parametrize("keeps_first", [False, True])
def test_slices_with_indices_of_unknown_sign(keeps_first):
    at = solved(lambda facts: python_slice(facts, A, I, J, K, keeps_first=keeps_first))
    for extent, first, last, stride in product(range(4), range(-5, 5), range(-5, 5), (-2, 1, 2)):
        start, step, length = at([extent], [first, last, stride])
        first = max(first, -extent) if keeps_first else first
        assert [start + i * step for i in range(length)] == list(range(extent)[first:last:stride])
    assert at([3], [0, 3, 0]) is None


@pytest.mark.parametrize("zero_copies", [False, True])
@pytest.mark.parametrize("entries", [(I, J), (I, 2), (-1, I), (0, -1), (I, J, K), (A, -1, 2)], ids=str)
def test_reshapes(entries, zero_copies):
    at = solved(lambda facts: reshaped(facts, [A, B], entries, zero_copies=zero_copies))
    for sizes, integers in product(product(range(4), repeat=2), product(range(-1, 4), range(-1, 4), (-1, 0, 2))):
        values = dict(zip(SIZES[:2] + INTEGERS, sizes + integers, strict=True))
        wanted = [evaluate(lift(entry), values) for entry in entries]
        if zero_copies:
            wanted = [entry or sizes[axis] for axis, entry in enumerate(wanted[:2])] + wanted[2:]
        refused = zero_copies and 0 in wanted[2:]
        assert at(sizes, integers) == (None if refused else shape_or_none(np.zeros(sizes).reshape, wanted))


@pytest.mark.parametrize("split", [1, 2, 3])
def test_matmul(split):
    left, right = [A, B, C][-split:], [D, C, A, B][split - 1 : 5 - split] or [D]
    at = solved(lambda facts: matmul(facts, left, right))
    for sizes in product(range(3), repeat=4):
        values = dict(zip(SIZES, sizes, strict=True))
        operands = [np.zeros([evaluate(size, values) for size in shape]) for shape in (left, right)]
        assert at(sizes) == shape_or_none(np.matmul, *operands)


@pytest.mark.parametrize("equation", ["ij,jk", "ji,Ak", "ii,ij->j", "...i,...j->...ij", "i...,...", "ij,ij->"])
def test_einsum(equation):
    at = solved(lambda facts: einsum(facts, equation, [Value(None, known([A, B])), Value(None, known([C, D]))]))
    for sizes in product((1, 2, 3), repeat=4):
        assert at(sizes) == shape_or_none(np.einsum, equation, np.zeros(sizes[:2]), np.zeros(sizes[2:]))
