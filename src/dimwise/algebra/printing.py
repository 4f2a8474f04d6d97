"""Formulas and conditions as Python expressions."""

from __future__ import annotations

from collections.abc import Callable
from math import gcd
from operator import attrgetter

from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Min
from dimwise.algebra.cond import AND, GE, OR, Cond
from dimwise.algebra.division import common_factor, content, exact_quotient, scaled_down, without_factor
from dimwise.algebra.expr import Atom, Expr, Monomial, Symbol, lift, polynomial

# How tightly a piece of text binds, as in Python's grammar.
_CHOICE, _OR, _AND, _COMPARISON, _SUM, _QUOTIENT, _PRODUCT, _ATOM = range(8)
_MAX_FACTORED = 16  # terms
_Text = tuple[str, int]
# Whether a divisor cannot be 0 where these tests of enclosing choices hold.
Nonzero = Callable[[Expr, tuple[Cond, ...]], bool]


def show(
    formula: Expr | Cond, name: Callable[[Symbol], str] = attrgetter("name"), nonzero: Nonzero | None = None
) -> str:
    """With `nonzero`, other divisions are guarded: `x // 0` is 0 in the algebra, but an error in Python."""
    printer = _Printer(name, nonzero)
    return (printer.expr(formula) if isinstance(formula, Expr) else printer.cond(formula))[0]


def _within(text: _Text, level: int) -> str:
    return text[0] if text[1] >= level else f"({text[0]})"


def _split_remainder(expr: Expr) -> tuple[int, FloorDiv, Expr] | None:
    """`(k, n // d, rest)` with `expr == k*(n % d) + rest`, where that is the shorter way to say it."""
    for atom in {a: None for monomial, _ in expr.terms for a in monomial if isinstance(a, FloorDiv)}:
        numerator, denominator = atom.operands
        part = polynomial({m: c for m, c in expr.terms if atom in m}, 0)
        times = exact_quotient(part, denominator * atom.expr)
        if times is not None and times.value is not None:
            rest = (expr - part).plus(numerator, times.value)
            if len(rest.terms) < len(expr.terms) - len(part.terms):
                return -times.value, atom, rest
    return None


def _split_product(expr: Expr) -> tuple[int, list[Expr], int] | None:
    """`(k, factors, c)` with `expr == k*product(factors) + c`, where it has at least two factors that are sums."""
    if not 3 <= len(expr.terms) <= _MAX_FACTORED or all(len(monomial) == 1 for monomial, _ in expr.terms):
        return None
    varying = expr - expr.offset
    shared = common_factor(varying)
    scale = content(varying) * (1 if max(expr.terms, key=lambda term: len(term[0]))[1] > 0 else -1)
    rest = scaled_down(without_factor(varying, shared), scale)
    for atom in {a: None for monomial, _ in rest.terms for a in monomial}:
        with_atom = polynomial({m: c for m, c in rest.terms if atom in m}, 0)
        other = without_factor(with_atom, (atom,))
        if not other.terms:
            continue
        other = scaled_down(other, gcd(content(other), other.offset))
        lead, times = other.terms[0]
        # The first factor's constant shows in the terms that it makes with `other`.
        step, left_over = divmod(dict(rest.terms).get(lead, 0), times)
        missing = step * other.offset - rest.offset
        first = None if left_over or (shared and missing) else exact_quotient(rest + missing, other)
        if first is not None and first.terms and min(len(f.terms) + bool(f.offset) for f in (first, other)) > 1:
            return scale, [*(factor.expr for factor in shared), first, other], expr.offset - scale * missing
    return None


