"""Proofs by cases and the search for examples, against Python's own arithmetic."""

import itertools
from random import Random

from algebra.random_formulas import condition

from dimwise.algebra import Symbol
from dimwise.algebra.parsing import parse_condition
from dimwise.algebra.search import example, follows
from dimwise.results.requirements import knowing

NAMES = ("a", "b")
POINTS = [dict(zip(NAMES, values, strict=True)) for values in itertools.product(range(22), repeat=2)]


def test_what_follows_is_true_and_each_example_is_one():
    symbols, proved, by_cases, found = {name: Symbol(name, low=0) for name in NAMES}, 0, 0, 0
    for seed in range(200):
        rng = Random(seed)
        texts = condition(rng, 1, NAMES), condition(rng, 2, NAMES)
        premise, claim = (parse_condition(text, lambda name: symbols[name].expr) for text in texts)
        breaks = compile(f"{texts[0]} and not {texts[1]}", "", "eval")
        if (store := knowing([premise])) is not None and follows(store, claim):
            assert not any(eval(breaks, {}, point) for point in POINTS), texts
            proved, by_cases = proved + 1, by_cases + (not store.proves(claim))
        elif (values := example([~claim, premise], symbols.values())) is not None:
            assert eval(breaks, {}, {name: values[symbol] for name, symbol in symbols.items()}), texts
            found += 1
    assert proved > 20 and by_cases and found > 100
