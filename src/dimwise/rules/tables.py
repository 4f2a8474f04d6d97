"""The elements of small tensors, followed through the ops that only move them: programs compute shapes in these."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from dimwise.algebra import ONE, Expr, choice, lift
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value
from dimwise.rules.values import MAX_CONTENTS

MAX_TABULATED = 8  # elements; more than any shape that is computed in a body has
FLOATS = ("f16", "bf16", "f32", "f64")  # the types whose elements may be held as fractions

Index = tuple[int, ...]
Cell = tuple[Expr, Expr]  # a numerator and a denominator, which is 1 for integers


def pick(elements: Sequence[Expr], position: Expr) -> Expr:
    """The element at a position that is taken to be in range. At a symbolic one it is a chain of choices."""
    if position.value is not None and 0 <= position.value < len(elements):
        return elements[position.value]
    picked = elements[-1]
    for i in reversed(range(len(elements) - 1)):
        picked = choice(position == i, elements[i], picked)
    return picked


@dataclass(frozen=True)
class Table:
    """A tensor of constant shape, with its cells in row-major order."""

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
        """The cell at an index that is within the shape. In all but the smallest tables, only one coordinate may be
        symbolic."""
        fixed = [i.value or 0 for i in index]
        open_axes = [axis for axis, i in enumerate(index) if i.value is None]
        if not self.holds(fixed) or (len(open_axes) > 1 and len(self.cells) > MAX_TABULATED):
            return None
        if not open_axes:
            return self[fixed]
        axis = open_axes[0]
        along = [self.pick([*index[:axis], lift(i), *index[axis + 1 :]]) for i in range(self.shape[axis])]
        above, below = (pick(column, index[axis]) for column in zip(*filter(None, along), strict=True))
        return above, below


def has_contents(value: Value) -> bool:
    return value.contents is not None or value.fractions is not None


def constants(facts: Facts, sizes: Sequence[Size]) -> Index | None:
    values = [facts.context.store.simplify(facts.resolve(size)).value for size in sizes]
    return None if None in values else tuple(value or 0 for value in values)


def small_shape(facts: Facts, value: Value) -> Index | None:
    """Its sizes, if they are constant and it is small enough to have contents."""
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
    if result.element in FLOATS:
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


def _in_whole(index: Index, starts: Sequence[Expr], strides: Sequence[Size], axes: Sequence[int]) -> list[Expr]:
    point = list(starts)
    for i, axis in zip(index, axes, strict=True):
        point[axis] += i * strides[axis]
    return point


def read_slice(
    facts: Facts, result: Value, whole: Value, starts: Sequence[Expr], strides: Sequence[Size], axes: Sequence[int]
) -> None:
    """The result is a slice that lies within `whole`, and whose dimensions run along `axes` of that."""
    if cells := table(facts, whole):
        fill(facts, result, lambda index: cells.pick(_in_whole(index, starts, strides, axes)))


def write_slice(
    facts: Facts,
    result: Value,
    whole: Value,
    part: Value,
    starts: Sequence[Expr],
    strides: Sequence[Size],
    axes: Sequence[int],
) -> None:
    """The result is `whole`, with `part` in the place of what `read_slice` would give."""
    if new := table(facts, part):
        written = {constants(facts, _in_whole(index, starts, strides, axes)): new[index] for index in new.indices()}
        old = table(facts, whole)
        if None not in written and len(written) == len(new.cells):
            fill(facts, result, lambda i: written.get(i) or (old[i] if old and old.holds(i) else None))
