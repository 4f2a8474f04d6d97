"""Formulas and conditions as `arith` ops on `index`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce

from dimwise.algebra import TRUE, Cond, Expr, Symbol, lift
from dimwise.algebra.atoms import Broadcast, Choice, Compound, FloorDiv, Min
from dimwise.algebra.cond import AND, EQ, GE, NE, OR
from dimwise.algebra.expr import Atom, Monomial, polynomial
from dimwise.errors import InputError
from dimwise.ir.attributes import join_dictionary
from dimwise.ir.graph import Operation, OpKey, make_op_key
from dimwise.ir.types import Type, parse_type

INDEX, BOOL = parse_type("index"), parse_type("i1")
_PREDICATES = {EQ: 0, NE: 1, "<=": 3, GE: 5}  # arith.cmpi's eq, ne, sle and sge


class SizeBuilder:
    """Builds straight-line ops that cannot trap, and builds each distinct one once.

    As in the algebra, `//` rounds down and `x // 0` is 0. So the ops are safe on the untaken side of a choice, and
    ahead of the assertion that rules a zero out. Later ops use earlier ones: keep a builder to one block, in order.

    Args:
        symbols: the `index` value of each symbol; or a function that gives it, and may `emit` ops to do so.
        prefix: how new names start. No other value in the function may start like it.
        location: given to each new op; assign to it to change it.
        nonzero: says whether a divisor is sure not to be 0 where the ops will stand, which saves its guard.
    """

    def __init__(
        self,
        symbols: Mapping[Symbol, str] | Callable[[Symbol], str],
        prefix: str = "%size.",
        location: str = "",
        nonzero: Callable[[Expr], bool] = lambda divisor: False,
    ) -> None:
        self.ops: list[Operation] = []
        self.location = location
        self._symbol = symbols if callable(symbols) else symbols.__getitem__
        self._prefix, self._nonzero = prefix, nonzero
        self._values: dict[Expr, str] = {}
        self._emitted: dict[tuple[OpKey, tuple[str, ...]], str] = {}

    def value(self, formula: Expr | int) -> str:
        """The name of an `index` that holds the formula."""
        formula = lift(formula)
        if formula not in self._values:
            self._values[formula] = self._polynomial(formula) if formula.atom is None else self._atom(formula.atom)
        return self._values[formula]

    def test(self, condition: Cond) -> str:
        """The name of an `i1` that holds the condition."""
        if condition.kind in (AND, OR):
            if not condition.parts:
                return self.emit("arith.constant", [], BOOL, {"value": "true" if condition is TRUE else "false"})
            name = "arith.andi" if condition.kind == AND else "arith.ori"
            return reduce(lambda a, b: self.emit(name, [(a, BOOL), (b, BOOL)], BOOL), map(self.test, condition.parts))
        expr = condition.expr
        left = polynomial({monomial: times for monomial, times in expr.terms if times > 0}, 0)
        if not left.terms:
            kind = "<=" if condition.kind == GE else condition.kind
            return self._compare(kind, self.value(expr.offset - expr), self.value(expr.offset))
        return self._compare(condition.kind, self.value(left), self.value(left - expr))

    def bind(self, formula: Expr, name: str) -> None:
        """Says that an existing `index` value holds the formula."""
        self._values.setdefault(formula, name)

    def take(self) -> list[Operation]:
        """The ops built since the last call."""
        ops, self.ops = self.ops, []
        return ops

    def emit(
        self, name: str, operands: Sequence[tuple[str, Type]], result: Type, properties: Mapping[str, str] | None = None
    ) -> str:
        """Adds an op with one result and no effect, unless it is there already."""
        op_key = make_op_key(name, [of for _, of in operands], [result], join_dictionary(properties or {}))
        key = (op_key, tuple(operand for operand, _ in operands))
        if key not in self._emitted:
            self._emitted[key] = f"{self._prefix}{len(self._emitted)}"
            self.ops.append(Operation(op_key, key[1], [self._emitted[key]], self.location))
        return self._emitted[key]

    def _polynomial(self, formula: Expr) -> str:
        if formula.value is not None:
            if not -(1 << 63) <= formula.value < 1 << 63:
                raise InputError(f"a size formula holds the number {formula.value}, which does not fit in an index")
            return self.emit("arith.constant", [], INDEX, {"value": f"{formula.value} : index"})
        terms = [*formula.terms, ((), formula.offset)]
        added = [self._term(monomial, times) for monomial, times in terms if times > 0]
        taken = [self._term(monomial, -times) for monomial, times in terms if times < 0]
        return self._fold("arith.subi", [self._fold("arith.addi", added) if added else self.value(0), *taken])

    def _term(self, monomial: Monomial, times: int) -> str:
        factors = [self.value(atom.expr) for atom in monomial]
        return self._fold("arith.muli", factors if factors and times == 1 else [*factors, self.value(times)])

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Symbol):
            return self._symbol(atom)
        assert isinstance(atom, Compound)
        operands = [self.value(operand) for operand in atom.operands]
        if isinstance(atom, Choice):
            return self._select(self.test(atom.test), *operands)
        if isinstance(atom, Broadcast):
            result = operands.pop()
            for size in reversed(operands):
                result = self._select(self._compare(EQ, size, self.value(1)), result, size)
            return result
        if not isinstance(atom, FloorDiv):
            return self._fold("arith.minsi" if isinstance(atom, Min) else "arith.maxsi", operands)
        numerator, divisor = operands
        if atom.operands[1].value or self._nonzero(atom.operands[1]):
            return self._binary("arith.floordivsi", numerator, divisor)
        is_zero = self._compare(EQ, divisor, self.value(0))
        quotient = self._binary("arith.floordivsi", numerator, self._select(is_zero, self.value(1), divisor))
        return self._select(is_zero, self.value(0), quotient)

    def _fold(self, name: str, operands: Iterable[str]) -> str:
        return reduce(partial(self._binary, name), operands)

    def _binary(self, name: str, left: str, right: str) -> str:
        return self.emit(name, [(left, INDEX), (right, INDEX)], INDEX)

    def _compare(self, kind: str, left: str, right: str) -> str:
        predicate = {"predicate": f"{_PREDICATES[kind]} : i64"}
        return self.emit("arith.cmpi", [(left, INDEX), (right, INDEX)], BOOL, predicate)

    def _select(self, test: str, then: str, otherwise: str) -> str:
        return self.emit("arith.select", [(test, BOOL), (then, INDEX), (otherwise, INDEX)], INDEX)
