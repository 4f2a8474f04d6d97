"""What a function reads of each piece of storage that it is given."""

from __future__ import annotations

import heapq
from typing import NamedTuple

from dimwise.results.cells import Cell, Cells, Edge
from dimwise.rules.demands import HIGH, LOW, Box, hull


class Halo(NamedTuple):
    """`widths` says how far `needed` reaches below and above what is written, if anything is written from it."""

    name: str
    needed: Box
    held: Box | None
    widths: tuple[tuple[int, int], ...] | None


def halos(cells: Cells) -> list[Halo]:
    found = []
    cores = _without_offsets(cells)
    for name in cells.declared:
        cell, needed = cells.of[name], cells.demanded(name)
        if cell.grows or cell.outflow or needed is None:
            continue
        widths = None
        if (core := cores.get(cell)) is not None:
            pairs = zip(needed, core, strict=True)
            widths = tuple((max(0, inner[LOW] - low), max(0, high - inner[HIGH])) for (low, high), inner in pairs)
        found.append(Halo(name, needed, extent(cells, name), widths))
    return found


def extent(cells: Cells, name: str) -> Box | None:
    """The bounds of a value. Storage that leaves them open has those of its views, if these agree."""
    if (box := cells.bounds(name)) is not None or name not in cells.declared:
        return box
    sources = [cells.of[edge.source] for edge in cells.of[name].inflow if edge.source is not None]
    limits = {source.limit for source in sources if not source.grows}
    return limits.pop() if len(limits) == 1 else None


def _without_offsets(cells: Cells) -> dict[Cell, Box]:
    """The demands as they would be if every op read at the index that it writes."""
    cores: dict[Cell, Box] = {}
    edges = [edge for cell in cells for edge in cell.inflow]
    edges.sort(key=lambda edge: -edge.position)
    turn: dict[int, int] = {id(edge): i for i, edge in enumerate(edges)}
    queue, queued = list(range(len(edges))), set(range(len(edges)))
    while queue:
        queued.discard(index := heapq.heappop(queue))
        target, asked = cells.of[edges[index].target], _centred(cells, cores, edges[index])
        if asked is not None and (box := hull(cores.get(target), asked)) != cores.get(target):
            cores[target] = box
            for later in {turn[id(edge)] for edge in target.outflow} - queued:
                queued.add(later)
                heapq.heappush(queue, later)
    return cores


def _centred(cells: Cells, cores: dict[Cell, Box], edge: Edge) -> Box | None:
    if edge.source is None:
        return edge.box
    box = cores.get(cells.of[edge.source])
    return None if box is None else edge.transfer.centred(box)
