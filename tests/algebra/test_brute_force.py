"""Whatever the algebra says of random formulas must agree with Python at every point of a grid."""

import itertools
import random

import pytest
from algebra.random_formulas import NAMES, condition, formula

from dimwise.algebra import Contradiction, Store, Symbol, evaluate, holds, map_exprs, show, unfold_quotients
from dimwise.algebra.parsing import parse_condition, parse_formula

GRID = list(itertools.product((-3, -1, 0, 1, 2, 4, 7), repeat=3))
SYMBOLS = {name: Symbol(name, place=(i,)) for i, name in enumerate(NAMES)}


def symbol(name):
    return SYMBOLS[name].expr


def python(text):
    return eval(f"lambda a, b, c: {text}")


def at(point):
    return dict(zip(SYMBOLS.values(), point, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_normal_form_and_printing_keep_the_value(seed):
    rng = random.Random(seed)
    for _ in range(60):
        text, test = formula(rng, 3), condition(rng, 2)
        expr, cond = parse_formula(text, symbol), parse_condition(test, symbol)
        right, printed, right_test, printed_test = map(python, (text, show(expr), test, show(cond)))
        for point in rng.sample(GRID, 40):
            assert evaluate(expr, at(point)) == right(*point) == printed(*point), (text, point)
            assert holds(cond, at(point)) == right_test(*point) == printed_test(*point), (test, point)


@pytest.mark.parametrize("seed", range(20))
def test_store_agrees_with_every_point_that_satisfies_its_facts(seed):
    rng = random.Random(seed)
    for _ in range(25):
        facts = [condition(rng, rng.choice([0, 1, 1, 2])) for _ in range(rng.randint(1, 4))]
        points = list(itertools.compress(GRID, itertools.starmap(python(" and ".join(facts)), GRID)))
        store = Store()
        try:
            for fact in facts:
                store.assume(parse_condition(fact, symbol))
        except Contradiction:
            assert not points, facts
            continue
        kept = [*store.conditions(), *(s.expr == store.simplify(s.expr) for s in SYMBOLS.values())]
        divided = {q.quotient_of for s in SYMBOLS.values() for q in store.simplify(s.expr).symbols} - {None}
        kept = [map_exprs(c, unfold_quotients) for c in kept] + [x.expr % m == r for x, m, r in divided]
        if not any(s.quotient_of for s in store.solved):
            assert [p for p in GRID if all(holds(c, at(p)) for c in kept)] == points, facts
        for _ in range(4):
            text, test = formula(rng, 2), condition(rng, 1)
            expr, cond = parse_formula(text, symbol), parse_condition(test, symbol)
            simple, (low, high) = unfold_quotients(store.simplify(expr)), store.bounds(expr)
            simple_test, proved = map_exprs(store.simplify_cond(cond), unfold_quotients), store.proves(cond)
            right, right_test = python(text), python(test)
            for point in rng.sample(points, min(len(points), 30)):
                value = right(*point)
                assert evaluate(simple, at(point)) == value, (facts, text, point)
                assert (low is None or low <= value) and (high is None or value <= high), (facts, text, point)
                assert holds(simple_test, at(point)) == right_test(*point), (facts, test, point)
                assert right_test(*point) or not proved, (facts, test, point)