class _Printer:
    def __init__(self, name: Callable[[Symbol], str], nonzero: Nonzero | None, tests: tuple[Cond, ...] = ()) -> None:
        self._name, self._nonzero, self._tests = name, nonzero, tests

    def _where(self, test: Cond) -> _Printer:
        return _Printer(self._name, self._nonzero, (*self._tests, test))

    def expr(self, expr: Expr) -> _Text:
        return self._sum(self._terms(expr))

    def _terms(self, expr: Expr) -> list[tuple[int, _Text | None]]:
        """Coefficients with what they multiply; None for the constant, which comes last."""
        if remainder := _split_remainder(expr):
            times, quotient, rest = remainder
            return [(times, self._division(quotient, " % ")), *self._terms(rest)]
        if factored := _split_product(expr):
            times, factors, constant = factored
            text = "*".join(_within(self.expr(factor), _PRODUCT) for factor in factors)
            return [(times, (text, _PRODUCT)), *self._terms(lift(constant))]
        terms: list[tuple[int, _Text | None]] = [(c, self._monomial(m)) for m, c in expr.terms]
        return terms + ([(expr.offset, None)] if expr.offset else [])

    def _sum(self, terms: list[tuple[int, _Text | None]]) -> _Text:
        pieces: list[_Text] = []
        for times, factor in sorted(terms, key=lambda term: term[0] < 0):
            if factor is None:
                text = str(abs(times)), _ATOM
            else:
                text = factor if abs(times) == 1 else (f"{abs(times)}*{_within(factor, _PRODUCT)}", _PRODUCT)
            if pieces:
                text = (" - " if times < 0 else " + ") + _within(text, _QUOTIENT), _SUM
            elif times < 0:
                text = "-" + _within(text, _PRODUCT), _SUM
            elif len(terms) > 1:
                text = _within(text, _QUOTIENT), _SUM
            pieces.append(text)
        return ("".join(text for text, _ in pieces), pieces[-1][1]) if pieces else ("0", _ATOM)

    def _monomial(self, monomial: Monomial) -> _Text:
        if len(monomial) == 1:
            return self._atom(monomial[0])
        return "*".join(_within(self._atom(atom), _ATOM) for atom in monomial), _PRODUCT

    def _division(self, atom: FloorDiv, sign: str) -> _Text:
        numerator, denominator = map(self.expr, atom.operands)
        text, divisor = f"{_within(numerator, _PRODUCT)}{sign}{_within(denominator, _ATOM)}", atom.operands[1]
        if divisor.value is not None or self._nonzero is None or self._nonzero(divisor, self._tests):
            return text, _QUOTIENT
        return f"{text} if {_within(denominator, _SUM)} != 0 else {0 if sign == '//' else numerator[0]}", _CHOICE

    def _atom(self, atom: Atom) -> _Text:
        if isinstance(atom, Symbol):
            return self._name(atom), _ATOM
        assert isinstance(atom, Compound)
        if isinstance(atom, FloorDiv):
            return self._division(atom, "//")
        if isinstance(atom, Choice):
            then = self._where(atom.test).expr(atom.operands[0])
            otherwise = self._where(~atom.test).expr(atom.operands[1])
            return f"{_within(then, _OR)} if {self.cond(atom.test)[0]} else {otherwise[0]}", _CHOICE
        texts = [self.expr(operand) for operand in atom.operands]
        if isinstance(atom, Broadcast):
            sizes = [_within(text, _SUM) for text in texts]
            return "".join(f"{size} if {size} != 1 else " for size in sizes[:-1]) + sizes[-1], _CHOICE
        return f"{'min' if isinstance(atom, Min) else 'max'}({', '.join(text for text, _ in texts)})", _ATOM

    def cond(self, condition: Cond) -> _Text:
        if condition.kind in (AND, OR):
            if not condition.parts:
                return ("0 == 0" if condition.kind == AND else "0 == 1"), _COMPARISON
            text = f" {condition.kind} ".join(_within(self.cond(part), _COMPARISON) for part in condition.parts)
            return text, _AND if condition.kind == AND else _OR
        terms, sign = self._terms(condition.expr), condition.kind
        offset = terms.pop()[0] if terms[-1][1] is None else 0
        if all(times < 0 for times, _ in terms):
            terms, offset, sign = [(-times, factor) for times, factor in terms], -offset, "<=" if sign == GE else sign
        left = self._sum([term for term in terms if term[0] > 0])
        right = [(-times, factor) for times, factor in terms if times < 0]
        if right and sign == GE and offset == -1:
            sign, offset = ">", 0
        right += self._terms(lift(-offset))
        return f"{_within(left, _SUM)} {sign} {_within(self._sum(right), _SUM)}", _COMPARISON
