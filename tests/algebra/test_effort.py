"""Reasoning stops after a number of steps, and what it has found by then is true."""

import pytest

import dimwise
from dimwise.algebra import Store, Symbol, bounds, holds, maximum, minimum, search
from dimwise.algebra.bounds import Effort
from dimwise.algebra.search import example, follows
from dimwise.engine.knowledge import Knowledge
from dimwise.ir.graph import Operation, make_op_key
from dimwise.results import comparison
from dimwise.results.records import Mode, Origin
from dimwise.results.requirements import knowing
from dimwise.results.solution import Watch
from dimwise.rules.facts import Kind


def sizes(count):
    return [Symbol(f"n{i}", low=0).expr for i in range(count)]


def hard_facts():
    """The last takes more effort than one fact gets."""
    a, b, c = sizes(3)
    related = [a >= b, b + c >= 3, (a + b) % 2 == 0, (a + c) % 3 == 1]
    return [*related, (a * b) % maximum(1, a + c, 2 * b) + minimum(a, b + 5, 3 * c) == maximum(b, c)]


def test_each_fact_that_uses_up_its_effort_leaves_less_for_the_next():
    store, costs = Store(), []
    for _ in range(6):
        *related, hard = hard_facts()
        with store.scope():
            knowing(related, store).decide(hard)  # Asking whether it is new has an effort of its own.
            before = store.spent
            store.assume_thriftily(hard, None)
            costs.append(store.spent - before)
            assert store.log[-1].condition is hard
    assert costs == [3000, 1500, 750, 375, 375, 375]


@pytest.mark.parametrize(("op", "second_cost"), [(None, 3000), (Operation(make_op_key("my.op")), 1500)])
def test_only_the_facts_of_ops_use_up_the_effort_of_an_analysis(op, second_cost):
    knowledge = Knowledge(Mode.FULL, Watch())
    for _ in range(2):
        *related, hard = hard_facts()
        with knowledge.scope():
            knowing(related, knowledge.store).decide(hard)
            before = knowledge.store.spent
            knowledge.assume(hard, Origin(Kind.GIVEN, "it is hard", op))
    assert knowledge.store.spent - before == second_cost


def test_finding_that_a_fact_is_known_counts_as_effort():
    a, b, c = sizes(3)
    store = knowing([a >= b, b >= c])
    before = store.spent
    store.assume(a >= c)
    assert len(store.log) == 2 and store.spent > before


def test_a_fact_that_holds_in_all_its_cases_is_not_kept():
    (n,) = sizes(1)
    assert knowing([-n % maximum(1, n) == 0]).conditions() == []
    assert knowing([-n % maximum(2, n) == 0]).conditions()


def test_no_search_is_made_for_a_bound_that_a_plain_point_refutes(monkeypatch):
    a, b = sizes(2)
    store = knowing([a >= b, (a + b) % 2 == 0])
    assert store.decide(2 * a >= b)
    monkeypatch.setattr(bounds.Bounds, "_search", lambda *_: pytest.fail("it searched"))
    assert store.decide(a + b >= 5) is None


def test_a_proof_by_cases_gives_up_when_its_effort_is_spent(monkeypatch):
    (n,) = sizes(1)
    claim = n * (n + 1) % 2 == 0
    assert follows(Store(), claim)
    monkeypatch.setattr(search, "_MAX_EFFORT", 1)
    assert not follows(Store(), claim)


def test_searches_share_their_effort():
    a, b = sizes(2)
    condition, effort = a * b == 35, Effort(1)
    assert holds(condition, example([condition], effort=effort))
    assert example([condition], effort=effort) is None


def test_a_round_of_a_search_ends_when_its_effort_is_spent(monkeypatch):
    a, b = sizes(2)
    hopeless, whole, cut = [a * a == 2 * b * b + 3], Effort(0.5), Effort(0.5)
    assert example(hopeless, effort=whole) is None
    monkeypatch.setattr(search, "_MAX_EFFORT", 10)
    assert example(hopeless, effort=cut) is None
    assert -cut.left < 1000 < -whole.left


def test_a_comparison_that_runs_out_of_effort_is_undecided(monkeypatch):
    text = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"
    old, new = dimwise.load(text).infer(), dimwise.load(text.replace("?", "3")).infer()
    assert old.diff(new).verdict == "different"
    monkeypatch.setattr(comparison, "_EFFORT_ON_PROOFS", 0)
    monkeypatch.setattr(comparison, "_EFFORT_ON_SEARCHES", 0)
    assert old.diff(new).verdict == "undecided"
