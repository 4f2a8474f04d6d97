"""Choosing values for symbols: those that a user gives, the largest that fits, and some that are legal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from dimwise.algebra import (
    FALSE,
    ZERO,
    Cond,
    Contradiction,
    Expr,
    Store,
    Symbol,
    SymbolKind,
    evaluate,
    holds,
    substitute,
)
from dimwise.costs.quantities import Quantity, changed, reduced, symbols_of, value_at
from dimwise.errors import InputError, ShapeError
from dimwise.results.requirements import knowing
from dimwise.results.signature import Signature
from dimwise.rules.values import value_range

LARGEST = (1 << 63) - 1
_MAX_INTERVALS = 20_000
_NEAR = 64  # values around a preferred one that are tried


def legality(signature: Signature) -> list[Cond]:
    """All that legal values of the symbols satisfy: the requirements, and that no size is negative."""
    sizes = {size: None for value in signature.arguments for size in value.dims or ()}
    evident = [size >= 0 for size in sizes if size.symbols and all(s.kind != SymbolKind.DATA for s in size.symbols)]
    return list(dict.fromkeys([*signature.requires, *evident]))


class Choices:
    """The legal inputs that have the given values. Raises ShapeError if there are seen to be none."""

    def __init__(self, signature: Signature, given: Sequence[tuple[str, Expr, int]] = ()) -> None:
        self._signature, self._store = signature, Store()
        self._conditions = legality(signature)
        told = ", ".join(f"{name} = {value}" for name, _, value in given)
        self._assume([formula == value for _, formula, value in given], f"no input has {told}")
        for condition in self._conditions:
            self._assume([condition], f"no legal input has {told}: the program requires {signature.show(condition)}")
        self._conditions += [formula == value for _, formula, value in given]

    def _assume(self, conditions: Iterable[Cond], complaint: str) -> None:
        if knowing(conditions, self._store) is None:
            raise ShapeError(complaint)

    def simplest(self, quantity: Quantity) -> Quantity:
        return changed(quantity, self._store.simplify)

    def open_names(self, quantity: Quantity) -> list[str]:
        """The symbols in it that have no value yet."""
        symbols = [s for s in symbols_of(quantity) if self._store.simplify(s.expr).value is None]
        return [self._signature.name(s) for s in sorted(symbols, key=lambda s: (s.place, s.key))]

    def value(self, quantity: Quantity) -> int:
        settled = self.simplest(quantity)
        if symbols_of(settled):
            raise InputError(f"give a value for {', '.join(self.open_names(quantity)[:8])}")
        return value_at(settled, {})

    def largest(self, name: str, target: Expr, cost: Quantity, budget: int) -> int | None:
        """The greatest legal value of `target` whose cost is within the budget, or None if there is none.

        Nothing is taken to be monotonic. Ranges are halved from the top, and one is dropped only once its bounds show
        that nothing in it is legal or fits.
        """
        store, settled, formula = self._store, self.simplest(cost), self._store.simplify(target)
        if formula.value is not None:
            raise InputError(f"{name} is fixed at {formula.value}, so there is no largest to look for")
        (symbol, times), *_ = [*formula.linear_atoms(), (None, 0)]
        if len(formula.terms) > 1 or not isinstance(symbol, Symbol):
            raise InputError(f"{name} is not one free symbol; give a value for {', '.join(self.open_names(target))}")
        limits = [store.simplify_cond(limit) for limit in self._limits(symbol)]
        if FALSE in limits:
            return None
        conditions = [found for c in self._conditions + limits if symbol in (found := store.simplify_cond(c)).symbols]
        conditions += [c for c in store.conditions() if symbol in c.symbols]
        if others := symbols_of(settled).union(*(c.symbols for c in conditions)) - {symbol}:
            stated = symbols_of(cost).union(*(c.symbols for c in self._conditions + limits))
            names = sorted(self._signature.name(s) for s in stated if others & store.simplify(s.expr).symbols)
            raise InputError(f"the largest {name} depends on {', '.join(names[:8])}; give a value for each")
        low, high = store.bounds(symbol.expr)
        floor, ceiling = self._range_of(target)
        ends = sorted((end - formula.offset) // times for end in (floor, ceiling))
        pending = [(ends[0] if low is None else max(low, ends[0]), ends[1] if high is None else min(high, ends[1]))]
        for _ in range(_MAX_INTERVALS):
            if not pending:
                return None
            low, high = pending.pop()
            if low > high:
                continue
            best = {symbol: high if times > 0 else low}
            if all(holds(c, best) for c in conditions) and value_at(settled, best) <= budget:
                return evaluate(formula, best)
            if low < high and self._may_fit(symbol, low, high, conditions, settled, budget):
                middle = (low + high) // 2
                pending += [(low, middle), (middle + 1, high)][:: 1 if times > 0 else -1]
        raise InputError(f"cannot find the largest {name}: the formulas are too irregular; bound it with an assumption")

    def _limits(self, free: Symbol) -> Iterator[Cond]:
        """What keeps lookups inside their tables. A position that an integer argument gives may be as low as 0."""
        for limit in self._signature.limits:
            # A program that reads past the end by the same amount at every size means to.
            if not limit.rows.symbols or (limit.end - limit.rows).symbols:
                stated = self._store.simplify_cond(limit.stated)
                starts = [s for s in stated.symbols if s.kind == SymbolKind.SCALAR and s is not free]
                yield substitute(stated, dict.fromkeys(starts, ZERO))

    def _range_of(self, target: Expr) -> tuple[int, int]:
        symbol = target.atom
        if isinstance(symbol, Symbol) and symbol.kind == SymbolKind.SCALAR:
            low, high = value_range(self._signature.solution.problem.inputs.types[symbol.source.argument])
            return low, min(high, LARGEST)
        return -LARGEST, LARGEST

    def _may_fit(
        self, symbol: Symbol, low: int, high: int, conditions: list[Cond], cost: Quantity, budget: int
    ) -> bool:
        store = Store()
        store.assume((symbol.expr >= low) & (symbol.expr <= high))
        if any(store.decide(condition) is False for condition in conditions):
            return False
        return reduced(cost, lambda part: max(store.bounds(part)[0] or 0, 0)) <= budget

    def example(self, preferred: Mapping[Symbol, int]) -> dict[Symbol, int]:
        """Values near the preferred ones, which are legal if this quick search finds any. It uses the choices up."""
        store, values = self._store, {}
        for symbol, wish in preferred.items():
            values[symbol] = wish
            for value in self._near(symbol, wish):
                with suppress(Contradiction):
                    with store.scope():
                        store.assume(symbol.expr == value)
                    store.assume(symbol.expr == value)
                    values[symbol] = value
                    break
        return values

    def _near(self, symbol: Symbol, wish: int) -> Iterator[int]:
        low, high = self._store.bounds(symbol.expr)
        wish = max(wish, wish if low is None else low)
        wish = min(wish, wish if high is None else high)
        formula = self._store.simplify(symbol.expr)
        step = abs(formula.terms[0][1]) if len(formula.terms) == 1 else 1
        wish += (formula.offset - wish) % step
        for distance in range(_NEAR):
            yield from dict.fromkeys((wish + distance * step, wish - distance * step))
