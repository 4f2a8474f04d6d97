"""In random branches, loops and blocks, the same inputs fail an assertion and the others give the same sizes."""

from itertools import product
from random import Random

import pytest
from engine.random_programs import Fails, Run, Stops, random_program

import dimwise

# What rebuilt sizes need beyond the ops of the random programs.
_MORE = {
    "arith.subi": lambda a, b: a - b,
    "arith.muli": lambda a, b: a * b,
    "arith.floordivsi": lambda a, b: a // b,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": lambda a, b: a & b,
    "arith.ori": lambda a, b: a | b,
    "arith.select": lambda test, a, b: a if test else b,
}


class Rerun(Run):
    def op(self, op, *given):
        if op.name == "arith.cmpi" and op.key.get("predicate") == 3:
            return [int(given[0] <= given[1])]
        return [_MORE[op.name](*given)] if op.name in _MORE else super().op(op, *given)


def behaviour(program, sizes, seed):
    try:
        return Rerun(program._table.functions["main"], sizes, Random(seed)).results
    except Fails:
        return "fails"
    except Stops:
        return "undefined"


@pytest.mark.parametrize("seed", range(40))
def test_a_simplified_program_behaves_the_same(seed):
    program = dimwise.load(random_program(Random(seed)))
    before = {sizes: behaviour(program, sizes, seed) for sizes in product(range(5), repeat=2)}
    try:
        text = str(program.infer().simplify())
    except dimwise.ShapeError:
        assert all(isinstance(outcome, str) for outcome in before.values())
        return
    simplified = dimwise.load(text)
    for sizes, outcome in before.items():
        assert outcome in ("undefined", behaviour(simplified, sizes, seed)), sizes
    assert str(simplified.infer().simplify()) == text
