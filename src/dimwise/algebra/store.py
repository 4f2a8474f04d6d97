"""The store of facts: what is known of the symbols, where each fact came from, and what follows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from math import inf
from typing import Any, NamedTuple, Protocol

from dimwise.algebra.bounds import EVERYTHING, Bounds, Effort, Interval, primitive_part
from dimwise.algebra.cond import AND, EQ, FALSE, GE, NE, OR, TRUE, Cond, all_of, any_of, implies
from dimwise.algebra.equations import Congruence, isolate, solve_periodic
from dimwise.algebra.expr import Expr, Symbol, SymbolKind, TooLarge, by_key
from dimwise.algebra.piecewise import cases
from dimwise.algebra.samples import counterexample_exists
from dimwise.algebra.simplifier import Simplifier
from dimwise.algebra.transform import compare, replace_atom

_ABSENT: Any = object()
_MAX_NEIGHBOURS = 48  # facts on one symbol that a question looks at; more would make large programs quadratic
_MAX_STEPS = 10_000
_MAX_SAMPLED = 4000  # facts among which a counterexample is sought
_MAX_ALTERNATIVES = 4
_MAX_SPLIT_SIZE = 60  # a larger fact is kept as it stands, since arguing by its cases costs more than it tells
_SPLITS_WHEN_ASSUMING = 2
_SPLITS_WHEN_PROVING = 4
# Atoms gone over and steps of search, after which one call stops arguing by cases.
_EFFORT_WHEN_ASSUMING = 3000
_EFFORT_WHEN_PROVING = 6000
_LEAST_EFFORT_WHEN_ASSUMING = _EFFORT_WHEN_ASSUMING // 8


class Contradiction(Exception):
    """No values of the symbols satisfy the facts. The store is unusable until its scope ends."""


class Fact(NamedTuple):
    condition: Cond
    origin: Any


class Prover(Protocol):
    """A store that can only be asked. `Store` describes the members."""

    @property
    def log(self) -> Sequence[Fact]: ...
    @property
    def version(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def spent(self) -> int: ...
    def simplify(self, expr: Expr) -> Expr: ...
    def simplify_cond(self, condition: Cond) -> Cond: ...
    def decide(self, condition: Cond) -> bool | None: ...
    def bounds(self, expr: Expr) -> tuple[int | None, int | None]: ...
    def proves(self, condition: Cond) -> bool: ...
    def proves_nonzero(self, divisor: Expr, tests: tuple[Cond, ...]) -> bool: ...
    def conditions(self) -> list[Cond]: ...
    def supposing(self, condition: Cond) -> AbstractContextManager[None]: ...


class Store:
    """Facts about symbols. Each is held in one of three ways: a solved symbol, a range, or as it stands.

    Attributes:
        solved: symbols that were eliminated, with their values.
        log: the facts that told something new, in order, as they were stated.
        version: differs between any two different states.
        epoch: the same, except that it stays where a symbol is only found to be another, as each layer's batch size is
            in a model with a cache. That tells nothing of the formulas that lack the symbol.
        strained: whether an assumption or a proof has run out of effort.
        spent: the effort that all of them took.
    """

    def __init__(self) -> None:
        self.solved: dict[Symbol, Expr] = {}
        self.log: list[Fact] = []
        self._ranges: dict[Expr, Interval] = {}
        self._others: dict[Cond, None] = {}
        self._ranges_on: dict[Symbol, dict[Expr, None]] = {}
        self._others_on: dict[Symbol, dict[Cond, None]] = {}
        self._trail: list[tuple[dict[Any, Any], Any, Any]] = []
        self._versions = itertools.count(1)
        self._simplifier: Simplifier | None = None
        self._effort, self._effort_per_fact = Effort(), _EFFORT_WHEN_ASSUMING
        self.version = self.epoch = 0
        self.depth = 0
        self.strained, self.spent = False, 0

    # Questions

    @property
    def _view(self) -> Simplifier:
        if self._simplifier is None:
            bounds = Bounds(self._ranges, self._ranges_near, self._effort)
            self._simplifier = Simplifier(self.solved, bounds, self._others, self._others_near)
        return self._simplifier

    @contextmanager
    def _spending(self, effort: int) -> Iterator[None]:
        self._effort.left = effort
        try:
            yield
        finally:
            if self._effort.left <= 0:
                # The simplifier remembers answers that were cut short.
                self._simplifier, self.strained = None, True
            self.spent += effort - int(max(self._effort.left, 0))
            self._effort.left = inf

    def _ranges_near(self, symbol: Symbol) -> Iterator[Expr]:
        return itertools.islice(self._ranges_on.get(symbol, ()), _MAX_NEIGHBOURS)

    def _others_near(self, symbol: Symbol) -> Iterator[Cond]:
        return itertools.islice(self._others_on.get(symbol, ()), _MAX_NEIGHBOURS)

    def simplify(self, expr: Expr) -> Expr:
        if expr.value is not None:
            return expr
        try:
            return self._view.expr(expr)
        except TooLarge:
            return expr

    def simplify_cond(self, condition: Cond) -> Cond:
        try:
            return self._view.cond(condition) if condition.symbols else condition
        except TooLarge:
            return condition

    def decide(self, condition: Cond) -> bool | None:
        """True or False where simplification and bounds settle it, else None."""
        condition = self.simplify_cond(condition)
        return True if condition is TRUE else False if condition is FALSE else None

    def bounds(self, expr: Expr) -> tuple[int | None, int | None]:
        """Integers that the formula lies between; None where there is no bound."""
        expr = self.simplify(expr)
        try:
            low, high = self._view.bounds.lowest(expr), -self._view.bounds.lowest(-expr)
        except TooLarge:
            return None, None
        return None if low == -inf else int(low), None if high == inf else int(high)

    def proves(self, condition: Cond) -> bool:
        """Whether the facts imply it. Slower and stronger than `decide`, since it argues by cases."""
        condition = self.simplify_cond(condition)
        if condition.kind == AND:
            return all(self.proves(part) for part in condition.parts)
        if self._is_plainly_open(condition):
            return False
        try:
            with self._spending(_EFFORT_WHEN_PROVING):
                return self._refutes(~condition, _SPLITS_WHEN_PROVING)
        except TooLarge:
            return False

    def _is_plainly_open(self, claim: Cond) -> bool:
        """Asked only where there are cases to argue by, which is what takes long."""
        near = (fact for symbol in claim.symbols for fact in self._others_near(symbol))
        if len(self._others) + len(self._ranges) > _MAX_SAMPLED or not any(fact.kind == OR for fact in near):
            return False

        def facts(others: Iterable[Cond], polys: Iterable[Expr]) -> list[Cond]:
            return [*others, *(fact for poly in polys for fact in _range_conditions(poly, self._ranges[poly]))]

        def facts_on(symbol: Symbol) -> list[Cond]:
            own = [symbol.expr] if symbol.expr in self._ranges else []
            return facts(self._others_on.get(symbol, ()), [*self._ranges_on.get(symbol, ()), *own])

        return counterexample_exists(claim, facts(self._others, self._ranges), facts_on)

    def proves_nonzero(self, divisor: Expr, tests: tuple[Cond, ...]) -> bool:
        """Whether it cannot be 0 where all of `tests` hold. `show` asks this before it leaves a division unguarded."""
        try:
            return self.proves(implies(all_of(tests), divisor != 0))
        except TooLarge:
            return False

    def _refutes(self, condition: Cond, splits: int) -> bool:
        with self.scope():
            try:
                symbols = condition.symbols | self.simplify_cond(condition).symbols
                self._absorb(condition, 0)
            except Contradiction:
                return True
            if splits == 0 or self._effort.left <= 0:
                return False
            symbols = symbols.union(*(self.simplify(symbol.expr).symbols for symbol in symbols))
            alternatives = self._alternatives(symbols)
            return bool(alternatives) and all(self._refutes(case, splits - 1) for case in alternatives)

    def _alternatives(self, symbols: frozenset[Symbol]) -> list[Cond]:
        """Cases to argue by, from the fact that bears most closely on the symbols."""
        options: list[tuple[Any, list[Cond]]] = []
        for fact in {fact for symbol in symbols for fact in self._facts_on(symbol)}:
            split = list(fact.parts) if fact.kind == OR else [guard for guard, _ in cases_within(fact.expr)]
            if not split and fact.kind == NE:
                split = [fact.expr > 0, fact.expr < 0]
            if split:
                options.append(((len(fact.symbols - symbols), fact.kind == NE, len(split), fact.key), split))
        return min(options, key=lambda option: option[0])[1] if options else []

    def _facts_on(self, symbol: Symbol) -> Iterator[Cond]:
        yield from self._others_near(symbol)
        for poly in self._ranges_near(symbol):
            yield from _range_conditions(poly, self._ranges[poly])

    def conditions(self) -> list[Cond]:
        """All that is known but the solved symbols, in a fixed order."""
        ranges = [c for poly, interval in self._ranges.items() for c in _range_conditions(poly, interval)]
        return sorted([*ranges, *self._others], key=by_key)

    # Changes

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Whatever is assumed inside is forgotten at the end."""
        trail, log, before = len(self._trail), len(self.log), (self.version, self.epoch, self._view)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1
            while len(self._trail) > trail:
                table, key, old = self._trail.pop()
                if old is _ABSENT:
                    del table[key]
                else:
                    table[key] = old
            del self.log[log:]
            self.version, self.epoch, self._simplifier = before

    def drop_answers(self) -> None:
        """Frees what it remembers of past questions. The facts stay."""
        self._simplifier = None

    @contextmanager
    def supposing(self, condition: Cond) -> Iterator[None]:
        """Answers as if it held, for a while. Raises Contradiction if it cannot."""
        with self.scope():
            self.assume(condition)
            yield

    def put(self, table: dict[Any, Any], key: Any, value: Any = _ABSENT) -> None:
        """Sets or deletes an entry of any table as a change of state, undone when the scope ends."""
        if self.depth:
            self._trail.append((table, key, table.get(key, _ABSENT)))
        if value is _ABSENT:
            del table[key]
        else:
            table[key] = value
        self.version = self.epoch = next(self._versions)
        self._simplifier = None

    def assume(self, condition: Cond, origin: Any = None) -> None:
        """Adds a fact. Raises Contradiction if it is seen not to fit; the log then ends with it."""
        self._assume(condition, origin)

    def _assume(self, condition: Cond, origin: Any) -> bool:
        """Whether taking it in used up the effort for one fact."""
        with self._spending(_EFFORT_WHEN_PROVING):
            if self.simplify_cond(condition) is TRUE:
                return False
        self.log.append(Fact(condition, origin))
        most = self.spent + self._effort_per_fact
        with suppress(TooLarge), self._spending(self._effort_per_fact):  # Knowing less is sound.
            self._absorb(condition, _SPLITS_WHEN_ASSUMING)
        return self.spent >= most

    def assume_thriftily(self, condition: Cond, origin: Any) -> None:
        """As `assume`, but a fact that uses up its effort halves that for all later facts.

        In a program, such a fact comes back on each pass over a loop or a recursive function. Later facts are all kept,
        though less may be drawn from them.
        """
        if self._assume(condition, origin) and self._effort_per_fact > _LEAST_EFFORT_WHEN_ASSUMING:
            self._effort_per_fact //= 2

    def _absorb(self, condition: Cond, splits: int) -> None:
        """Takes in a fact, and again those that it bears on. `splits` is how deep it may still argue by cases."""
        # An entry is a fact, and whether the store held it before. Such a fact wakes no others unless it has changed.
        # A call with fewer splits than `assume` gives comes from inside an argument, so its fact is only `supposed`.
        pending, supposed = [(condition, False)], splits < _SPLITS_WHEN_ASSUMING
        for step in itertools.count():
            # What is only supposed, for the sake of an argument, may be left half taken in.
            if not pending or (self._effort.left <= 0 and supposed):
                return
            stated, woken = pending.pop()
            fact = self._view.cond(stated)
            if fact is FALSE:
                raise Contradiction
            if fact.kind == AND:
                pending += [(part, False) for part in fact.parts]
                continue
            settled = step > _MAX_STEPS or (woken and fact is stated)
            self._effort.left -= fact.size
            plainer = None if step > _MAX_STEPS else self._plainer(fact, splits if self._effort.left > 0 else 0)
            if plainer is not None:
                pending.append((plainer, False))
            elif fact.kind == EQ and (solution := isolate(fact.expr) or self._as_multiple(fact)):
                pending += self._solve(*solution, supposed)
            elif fact.kind in (GE, EQ):
                pending += self._narrow(fact, settled, supposed)
            else:
                if fact.kind == NE and not settled:
                    pending += self._take(fact.symbols, ranges=False, few=True, wanted=_has_cases)
                self._index(self._others, self._others_on, fact, None)

    def _plainer(self, fact: Cond, splits: int) -> Cond | None:
        """An equivalent condition that the store can do more with."""
        expr = fact.expr
        if fact.kind == NE:
            for side in (expr, -expr):
                if self._view.bounds.at_least(side, 0) and not cases_within(side):
                    return side >= 1
        if fact.kind == OR:
            return self._plainer_alternatives(fact, splits) if splits else None
        if fact.kind == EQ and isolate(expr):
            return None
        if fact.kind == EQ and isinstance(answer := solve_periodic(expr), Cond):
            return answer
        if splits and fact.size <= _MAX_SPLIT_SIZE and (split := cases_within(expr)):
            if not any(self._admits(guard & ~compare(fact.kind, value), 0) for guard, value in split):
                return TRUE  # Like `n % max(1, n) == 0`. Kept, it would only slow down each search that meets it.
            options = [guard & compare(fact.kind, value) for guard, value in split]
            viable = [option for option in options if self._admits(option, splits - 1)]
            if len(viable) <= 1:
                return all_of(viable) if viable else FALSE
            for option in viable:
                # Cases overlap where they tie, so one may cover all the rest.
                if all(other is option or not self._admits(other & ~option, 0) for other in viable):
                    return option
        return None

    def _plainer_alternatives(self, fact: Cond, splits: int) -> Cond | None:
        """Simplifies each alternative of an `or` where the others fail, since it matters only there.

        In `n == 0 or max(n, 1) == 5`, the second becomes `n == 5`. An `or` of plain comparisons is left alone.
        """
        parts = list(fact.parts)
        if fact.size > _MAX_SPLIT_SIZE or len(fact.symbols) > _MAX_ALTERNATIVES or len(parts) > _MAX_ALTERNATIVES:
            return None
        if not any(part.parts or cases_within(part.expr) for part in parts):
            return None
        for i, part in enumerate(parts):
            with self.scope():
                try:
                    self._absorb(~any_of(parts[:i] + parts[i + 1 :]), splits - 1)
                except Contradiction:
                    return TRUE
                if not self._admits(part, splits - 1):
                    parts[i] = FALSE
                elif part.parts:
                    parts[i] = all_of(piece for piece in part.parts if self._view.cond(piece) is not TRUE)
        if len(remaining := [part for part in parts if part is not FALSE]) > 1:
            parts = [self._without_cases(part, splits) for part in remaining]
        plainer = any_of(parts)
        return plainer if plainer.size < fact.size else None

    def _without_cases(self, part: Cond, splits: int) -> Cond:
        plainer = None if part.parts or not cases_within(part.expr) else self._plainer(part, splits)
        return part if plainer is None else self._view.cond(plainer)

    def _admits(self, condition: Cond, splits: int) -> bool:
        with self.scope():
            try:
                self._absorb(condition, splits)
            except Contradiction:
                return False
            return True

    def _as_multiple(self, fact: Cond) -> tuple[Symbol, Expr] | None:
        """Reads a congruence as `x == m*q + r` for a new symbol. Not in a scope, which `q` would outlive."""
        answer = None if self.depth else solve_periodic(fact.expr)
        if not isinstance(answer, Congruence) or answer.symbol.kind == SymbolKind.DATA:
            return None
        symbol = answer.symbol
        whole, modulus, residue = symbol.quotient_of or (symbol, 1, 0)
        quotient = Symbol(f"{whole.name}_q", whole.kind, whole.place)
        quotient.quotient_of = whole, modulus * answer.modulus, modulus * answer.residue + residue
        return symbol, quotient.expr * answer.modulus + answer.residue

    def _solve(self, symbol: Symbol, value: Expr, supposed: bool) -> list[tuple[Cond, bool]]:
        low, high = self._ranges.get(symbol.expr, EVERYTHING)
        limits = _range_conditions(value, (max(low, symbol.low), min(high, symbol.high)))
        woken, epoch = self._take(symbol.symbols, ranges=True, few=supposed), self.epoch
        if symbol.expr in self._ranges:
            self.put(self._ranges, symbol.expr)
        self.put(self.solved, symbol, value)
        if isinstance(value.atom, Symbol) and symbol.kind != SymbolKind.DATA:
            self.epoch = epoch
        return woken + [(limit, False) for limit in limits]

    def _narrow(self, fact: Cond, settled: bool, supposed: bool) -> list[tuple[Cond, bool]]:
        poly, sign = primitive_part(fact.expr)
        low, high = self._ranges.get(poly, EVERYTHING)
        end = -fact.expr.offset * sign
        low = max(low, end) if sign > 0 or fact.kind == EQ else low
        high = min(high, end) if sign < 0 or fact.kind == EQ else high
        if low > high:
            raise Contradiction
        if fact.kind == GE and self._view.bounds.at_least(-fact.expr, 0):
            # It can only hold with equality, and an equation may be solved.
            equation = self._view.cond(fact.expr == 0)
            if equation.kind == EQ and isolate(equation.expr):
                return [(equation, False)]
        lone = isinstance(poly.atom, Symbol)

        def affected(other: Cond) -> bool:
            """`x != 5` tells nothing new while 5 lies well inside the range of `x`."""
            return other.kind != NE or other.expr.terms != poly.terms or not low < -other.expr.offset < high

        woken = [] if settled else self._take(poly.symbols, ranges=lone, few=supposed or not lone, wanted=affected)
        if lone:
            self.put(self._ranges, poly, (low, high))
        else:
            self._index(self._ranges, self._ranges_on, poly, (low, high))
        return woken

    def _index(self, table: dict[Any, Any], uses: dict[Symbol, dict[Any, None]], key: Expr | Cond, value: Any) -> None:
        self.put(table, key, value)
        for symbol in key.symbols:
            self.put(uses.setdefault(symbol, {}), key, None)

    def _take(
        self, symbols: frozenset[Symbol], ranges: bool, few: bool, wanted: Callable[[Cond], bool] = lambda fact: True
    ) -> list[tuple[Cond, bool]]:
        """Removes the facts on these symbols, to be assumed again in the light of a new one. Any left stay true."""
        taken: list[Cond] = []
        for symbol in sorted(symbols, key=by_key):
            for fact in list(filter(wanted, self._others_near(symbol) if few else self._others_on.get(symbol, ()))):
                self._unindex(self._others, self._others_on, fact)
                taken.append(fact)
            for poly in list(self._ranges_on.get(symbol, ())) if ranges else ():
                taken += _range_conditions(poly, self._ranges[poly])
                self._unindex(self._ranges, self._ranges_on, poly)
        return [(fact, True) for fact in sorted(taken, key=by_key, reverse=True)]

    def _unindex(self, table: dict[Any, Any], uses: dict[Symbol, dict[Any, None]], key: Expr | Cond) -> None:
        self.put(table, key)
        for symbol in key.symbols:
            self.put(uses[symbol], key)


def _has_cases(fact: Cond) -> bool:
    """Whether a new `!=` may simplify it."""
    return bool(fact.parts or fact.depth or any(len(monomial) > 1 for monomial, _ in fact.expr.terms))


def _range_conditions(expr: Expr, interval: Interval) -> list[Cond]:
    low, high = interval
    if low == high:
        return [expr == int(low)]
    return ([] if low == -inf else [expr >= int(low)]) + ([] if high == inf else [expr <= int(high)])


def cases_within(expr: Expr) -> list[tuple[Cond, Expr]]:
    """The formula under each case of one of its piecewise atoms. Empty if it has none."""
    for monomial, _ in reversed(expr.terms):
        for atom in monomial:
            if split := cases(atom):
                return [(guard, replace_atom(expr, atom, value)) for guard, value in split]
    return []
