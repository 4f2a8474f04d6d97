"""Symbolic integers: interned polynomials over atoms.

Invariants: terms are sorted by their monomial's key and have non-zero coefficients; a monomial is a sorted,
non-empty tuple of atoms. Equal polynomials are one object, so `is` is structural equality, while `==` builds
a condition.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from enum import IntEnum
from math import inf, prod
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from dimwise.runtime import Interned

if TYPE_CHECKING:
    from dimwise.algebra.cond import Cond

MAX_SIZE = 20_000
MAX_DEPTH = 64  # of nested atoms and conditions: all that walks a formula recurses, and so does Python to read it
_MAX_PRODUCT_TERMS = 4096
_MAX_COEFFICIENT = 1 << 512

by_key = attrgetter("key")
_serial = itertools.count()


class TooLarge(Exception):
    """A formula outgrew the budget. Whoever catches this treats the value as unknown."""


class Atom:
    """A factor that polynomial arithmetic does not look into. `key` is a total order, blind to creation time."""

    __slots__ = ("__weakref__", "depth", "key", "size", "symbols")
    depth: int
    key: tuple[Any, ...]
    size: int
    symbols: frozenset[Symbol]

    @property
    def expr(self) -> Expr:
        return _intern((((self,), 1),), 0)


class SymbolKind(IntEnum):
    """What a symbol stands for. An equation is solved for a symbol of the highest kind in it."""

    NAMED = 0
    DIMENSION = 1
    SCALAR = 2
    DATA = 3


class Symbol(Atom):
    """An unknown integer within `[low, high]`.

    Attributes:
        place: where it arises, as a position in the program. It orders symbols of one kind.
        quotient_of: `(x, m, r)` if it was made to say that `x == m*self + r`.
        source: whatever its maker wants to remember of it.
    """

    __slots__ = ("high", "kind", "low", "name", "place", "quotient_of", "source")

    def __init__(
        self,
        name: str,
        kind: SymbolKind = SymbolKind.NAMED,
        place: tuple[int, ...] = (),
        low: float = -inf,
        high: float = inf,
        source: Any = None,
    ) -> None:
        self.name, self.kind, self.place, self.low, self.high, self.source = name, kind, place, low, high, source
        self.quotient_of: tuple[Symbol, int, int] | None = None
        self.key = (0, int(kind), place, next(_serial))
        self.size, self.depth = 1, 0
        self.symbols = frozenset((self,))

    def __repr__(self) -> str:
        return self.name


Monomial = tuple[Atom, ...]


class Expr:
    """A symbolic integer. It mixes with `int` under `+ - * // %`, and comparisons give a `Cond`.

    `value` is the integer if it is a constant, and `atom` the atom if it is one and nothing more.
    """

    __slots__ = ("__weakref__", "_key", "_negated", "atom", "offset", "size", "symbols", "terms", "value")

    def __init__(self, terms: tuple[tuple[Monomial, int], ...], offset: int) -> None:
        self.terms = terms
        self.offset = offset
        self.value = None if terms else offset
        atoms = [atom for monomial, _ in terms for atom in monomial]
        self.atom = atoms[0] if len(atoms) == 1 and terms[0][1] == 1 and not offset else None
        self.size: int = 1 + sum([atom.size for atom in atoms])
        if self.size > MAX_SIZE or max([abs(offset), *[abs(c) for _, c in terms]]) > _MAX_COEFFICIENT:
            raise TooLarge
        self.symbols: frozenset[Symbol] = (
            atoms[0].symbols if len(atoms) == 1 else frozenset().union(*[atom.symbols for atom in atoms])
        )
        self._key: tuple[Any, ...] | None = None
        self._negated: Expr | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        if self._key is None:
            self._key = (tuple((_monomial_key(term), term[1]) for term in self.terms), self.offset)
        return self._key

    @property
    def depth(self) -> int:
        return max([atom.depth for monomial, _ in self.terms for atom in monomial], default=0)

    def linear_atoms(self) -> list[tuple[Atom, int]]:
        """The terms that are a single atom, with their coefficients."""
        return [(monomial[0], c) for monomial, c in self.terms if len(monomial) == 1]

    def __add__(self, other: Expr | int) -> Expr:
        return self.plus(other, 1)

    __radd__ = __add__

    def __sub__(self, other: Expr | int) -> Expr:
        return self.plus(other, -1)

    def __rsub__(self, other: int) -> Expr:
        return lift(other).plus(self, -1)

    def plus(self, other: Expr | int, times: int) -> Expr:
        """`self + times*other`."""
        if not isinstance(other, Expr):
            return _intern(self.terms, self.offset + times * (other if type(other) is int else _whole(other)))
        if not other.terms:
            return _intern(self.terms, self.offset + times * other.offset)
        terms = dict(self.terms)
        for monomial, coefficient in other.terms:
            terms[monomial] = terms.get(monomial, 0) + times * coefficient
        return polynomial(terms, self.offset + times * other.offset)

    def __neg__(self) -> Expr:
        if self._negated is None:
            self._negated = self * -1
        return self._negated

    def __mul__(self, other: Expr | int) -> Expr:
        if isinstance(other, Expr):
            if other.terms:
                return self._times(other) if self.terms else other * self.offset
            other = other.offset
        elif type(other) is not int:
            other = _whole(other)
        if other == 1:
            return self
        if other == 0:
            return ZERO
        return _intern(tuple([(monomial, c * other) for monomial, c in self.terms]), self.offset * other)

    __rmul__ = __mul__

    def _times(self, other: Expr) -> Expr:
        if len(self.terms) * len(other.terms) > _MAX_PRODUCT_TERMS:
            raise TooLarge
        terms: dict[Monomial, int] = {}
        for left, a in (*self.terms, ((), self.offset)):
            for right, b in (*other.terms, ((), other.offset)):
                if a and b:
                    monomial = tuple(sorted(left + right, key=by_key))
                    terms[monomial] = terms.get(monomial, 0) + a * b
        return polynomial(terms, terms.pop((), 0))

    def __floordiv__(self, other: Expr | int) -> Expr:
        return division.floordiv(self, lift(other))

    def __rfloordiv__(self, other: int) -> Expr:
        return division.floordiv(lift(other), self)

    def __mod__(self, other: Expr | int) -> Expr:
        return self - (self // other) * other

    def __rmod__(self, other: int) -> Expr:
        return lift(other) % self

    def __eq__(self, other: Expr | int) -> Cond:  # type: ignore[override]
        if not isinstance(other, Expr | int):
            return NotImplemented
        return cond.TRUE if self is other else cond.is_zero(self - other)

    def __ne__(self, other: Expr | int) -> Cond:  # type: ignore[override]
        if not isinstance(other, Expr | int):
            return NotImplemented
        return ~(self == other)

    def __ge__(self, other: Expr | int) -> Cond:
        return cond.non_negative(self - other)

    def __gt__(self, other: Expr | int) -> Cond:
        return cond.non_negative(self - other - 1)

    def __le__(self, other: Expr | int) -> Cond:
        return cond.non_negative(lift(other) - self)

    def __lt__(self, other: Expr | int) -> Cond:
        return cond.non_negative(lift(other) - self - 1)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        from dimwise.algebra.printing import show

        return show(self)


_polynomials: Interned[tuple[object, int], Expr] = Interned()
_small = {n: Expr((), n) for n in range(-8, 1025)}
ZERO, ONE = _small[0], _small[1]


def _monomial_key(term: tuple[Monomial, int]) -> tuple[Any, ...]:
    return tuple([atom.key for atom in term[0]])


def _intern(terms: tuple[tuple[Monomial, int], ...], offset: int) -> Expr:
    if not terms and offset in _small:
        return _small[offset]
    found = _polynomials.get((terms, offset))
    if found is None:
        found = _polynomials.add((terms, offset), Expr(terms, offset))
    return found


def polynomial(terms: dict[Monomial, int], offset: int) -> Expr:
    kept = [term for term in terms.items() if term[1]]
    if len(kept) > 1:
        kept.sort(key=_monomial_key)
    return _intern(tuple(kept), offset)


def lift(value: Expr | int) -> Expr:
    return value if isinstance(value, Expr) else _intern((), value if type(value) is int else _whole(value))


def _whole(number: Any) -> int:
    """Users' rules can bring any number here, and rounding it would give a wrong size."""
    if int(number) != number:
        raise TypeError(f"a size is an integer, not {number!r}")
    return int(number)


def total(values: Iterable[Expr | int]) -> Expr:
    """The sum, in time linear in the number of terms."""
    terms: dict[Monomial, int] = {}
    offset = 0
    for value in map(lift, values):
        offset += value.offset
        for monomial, coefficient in value.terms:
            terms[monomial] = terms.get(monomial, 0) + coefficient
    return polynomial(terms, offset)


def product(values: Iterable[Expr | int]) -> Expr:
    return lift(prod(values, start=ONE))


# The operators above are defined in terms of these modules, which are in turn built on Expr.
from dimwise.algebra import cond, division  # noqa: E402
