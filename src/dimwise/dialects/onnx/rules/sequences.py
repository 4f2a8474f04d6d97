"""Sequences and optionals. Their items are followed while it is known how many there are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dimwise.algebra import ONE, ZERO, Expr, ceildiv, lift, minimum, total
from dimwise.dialects.onnx.node import Node, onnx_rule, replaced, settled
from dimwise.dialects.onnx.rules.joining import join
from dimwise.ir.types import Type
from dimwise.rules.arithmetic.slices import element_index
from dimwise.rules.facts import Facts
from dimwise.rules.op import RankUnknown, Value
from dimwise.rules.tables import pick
from dimwise.rules.values import AbstractValue, Items, known

_MOST_ITEMS = 1024


def _as_item(value: Value) -> tuple[Type, AbstractValue]:
    if value.type is None or value.known is None or not value.ranked:
        raise RankUnknown
    return value.type, value.known


def items_of(sequence: Value) -> Items:
    """The rule waits until they are known."""
    if sequence.items is None:
        raise RankUnknown
    return sequence.items


def give_items(result: Value, shapes: Iterable[Sequence[Expr]]) -> None:
    if result.type is not None and (item := result.type.item) is not None:
        result.items = tuple((item, known(shape)) for shape in shapes)


def any_item(facts: Facts, sequence: Value) -> AbstractValue | None:
    """What all items have in common, by the sequence's type."""
    shape = sequence.type.item.shape if sequence.type is not None and sequence.type.item is not None else None
    if shape is None:
        return None
    return known(facts.unknown("it is a size of an item of a sequence") if n is None else lift(n) for n in shape)


@onnx_rule("SequenceConstruct SequenceEmpty Optional")
def construct(node: Node, facts: Facts) -> None:
    node.result.items = tuple(map(_as_item, node.inputs(*range(len(node.operands)))))


@onnx_rule("SequenceInsert SequenceErase")
def insert_or_erase(node: Node, facts: Facts) -> None:
    items, inserts = list(items_of(node.operand)), node.op_type == "SequenceInsert"
    given = [*map(facts.scalar, node.inputs(1 + inserts))]
    position = settled(facts, given)[0] if given else len(items) - (not inserts)
    if not -len(items) <= position < len(items) + inserts:
        facts.fail(f"a sequence of {len(items)} items has no position {position}")
    if inserts:
        items.insert(position, _as_item(node.operands[1]))
    else:
        del items[position]
    node.result.items = tuple(items)


@onnx_rule("SequenceAt OptionalGetElement")
def item_at(node: Node, facts: Facts) -> None:
    sequence = node.operand
    declared = sequence.type.item if sequence.type is not None else None
    if node.op_type == "OptionalGetElement" and not is_optional(sequence):
        return facts.copy(node.result, sequence)
    if sequence.items is None:
        facts.stuck = True
        common = any_item(facts, sequence) if declared is not None and declared.shaped else None
        return None if common is None else facts.copy(node.result, common)
    items = [item for _, item in sequence.items]
    if not items:
        facts.fail("there is no item to take")
    position = element_index(facts, facts.scalar(given) if (given := node.input(1)) else 0, lift(len(items)))
    if position.value is not None:
        return facts.copy(node.result, items[position.value % len(items)])
    facts.stuck = True
    if len({len(item.dims or ()) for item in items}) == 1:
        node.give(facts, [pick(sizes, position) for sizes in zip(*(item.dims or () for item in items), strict=True)])
    return None


def is_optional(value: Value) -> bool:
    return value.type is not None and value.type.text.startswith(("!onnx.Opt<", "!torch.optional<"))


@onnx_rule("SequenceLength")
def length(node: Node, facts: Facts) -> None:
    node.give(facts, ())
    items = node.operand.items
    facts.stuck |= items is None
    facts.contents(node.result, [facts.unknown("it is the length of a sequence") if items is None else len(items)])


@onnx_rule("OptionalHasElement")
def has_element(node: Node, facts: Facts) -> None:
    node.give(facts, ())
    given = node.input(0)
    facts.contents(node.result, [len(items_of(given)) if given and is_optional(given) else int(given is not None)])


@onnx_rule("SplitToSequence")
def split(node: Node, facts: Facts) -> None:
    x, given = node.operand, node.input(1)
    axis = node.axis(facts, x.rank, 0)
    sizes: Sequence[Expr]
    drops = False
    if given is not None and given.rank:
        sizes = facts.elements(given)
        facts.equal(total(sizes), x[axis], "the parts must add up to the whole")
    else:
        part = facts.scalar(given) if given else ONE
        facts.require(part >= 1, "a part cannot be empty")
        if part is ZERO or (count := settled(facts, [ceildiv(x[axis], part)])[0]) > _MOST_ITEMS:
            return
        sizes = [minimum(part, x[axis] - part * i) if i == count - 1 else part for i in range(count)]
        # The specification ignores `keepdims` beside a size. onnxruntime does not, and PyTorch's `unbind` counts on it.
        drops = not node.int("keepdims", 1) and settled(facts, [part]) == [1]
    give_items(node.result, [x.without(axis) if drops else replaced(x, {axis: size}) for size in sizes])
    if x.rank == 1 and x.contents and node.result.items and all(size is ONE for size in sizes):
        pairs = zip(node.result.items, x.contents, strict=False)
        node.result.items = tuple((declared, known(item.dims, [element])) for (declared, item), element in pairs)


@onnx_rule("ConcatFromSequence")
def concat(node: Node, facts: Facts) -> None:
    pieces = [Value(declared, item) for declared, item in items_of(node.operand)]
    if not pieces:
        facts.fail("there is nothing to join")
    stacks = node.int("new_axis", 0)
    axis = node.axis(facts, facts.same_rank(*pieces) + stacks)
    if stacks:
        for piece in pieces:
            piece.dims = (*piece[:axis], ONE, *piece[axis:])
    join(facts, node.result, pieces, axis)
