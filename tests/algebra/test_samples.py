"""A counterexample at a plain point spares a proof by cases, and loses none."""

import itertools
from random import Random
from unittest.mock import patch

from dimwise.algebra import Contradiction, Store, Symbol, broadcast, broadcastable, store

SIZES = [Symbol(name, low=0).expr for name in "abcd"]


def answers(seed):
    rng, facts = Random(seed), Store()
    a, b, c, d = rng.sample(SIZES, 4)
    joint = broadcast(a, b)
    options = [broadcastable(joint, c), broadcastable(c, d), a != 1, b >= 2, c <= d, d == 1, c + d >= 5]
    try:
        for fact in [broadcastable(a, b), *rng.sample(options, 3)]:
            facts.assume(fact)
    except Contradiction:
        return []
    pairs = list(itertools.combinations([*SIZES, joint], 2))
    return [facts.proves(claim) for x, y in pairs for claim in (x == y, broadcastable(x, y), x != 1)]


def test_the_same_claims_are_proved():
    found = []

    def counting(*arguments, original=store.counterexample_exists):
        found.append(original(*arguments))
        return found[-1]

    with patch.object(store, "counterexample_exists", counting):
        quick = list(map(answers, range(12)))
    with patch.object(store, "counterexample_exists", lambda *arguments: False):
        assert quick == list(map(answers, range(12)))
    assert any(found) and any(map(any, quick))
