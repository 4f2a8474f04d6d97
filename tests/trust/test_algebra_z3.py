"""z3 looks among all integers for a counterexample to what the algebra concludes. Giving up is no verdict."""

from random import Random

import pytest
from algebra.random_formulas import NAMES, condition, formula

from dimwise.algebra import Contradiction, Store, Symbol, map_exprs, show, unfold_quotients
from dimwise.algebra.parsing import parse_condition, parse_formula
from fuzz.smt import satisfiable

SYMBOLS = {name: Symbol(name, place=(i,)).expr for i, name in enumerate(NAMES)}


def conclusions(rng, facts):
    """Conditions that the store says follow from the facts."""
    store = Store()
    try:
        for fact in facts:
            store.assume(parse_condition(fact, SYMBOLS.get))
    except Contradiction:
        yield "False"
        return
    yield from (show(map_exprs(held, unfold_quotients)) for held in store.conditions())
    for _ in range(3):
        text, test = formula(rng, 2), condition(rng, 1)
        expr, cond = parse_formula(text, SYMBOLS.get), parse_condition(test, SYMBOLS.get)
        yield f"({text}) == ({show(unfold_quotients(store.simplify(expr)))})"
        yield f"({test}) == ({show(map_exprs(store.simplify_cond(cond), unfold_quotients))})"
        low, high = store.bounds(expr)
        yield from [] if low is None else [f"{text} >= {low}"]
        yield from [] if high is None else [f"{text} <= {high}"]
        yield from [test] if store.proves(cond) else [f"not {test}"] if store.proves(~cond) else []


@pytest.mark.parametrize("seed", range(8))
def test_no_conclusion_has_a_counterexample(seed):
    rng, verdicts = Random(seed), []
    for _ in range(12):
        facts = [f"{name} >= {rng.randrange(2)}" for name in NAMES if rng.random() < 0.6]
        facts += [condition(rng, rng.choice([0, 1, 1])) for _ in range(rng.randint(0, 3))]
        for conclusion in conclusions(rng, facts):
            verdicts.append(satisfiable([*facts, f"not ({conclusion})"]))
            assert not verdicts[-1], (facts, conclusion)
    assert verdicts.count(False) > len(verdicts) / 2


@pytest.mark.parametrize(
    "text", ["7 // -2", "-7 // 2", "-7 // -2", "7 % -2", "-7 % 2", "min(3, -1, 2) if 1 < 2 <= 2 else 0"]
)
def test_z3_is_given_pythons_meaning(text):
    assert satisfiable([f"({text}) == {eval(text)}"]) is True
    assert satisfiable([f"({text}) != {eval(text)}"]) is False
