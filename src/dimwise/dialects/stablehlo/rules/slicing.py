"""Slices and padding."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.algebra import ONE, Expr, SymbolKind, ceildiv, lift, maximum
from dimwise.dialects.stablehlo.rules.common import check_count, hlo_rule, vector
from dimwise.dialects.stablehlo.rules.traits import keeps_elements
from dimwise.dialects.stablehlo.rules.types import same_element
from dimwise.rules.arithmetic.slices import clamped_start
from dimwise.rules.facts import Facts, Size
from dimwise.rules.integers import unwrapped
from dimwise.rules.op import Op, Value
from dimwise.rules.tables import Cell, Index, constants, fill, has_contents, read_slice, table, write_slice


def _is_read_from_data(value: Expr) -> bool:
    """Whether it depends on an integer that is read from a tensor, rather than on sizes alone."""
    return any(symbol.kind >= SymbolKind.SCALAR and symbol.low < 0 for symbol in value.symbols)


def _per_axis(op: Op, facts: Facts, given: Sequence[Value], *names: str) -> list[Sequence[Expr]]:
    """Lists with an entry for each dimension: operands of the dynamic op, attributes of the static one."""
    if given:
        if not op.operand.ranked and not op.result.ranked:
            facts.rank(op.operand, len(vector(facts, given[0], names[0])))
        rank = facts.same_rank(op.operand, op.result)
        return [vector(facts, value, name, rank) for value, name in zip(given, names, strict=True)]
    lists = [op.ints(name) for name in names]
    for entries, name in zip(lists, names, strict=True):
        facts.rank(op.operand, len(entries), f"{name} has an entry for each dimension of the operand")
    return [[lift(entry) for entry in entries] for entries in lists]


@hlo_rule("slice real_dynamic_slice", keeps_elements)
def slice_(op: Op, facts: Facts) -> None:
    starts, limits, strides = _per_axis(op, facts, op.operands[1:], "start_indices", "limit_indices", "strides")
    sizes, inside = [], True
    width = max((given.type.width for given in op.operands[1:] if given.type), default=64)
    for size, start, limit, stride in zip(op.operand, starts, limits, strides, strict=True):
        facts.require(stride >= 1, "a stride must be positive")  # (C4)
        if _is_read_from_data(span := unwrapped(facts, limit - start, width)):
            span = limit - start
        facts.require(span >= 0, "a slice cannot end before it starts")  # (C3)
        if moving_window := _is_read_from_data(start) and not _is_read_from_data(span):
            facts.require(span <= size, "a slice cannot be longer than its operand")
        if stride is ONE and moving_window:
            # StableHLO lowers this to dynamic_slice, which moves a start that is out of range.
            inside = False
        else:
            facts.require(start >= 0, "a slice cannot start before 0")
            facts.require(limit <= size, "a slice cannot end beyond its operand")
        sizes.append(ceildiv(span, stride))
    facts.equal(op.result, sizes, "the result has the size of the slice")  # (C5)
    if inside:
        read_slice(facts, op.result, op.operand, starts, strides, range(len(starts)))


def _scalar_starts(facts: Facts, starts: Sequence[Value], operand: Value) -> None:
    facts.rank(operand, len(starts), "there is a start index for each dimension of the operand")
    same_element(facts, *starts)
    for start in starts:
        facts.rank(start, 0, "a start index must be a scalar")


def _real_starts(starts: Sequence[Value], sizes: Sequence[Size], operand: Value) -> list[Expr] | None:
    given = [start.contents[0] for start in starts if start.contents]
    if len(given) < len(starts):
        return None
    return [clamped_start(start, size, room) for start, size, room in zip(given, sizes, operand, strict=True)]


@hlo_rule("dynamic_slice", keeps_elements)
def dynamic_slice(op: Op, facts: Facts) -> None:
    (operand, *starts), sizes = op.operands, op.ints("slice_sizes")
    _scalar_starts(facts, starts, operand)  # (C2), (C3)
    check_count(facts, sizes, operand.rank, "slice_sizes")
    for size, room in zip(sizes, operand, strict=True):
        facts.require(room >= size, "a slice cannot be longer than its operand")  # (C4)
    facts.equal(op.result, sizes, "the result has the size of the slice")  # (C5)
    if has_contents(operand) and (real := _real_starts(starts, sizes, operand)) is not None:
        read_slice(facts, op.result, operand, real, [1] * len(real), range(len(real)))


@hlo_rule("dynamic_update_slice")
def dynamic_update_slice(op: Op, facts: Facts) -> None:
    operand, update, *starts = op.operands
    same_element(facts, operand, update)  # (C2)
    keeps_elements(op, facts)
    _scalar_starts(facts, starts, operand)  # (C4), (C5)
    facts.equal(operand, op.result, "the result has the operand's shape")  # (C1)
    facts.rank(update, operand.rank, "the update must have the operand's rank")  # (C3)
    for size, room in zip(update, operand, strict=True):
        facts.require(size <= room, "the update must fit within the operand")  # (C6)
    if has_contents(update) and (real := _real_starts(starts, update.shape, operand)) is not None:
        write_slice(facts, op.result, operand, update, real, [1] * len(real), range(len(real)))


@hlo_rule("pad dynamic_pad")
def pad(op: Op, facts: Facts) -> None:
    operand, value, *amounts = op.operands
    same_element(facts, operand, value)  # (C1)
    keeps_elements(op, facts)
    facts.rank(value, 0, "the padding value must be a scalar")
    lows, highs, gaps = _per_axis(op, facts, amounts, "edge_padding_low", "edge_padding_high", "interior_padding")
    sizes = []
    for size, low, high, gap in zip(operand, lows, highs, gaps, strict=True):
        facts.require(gap >= 0, "interior padding cannot be negative")  # (C3)
        sizes.append(low + size + maximum(size - 1, 0) * gap + high)
        facts.require(sizes[-1] >= 0, "negative padding cannot take away more than there is")
    facts.equal(op.result, sizes, "the result has the padded size")  # (C4)
    cells, filler = table(facts, operand), table(facts, value)
    starts, spaces = constants(facts, lows), constants(facts, gaps)
    if cells and filler and starts is not None and spaces is not None and min(spaces, default=0) >= 0:

        def cell_at(index: Index) -> Cell:
            steps = [divmod(i - start, space + 1) for i, start, space in zip(index, starts, spaces, strict=True)]
            at = [step for step, _ in steps]
            return cells[at] if cells.holds(at) and not any(rest for _, rest in steps) else filler[()]

        fill(facts, op.result, cell_at)
