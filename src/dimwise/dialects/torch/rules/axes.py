"""PyTorch's conventions for axes and ranks, and conditions that many of its ops share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf

from dimwise.algebra import ONE, TRUE, Cond, Expr, all_of, any_of, lift, lift_cond
from dimwise.dialects.torch.rules.schemas import Sizes
from dimwise.rules.facts import Facts, Size
from dimwise.rules.op import Value


def axis_of(facts: Facts, dim: int, rank: int) -> int:
    """A negative `dim` counts from the end. A tensor of rank 0 takes 0 and -1."""
    if not -max(rank, 1) <= dim < max(rank, 1):
        facts.fail(f"there is no dimension {dim} at rank {rank}")
    return dim % max(rank, 1)


def axes_of(facts: Facts, dims: Iterable[int], rank: int) -> list[int]:
    axes = [axis_of(facts, dim, rank) for dim in dims]
    if len(set(axes)) < len(axes):
        facts.fail("a dimension is named twice")
    return axes


def real_axis(facts: Facts, dim: int, x: Value) -> int:
    """As `axis_of`, for an op that takes no tensor of rank 0."""
    has_rank(facts, x, 1)
    return axis_of(facts, dim, x.rank)


def has_rank(facts: Facts, x: Value, least: int, most: float = inf) -> None:
    if least == most:
        facts.rank(x, least, "an operand has the wrong rank")
    elif not least <= x.rank <= most:
        wanted = f"at least {least}" if most == inf else f"from {least} to {most}"
        facts.fail(f"an operand has rank {x.rank}, which must be {wanted}")


def at_least_1d(shape: Iterable[Expr]) -> Sizes:
    return tuple(shape) or (ONE,)


def replaced(shape: Iterable[Expr], axis: int, *sizes: Size) -> Sizes:
    """With these sizes in the place of one."""
    shape = tuple(shape)
    return (*shape[:axis], *map(lift, sizes), *shape[axis + 1 :])


def inserted(shape: Iterable[Expr], axis: int, size: Size) -> Sizes:
    shape = tuple(shape)
    return (*shape[:axis], lift(size), *shape[axis:])


def per_axis(facts: Facts, entries: Sizes, count: int, what: str) -> Sizes:
    """One entry stands for all the axes."""
    if len(entries) not in (1, count):
        facts.fail(f"{what} has {len(entries)} entries and must have 1 or {count}")
    return entries * count if len(entries) == 1 else entries


def has_length(facts: Facts, entries: Sequence[object], count: int, what: str) -> None:
    if len(entries) != count:
        facts.fail(f"{what} has {len(entries)} entries and must have {count}")


def filled(shape: Iterable[Expr]) -> Cond:
    """The condition that it has an element."""
    return all_of(size >= 1 for size in shape)


def same_sizes(left: Sequence[Expr], right: Sequence[Expr]) -> Cond:
    return all_of(a == b for a, b in zip(left, right, strict=True)) if len(left) == len(right) else lift_cond(False)


def unless_empty(facts: Facts, shape: Iterable[Expr], condition: Cond | bool, reason: str) -> None:
    """Many ops return early on an empty tensor, before they have checked the rest."""
    if lift_cond(condition) is not TRUE:
        facts.require(any_of([condition, *(size <= 0 for size in shape)]), reason)


def has_shape(facts: Facts, value: Value | None, shape: Sequence[Size], what: str) -> None:
    if value is not None:
        facts.equal(value, shape, f"{what} has the wrong shape")
