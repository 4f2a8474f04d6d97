"""The control-flow graph of a region."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from dimwise.ir.graph import Block, Region, reachable
from dimwise.ir.types import Type


class BlockGraph:
    """`order` holds the reachable blocks, each before its successors except along the back edge of a loop.

    If the graph is reducible, the blocks of a loop all come before those that it exits to.
    """

    def __init__(self, region: Region) -> None:
        by_label = {block.label: block for block in region}
        self.successors = {block: [by_label[label] for label in block.ops[-1].successors] for block in region}
        self.order = _postorder([region[0]], self.successors)[::-1]
        self._index = {block: i for i, block in enumerate(self.order)}
        self._predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for target in self.successors[block]:
                self._predecessors[target].append(block)
        # Leaving out back edges changes no dominator, if the graph is reducible.
        self._dominator: dict[Block, Block] = {}
        for block in self.order[1:]:
            first, *others = [p for p in self._predecessors[block] if self._index[p] < self._index[block]]
            for other in others:
                first = self._common_dominator(first, other)
            self._dominator[block] = first
        back = [(b, t) for b in self.order for t in self.successors[b] if self._index[t] <= self._index[b]]
        self.reducible = all(self.dominates(target, block) for block, target in back)
        self.headers = {target: None for _, target in back}
        self._loops: dict[Block, set[Block]] = {block: set() for block in self.order}
        for block, header in back:
            for member in [header, *_postorder([block], self._predecessors, avoid=header)]:
                self._loops[member].add(header)
        self.in_cycle = {block for block, headers in self._loops.items() if headers}
        self._can_end = set(_postorder([b for b in self.order if not self.successors[b]], self._predecessors))
        if self.reducible:
            self.order.sort(key=lambda block: min(self._index[first] for first in (block, *self._loops[block])))
        self.members, self.always_with = cache(self._members), cache(self._always_with)  # Each pass asks again.

    def _common_dominator(self, a: Block, b: Block) -> Block:
        while a is not b:
            a, b = (self._dominator[a], b) if self._index[a] > self._index[b] else (a, self._dominator[b])
        return a

    def dominates(self, a: Block, b: Block) -> bool:
        return self._common_dominator(a, b) is a

    def only_loop(self, block: Block) -> Block | None:
        """The header of the loop that holds the block, if just one does."""
        return next(iter(self._loops[block])) if len(self._loops[block]) == 1 else None

    def outermost_loop(self, block: Block) -> Block | None:
        """The header of the largest loop that holds the block."""
        return min(self._loops[block], key=self._index.__getitem__, default=None)

    def _members(self, header: Block) -> list[Block]:
        return [block for block in self.order if header in self._loops[block]]

    def back_edges(self, header: Block) -> int:
        return sum(header in self._loops[block] for block in self._predecessors[header])

    def _always_with(self, block: Block, completing: bool) -> Block | None:
        """An earlier block in the same loops that a run reaches exactly when it reaches this one.

        A header is reached when its loop is entered, so its own loop does not count.
        Only a `completing` run is sure to keep out of a cycle with no way out.
        """
        earlier, around = self._dominator.get(block), self._loops[block] - {block}
        while earlier is not None and not self._loops[earlier] <= around:
            earlier = self._dominator.get(earlier)
        if earlier is None or self._loops[earlier] != around:
            return None

        def leaves(other: Block) -> bool:
            targets = self.successors[other]
            stays = bool(targets) and around <= self._loops[other] and around.isdisjoint(targets)
            return not stays or not (completing or other in self._can_end)

        bypassing = reachable(
            [earlier], lambda other: () if other is block or leaves(other) else self.successors[other]
        )
        return None if any(map(leaves, bypassing - {block})) else earlier


def used_before_defined(blocks: Sequence[Block]) -> dict[str, Type]:
    """The results that are used before their op, or by it, as a graph region allows."""
    used: set[str] = set()
    early: dict[str, Type] = {}
    for op in (op for block in blocks for op in block.ops):
        used.update(op.uses())
        early.update((name, of) for name, of in zip(op.results, op.key.result_types, strict=True) if name in used)
    return early


def _postorder(
    starts: Iterable[Block], edges: Mapping[Block, Sequence[Block]], avoid: Block | None = None
) -> list[Block]:
    seen, order = {avoid}, []
    pending: list[tuple[Block | None, Iterable[Block]]] = [(None, iter(starts))]
    while pending:
        following = next((block for block in pending[-1][1] if block not in seen), None)
        if following is not None:
            seen.add(following)
            pending.append((following, iter(edges[following])))
        elif (done := pending.pop()[0]) is not None:
            order.append(done)
    return order
