"""Formulas and conditions as ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce

from dimwise.algebra import TRUE, Cond, Expr, Symbol, lift
from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Min
from dimwise.algebra.cond import AND, EQ, GE, NE, OR
from dimwise.algebra.expr import Atom, Monomial, polynomial
from dimwise.errors import InputError
from dimwise.transforms.building import BOOL, OpBuilder, Slot, materializer

_OPERATORS = {EQ: "==", NE: "!=", GE: ">=", AND: "and", OR: "or"}


class CannotBuild(InputError):
    """No ops give the formula."""


class SizeBuilder(OpBuilder):
    """Builds straight-line ops that cannot trap, in the dialect `native`.

    As in the algebra, `//` rounds down and `x // 0` is 0. So the ops are safe on the untaken side of a choice, and
    ahead of the assertion that rules a zero out.

    Args:
        symbol: gives the value of a symbol, and may add ops to do so.
        nonzero: says whether a divisor is sure not to be 0 where the ops will stand, which saves its guard.
    """

    def __init__(
        self,
        symbol: Callable[[Symbol], Slot],
        native: str = "builtin",
        prefix: str = "%size.",
        location: str = "",
        nonzero: Callable[[Expr], bool] = lambda divisor: False,
    ) -> None:
        super().__init__(native, prefix, location)
        self.dialect = materializer(native)
        self._symbol, self._nonzero = symbol, nonzero
        self._values: dict[Expr, Slot] = {}

    def value(self, formula: Expr | int) -> Slot:
        formula = lift(formula)
        if formula not in self._values:
            self._values[formula] = self._polynomial(formula) if formula.atom is None else self._atom(formula.atom)
        return self._values[formula]

    def test(self, condition: Cond) -> Slot:
        operator = _OPERATORS[condition.kind]
        if condition.kind in (AND, OR):
            parts = list(map(self.test, condition.parts))
            return self._fold(operator, parts) if parts else self.constant([condition is TRUE], BOOL)
        # The condition compares one formula with 0. Its negative terms go to the other side: a - b >= 0 is a >= b.
        expr = condition.expr
        left = polynomial({monomial: times for monomial, times in expr.terms if times > 0}, 0)
        if not left.terms:
            return self._compute(operator.replace(">", "<"), self.value(expr.offset - expr), self.value(expr.offset))
        return self._compute(operator, self.value(left), self.value(left - expr))

    def _polynomial(self, formula: Expr) -> Slot:
        if (number := formula.value) is not None:
            declared = self.dialect.size_type
            if not -(limit := 1 << (declared.width - 1)) <= number < limit:
                raise CannotBuild(f"a size formula holds the number {number}, which does not fit in an {declared}")
            return self.constant([number], declared)
        terms = [*formula.terms, ((), formula.offset)]
        added = [self._term(monomial, times) for monomial, times in terms if times > 0]
        taken = [self._term(monomial, -times) for monomial, times in terms if times < 0]
        return self._fold("-", [self._fold("+", added) if added else self.value(0), *taken])

    def _term(self, monomial: Monomial, times: int) -> Slot:
        factors = [self.value(atom.expr) for atom in monomial]
        return self._fold("*", factors if factors and times == 1 else [*factors, self.value(times)])

    def _atom(self, atom: Atom) -> Slot:
        if isinstance(atom, Symbol):
            return self._symbol(atom)
        assert isinstance(atom, Compound)
        operands, select = [self.value(operand) for operand in atom.operands], partial(self._compute, "select")
        if isinstance(atom, Choice):
            return select(self.test(atom.test), *operands)
        if isinstance(atom, Broadcast):
            result = operands.pop()
            for size in reversed(operands):
                result = select(self._compute("==", size, self.value(1)), result, size)
            return result
        if not isinstance(atom, FloorDiv):
            return self._fold("min" if isinstance(atom, Min) else "max", operands)
        numerator, divisor = operands
        if atom.operands[1].value or self._nonzero(atom.operands[1]):
            return self._compute("//", numerator, divisor)
        is_zero = self._compute("==", divisor, self.value(0))
        quotient = self._compute("//", numerator, select(is_zero, self.value(1), divisor))
        return select(is_zero, self.value(0), quotient)

    def _fold(self, operator: str, operands: Iterable[Slot]) -> Slot:
        return reduce(partial(self._compute, operator), operands)

    def _compute(self, operator: str, *operands: Slot) -> Slot:
        if (result := self.dialect.compute(self, operator, *operands)) is None:
            raise CannotBuild(f"the {self.native} dialect has no op for `{operator}`")
        return result
