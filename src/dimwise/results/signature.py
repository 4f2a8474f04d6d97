"""A finished analysis in the user's terms: named symbols, their definitions, and the legal inputs."""

from __future__ import annotations

import keyword
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from dimwise.algebra import (
    Cond,
    Contradiction,
    Expr,
    Fact,
    Symbol,
    SymbolKind,
    map_exprs,
    show,
    substitute,
    unfold_quotients,
)
from dimwise.algebra.division import unit_quotient
from dimwise.algebra.equations import isolate
from dimwise.algebra.parsing import RESERVED, as_python_reads
from dimwise.algebra.tidying import tidy
from dimwise.results import walk
from dimwise.results.inputs import Input
from dimwise.results.limits import Limit, binding, find_limits
from dimwise.results.requirements import minimise, on_inputs
from dimwise.results.solution import Solution
from dimwise.rules.arithmetic.lookups import Overrun
from dimwise.rules.values import AbstractValue
from dimwise.runtime import room_to_work


class Signature:
    """Reads a FULL solution, and renames the symbols in its store.

    Attributes:
        meanings: each name that a user may write, as a formula over the inputs and the user's own symbols.
        facts: all that the program and the assumptions told, over the same symbols.
        lock: held by the thread that is asking it something.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution, self.lock = solution, threading.RLock()
        self._inputs = solution.problem.inputs
        self._logged = len(self.solution.store.log)
        self._exported: dict[Symbol, Expr] = {}
        self._names: dict[Symbol, str] = {symbol: symbol.name for symbol in solution.assumptions.named}
        self.meanings: dict[str, Expr] = {name: symbol.expr for symbol, name in self._names.items()}
        self._congruences: list[Cond] = []
        self._data_names, self._unnumbered = 0, False
        self._nonzero = cache(self.solution.store.proves_nonzero)
        self._settled: dict[AbstractValue, AbstractValue] = {}
        # An outer export's names win over a nested one's. Within one, names of plain sizes come first, so that the
        # others are defined in terms of those.
        simplify, names = self.solution.store.simplify, self.solution.names
        for name in sorted(names, key=lambda name: (names[name][0], simplify(names[name][1]).size, name)):
            self._take_name(name, names[name][1])
        for symbol in self._inputs.symbols.values():
            self.meanings.setdefault(symbol.name, symbol.expr)
        for symbol in self._inputs.members.values():
            self.meanings[self.name(symbol)] = symbol.expr
        self.arguments = list(map(self.settle, self._inputs.arguments))
        self.results = list(map(self.settle, solution.frame.results))
        for value in dict.fromkeys(self.arguments + self.results):
            for size in value.dims or ():
                self.show(size)  # So that these get the first names.
        self._unnumbered = True

    def _take_name(self, name: str, value: Expr) -> None:
        store = self.solution.store
        name = as_python_reads(name)
        name = f"{name}_" if keyword.iskeyword(name) or name in RESERVED else name
        meaning = self.over_inputs(value)
        if name in self.meanings or not name.isidentifier() or any(s.kind == SymbolKind.DATA for s in meaning.symbols):
            return
        self.meanings[name] = meaning
        value = store.simplify(value)
        if isinstance(value.atom, Symbol):
            if value.atom.kind != SymbolKind.NAMED:
                self._names.setdefault(value.atom, name)
            return
        if len(value.terms) == 1 and value.terms[0][1] > 1 and (quotient := _lone_quotient(value)):
            self._name_multiple(name, meaning, quotient, value.terms[0][1], value.offset)
            return
        free = [symbol for symbol in value.symbols if symbol not in self._names and symbol.kind == SymbolKind.DIMENSION]
        if not free:
            return
        # Symbols that have their names already must outlive this equation, so they step down a kind.
        for symbol in value.symbols.intersection(self._names):
            if symbol.kind == SymbolKind.DIMENSION:
                self._stand_in(self._names[symbol], symbol.expr, symbol.place)
        place = max(symbol.place for symbol in free)
        self._stand_in(name, store.simplify(value), place)

    def _name_multiple(self, name: str, meaning: Expr, quotient: Symbol, times: int, offset: int) -> None:
        """For a name whose value the store knows as `times*quotient + offset`."""
        if quotient.kind == SymbolKind.DIMENSION and quotient not in self._names:
            symbol = Symbol(name, SymbolKind.NAMED, quotient.place)
            own = Symbol(quotient.name, SymbolKind.NAMED, quotient.place)
            own.quotient_of = symbol, times, offset % times
            self._exported[symbol], self._names[symbol] = meaning, name
            self._congruences.append(symbol.expr % times == offset % times)
            self.solution.define(quotient.expr == own.expr - offset // times)

    def _stand_in(self, name: str, value: Expr, place: tuple[int, ...]) -> None:
        """Makes a symbol equal to `value`, if that lets an unnamed one be put in terms of it."""
        symbol, store = Symbol(name, SymbolKind.NAMED, place), self.solution.store
        equation = symbol.expr - value
        quotient = unit_quotient(value)
        if quotient:
            numerator, divisor = quotient
            remainder = store.simplify(numerator % divisor)
            if remainder.value is not None:
                equation = symbol.expr * divisor + remainder - numerator
        solution = isolate(equation)
        if solution is not None and solution[0] is not symbol:
            self._exported[symbol], self._names[symbol] = self.over_inputs(value), name
            with suppress(Contradiction):
                self.solution.define(equation == 0)

    # Formulas

    def formula(self, size: Expr) -> Expr:
        """The final form of a size."""
        store = self.solution.store
        return _unfolded(tidy(store, store.simplify(size)))

    def settle(self, value: AbstractValue) -> AbstractValue:
        found = self._settled.get(value)
        if found is None:
            found = self._settled[value] = self.solution.normal(value).map(self.formula)
        return found

    def over_inputs(self, formula: Expr) -> Expr:
        """Without the symbols that the analysis made up. The user's own stay."""
        return substitute(unfold_quotients(formula), self._exported)

    def definition(self, symbol: Symbol) -> Expr | None:
        """The symbol as a formula of the arguments' sizes and values alone, or None if it is run-time data."""
        if symbol.kind == SymbolKind.DATA:
            return None
        return substitute(self.over_inputs(symbol.expr), self.solution.assumptions.named)

    def spelt_out(self, formula: Expr) -> Expr:
        """With each symbol replaced by its definition, so that it means the same on inputs that are not legal."""
        definitions = {symbol: self.definition(symbol) for symbol in formula.symbols}
        return substitute(formula, {symbol: value for symbol, value in definitions.items() if value is not None})

    @cached_property
    def facts(self) -> list[Fact]:
        return [Fact(map_exprs(c, unfold_quotients), origin) for c, origin in self.solution.store.log[: self._logged]]

    # Names

    def name(self, symbol: Symbol) -> str:
        if symbol not in self._names and symbol.kind == SymbolKind.DATA and self._unnumbered:
            self._number_unknowns()
        if symbol not in self._names:
            if symbol.kind == SymbolKind.DATA:
                while f"d{self._data_names}" in self.meanings:
                    self._data_names += 1
                name = f"d{self._data_names}"
                self._data_names += 1
            else:
                name = f"q{symbol.quotient_of[0].name[1:]}" if symbol.quotient_of else symbol.name
                while name in self.meanings and self.meanings[name] is not symbol.expr:
                    name += "_"
                self.meanings[name] = self.over_inputs(symbol.expr)
            self._names[symbol] = name
        return self._names[symbol]

    def _number_unknowns(self) -> None:
        """In the order of the program, so that `d3` is the same size whichever output asks first."""
        self._unnumbered = False
        frames = list(walk.frames(self.solution.frame, deeper=True))
        results = dict.fromkeys(value for frame in frames for _, _, _, value in walk.results(frame))
        others = dict.fromkeys(value for frame in frames for value in frame.values.values())
        sizes = (size for value in results | others for size in self.settle(value).sizes() if size is not None)
        for formula in dict.fromkeys(sizes):
            if any(symbol not in self._names and symbol.kind == SymbolKind.DATA for symbol in formula.symbols):
                self.show(formula)
        stated = (symbol for fact in self.facts for symbol in sorted(fact.condition.symbols, key=lambda s: s.key))
        for symbol in stated:
            if symbol.kind == SymbolKind.DATA:
                self.name(symbol)

    def unknowns(self) -> dict[str, Symbol]:
        """The symbols for run-time data that have names."""
        if self._unnumbered:
            self._number_unknowns()
        return {name: symbol for symbol, name in self._names.items() if symbol.kind == SymbolKind.DATA}

    def show(self, formula: Expr | Cond) -> str:
        return show(formula, self.name, self._nonzero)

    # Conditions

    @cached_property
    def requires(self) -> list[Cond]:
        """With `arguments`, what makes inputs legal."""
        conditions = [*map(on_inputs, self._conditions()), *self._congruences, *self._eliminated()]
        evident = [on_inputs(size >= 0) for value in self.arguments for size in value.dims or ()]
        return minimise(conditions, evident)

    @cached_property
    def limits(self) -> list[Limit]:
        """What keeps counted positions inside their tables, where an input that breaks it still runs."""
        solution, overruns = self.solution, set(Overrun) - {Overrun.FAILS}
        with room_to_work():
            found = find_limits(solution.problem.table, solution.frame, solution.normal, overruns)
            return binding(found, solution.store, self.formula)

    @cached_property
    def data_facts(self) -> list[Cond]:
        """What is known of sizes that depend on run-time data."""
        return [c for c in self._conditions() if any(symbol.kind == SymbolKind.DATA for symbol in c.symbols)]

    def _conditions(self) -> list[Cond]:
        return [map_exprs(condition, _unfolded) for condition in self.solution.store.conditions()]

    def _eliminated(self) -> Iterator[Cond]:
        """A size that was solved for shows in `arguments`. An integer argument or a user's symbol cannot."""
        scalars = [symbol for symbol in self._inputs.symbols.values() if symbol.kind == SymbolKind.SCALAR]
        for symbol in (*self.solution.assumptions.named, *scalars):
            yield from solved(symbol, self.solution.store.simplify(symbol.expr), self.formula)


def solved(symbol: Symbol, value: Expr, final: Callable[[Expr], Expr]) -> Iterator[Cond]:
    """What it says that the store has solved a symbol as `value`. For `b = 4*q` that includes `b % 4 == 0`."""
    yield symbol.expr == final(value)
    for quotient in value.symbols:
        if quotient.quotient_of and quotient.quotient_of[0] is symbol:
            yield symbol.expr % quotient.quotient_of[1] == quotient.quotient_of[2]


def _unfolded(formula: Expr) -> Expr:
    """Symbols that have a meaning of their own are not put in terms of a quotient."""
    return unfold_quotients(formula, lambda whole: whole.kind != SymbolKind.DIMENSION)


def _lone_quotient(value: Expr) -> Symbol | None:
    (atom, *others), _ = value.terms[0]
    return atom if isinstance(atom, Symbol) and atom.quotient_of and not others else None


def input_name(symbol: Symbol) -> str:
    """`arg0.shape[1]` or `int(arg2)` for the symbol of an input."""
    source = symbol.source
    if not isinstance(source, Input):
        return symbol.name
    return f"int(arg{source.argument})" if source.axis is None else f"arg{source.argument}.shape[{source.axis}]"
