"""Moving settled integers from operands into attributes and types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dimwise.ir.types import Type
from dimwise.rules.ranges import DYNAMIC
from dimwise.transforms.building import Slot
from dimwise.transforms.keys import array
from dimwise.transforms.rewriter import OpRewriter

Member = int | Slot  # a member of a list that is part attribute and part operands
Shape = list[int | None]


def shape_of(declared: Type) -> Shape:
    return list(declared.shape or ())


def static_part(entries: Iterable[Member]) -> Shape:
    return [entry if isinstance(entry, int) else None for entry in entries]


def read_lists(rewriter: OpRewriter, start: int, *names: str) -> list[list[Member]]:
    """The named static lists, with the operands from `start` on in the places that they fill."""
    operands = iter(rewriter.operands[start:])
    return [[next(operands) if entry == DYNAMIC else entry for entry in rewriter.ints(name)] for name in names]


def settled(entries: Iterable[Member]) -> list[Member]:
    """The list with each operand that is a constant replaced by its value."""
    return [e if isinstance(e, int) or not e.constant or e.constant[0] == DYNAMIC else e.constant[0] for e in entries]


def write_lists(rewriter: OpRewriter, start: int, **lists: Sequence[Member]) -> None:
    """The inverse of `read_lists`. Each list is one of the op's last groups of operands."""
    groups = [[entry for entry in entries if isinstance(entry, Slot)] for entries in lists.values()]
    rewriter.operands[start:] = [slot for group in groups for slot in group]
    for name, entries in lists.items():
        rewriter.set(name, array(DYNAMIC if size is None else size for size in static_part(entries)))
    if segments := rewriter.ints("operandSegmentSizes"):
        rewriter.set("operandSegmentSizes", array([*segments[: -len(groups)], *map(len, groups)], "i32"))


def fold_lists(rewriter: OpRewriter, start: int, *names: str, equal_to: Shape | None = None) -> list[Shape]:
    """Moves each settled operand into its list, and returns the lists with None for the operands that stay.

    `equal_to` is a shape that each list is known to equal. Its static sizes replace operands too.
    """
    lists = list(map(settled, read_lists(rewriter, start, *names)))
    if equal_to is not None:
        lists = [[own if n is None else n for own, n in zip(row, equal_to, strict=True)] for row in lists]
    write_lists(rewriter, start, **dict(zip(names, lists, strict=True)))
    return list(map(static_part, lists))


def drop_settled_sizes(rewriter: OpRewriter, start: int) -> None:
    """The operands from `start` on give the `?` of the result. Those that it no longer has go."""
    pairs = zip(shape_of(rewriter.key.result_types[0]), shape_of(rewriter.types[0]), strict=True)
    now = [size for declared, size in pairs if declared is None]
    end = start + len(now)
    kept = [slot for slot, size in zip(rewriter.operands[start:end], now, strict=True) if size is None]
    rewriter.operands[start:end] = kept
    if segments := rewriter.ints("operandSegmentSizes"):
        rewriter.set("operandSegmentSizes", array([len(kept), *segments[1:]], "i32"))
