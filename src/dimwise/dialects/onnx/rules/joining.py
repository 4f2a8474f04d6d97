"""Concat. The specification needs all sizes off the joined axis to match. onnxruntime compares no size of an empty
piece, and gives the result those of the first piece that has elements, or else of the first."""

from __future__ import annotations

from collections.abc import Sequence
from operator import is_

from dimwise.algebra import FALSE, ZERO, Cond, Expr, all_of, any_of, choice, total
from dimwise.dialects.onnx.node import Node, alike, has_elements, onnx_rule
from dimwise.rules.arithmetic.concatenation import concatenate
from dimwise.rules.facts import Facts
from dimwise.rules.integers import depends_on_data
from dimwise.rules.op import Value

_ASSUMPTION = "the inputs of a Concat match off its axis, even where one is empty"
_MATCH = "sizes off the joined axis must match"


def _must_match(facts: Facts, pieces: Sequence[Value], axis: int) -> bool:
    """With "or one is empty" on each equality, no two sizes could share a symbol."""
    model, *others = (piece.without(axis) for piece in pieces)
    if all(all(map(is_, model, other)) for other in others):
        return True
    usual = all_of(alike(model, other) for other in others) | all_of(map(has_elements, pieces))
    # Nobody could see to it that an assumption about run-time data holds.
    return facts.surely(usual) if depends_on_data(usual) else facts.presumes(usual, _ASSUMPTION)


def _either(facts: Facts, test: Cond, a: Expr, b: Expr) -> Expr:
    return a if facts.surely(test | (a == b)) else b if facts.surely(~test | (a == b)) else choice(test, a, b)


def join(facts: Facts, result: Value, pieces: Sequence[Value], axis: int) -> None:
    facts.same_rank(*pieces, result)
    filled = [piece for piece in pieces if all(size is not ZERO for size in piece)] or pieces[:1]
    # The pieces of a group are alike.
    groups = [filled] if _must_match(facts, filled, axis) else [[piece] for piece in filled]
    for piece in groups[0][1:]:
        reason = f"{_MATCH}, unless an input is known to be empty" if facts.presumed else _MATCH
        facts.equal(filled[0].without(axis), piece.without(axis), reason)
    if result.rank == 1 or len(groups[0]) == len(pieces):
        return concatenate(facts, result, filled, axis)
    sizes, seen = list(pieces[0].without(axis)), FALSE
    for group in groups:
        own, counts = group[0].without(axis), any_of(map(has_elements, group))
        facts.require(~(seen & counts) | alike(sizes, own), f"{_MATCH}, unless an input is empty")
        sizes = [_either(facts, counts & ~seen, new, old) for new, old in zip(own, sizes, strict=True)]
        seen |= counts
    return facts.equal(result, [*sizes[:axis], total(piece[axis] for piece in pieces), *sizes[axis:]])


@onnx_rule("Concat")
def concat(node: Node, facts: Facts) -> None:
    join(facts, node.result, node.operands, node.axis(facts, facts.same_rank(*node.operands, node.result)))
