"""Peak live bytes: the greatest of the few steps that are the peak at some sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from operator import ge
from random import Random
from typing import NamedTuple

from dimwise.algebra import Expr, Prover, TooLarge
from dimwise.algebra.transform import map_atoms
from dimwise.costs.lifetimes import Lifetimes
from dimwise.costs.quantities import Quantity, Tree, add, multiply

Point = tuple[int, ...]  # live bytes at one step, as multiples of terms that are never negative
_MAX_PAIRED = 16  # points that are compared two at a time; more would only shorten a formula that is long anyway
_MAX_COMPARED = 64
_MAX_PROVED = 24


class Peak(NamedTuple):
    step: int
    bytes: Quantity


def peaks(lifetimes: Lifetimes, store: Prover) -> list[Peak]:
    axes: dict[object, int] = {}
    terms = [[(axes.setdefault(key, len(axes)), n) for key, n in _terms(size, store)] for size in lifetimes.sizes]
    live = [0] * len(axes)
    crests: dict[Point, int] = {}
    rising = False
    for step, kind, sign in _events(lifetimes):
        if rising and sign < 0:
            crests.setdefault(tuple(live), step)
        rising = sign > 0
        for axis, times in terms[kind]:
            live[axis] += sign * times
    steps = {crests[point] for point in _uncovered(list(crests))}
    options = list(_live_at(lifetimes, steps))
    if len(options) <= _MAX_PROVED:
        for option in list(options):
            others = [other for other in options if other is not option]
            if any(_at_least(other.bytes, option.bytes, store) for other in others):
                options = others
    return options


def _events(lifetimes: Lifetimes) -> Iterator[tuple[int, int, int]]:
    """`(step, kind, 1)` for each birth and `-1` for each death, in order."""
    kinds, births, deaths = lifetimes.kinds, lifetimes.births, lifetimes.deaths
    buffers = [buffer for buffer, kind in enumerate(kinds) if kind]
    unborn = sorted(buffers, key=births.__getitem__, reverse=True)
    for buffer in sorted(buffers, key=deaths.__getitem__):
        while unborn and births[unborn[-1]] <= deaths[buffer]:
            yield births[unborn[-1]], kinds[unborn.pop()], 1
        yield deaths[buffer], kinds[buffer], -1


def _live_at(lifetimes: Lifetimes, steps: set[int]) -> Iterator[Peak]:
    counts: Counter[int] = Counter()
    for step, kind, sign in _events(lifetimes):
        if sign < 0 and step in steps:
            steps.remove(step)
            yield Peak(step, add(multiply([lifetimes.sizes[k], count]) for k, count in counts.items() if count))
        counts[kind] += sign


def _terms(size: Quantity, store: Prover) -> list[tuple[object, int]]:
    """Each factor is counted from its lower bound, which shows for one that `b*s` is at least `b`."""
    if isinstance(size, Tree):
        return [(size, 1)]
    lows = {atom: store.bounds(atom.expr)[0] for monomial, _ in size.terms for atom in monomial}
    try:
        moved = map_atoms(size, lambda atom: atom.expr + (lows[atom] or 0))
    except TooLarge:
        return [(size, 1)]
    terms: list[tuple[object, int]] = [((), moved.offset), *moved.terms]
    # A term of either sign gets two axes, so that only equal multiples of it compare.
    return terms + [((None, m), -times) for m, times in moved.terms if any(lows[atom] is None for atom in m)]


def _uncovered(points: list[Point]) -> list[Point]:
    # Equal layers put their points on a line. In random order, few are kept before its two ends are found.
    Random(0).shuffle(points)
    kept: list[Point] = []
    for point in points:
        if not _covered(point, kept):
            kept.append(point)
            for old in kept[:-1] if len(kept) <= _MAX_COMPARED else ():
                if _covered(old, others := [other for other in kept if other is not old]):
                    kept = others
    return kept


def _covered(point: Point, others: Sequence[Point]) -> bool:
    if any(all(map(ge, other, point)) for other in others[:_MAX_COMPARED]):
        return True
    return len(others) <= _MAX_PAIRED and any(_between(point, a, b) for a, b in combinations(others, 2))


def _between(point: Point, a: Point, b: Point) -> bool:
    """Whether `t*a + (1 - t)*b` is at least the point for some `t` in [0, 1]. The range of `t` is two fractions."""
    low, low_scale, high, high_scale = 0, 1, 1, 1
    for p, x, y in zip(point, a, b, strict=True):
        if p > x and p > y:
            return False
        if p > y and (p - y) * low_scale > low * (x - y):
            low, low_scale = p - y, x - y
        elif p > x and (y - p) * high_scale < high * (y - x):
            high, high_scale = y - p, y - x
    return low * high_scale <= high * low_scale


def _at_least(a: Quantity, b: Quantity, store: Prover) -> bool:
    try:
        return isinstance(a, Expr) and isinstance(b, Expr) and store.decide(a >= b) is True
    except TooLarge:
        return False
