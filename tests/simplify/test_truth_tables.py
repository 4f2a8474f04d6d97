"""Random witness graphs do the same on all small shapes, before and after."""

from collections import Counter
from random import Random

import pytest
from simplify.witness_graphs import Generator, truth_table

import dimwise
from dimwise.dialects.shape.simplify import kinds, witnesses

SEEDS = range(130)


def outcome(seed):
    """The program's summary, or None if simplifying it changed what it does."""
    graph = Generator(Random(seed))
    before = truth_table(graph.text, graph.inputs)
    try:
        simplified = dimwise.load(graph.text).infer().simplify(explain=seed % 4 == 0)
    except dimwise.ShapeError:
        assert all(results is None for _, (_, results) in before), "a program that can run was refused"
        return ()
    text = str(simplified)
    assert str(dimwise.load(text).infer().simplify()) == text
    return simplified.notes if truth_table(text, graph.inputs) == before else None


def test_the_truth_table_is_the_same():
    seen = Counter()
    for seed in SEEDS:
        notes = outcome(seed)
        assert notes is not None, Generator(Random(seed)).text
        summary = "\n".join(notes)
        seen.update(word for word in ("inlined", "joined") if word in summary)
        seen.update(word for word in ("removed", "merged") if notes and f" 0 {word}" not in summary)
    assert all(seen[word] >= 5 for word in ("removed", "merged", "inlined", "joined")), seen


@pytest.mark.parametrize(
    ("relation", "is_enough"),
    [
        (kinds.BROADCASTABLE, lambda earlier, last: not earlier.isdisjoint(last)),  # as if it were transitive
        (kinds.EQUAL, lambda earlier, last: True),  # as if a = b and c = d gave a = c
    ],
)
def test_it_catches_an_unsound_merge(monkeypatch, relation, is_enough):
    sound = witnesses._Algebra._can_join

    def unsound(self, kind, group, given, at):
        earlier = {name for member in group[:-1] for name in member.operands}
        return (kind == relation and is_enough(earlier, group[-1].operands)) or sound(self, kind, group, given, at)

    monkeypatch.setattr(witnesses._Algebra, "_can_join", unsound)
    assert any(outcome(seed) is None for seed in SEEDS)
