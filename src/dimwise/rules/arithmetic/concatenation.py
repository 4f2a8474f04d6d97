"""Joining tensors along one dimension."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import total
from dimwise.rules.facts import Facts
from dimwise.rules.integers import element_type
from dimwise.rules.op import Value
from dimwise.rules.tables import Cell, Index, fill, has_contents, small_shape, table


def concatenate(facts: Facts, result: Value, pieces: Sequence[Value], axis: int) -> None:
    """Relates the shapes, and joins the elements of small pieces. `axis` is not negative."""
    facts.same_rank(*pieces, result)
    for other in [*pieces[1:], result]:
        facts.equal(pieces[0].without(axis), other.without(axis), "sizes off the joined axis must match")
    facts.equal(result[axis], total(piece[axis] for piece in pieces), "joined sizes add up")
    if not any(map(has_contents, pieces)) or not all(small_shape(facts, value) for value in (result, *pieces)):
        return
    if result.rank == 1 and (declared := element_type(result)) and declared.width >= 32:
        # A shape is worth following even where only some of its sizes are known.
        return facts.contents(result, [element for piece in pieces for element in facts.elements(piece)])
    tables = [table(facts, piece) for piece in pieces]

    def cell_at(index: Index) -> Cell | None:
        at = list(index)
        for cells in tables:
            if cells is None or cells.holds(at):
                return None if cells is None else cells[at]
            at[axis] -= cells.shape[axis]
        return None

    fill(facts, result, cell_at)
