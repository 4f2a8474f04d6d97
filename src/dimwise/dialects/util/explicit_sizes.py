"""IREE's ops take an `index` operand for each `?` of their tensors. One rule and one refiner serve them all.

%r = flow.tensor.reshape %x : tensor<?x?xf32>{%m, %n} -> tensor<?x8xf32>{%k}
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from dimwise.ir.types import Shape, Type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import mixed
from dimwise.rules.registry import rule

_T = TypeVar("_T")
Groups = dict[str, list[Value]]
SizedRule = Callable[[Op, Facts, Groups], None]
RESULTS = "results"


class Layout:
    """An op's groups of operands, written as in `target {target} starts update {update} -> target`.

    `{name}` holds the sizes of the group `name`, or of the `results`. The result has the type of the group after `->`.
    """

    def __init__(self, text: str) -> None:
        names, _, self.tied = text.partition(" -> ")
        self.names = names.split()
        self.sized = [name[1:-1] for name in self.names if name.startswith("{")]

    def split(self, operands: Sequence[_T], segments: Sequence[int]) -> dict[str, list[_T]]:
        """In an op without `operandSegmentSizes`, only the group of sizes has other than one operand."""
        counts = segments or [len(operands) - len(self.names) + 1 if "{" in name else 1 for name in self.names]
        remaining = iter(operands)
        return {name: list(islice(remaining, count)) for name, count in zip(self.names, counts, strict=True)}


layouts: dict[str, Layout] = {}  # by op name


def explicit_shape(declared: Type | None) -> Shape:
    """The shape whose `?` have operands. A buffer view carries its own sizes."""
    return declared.shape or () if declared is not None and declared.kind in ("tensor", "memref") else ()


def state_sizes(op: Op, facts: Facts) -> Groups:
    layout = layouts[op.name]
    groups = layout.split(op.operands, op.ints("operandSegmentSizes", ())) | {RESULTS: op.results}
    if layout.tied:
        facts.equal(op.result, groups[layout.tied][0], f"the result has the shape of its {layout.tied}")
    for name in layout.sized:
        sizes = iter(groups[f"{{{name}}}"])
        for value in groups[name]:
            if None in (shape := explicit_shape(value.type)):
                facts.equal(value, mixed(facts, shape, sizes), "a tensor has the sizes that are given in its braces")
    return groups


def sized_rule(names: Iterable[str], layout: str, pure: bool = True) -> Callable[[SizedRule], SizedRule]:
    """Registers what else is to be said of these ops, once their sizes are stated."""

    def register(more: SizedRule) -> SizedRule:
        for name in names:
            layouts[name] = Layout(layout)
            rule(name, pure=pure)(lambda op, facts: more(op, facts, state_sizes(op, facts)))
        return more

    return register


def nothing_more(op: Op, facts: Facts, groups: Groups) -> None:
    pass


def same_elements(op: Op, facts: Facts, groups: Groups) -> None:
    """For an op that gives back its first operand."""
    facts.copy(op.result, op.operand)
