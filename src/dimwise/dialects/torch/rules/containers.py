"""Lists, tuples and optionals, and casts between types that hold the same value."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import Cond, Expr, all_of, any_of, indicator, maximum, minimum
from dimwise.dialects.torch.rules.axes import same_sizes
from dimwise.dialects.torch.rules.reductions import NO_IDENTITY
from dimwise.dialects.torch.rules.scalars import element_at
from dimwise.dialects.torch.rules.schemas import (
    MAX_ITEMS,
    Pieces,
    Sizes,
    aten,
    hold,
    holds_integers,
    integer,
    items_of,
    present,
    qualified,
)
from dimwise.dialects.torch.types import is_optional
from dimwise.rules.arithmetic.slices import element_index
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import declare, rule

CASTS = "::derefine prim::unchecked_cast ::tensor_static_info_cast"
COPIES = "::copy.to_tensor ::copy.to_vtensor"

# What these hold is not followed.
declare(qualified("prim::DictConstruct __getitem__.Dict_str __contains__.str get.default_str keys.str prim::tolist"))
declare(qualified("_set_item.str Delete.Dict_str"), pure=False)


def assign(facts: Facts, result: Value, source: Value) -> None:
    """The result is the same value, as far as its type can show it."""
    declared = result.type
    if declared is not None and is_optional(declared):
        hold(facts, result, [source])
    elif (held := present(source)) is not None and declared is not None and held.type is not None:
        if declared.kind == held.type.kind:
            facts.copy(result, held, "a value must fit its declared type")
        if declared.kind == "tensor" and not (declared.width and held.element in (declared.element, "unk")):
            result.contents = result.fractions = None


@rule(*qualified(f"{CASTS} {COPIES}"))
def cast(op: Op, facts: Facts) -> None:
    assign(facts, op.result, op.operand)


@rule("torch.prim.ListConstruct")
def construct_list(op: Op, facts: Facts) -> None:
    hold(facts, op.result, op.operands)


@rule("torch.prim.ListUnpack")
def unpack_list(op: Op, facts: Facts) -> None:
    for result, item in zip(op.results, items_of(facts, op.operand, len(op.results)), strict=True):
        assign(facts, result, item)


@rule("torch.prim.TupleConstruct")
def construct_tuple(op: Op, facts: Facts) -> None:
    for part, member in zip(op.result.parts, op.operands, strict=False):
        assign(facts, part, member)


@rule("torch.prim.TupleUnpack")
def unpack_tuple(op: Op, facts: Facts) -> None:
    for result, member in zip(op.results, op.operand.parts, strict=False):
        assign(facts, result, member)


@aten("prim::TupleIndex")
def tuple_index(facts: Facts, members: Value, index: int, *, op: Op) -> None:
    if -len(members.parts) <= index < len(members.parts):
        assign(facts, op.result, members.parts[index])


@aten("len.t")
def length(facts: Facts, items: Value, *, op: Op) -> None:
    pieces = Pieces.held_by(items)
    facts.contents(op.result, [pieces.length if pieces else len(items_of(facts, items))])


@aten("__getitem__.t")
def get_item(facts: Facts, items: Value, index: Expr, *, op: Op) -> None:
    if pieces := Pieces.held_by(items):
        facts.equal(op.result, pieces.at(element_index(facts, index, pieces.length)))
        return
    listed, reason = items_of(facts, items), "an index must lie within its list"
    if holds_integers(items.type):
        facts.contents(op.result, [element_at(facts, items.contents or (), index, reason)])
        return
    facts.require((index >= -len(listed)) & (index < len(listed)), reason)
    if listed and all(item.known is listed[0].known and item.type is listed[0].type for item in listed):
        assign(facts, op.result, listed[0])
    elif -len(listed) <= (position := integer(facts, index)) < len(listed):
        assign(facts, op.result, listed[position])


@aten("list.t")
def copy_list(facts: Facts, items: list[Value], *, op: Op) -> None:
    hold(facts, op.result, items)


@aten("add.t")
def add_lists(facts: Facts, first: list[Value], second: list[Value], *, op: Op) -> None:
    hold(facts, op.result, first + second)


@aten("mul.left_t")
def repeat_list(facts: Facts, items: list[Value], times: int, *, op: Op) -> None:
    hold(facts, op.result, items * min(times, MAX_ITEMS + 1))


@aten("slice.t")
def slice_list(facts: Facts, items: list[Value], start: int | None, end: int | None, step: int, *, op: Op) -> None:
    if not step:
        facts.fail("a slice's step cannot be 0")
    if step < 0:
        raise RankUnknown  # TorchScript has its own way of saying "to the end" there.
    hold(facts, op.result, items[None if start == (1 << 63) - 1 else start : end : step])


def _of_integers(names: str, compute: Callable[..., Expr | Cond]) -> None:
    @aten(names)
    def of_lists(facts: Facts, first: Sizes, second: Sizes = (), *, op: Op) -> None:
        found = compute(facts, first, second)
        facts.contents(op.result, [indicator(found) if isinstance(found, Cond) else found])


def _not_empty(facts: Facts, elements: Sizes) -> Sizes:
    if not elements:
        facts.fail(NO_IDENTITY)
    return elements


_of_integers("eq.int_list", lambda facts, a, b: same_sizes(a, b))
_of_integers("ne.int_list", lambda facts, a, b: ~same_sizes(a, b))
_of_integers("all.bool", lambda facts, a, _: all_of(element != 0 for element in a))
_of_integers("any.bool", lambda facts, a, _: any_of(element != 0 for element in a))
_of_integers("prim::max.self_int", lambda facts, a, _: maximum(*_not_empty(facts, a)))
_of_integers("prim::min.self_int", lambda facts, a, _: minimum(*_not_empty(facts, a)))
_of_integers("__contains__.int_list", lambda facts, a, b: any_of(element == b[0] for element in a))


def _is_none(value: Value) -> bool:
    if value.type is None or value.type.kind == "opaque":
        raise RankUnknown
    return present(value) is None


@rule(*qualified("__is__ __isnot__"))
def is_(op: Op, facts: Facts) -> None:
    if any(nones := list(map(_is_none, op.operands))):
        facts.contents(op.result, [int(all(nones) == op.name.endswith("is__"))])
