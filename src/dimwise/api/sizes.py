"""Sizes, shapes and conditions as users hold them. Each belongs to the analysis of one entry function."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, overload

from dimwise.algebra import FALSE, Cond, Contradiction, Expr, all_of, lift, lift_cond
from dimwise.algebra.parsing import as_python_reads
from dimwise.algebra.search import follows
from dimwise.api.assumptions import UnknownSymbol
from dimwise.api.shapes import read_integer
from dimwise.api.turns import takes_turns
from dimwise.errors import InputError, ShapeError
from dimwise.present.data import in_reading_order
from dimwise.present.wording import listed
from dimwise.results.provenance import ValueRef
from dimwise.results.signature import Signature


def meaning(signature: Signature, name: str) -> Expr:
    """Of a symbol's name, as the outputs show it."""
    if name in signature.meanings:
        return signature.meanings[name]
    if name in signature.unknowns():
        return signature.unknowns()[name].expr
    if re.fullmatch("d[0-9]+", name):
        raise InputError(f"there is no unknown size {name[:40]}")
    raise UnknownSymbol(name, [*signature.meanings])


@takes_turns(lambda self: [self._signature])
class Size:
    """An integer as a formula, which `str()` gives. It mixes with `int` under `+ - * // %`.

    A comparison gives a Condition.
    """

    def __init__(
        self,
        signature: Signature,
        formula: Expr,
        holder: ValueRef | None = None,
        least: int | None = None,
        values: frozenset[ValueRef] = frozenset(),
    ) -> None:
        self._signature, self._formula, self._holder, self._least = signature, formula, holder, least
        self._values = values  # It means something only where all of these are computed.

    @property
    def value(self) -> int | None:
        """The integer, if it is the same on every run."""
        return self._signature.solution.store.simplify(self._formula).value

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """Integers that it lies between, both included. None where no bound is known."""
        low, high = self._signature.solution.store.bounds(self._formula)
        return max((end for end in (low, self._least) if end is not None), default=None), high

    def __call__(self, /, **symbols: int) -> int:
        """Its value at these values of symbols. Raises ShapeError if the program cannot run at them."""
        signature, store = self._signature, self._signature.solution.store
        given = all_of(
            meaning(signature, as_python_reads(name)) == read_integer(value, f"the value of {name}")
            for name, value in symbols.items()
        )
        values = ", ".join(f"{name}={value}" for name, value in symbols.items())
        try:
            with store.supposing(given):
                left = store.simplify(self._formula)
        except Contradiction:
            raise ShapeError(f"@{signature.solution.frame.function.name} cannot run at {values}") from None
        if left.value is None:
            names = [signature.name(symbol) for symbol in in_reading_order(set(self._formula.symbols))]
            raise InputError(f"give a value for {listed([name for name in names if name not in symbols] or names)}")
        if self._least is not None and left.value < self._least:
            raise ShapeError(f"the value whose size is {self} is not computed at {values}")
        return left.value

    def __repr__(self) -> str:
        return self._signature.show(self._formula)

    def _operand(self, other: object) -> Expr | None:
        if isinstance(other, Size):
            _same_analysis(self._signature, other._signature)
            return other._formula
        return lift(operator.index(other)) if isinstance(other, SupportsIndex) else None

    @staticmethod
    def _arithmetic(combine: Callable[[Expr, Expr], Expr]) -> Callable[[Size, Size | int], Size]:
        def method(self: Size, other: Size | int) -> Any:
            operand, signature = self._operand(other), self._signature
            if operand is None:
                return NotImplemented
            values = self._values | other._values if isinstance(other, Size) else self._values
            return Size(signature, signature.formula(combine(self._formula, operand)), self._holder, None, values)

        return method

    @staticmethod
    def _comparison(compare: Callable[[Expr, Expr], Any]) -> Callable[[Size, object], Condition]:
        def method(self: Size, other: object) -> Any:
            if (operand := self._operand(other)) is None:
                return NotImplemented
            sizes = [size for size in (self, other) if isinstance(size, Size)]
            return Condition(self._signature, compare(self._formula, operand), sizes)

        return method

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(lambda a, b: b - a)
    __floordiv__, __rfloordiv__ = _arithmetic(lambda a, b: a // _divisor(b)), _arithmetic(lambda a, b: b // _divisor(a))
    __mod__, __rmod__ = _arithmetic(lambda a, b: a % _divisor(b)), _arithmetic(lambda a, b: b % _divisor(a))
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> Size:
        return self * -1

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(self._formula if self.value is None else self.value)


@takes_turns(lambda self: [self._signature])
class Condition:
    """A claim about sizes, for `Analysis.proves` and `Analysis.why`. Combine with `&`, `|` and `~`.

    `bool()` raises InputError unless the claim or its opposite is proved, so "not proved" is never taken for "false".
    """

    def __init__(self, signature: Signature, claim: Cond, sizes: Sequence[Size] = (), text: str = "") -> None:
        self._signature, self._claim, self._sizes, self._text = signature, claim, sizes, text

    def _is_proved(self) -> bool:
        store = self._signature.solution.store
        # A size is not negative wherever its value exists, though the analysis may know that only inside a branch.
        evident = all_of(size._formula >= size._least for size in self._sizes if size._least is not None)
        try:
            with store.supposing(evident):
                return follows(store, self._claim)
        except Contradiction:
            return False

    def _joined(self, other: Condition | bool, join: Callable[[Cond, Cond], Cond]) -> Condition:
        if isinstance(other, bool):
            other = Condition(self._signature, lift_cond(other))
        if not isinstance(other, Condition):
            raise InputError(f"a condition combines with another, not with a {type(other).__name__}")
        _same_analysis(self._signature, other._signature)
        return Condition(self._signature, join(self._claim, other._claim), [*self._sizes, *other._sizes])

    def __and__(self, other: Condition | bool) -> Condition:
        return self._joined(other, operator.and_)

    def __or__(self, other: Condition | bool) -> Condition:
        return self._joined(other, operator.or_)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Condition:
        return Condition(self._signature, ~self._claim, self._sizes)

    def __bool__(self) -> bool:
        if (proved := self._is_proved()) or (~self)._is_proved():
            return proved
        raise InputError(f"neither {self} nor its opposite is proved; ask `analysis.proves(...)`")

    def __repr__(self) -> str:
        return self._text or self._signature.show(self._claim)


class Shape(tuple[Size, ...]):
    """A tuple of sizes, for which `==` gives one Condition."""

    def __eq__(self, other: object) -> Condition | bool:  # type: ignore[override]
        if not isinstance(other, tuple | list):
            return False
        if not self:
            return not other
        pairs = [a == b for a, b in zip(self, other, strict=True)] if len(self) == len(other) else [False]
        parts = [part for part in pairs if isinstance(part, Condition)]
        claim = all_of(part._claim for part in parts) if len(parts) == len(pairs) else FALSE
        return Condition(self[0]._signature, claim, [size for part in parts for size in part._sizes])

    def __ne__(self, other: object) -> Condition | bool:  # type: ignore[override]
        equal = self == other
        return ~equal if isinstance(equal, Condition) else not equal

    __hash__ = tuple.__hash__

    @overload
    def __getitem__(self, index: SupportsIndex) -> Size: ...
    @overload
    def __getitem__(self, index: slice) -> Shape: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Size | Shape:
        return Shape(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    def __repr__(self) -> str:
        return f"({', '.join(map(repr, self))})"


def _divisor(size: Expr) -> Expr:
    if size.value == 0:
        raise ZeroDivisionError("a size is divided by 0")
    return size


def _same_analysis(ours: Signature, theirs: Signature) -> None:
    if ours is not theirs:
        raise InputError("these sizes are from different analyses or entry functions; `diff` compares programs")
