"""Following the elements of small tensors through the ops that only move them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from dimwise.algebra import ONE, Expr, choice
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value
from dimwise.rules.values import MAX_CONTENTS

Index = tuple[int, ...]
Cell = tuple[Expr, Expr]  # a numerator and a denominator, which is 1 for integers


@dataclass(frozen=True)
class Table:
    shape: Index
    cells: Sequence[Cell]

    def __getitem__(self, index: Sequence[int]) -> Cell:
        position = 0
        for i, size in zip(index, self.shape, strict=True):
            position = position * size + i
        return self.cells[position]

    def indices(self) -> Iterator[Index]:
        return product(*map(range, self.shape))

    def holds(self, index: Sequence[int]) -> bool:
        return all(0 <= i < size for i, size in zip(index, self.shape, strict=True))

    def pick(self, index: Sequence[Expr]) -> Cell | None:
        """The cell at an index that is within the shape. One coordinate may be symbolic."""
        fixed = [i.value or 0 for i in index]
        open_axes = [axis for axis, i in enumerate(index) if i.value is None]
        if not self.holds(fixed) or len(open_axes) > 1:
            return None
        cell = self[fixed]
        for axis in open_axes:
            for i in range(1, self.shape[axis]):
                here, other = index[axis] == i, self[[*fixed[:axis], i, *fixed[axis + 1 :]]]
                cell = choice(here, other[0], cell[0]), choice(here, other[1], cell[1])
        return cell


def constants(facts: Facts, sizes: Sequence[Size]) -> Index | None:
    values = [facts.resolve(size).value for size in sizes]
    return None if None in values else tuple(value or 0 for value in values)


def small_shape(facts: Facts, value: Value) -> Index | None:
    shape = None if value.dims is None else constants(facts, value.dims)
    if shape is None or prod(shape) > MAX_CONTENTS or not all(0 <= size <= MAX_CONTENTS for size in shape):
        return None
    return shape


def table(facts: Facts, value: Value) -> Table | None:
    if value.fractions:
        cells = list(zip(*value.fractions, strict=True))
    elif value.contents is not None:
        cells = [(element, ONE) for element in value.contents]
    else:
        return None
    shape = small_shape(facts, value)
    return Table(shape, cells) if shape is not None and prod(shape) == len(cells) else None


def fill(facts: Facts, result: Value, cell_at: Callable[[Index], Cell | None]) -> None:
    """Gives the result its elements, if it is small and `cell_at` knows them all."""
    shape = small_shape(facts, result)
    if shape is None:
        return
    cells = []
    for index in product(*map(range, shape)):
        if (cell := cell_at(index)) is None:
            return
        cells.append(cell)
    numerators, denominators = tuple(cell[0] for cell in cells), tuple(cell[1] for cell in cells)
    if result.element in ("f32", "f64"):
        result.fractions = numerators, denominators
    else:
        facts.contents(result, numerators)


def move(facts: Facts, result: Value, source: Value, origin: Callable[[Index], Sequence[int]]) -> None:
    """Each element of the result is the source's at `origin(index)`."""
    if cells := table(facts, source):
        fill(facts, result, lambda index: cells[at] if cells.holds(at := origin(index)) else None)


def spread(facts: Facts, result: Value, source: Value, axes: Sequence[int]) -> None:
    """The result is a broadcast of the source, whose dimensions go to `axes`."""
    if cells := table(facts, source):
        pairs = list(zip(axes, cells.shape, strict=True))
        move(facts, result, source, lambda index: [0 if size == 1 else index[axis] for axis, size in pairs])
