"""What a shape function takes, checks and returns, whatever language it is then written in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dimwise.algebra import TRUE, Cond, Expr, Symbol, SymbolKind, choice, implies
from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.cond import EQ
from dimwise.algebra.expr import Atom
from dimwise.algebra.transform import map_atoms, rebuild
from dimwise.errors import InputError
from dimwise.ir.graph import Operation
from dimwise.ir.syntax import excerpt
from dimwise.ir.types import Type
from dimwise.ir.users_types import way_to_read
from dimwise.results.records import Unknown
from dimwise.results.signature import Signature
from dimwise.results.upper_bounds import UpperBounds
from dimwise.rules.facts import DIVIDED_BY_ZERO
from dimwise.rules.values import AbstractValue, known


class PlacedSize(NamedTuple):
    """One size of an argument or result. `path` is its position, and then positions within tuples."""

    path: tuple[int, ...]
    axis: int
    formula: Expr
    dynamic: bool


class Assertion(NamedTuple):
    """`size` is set if the condition is that this size of an argument has its formula."""

    condition: Cond
    message: str
    size: Symbol | None = None


def sizes_of(value: AbstractValue, declared: Type, path: tuple[int, ...]) -> Iterator[PlacedSize]:
    for axis, formula in enumerate(value.dims or ()):
        yield PlacedSize(path, axis, formula, declared.shape is None or declared.shape[axis] is None)
    for position, pair in enumerate(zip(value.parts, declared.parts, strict=False)):
        yield from sizes_of(*pair, (*path, position))


def _is_undefined(symbol: Symbol) -> bool:
    return getattr(symbol.source, "why", "") == DIVIDED_BY_ZERO


def _always_undefined(size: Expr) -> bool:
    """Whether it comes of a division by zero whichever way its choices go."""

    def always(atom: Atom) -> bool:
        if isinstance(atom, Compound):
            return (all if isinstance(atom, Choice) else any)(map(_always_undefined, atom.operands))
        return isinstance(atom, Symbol) and _is_undefined(atom)

    return any(always(atom) for monomial, _ in size.terms for atom in monomial)


class ShapeFunction:
    """`where` tells an op's place, for messages.

    Attributes:
        arguments: the shapes that come in, with a symbol of its own for each size that the type leaves open.
        given: where each of those symbols comes in, in order.
        scalars: the integer arguments that matter, by position.
        only_checked: those of them that assertions need, and no size does.
        definitions: every other symbol, in terms of those above and of earlier definitions.
        results: over all these symbols.
    """

    def __init__(self, signature: Signature, upper_bounds: bool, where: Callable[[Operation], str]) -> None:
        self.signature, self.function = signature, signature.solution.frame.function
        self._upper_bounds, self._where = upper_bounds, where
        inputs = signature.solution.problem.inputs
        self.label, self._result_label = inputs.label, inputs.result_label
        self.arguments = [
            known(inputs.dims(i, len(settled.dims))) if raw.dims is None and settled.dims is not None else raw
            for i, (raw, settled) in enumerate(zip(inputs.arguments, signature.arguments, strict=True))
        ]
        self.given = {
            size.formula.atom: size
            for i, pair in enumerate(zip(self.arguments, inputs.types, strict=True))
            for size in sizes_of(*pair, (i,))
            if isinstance(size.formula.atom, Symbol)
        }
        formulas = {symbol: signature.formula(symbol.expr) for symbol in self.given}
        read_off = self._data_given_away()
        self._bounds_above = UpperBounds(signature, self.given.keys() | read_off.keys())
        self.assertions = list(self._assertions(formulas))
        self.results = [self._result(value, (i,)) for i, value in enumerate(signature.results)]
        sizes = [leaf for value in self.results for leaf in value.leaves()]
        sizes += [*read_off.values(), *(size for size in formulas.values() if not self._bounds_above.data(size))]
        sizing = {symbol for size in sizes for symbol in size.symbols}
        checked = {symbol for assertion in self.assertions for symbol in assertion.condition.symbols}
        symbols = sorted(sizing | checked, key=lambda symbol: (symbol.place, symbol.key))
        definitions = {s: found for s in symbols if (found := signature.definition(s)) is not None}
        self.definitions = {s: found for s, found in definitions.items() if found is not s.expr} | read_off
        scalars = {s for found in definitions.values() for s in found.symbols if s.kind == SymbolKind.SCALAR}
        self.scalars: dict[int, Symbol] = dict(sorted((symbol.source.argument, symbol) for symbol in scalars))
        self.only_checked = scalars.difference(sizing, *(found.symbols for found in self.definitions.values()))

    def _data_given_away(self) -> dict[Symbol, Expr]:
        """Where an argument's size must be, say, twice a size that data picks, the argument tells that size."""
        found: dict[Symbol, Expr] = {}
        for equation in (fact.expr for fact in self.signature.data_facts if fact.kind == EQ):
            missing = {s for s in equation.symbols if s.kind == SymbolKind.DATA} - self.given.keys() - found.keys()
            for atom, times in equation.linear_atoms():
                rest = equation.plus(atom.expr, -times)
                if isinstance(atom, Symbol) and missing == {atom} and atom not in rest.symbols:
                    found[atom] = -rest // times
        return found

    def _assertions(self, formulas: dict[Symbol, Expr]) -> Iterator[Assertion]:
        signature, has_data = self.signature, self._bounds_above.data
        for symbol, formula in formulas.items():
            if not has_data(formula) and signature.spelt_out(formula) is not symbol.expr:
                size = self.given[symbol]
                message = f"{self.label(*size.path)}, dimension {size.axis} must be {signature.show(formula)}"
                yield Assertion(symbol.expr == formula, message, symbol)
        for condition in dict.fromkeys([*signature.requires, *signature.data_facts]):
            if condition is not TRUE and not has_data(condition):
                yield Assertion(condition, f"requires {signature.show(condition)}")

    def _result(self, value: AbstractValue, path: tuple[int, ...]) -> AbstractValue:
        if value.dims is None:
            if value.unranked not in self.signature.solution.problem.inputs.unranked:
                raise self.unknown_rank(path)
            return known(None, unranked=value.unranked)
        dims = [
            self._size(size, f"{self._result_label(*path)}, dimension {axis}") for axis, size in enumerate(value.dims)
        ]
        return known(dims, parts=[self._result(part, (*path, i)) for i, part in enumerate(value.parts)])

    def unknown_rank(self, path: tuple[int, ...]) -> InputError:
        unranked = any(value.dims is None for value in self.arguments)
        ops = sorted(self.signature.solution.unknown_ops)
        hint = f"; there is no rule for {', '.join(ops[:4])}" if ops else ""
        if unread := self.function.unread_types:
            hint += f"; {excerpt(unread[0].text)} is not read; {way_to_read(unread[0])}"
        elif unranked:
            hint += "; give the arguments' ranks with --arg"
        return InputError(f"@{self.function.name}: the rank of {self._result_label(*path)} is not known{hint}")

    def _size(self, size: Expr, what: str) -> Expr:
        size = self._defined(size, TRUE, what)
        if not (data := self._bounds_above.data(size)):
            return size
        bound = self._bounds_above.above(size)
        if bound is not None and self._upper_bounds:
            return bound
        symbol = next((s for s in data if self._bounds_above.above(s.expr) is None), data[0])
        source = symbol.source if isinstance(symbol.source, Unknown) else Unknown("it is run-time data")
        op = source.op or self._first_user(symbol)
        lines = [
            f"@{self.function.name}: {what} is {self.signature.show(size)}, which the input shapes do not determine",
            f"  {self.signature.name(symbol)}{f' comes from {self._where(op)}' if op else ''}: {source.why}",
            "  no upper bound is known"
            if bound is None
            else f"  it is at most {self.signature.show(bound)}; --upper-bounds returns that",
        ]
        raise InputError("\n".join(lines))

    def _defined(self, size: Expr, reached: Cond, what: str) -> Expr:
        """Without the cases in which the program divides by zero. No size is right there, so they are asserted away."""
        has_data = self._bounds_above.data

        def undefined(side: Expr) -> bool:
            return any(map(_is_undefined, has_data(side)))

        def replace(atom: Atom) -> Expr:
            if not undefined(atom.expr):
                return atom.expr
            if not isinstance(atom, Choice):
                return rebuild(atom, lambda operand: self._defined(operand, reached, what))
            if has_data(atom.test):
                return atom.expr
            tests = atom.test, ~atom.test
            sides = [self._defined(side, reached & test, what) for side, test in zip(atom.operands, tests, strict=True)]
            for test, side, other in zip(tests, sides, sides[::-1], strict=True):
                if undefined(other) and _always_undefined(other) and not undefined(side):
                    condition = implies(reached, test)
                    message = f"{what} comes of a division by zero unless {self.signature.show(condition)}"
                    self.assertions.append(Assertion(condition, message))
                    return side
            return choice(atom.test, *sides)

        return map_atoms(size, replace)

    def _first_user(self, symbol: Symbol) -> Operation | None:
        """For data that an argument holds: the first op that makes a size of it."""
        frame = self.signature.solution.frame
        for op in frame.function.op.walk():
            values = (self.signature.settle(frame.values[name]) for name in op.results if name in frame.values)
            if any(symbol in size.symbols for value in values for size in value.dims or ()):
                return op
        return None
