"""The compound atoms. Build them with the functions of `division` and `piecewise`, which simplify."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from dimwise.algebra.expr import MAX_DEPTH, Atom, Expr, TooLarge
from dimwise.runtime import Interned

if TYPE_CHECKING:
    from dimwise.algebra.cond import Cond

_compounds: Interned[tuple[object, ...], Any] = Interned()


class Compound(Atom):
    __slots__ = ("operands",)
    rank: ClassVar[int]
    operands: tuple[Expr, ...]

    @classmethod
    def of(cls, *operands: Expr, test: Cond | None = None) -> Self:
        found: Self | None = _compounds.get((cls, test, operands))
        if found is None:
            parts: list[Expr | Cond] = [*operands] if test is None else [test, *operands]
            depth = 1 + max(part.depth for part in parts)
            if depth > MAX_DEPTH:
                raise TooLarge
            found = cls()
            found.operands, found.depth = operands, depth
            found.key = (cls.rank, *(part.key for part in parts))
            found.size = 1 + sum(part.size for part in parts)
            found.symbols = frozenset().union(*(part.symbols for part in parts))
            if isinstance(found, Choice) and test is not None:
                found.test = test
            found = cast("Self", _compounds.add((cls, test, operands), found))
        return found


class FloorDiv(Compound):
    """`operands[0] // operands[1]`. The algebra takes `x // 0` to be 0, so that no bound rules that case out."""

    __slots__ = ()
    rank = 1


class Min(Compound):
    __slots__ = ()
    rank = 2


class Max(Compound):
    __slots__ = ()
    rank = 3


class Broadcast(Compound):
    """The operand that is not 1, or else 1. It exists only where all operands that are not 1 are equal."""

    __slots__ = ()
    rank = 4


class Choice(Compound):
    """`operands[0] if test else operands[1]`."""

    __slots__ = ("test",)
    rank = 5
    test: Cond
