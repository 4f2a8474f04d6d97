"""Matrix products and Einstein sums."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.algebra import Expr
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value

CONTRACTED = "the contracted sizes must match"
_TERM = r"[A-Za-z]*(\.\.\.[A-Za-z]*)?"


def matmul(facts: Facts, left: Sequence[Expr], right: Sequence[Expr]) -> list[Expr]:
    """The shape of NumPy's `left @ right`: batch dimensions broadcast, and a vector adds no dimension."""
    if not left or not right:
        facts.fail("a matrix product takes no scalars")
    facts.equal(left[-1], right[-2] if len(right) > 1 else right[0], CONTRACTED)
    return [*facts.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:]]


def einsum(facts: Facts, equation: str, operands: Sequence[Value]) -> list[Expr] | None:
    """The shape of NumPy's `einsum`, or None for an equation that is not understood."""
    equation = equation.replace(" ", "")
    inputs, arrow, output = equation.partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands) or not all(re.fullmatch(_TERM, term) for term in (*terms, output)):
        return None
    sizes: dict[str, Expr] = {}
    batches = []
    for term, operand in zip(terms, operands, strict=True):
        before, dots, after = term.partition("...")
        if not dots:
            facts.rank(operand, len(term), "an operand has a dimension for each of its labels")
        end = operand.rank - len(after)
        if end < len(before):
            facts.fail("an operand has more labels than dimensions")
        batches.append(operand[len(before) : end])
        own: dict[str, Expr] = {}
        for label, size in zip(before + after, operand[: len(before)] + operand[end:], strict=True):
            facts.equal(own.setdefault(label, size), size, f"the diagonal labelled {label} must be square")
            sizes[label] = facts.broadcast(sizes.get(label, 1), size, f"the sizes labelled {label} must match, or be 1")
    if not arrow:
        output = "..." + "".join(sorted(label for label in sizes if inputs.count(label) == 1))
    before, dots, after = output.partition("...")
    if not sizes.keys() >= set(before + after):
        facts.fail("the result has a label that no operand has")
    batch = facts.broadcast_shapes(*batches)
    return [*(sizes[label] for label in before), *(batch if dots else ()), *(sizes[label] for label in after)]
