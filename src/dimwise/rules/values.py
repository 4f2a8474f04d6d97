"""What is known of one value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from dimwise.algebra import Expr
from dimwise.ir.types import Type, element_count
from dimwise.runtime import Interned

MAX_CONTENTS = 64


@dataclass(frozen=True, eq=False)
class UnknownRank:
    """Stands for one shape of unknown rank. `dims(rank)` gives its sizes, should the rank become known."""

    dims: Callable[[int], tuple[Expr, ...]]


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class AbstractValue:
    """Immutable and interned: build it with `known`.

    Attributes:
        dims: the sizes, `()` for anything that has no shape, or None with `unranked` set.
        contents: the elements of an integer, a small integer tensor or a shape, in row-major order. Signless
            integers are held as signed, booleans and witnesses as 0 or 1.
        denominators: set for floats alone, whose exact values are `contents[i] / denominators[i]`.
        parts: the members of a tuple.
        items: those of a list, each with its type, or None if they are not known. All have known ranks. A list of
            integers has `contents` instead.
        text: the value of a string, if it is known.
        static_shape: `dims` as a type would have them, with None for a size that is not constant.
        is_plain: whether it is nothing but constant sizes.
        is_settled: whether its ranks are known and it has no symbol, so that no fact can bear on it.
    """

    dims: tuple[Expr, ...] | None
    unranked: UnknownRank | None
    contents: tuple[Expr, ...] | None
    denominators: tuple[Expr, ...] | None
    parts: tuple[AbstractValue, ...]
    items: Items | None
    text: str | None
    static_shape: tuple[int | None, ...] | None = field(init=False)
    is_plain: bool = field(init=False)
    is_settled: bool = field(init=False)

    def __post_init__(self) -> None:
        self.static_shape = None if self.dims is None else tuple([size.value for size in self.dims])
        is_static = self.static_shape is not None and None not in self.static_shape
        self.is_plain = is_static and self.contents is None and not (self.parts or self.items)
        self.is_settled = self.is_plain or (
            is_static and not any(leaf is None or leaf.symbols for leaf in (*self.sizes(), *self.leaves()))
        )

    def leaves(self) -> Iterator[Expr]:
        """Every formula in it, in the order that `map` visits them."""
        for group in (self.dims, self.contents, self.denominators):
            yield from group or ()
        for part in self.parts:
            yield from part.leaves()
        for _, item in self.items or ():
            yield from item.leaves()

    def sizes(self) -> Iterator[Expr | None]:
        """Its own and its members', with one None for each unknown rank."""
        yield from [None] if self.dims is None else self.dims
        for part in self.parts:
            yield from part.sizes()

    def map(self, change: Callable[[Expr], Expr]) -> AbstractValue:
        dims, contents, denominators = (
            None if group is None else tuple(map(change, group))
            for group in (self.dims, self.contents, self.denominators)
        )
        parts = [part.map(change) for part in self.parts]
        items = self.items and tuple([(declared, item.map(change)) for declared, item in self.items])
        return known(dims, contents, self.unranked, denominators, parts, items, self.text)

    @property
    def constant(self) -> list[int] | None:
        """The contents, if they are all constant integers."""
        if self.contents is None or self.denominators is not None:
            return None
        values = [element.value for element in self.contents if element.value is not None]
        return values if len(values) == len(self.contents) else None

    def __repr__(self) -> str:
        return f"AbstractValue({self.parts or self.dims}{'' if self.contents is None else f' = {list(self.contents)}'})"


Items = tuple[tuple[Type, AbstractValue], ...]
_interned: Interned[tuple[object, ...], AbstractValue] = Interned()


def known(
    dims: Iterable[Expr] | None = (),
    contents: Iterable[Expr] | None = None,
    unranked: UnknownRank | None = None,
    denominators: Iterable[Expr] | None = None,
    parts: Iterable[AbstractValue] = (),
    items: Items | None = None,
    text: str | None = None,
) -> AbstractValue:
    key = (
        None if dims is None else tuple(dims),
        None if unranked is None else id(unranked),  # It refers to its analysis, which a key would keep alive for good.
        None if contents is None else tuple(contents),
        None if denominators is None else tuple(denominators),
        tuple(parts),
        items,
        text,
    )
    return _interned.get(key) or _interned.add(key, AbstractValue(key[0], unranked, *key[2:]))


def scalar(value: Expr) -> AbstractValue:
    return known((), (value,))


def columns(rows: Sequence[tuple[Expr, ...] | None]) -> list[tuple[Expr, ...]] | None:
    """The first formula of each row, then the second, and so on. None unless all rows are known and equally long."""
    present = [row for row in rows if row is not None]
    return list(zip(*present, strict=True)) if len(present) == len(rows) and len(set(map(len, present))) == 1 else None


def names_its_elements(declared: Type, shape: tuple[int | None, ...] | None) -> bool:
    """Whether unknown elements get symbols of their own, as they may turn out to be sizes or conditions."""
    count = element_count(shape) if declared.width else None
    if count is None or declared.kind not in ("scalar", "tensor") or len(shape or ()) > 1:
        return False
    return count == 1 if declared.width == 1 else declared.width >= 32 and not declared.unsigned and count <= 16


def value_range(declared: Type) -> tuple[int, int]:
    """The least and greatest value of an integer element."""
    span = 1 << declared.width
    return (0, span - 1) if declared.unsigned else (-span // 2, span // 2 - 1)
