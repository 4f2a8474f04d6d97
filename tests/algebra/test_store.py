import pytest

from dimwise.algebra import Contradiction, Store, Symbol, Undecided, broadcast, broadcastable, show
from dimwise.algebra.parsing import parse_condition, parse_formula
from dimwise.errors import InputError

SYMBOLS = {name: Symbol(name, place=(i,), low=0) for i, name in enumerate("abc")}
a, b, c = (s.expr for s in SYMBOLS.values())


def symbol(name):
    return SYMBOLS[name].expr


def knowing(*facts):
    store = Store()
    for fact in facts:
        store.assume(parse_condition(fact, symbol))
    return store


@pytest.mark.parametrize(
    ("facts", "formula", "simplest"),
    [
        ([], "4*a // 4", "a"),
        ([], "a*b // b", "a*b//b"),
        (["b > 0"], "a*b // b", "a"),
        (["a > 0"], "a*(b + 1)*c // (8*a*(b + 1))", "c//8"),
        ([], "(2*(c % 3)) % 5", "2*(c % 3)"),
        ([], "((a - 1)//2 + 1 - 1)//2 + 1", "(a + 3)//4"),
        ([], "max(0, (a - 1)//2 + 1)", "(a + 1)//2"),
        ([], "a % 256 % 256", "a % 256"),
        (["a <= 100"], "a % 256", "a"),
        (["min(a, 128) == a"], "min(a, 200)", "a"),
        (["a % 2 == 0", "a//2 % 8 == 0"], "a", "16*a_q"),
        (["max(0, 2*((a + 1)//2) - 1) + 1 == a"], "a", "2*a_q"),
        (["a + 3 == 10"], "a*b", "7*b"),
        (["a <= b", "b <= a"], "b", "a"),
        (["a == b or a == 1", "a >= 2"], "b", "a"),
        (["a < b", "b < c"], "min(a + 2, c)", "a + 2"),
        ([], "b if a == b else a", "a"),
    ],
)
def test_simplest_form(facts, formula, simplest):
    assert show(knowing(*facts).simplify(parse_formula(formula, symbol))) == simplest


@pytest.mark.parametrize(
    ("facts", "claim", "proved"),
    [
        (["b >= 1"], "a*b >= a", True),
        (["b >= 1"], "a % b < b", True),
        ([], "a == 0 or a >= 1", True),
        (["a == 1 or a == 5"], "a <= 5", True),
        (["a == b or a == 1 or b == 1", "b == c or b == 1 or c == 1"], "a == c or a == 1 or c == 1", False),
        ([], "a*b >= a", False),
    ],
)
def test_proofs(facts, claim, proved):
    assert knowing(*facts).proves(parse_condition(claim, symbol)) is proved


@pytest.mark.parametrize("facts", [["a == 4", "a == 5"], ["a % 16 == 0", "a == 72"], ["a < b", "b < a"], ["2*a == 7"]])
def test_contradictions(facts):
    with pytest.raises(Contradiction):
        knowing(*facts)


def test_a_scope_forgets():
    store = Store()
    with store.scope():
        store.assume(a == b)
        assert store.decide(a == b)
    assert store.decide(a == b) is None


def test_broadcast_is_not_max():
    assert knowing("a == 0", "b == 1").simplify(broadcast(a, b)).value == 0
    assert broadcast(broadcast(a, b), b) is broadcast(b, a)
    assert broadcastable(broadcast(a, b), a)


def test_an_undecided_comparison_has_no_truth_value():
    with pytest.raises(Undecided):
        bool(a == b)


@pytest.mark.parametrize("text", ["a +", "a / 2", "__import__('os')", "a ** 2", "1.5", "a // 0", "(" * 3000, "", "\0"])
def test_bad_formulas(text):
    with pytest.raises(InputError):
        parse_formula(text, symbol)
