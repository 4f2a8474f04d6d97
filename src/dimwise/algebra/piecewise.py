"""Integers defined by cases: minimum, maximum, choice, broadcast, and what is built from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Max, Min
from dimwise.algebra.cond import EQ, FALSE, GE, NE, OR, TRUE, Cond, all_of, any_of, lift_cond
from dimwise.algebra.division import ceildiv, floordiv_nonzero
from dimwise.algebra.expr import ONE, ZERO, Atom, Expr, by_key, lift, product


def minimum(*values: Expr | int) -> Expr:
    return extreme(Min, values)


def maximum(*values: Expr | int) -> Expr:
    return extreme(Max, values)


def extreme(kind: type[Min | Max], values: Iterable[Expr | int]) -> Expr:
    best: dict[object, Expr] = {}
    for value in _flatten(kind, values):
        rival = best.get(value.terms)
        if rival is None or (value.offset < rival.offset) == (kind is Min):
            best[value.terms] = value
    operands = sorted(best.values(), key=by_key)
    return operands[0] if len(operands) == 1 else kind.of(*operands).expr


def _flatten(kind: type[Compound], values: Iterable[Expr | int]) -> list[Expr]:
    flat: list[Expr] = []
    for value in map(lift, values):
        atom = value.atom
        flat += atom.operands if isinstance(atom, kind) else (value,)
    return flat


def choice(test: Cond | bool, then: Expr | int, otherwise: Expr | int) -> Expr:
    """`then if test else otherwise`."""
    test, then, otherwise = lift_cond(test), lift(then), lift(otherwise)
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if test.kind in (NE, OR) or (test.kind == GE and test.expr.terms[0][1] < 0):
        test, then, otherwise = ~test, otherwise, then
        if test is TRUE or test is FALSE:
            return then if test is TRUE else otherwise
    if isinstance(inner := then.atom, Choice) and inner.test is test:
        return choice(test, inner.operands[0], otherwise)
    if isinstance(inner := otherwise.atom, Choice) and inner.test is test:
        return choice(test, then, inner.operands[1])
    if test.kind == EQ and (then == otherwise) is test:
        return otherwise
    if test.kind == GE:
        for kind, gap in ((Max, then - otherwise), (Min, otherwise - then)):
            if gap is test.expr or gap is test.expr + 1:
                return extreme(kind, (then, otherwise))
    rounded = _rounded_up(test, then, otherwise)
    return Choice.of(then, otherwise, test=test).expr if rounded is None else rounded


def _rounded_up(test: Cond, then: Expr, otherwise: Expr) -> Expr | None:
    """The choice as a ceiling, if it is `n//d if n % d == 0 else n//d + 1` or a multiple of that plus a formula."""
    if test.parts or then.terms != otherwise.terms:
        return None
    # Each is a formula that may be a remainder, with the choice's value where that is 0, and elsewhere.
    if test.kind == EQ:
        options = [(test.expr, then, otherwise), (-test.expr, then, otherwise)]
    else:
        options = [(-test.expr, then, otherwise), (test.expr + 1, otherwise, then)]
    for remainder, exact, inexact in options:
        for atom, times in remainder.linear_atoms():
            if isinstance(atom, FloorDiv) and times < -1 and ((atom,), inexact.offset - exact.offset) in exact.terms:
                numerator = remainder.plus(atom.expr, -times)
                if numerator // -times is atom.expr:
                    return exact + (ceildiv(numerator, -times) - atom.expr) * (inexact.offset - exact.offset)
    return None


def indicator(test: Cond | bool) -> Expr:
    """1 where the condition holds, else 0: how a boolean is held as an integer."""
    return choice(test, ONE, ZERO)


def broadcastable(a: Expr, b: Expr) -> Cond:
    left, right = set(_flatten(Broadcast, (a,))), set(_flatten(Broadcast, (b,)))
    if left <= right or right <= left:
        return TRUE
    return any_of([a == b, a == 1, b == 1])


def broadcast(*sizes: Expr) -> Expr:
    """The common size. The caller must know that the sizes are pairwise broadcastable."""
    operands = sorted(set(_flatten(Broadcast, sizes)) - {ONE}, key=by_key)
    if not operands:
        return ONE
    if len(operands) == 1 or operands[0].value is not None:
        return operands[0]
    return Broadcast.of(*operands).expr


def truncdiv(numerator: Expr, denominator: Expr) -> Expr:
    """The quotient rounded towards zero. The caller must know that the denominator is not zero."""
    if numerator.value is not None and denominator.value is not None:
        quotient = abs(numerator.value) // abs(denominator.value) if denominator.value else 0
        return lift(quotient if (numerator.value < 0) == (denominator.value < 0) else -quotient)
    down, up = floordiv_nonzero(numerator, denominator), -floordiv_nonzero(-numerator, denominator)
    return choice(denominator >= 0, choice(numerator >= 0, down, up), choice(numerator >= 0, up, down))


def equal_products(left: Sequence[Expr], right: Sequence[Expr]) -> Cond:
    """`product(left) == product(right)`, with shared factors cancelled but for their being zero."""
    ours, theirs = Counter(left), Counter(right)
    rest_equal = product((ours - theirs).elements()) == product((theirs - ours).elements())
    return any_of([rest_equal, *(factor == 0 for factor in ours & theirs)])


def cases(atom: Atom) -> list[tuple[Cond, Expr]]:
    """Conditions that between them always hold, each with the atom's value there. Empty if it has no cases."""
    if isinstance(atom, Choice):
        return [(atom.test, atom.operands[0]), (~atom.test, atom.operands[1])]
    if isinstance(atom, Min | Max):
        sign = 1 if isinstance(atom, Max) else -1
        return [(all_of((a - b) * sign >= 0 for b in atom.operands), a) for a in atom.operands]
    if isinstance(atom, Broadcast):
        first, *rest = atom.operands
        return [(first != 1, first), (first == 1, broadcast(*rest))]
    return []
