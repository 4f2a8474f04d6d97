"""The graph along which demands move. Values that must have the same bounds are one cell, and so grow together."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from dimwise.ir.graph import Operation, reachable
from dimwise.ir.types import Type
from dimwise.rules.bounded import Bounded
from dimwise.rules.demands import SAME, Box, Transfer, hull


class Edge(NamedTuple):
    """One statement of a rule. With no `source`, the op needs `box` outright. `position` is the op's in the text."""

    position: int
    op: Operation
    source: str | None
    target: str
    transfer: Transfer = SAME
    box: Box | None = None


@dataclass(eq=False, slots=True)
class Cell:
    """`box` is the hull of all demands so far. Storage does not grow: the bounds that it declares are its `limit`."""

    names: list[str]
    rank: int | None = None
    box: Box | None = None
    limit: Box | None = None
    grows: bool = True
    inflow: list[Edge] = field(default_factory=list)
    outflow: list[Edge] = field(default_factory=list)


class Link(NamedTuple):
    """A link in a chain of demands: `edge` asks for `box`."""

    edge: Edge
    box: Box


class Cells:
    """`declared` has each value of a bounded type, in the order of the text."""

    def __init__(self) -> None:
        self.declared: dict[str, Bounded] = {}
        self.of: dict[str, Cell] = {}
        self.open: Set[Cell] | None = None  # those that may still grow; None while that is not known

    def __iter__(self) -> Iterator[Cell]:
        return iter(dict.fromkeys(self.of.values()))

    def declare(self, name: str, declared: Bounded) -> None:
        self.declared[name] = declared
        if declared.resized is None:
            self.of[name] = Cell([name], declared.rank, None, declared.box, grows=False)
        else:
            self.of[name] = Cell([name], declared.rank, declared.box)

    def connect(self, edge: Edge) -> None:
        self.of[edge.target].inflow.append(edge)
        if edge.source is not None:
            self.of[edge.source].outflow.append(edge)

    def merge(self, a: Cell, b: Cell) -> list[Edge]:
        """Makes one cell of two that have one rank. Returns the edges whose source has grown."""
        if len(a.names) < len(b.names):
            a, b = b, a
        box = a.box if b.box is None else hull(a.box, b.box)
        woken = [edge for cell in (a, b) if cell.box != box for edge in cell.outflow]
        a.box, a.rank = box, b.rank if a.rank is None else a.rank
        a.names += b.names
        a.inflow += b.inflow
        a.outflow += b.outflow
        self.of.update(dict.fromkeys(b.names, a))
        return woken

    def asked(self, edge: Edge) -> Box | None:
        """What the edge demands of its target now."""
        if edge.source is None:
            return edge.box
        box = self.of[edge.source].box
        return None if box is None else edge.transfer.apply(box)

    def downstream(self, starts: list[Cell]) -> Set[Cell]:
        """These cells, and all that their demands reach."""
        return reachable(starts, lambda cell: [self.of[edge.target] for edge in cell.outflow])

    def chain(self, cell: Cell, axis: int, side: int) -> list[Link]:
        """The demands that put one side of a cell where it is. Of several that reach as far, the first in the text."""
        steps: list[Link] = []
        seen = {cell}
        while cell.box is not None and axis < len(cell.box):
            for edge in sorted(cell.inflow, key=lambda edge: edge.position):
                box = self.asked(edge)
                fresh = edge.source is None or self.of[edge.source] not in seen
                if box is not None and fresh and axis < len(box) and box[axis][side] == cell.box[axis][side]:
                    steps.append(Link(edge, box))
                    break
            else:
                break
            if edge.source is None or (earlier := edge.transfer.source_axis(axis, side)) is None:
                break
            cell, axis = self.of[edge.source], earlier
            seen.add(cell)
        return steps

    def bounds(self, name: str) -> Box | None:
        """The final bounds of a value, if it has any."""
        cell = self.of.get(name)
        if cell is not None and not cell.grows:
            return cell.limit
        return self.demanded(name)

    def demanded(self, name: str) -> Box | None:
        """The final hull of the demands on a value. For all but storage, that is its bounds."""
        cell = self.of.get(name)
        return None if cell is None or self.open is None or cell in self.open else cell.box

    def new_types(self) -> dict[str, Type]:
        """For the values whose bounds are not the declared ones."""
        return {
            name: declared.resized(box)
            for name, declared in self.declared.items()
            if declared.resized is not None and (box := self.demanded(name)) is not None and box != declared.box
        }
