"""Demands, the second kind of fact: the box of indices on which a value is needed. They join by hull.

A rule only says how demands relate. The engine moves them, so no rule sees a demand that may still grow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from dimwise.algebra import Expr
from dimwise.ir.types import Type
from dimwise.rules.op import RankUnknown, Value

Box = tuple[tuple[int, int], ...]  # for each axis, the first index and the one past the last
LOW, HIGH = 0, 1


def hull(a: Box | None, b: Box) -> Box:
    if a is None or a == b:
        return b
    return tuple([(min(x[LOW], y[LOW]), max(x[HIGH], y[HIGH])) for x, y in zip(a, b, strict=True)])


def overhang(box: Box, limit: Box) -> tuple[int, int] | None:
    """The first axis and side on which `box` reaches past `limit`."""
    for axis, (wanted, held) in enumerate(zip(box, limit, strict=False)):
        if wanted[LOW] < held[LOW]:
            return axis, LOW
        if wanted[HIGH] > held[HIGH]:
            return axis, HIGH
    return None


def box_text(box: Box) -> str:
    return "x".join(f"[{low},{high}]" for low, high in box)


class Transfer:
    """How the demand on one value gives that on another. It must be monotone. This one changes nothing."""

    def apply(self, box: Box) -> Box | None:
        return box

    def centred(self, box: Box) -> Box | None:
        """As `apply`, without the offsets. The difference between the two is the halo."""
        return self.apply(box)

    def source_axis(self, axis: int, side: int) -> int | None:
        """The axis of the source that decides this side of the target, if any does."""
        return axis

    def objection(self, box: Box) -> str | None:
        """Why the source's final demand cannot be met."""
        return None

    @property
    def text(self) -> str:
        """Completes "the op ...", for messages. Empty where there is nothing to tell."""
        return ""


@dataclass(frozen=True)
class Shift(Transfer):
    """Axis `i` of the target is read from `low[i]` to `high[i]` away from axis `axes[i]` of the source."""

    axes: tuple[int, ...]
    low: tuple[int, ...]
    high: tuple[int, ...]

    def apply(self, box: Box) -> Box | None:
        if max(self.axes, default=-1) >= len(box):
            return None
        steps = zip(self.axes, self.low, self.high, strict=True)
        return tuple([(box[axis][LOW] + low, box[axis][HIGH] + high) for axis, low, high in steps])

    def centred(self, box: Box) -> Box | None:
        return self.apply(box) and tuple([box[axis] for axis in self.axes])

    def source_axis(self, axis: int, side: int) -> int | None:
        return self.axes[axis]

    def objection(self, box: Box) -> str | None:
        return None if self.apply(box) else f"it reads along dimension {max(self.axes)}, but the rank is {len(box)}"

    @property
    def text(self) -> str:
        if self.low != self.high:
            return f"reads at offsets {list(self.low)} to {list(self.high)}"
        mapped = self.axes != tuple(range(len(self.axes)))
        return f"reads at offset {list(self.low)}" + (f" along dimensions {list(self.axes)}" if mapped else "")


@dataclass(frozen=True)
class Cut(Transfer):
    """The target is the source with one side of one axis moved to the index `at`."""

    axis: int
    side: int
    at: int

    def apply(self, box: Box) -> Box | None:
        if not 0 <= self.axis < len(box):
            return None
        low, high = (self.at, box[self.axis][HIGH]) if self.side == LOW else (box[self.axis][LOW], self.at)
        return (*box[: self.axis], (low, high), *box[self.axis + 1 :]) if low < high else None

    def source_axis(self, axis: int, side: int) -> int | None:
        return None if (axis, side) == (self.axis, self.side) else axis

    def objection(self, box: Box) -> str | None:
        return None if self.apply(box) else f"it {self.text}, but nothing of {box_text(box)} is there"

    @property
    def text(self) -> str:
        return f"takes the part {'from' if self.side == LOW else 'below'} {self.at} in dimension {self.axis}"


class Argument(NamedTuple):
    """An argument of the op's first region."""

    position: int


class Domain(Enum):
    """The indices over which an op's region runs."""

    OWN = "own"
    COVERED = "covered"  # What the op computes, where one run of its region gives more than one index.
    ENCLOSING = "enclosing"  # That of the nearest op around this one that has a domain.


Holder = Value | Argument | Domain
SAME = Transfer()


class Demands:
    """What one run of a rule says of demands. Reach it as `facts.demands`.

    Attributes:
        final: set by the engine; gives the bounds of an operand or result once nothing can make them grow.
    """

    def __init__(self, constant: Callable[[Expr | int], int | None], has_bounds: Callable[[Type], object]) -> None:
        self._constant, self._has_bounds = constant, has_bounds
        self.needs: list[tuple[Holder, Box]] = []
        self.carried: list[tuple[Holder, Holder, Transfer]] = []
        self.shared: list[tuple[Holder, ...]] = []
        self.final: Callable[[Value], Box | None] = lambda value: None
        self._asked = False

    def need(self, holder: Holder, box: Iterable[tuple[Expr | int, Expr | int]]) -> None:
        """It is needed on at least this box. If an end is a formula, the demand waits until that is a constant."""
        self._stating(holder)
        ends = [(self._constant(low), self._constant(high)) for low, high in box]
        found = tuple([(low, high) for low, high in ends if low is not None and high is not None])
        if len(found) == len(ends) and all(low < high for low, high in found):
            self.needs.append((holder, found))

    def carry(self, source: Holder, target: Holder, transfer: Transfer = SAME) -> None:
        """Whatever is demanded of `source` is, after `transfer`, demanded of `target`."""
        self._stating(source, target)
        self.carried.append((source, target, transfer))

    def share(self, *holders: Holder) -> None:
        """They have the same bounds."""
        self._stating(*holders)
        self.shared.append(holders)

    def bounds(self, value: Value) -> Box:
        """The final bounds of an operand or a result. The rule waits here until there are any."""
        self._check(value)
        self._asked = True
        found = self.final(value)
        if found is None:
            raise RankUnknown
        return found

    def _stating(self, *holders: Holder) -> None:
        if self._asked:
            raise ValueError("a rule must state its demands before it asks for bounds")
        self._check(*holders)

    def _check(self, *holders: Holder) -> None:
        for holder in holders:
            if isinstance(holder, Value) and holder.type is not None and not self._has_bounds(holder.type):
                raise ValueError(f"it makes a demand of a {holder.type}, which has no bounds; facts.equal states sizes")
