"""Lower and upper bounds of formulas, given ranges for some polynomials."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf

from dimwise.algebra.atoms import Compound, FloorDiv, Max, Min
from dimwise.algebra.division import content, exact_quotient, scaled_down
from dimwise.algebra.expr import Atom, Expr, Symbol, by_key, lift, polynomial
from dimwise.algebra.samples import points_within
from dimwise.algebra.transform import evaluate, map_atoms

Interval = tuple[float, float]  # each end is an int or an infinity
EVERYTHING: Interval = (-inf, inf)

_DEPTH = 4
_MAX_RELATIONS = 8
_MAX_SAMPLED = 64  # ranges that a plain point is tried against
_STEPS = 120  # for one question, so that no formula can make a proof slow
_STEPS_WHEN_SPENT = 2
_HUGE = 1 << 200  # beyond this an end counts as infinite, which keeps ints and infinities mixable


def primitive_part(expr: Expr) -> tuple[Expr, int]:
    """`(primitive, scale)` with `expr == scale*primitive + expr.offset`: `4 - 2*a + 6*b` gives `a - 3*b` and -2.

    Ranges are kept for these primitive parts, so that all bounds on one of them meet.
    """
    scale = content(expr) * (1 if expr.terms[0][1] > 0 else -1)
    varying = expr - expr.offset if expr.offset else expr
    return -varying if scale == -1 else scaled_down(varying, scale), scale


def _times(a: Interval, b: Interval) -> Interval:
    ends = [x * y if x and y else 0 for x in a for y in b]
    low, high = min(ends), max(ends)
    return -inf if low < -_HUGE else min(low, _HUGE), inf if high > _HUGE else max(high, -_HUGE)


def _floor(value: float, divisor: float) -> float:
    if value in EVERYTHING:
        return value
    return (0 if value >= 0 else -1) if divisor == inf else value // divisor


def _ceil(value: float, divisor: int) -> float:
    return -_floor(-value, divisor)


def _divide(numerator: Interval, denominator: Interval) -> Interval:
    (low, high), (least, most) = numerator, denominator
    if least >= 0 and most > 0:
        ends = [_floor(n, d) for n in numerator for d in (max(least, 1), most)] + ([0] if least == 0 else [])
        return min(ends), max(ends)
    reach = max(abs(low), abs(high))
    return -reach, reach


@dataclass
class Effort:
    """What the work in hand may still spend. Once that is gone, less is found out."""

    left: float = inf


class Bounds:
    """Answers for one state of the facts.

    `relations` gives the polynomials with a range that mention a symbol. Each step of a search takes from `effort`.
    """

    def __init__(
        self,
        ranges: Mapping[Expr, Interval],
        relations: Callable[[Symbol], Iterable[Expr]],
        effort: Effort | None = None,
    ) -> None:
        self._ranges, self._effort = ranges, effort or Effort()
        self._relations = relations
        self._intervals: dict[Expr, Interval] = {}
        self._lowest: dict[tuple[Expr, float], float] = {}
        self._steps = 0

    def interval(self, expr: Expr) -> Interval:
        """Plain interval arithmetic: quick, and blind to terms that cancel."""
        if expr.value is not None:
            return expr.value, expr.value
        found = self._intervals.get(expr)
        if found is None and expr.atom is not None:
            found = self._intervals[expr] = self._atom(expr.atom)
        elif found is None:
            low: float = 0
            high: float = 0
            for monomial, coefficient in expr.terms:
                term: Interval = (coefficient, coefficient)
                for atom in monomial:
                    term = _times(term, self._atom(atom))
                low, high = low + term[0], high + term[1]
            stated = EVERYTHING
            if self._ranges:
                poly, scale = primitive_part(expr)
                stated = _times(self._ranges[poly], (scale, scale)) if poly in self._ranges else stated
            found = self._intervals[expr] = max(low, stated[0]) + expr.offset, min(high, stated[1]) + expr.offset
        return found

    def _atom(self, atom: Atom) -> Interval:
        if isinstance(atom, Symbol):
            low, high = atom.low, atom.high
        else:
            assert isinstance(atom, Compound)
            operands = [self.interval(operand) for operand in atom.operands]
            lows, highs = [o[0] for o in operands], [o[1] for o in operands]
            if isinstance(atom, FloorDiv):
                low, high = _divide(*operands)
            else:
                low = max(lows) if isinstance(atom, Max) else min(lows)
                high = min(highs) if isinstance(atom, Min) else max(highs)
        stated = self._ranges.get(atom.expr, EVERYTHING)
        return max(low, stated[0]), min(high, stated[1])

    def equal_to(self, atom: Atom) -> Expr | None:
        """A smaller formula that a stated equation makes equal to the atom."""
        for poly in self._relations(min(atom.symbols, key=by_key)) if atom.symbols else ():
            low, high = self._ranges[poly]
            sign = dict(poly.linear_atoms()).get(atom, 0) if low == high else 0
            if abs(sign) == 1 and poly.size < 2 * atom.size + 1:
                value = (int(low) - poly.plus(atom.expr, -sign)) * sign
                if value.symbols <= atom.symbols:
                    return value
        return None

    def at_least(self, expr: Expr, goal: int) -> bool:
        low, high = self.interval(expr)
        return low >= goal or (high >= goal and not self._is_seen_below(expr, goal) and self.lowest(expr, goal) >= goal)

    def _is_seen_below(self, expr: Expr, goal: int) -> bool:
        """A search that fails tries the relations in every order. One point often shows that it must fail."""
        related = any(True for symbol in expr.symbols for _ in self._relations(symbol))
        return related and any(evaluate(expr, point) < goal for point in self._points)

    @cached_property
    def _points(self) -> list[Mapping[Symbol, int]]:
        return list(points_within(self._ranges)) if len(self._ranges) <= _MAX_SAMPLED else []

    def lowest(self, expr: Expr, goal: float = inf) -> float:
        """A lower bound. The search stops once it reaches `goal`."""
        found = self._lowest.get((expr, goal))
        if found is None:
            steps = self._steps = _STEPS if self._effort.left > 0 else _STEPS_WHEN_SPENT
            found = self._lowest[expr, goal] = self._search(expr, goal, _DEPTH, ())
            self._effort.left -= steps - self._steps
        return found

    def _search(self, expr: Expr, goal: float, depth: int, used: tuple[Expr, ...]) -> float:
        best = self.interval(expr)[0]
        if best >= goal or expr.value is not None:
            return best
        best = max(best, self._shifted(expr))
        self._steps -= 1
        if best >= goal or depth == 0 or self._steps < 0:
            return best
        for scale, options, relation in self._relaxations(expr, used):
            deeper = used if relation is None else (*used, relation)
            worst = inf
            for option in options:
                worst = min(worst, _ceil(self._search(option, (goal - 1) * scale + 1, depth - 1, deeper), scale))
                if worst <= best:
                    break
            best = max(best, worst)
            if best >= goal:
                break
        return best

    def _shifted(self, expr: Expr) -> float:
        """With each factor counted from its lower bound, `b*s - b` shows itself non-negative."""
        degree = max(len(monomial) for monomial, _ in expr.terms)
        # Shifting leaves the terms of the highest degree as they are.
        if len(expr.terms) == 1 or not 1 < degree <= 6 or any(c < 0 and len(m) == degree for m, c in expr.terms):
            return -inf
        lows = {atom: self._atom(atom)[0] for monomial, _ in expr.terms for atom in monomial}
        if -inf in lows.values():
            return -inf
        moved = map_atoms(expr, lambda atom: atom.expr + int(lows[atom])) if any(lows.values()) else expr
        return moved.offset if all(c > 0 for _, c in moved.terms) else -inf

    def _relaxations(self, expr: Expr, used: tuple[Expr, ...]) -> Iterator[tuple[int, list[Expr], Expr | None]]:
        """`(scale, options, relation)` such that `scale*expr` is at least the smallest of the options."""
        compounds = [(atom, c) for atom, c in expr.linear_atoms() if isinstance(atom, Compound)]
        for atom, times in compounds[-1:]:
            rest = expr.plus(atom.expr, -times)
            if isinstance(atom, FloorDiv):
                numerator, divisor = atom.operands[0], atom.operands[1].value
                if divisor is not None:
                    yield divisor, [(rest * divisor).plus(numerator - (divisor - 1) * (times > 0), times)], None
                elif times < 0 and self.interval(numerator)[0] >= 0:
                    yield 1, [rest.plus(numerator, times)], None
                continue
            options = [rest.plus(operand, times) for operand in atom.operands]
            if isinstance(atom, Max if times > 0 else Min):
                yield from ((1, [option], None) for option in options)
            else:
                yield 1, options, None
        yield from ((1, [option], None) for option in self._remainders(expr))
        yield from self._by_relations(expr, used)

    def _remainders(self, expr: Expr) -> Iterator[Expr]:
        """For a positive `d`, `d*(n // d)` lies in `(n - d, n]`."""
        quotients = {a: None for m, _ in expr.terms if len(m) > 1 for a in m if isinstance(a, FloorDiv)}
        for atom in quotients:
            numerator, denominator = atom.operands
            if denominator.value is None and self.interval(denominator)[0] >= 1:
                part = polynomial({m: c for m, c in expr.terms if atom in m}, 0)
                times = exact_quotient(part, denominator * atom.expr)
                if times is not None and times.value is not None:
                    yield (expr - part).plus(numerator if times.value < 0 else numerator - denominator + 1, times.value)

    def _by_relations(self, expr: Expr, used: tuple[Expr, ...]) -> Iterator[tuple[int, list[Expr], Expr | None]]:
        polys = {poly for symbol in expr.symbols for poly in self._relations(symbol)}.difference(used)
        coefficients = dict(expr.terms)
        for poly in sorted(polys, key=lambda poly: (poly.size, poly.key))[:_MAX_RELATIONS]:
            tried = set()
            for monomial, own in poly.terms:
                wanted = coefficients.get(monomial, 0)
                times = wanted if own > 0 else -wanted
                end = self._ranges[poly][0 if times > 0 else 1]
                if wanted and end not in EVERYTHING and (own, wanted) not in tried:
                    tried.update([(own, wanted), (-own, -wanted)])
                    yield abs(own), [(expr * abs(own)).plus(poly - lift(int(end)), -times)], poly
