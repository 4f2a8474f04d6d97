"""What an analysis keeps track of, beside the facts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from dimwise.algebra import Expr
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation
from dimwise.results.records import Frame, Overflow
from dimwise.results.symbols import Place
from dimwise.rules.values import AbstractValue


@dataclass
class Findings:
    """These only grow, and end up in the `Solution`, which describes them."""

    unknown_ops: dict[str, Operation] = field(default_factory=dict)
    names: dict[str, tuple[int, Expr]] = field(default_factory=dict)
    stuck: dict[Operation, Frame] = field(default_factory=dict)
    overflows: list[Overflow] = field(default_factory=list)
    alternatives: dict[Expr, set[Expr]] = field(default_factory=dict)
    outcomes: dict[tuple[object, ...], list[AbstractValue]] = field(default_factory=dict)
    taken_to_fit: set[tuple[Expr, tuple[int, int]]] = field(default_factory=set)
    presumed: set[str] = field(default_factory=set)
    unportable: dict[str, Operation] = field(default_factory=dict)


class Summary(NamedTuple):
    """What a recursive call is taken to give. `sizes` is keyed by result and axis, and None while none returns."""

    function: Function
    arguments: list[AbstractValue]
    sizes: dict[tuple[int, int], Expr] | None


@dataclass
class Progress:
    """Where control flow stands.

    Attributes:
        active: how many calls of each function are under way; `active_depth` has the scope of the latest.
        summaries: those that are being proved; `proved` has, by call, those that stand, with their frames.
        hidden: the names that a module inside a function defines, where they hide those around it.
        varying: by the place of a loop, what has been seen to change between iterations.
        steps: counts the ops visited; `unrolled` those in iterations and recursive calls followed one by one, and
            `summarised` those in summaries.
    """

    active: dict[Function, int]
    active_depth: dict[Function, int]
    summaries: dict[Function, Summary] = field(default_factory=dict)
    proved: dict[tuple[Frame, Operation], tuple[Summary, Frame]] = field(default_factory=dict)
    hidden: set[tuple[Function, str]] = field(default_factory=set)
    varying: dict[Place, set[object]] = field(default_factory=dict)
    steps: int = 0
    unrolled: int = 0
    summarised: int = 0
