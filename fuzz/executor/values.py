"""What a value holds, other than an array: a view of memory, or a tuple."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fuzz.executor.reading import Array, Type

_MOST_ELEMENTS = 4096


class Outcome(Enum):
    COMPLETED = "completes"
    REJECTED = "does not fit the argument types"
    CHECK_FAILED = "fails a check"
    UNDEFINED = "has undefined behaviour"
    TOO_LARGE = "is too large to run"
    UNSPECIFIED = "gives values that no specification fixes"


class Stop(Exception):
    def __init__(self, outcome: Outcome, why: str = "") -> None:
        self.outcome, self.why = outcome, why


def need(condition: Any, why: str) -> None:
    """A precondition that nothing checks at run time."""
    if not condition:
        raise Stop(Outcome.UNDEFINED, why)


def check(condition: Any) -> None:
    if not condition:
        raise Stop(Outcome.CHECK_FAILED)


def sized(sizes: Iterable[Any]) -> tuple[int, ...]:
    """A shape that is about to be allocated."""
    shape = tuple(map(int, sizes))
    need(min(shape, default=0) >= 0, "a negative size")
    if prod(shape) > _MOST_ELEMENTS or prod(size or 1 for size in shape) > 1 << 40:
        raise Stop(Outcome.TOO_LARGE)
    return shape


def grid(shape: Sequence[int]) -> list[Array]:
    """The indices along each axis, broadcast to the shape."""
    return list(np.indices(shape)) if prod(shape) else [np.zeros(shape, int) for _ in shape]


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False)
class Allocation:
    cells: Array
    writable: bool = True
    freed: bool = False


class Buffer(NamedTuple):
    """A memref. Views of one allocation see each other's writes."""

    allocation: Allocation
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def holding(contents: Array, declared: Type) -> Buffer:
        """New memory. Where the type leaves the layout open, it gets gaps."""
        strides, offset = row_major(contents.shape), 0
        if declared.strides is not None:
            strides = tuple(
                2 * n if given is None else given for n, given in zip(strides, declared.strides, strict=True)
            )
            offset = 1 if declared.offset is None else declared.offset
        room = offset + 1 + sum((size - 1) * stride for size, stride in zip(contents.shape, strides, strict=True))
        buffer = Buffer(
            Allocation(declared.array([0] * (room if contents.size else 0))), offset, contents.shape, strides
        )
        buffer.write(contents)
        return buffer

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def fits(self, declared: Type) -> bool:
        """Whether the type's layout finds the same elements."""
        strides = row_major(self.shape) if declared.strides is None else declared.strides
        pairs = zip(self.shape, self.strides, strides, strict=True)
        same = declared.offset in (None, self.offset) and all(n == 1 or b in (None, a) for n, a, b in pairs)
        return same or declared.shape is None or 0 in self.shape

    def element(self, indices: Sequence[Any]) -> Buffer:
        need(all(0 <= at < size for at, size in zip(indices, self.shape, strict=True)), "is out of bounds")
        offset = self.offset + sum(int(at) * stride for at, stride in zip(indices, self.strides, strict=True))
        return Buffer(self.allocation, offset, (), ())

    def _places(self) -> Any:
        need(not self.allocation.freed, "uses memory that was freed")
        if 0 in self.shape:
            return np.zeros(self.shape, int)
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (self.offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        need(low >= 0 and high < len(self.allocation.cells), "reaches outside its allocation")
        steps = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.offset + sum(at * step for at, step in zip(grid(self.shape), steps, strict=True))

    def read(self) -> Array:
        return np.asarray(self.allocation.cells[self._places()], self.allocation.cells.dtype)

    def write(self, contents: Array) -> None:
        need(contents.shape == self.shape, "writes contents of another shape")
        need(self.allocation.writable, "writes to memory that is read-only")
        self.allocation.cells[np.ravel(self._places())] = contents.ravel()


class Bundle(NamedTuple):
    """A StableHLO tuple."""

    members: tuple[Any, ...]
    shape: tuple[()] = ()


def leaves(values: Iterable[Any]) -> list[Array]:
    """The arrays in these values, with memory as it is now."""
    found = []
    for value in values:
        found += leaves(value.members) if isinstance(value, Bundle) else [contents(value)]
    return found


def contents(value: Array | Buffer) -> Array:
    return value.read() if isinstance(value, Buffer) else value
