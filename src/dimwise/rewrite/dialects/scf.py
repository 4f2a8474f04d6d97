"""Loops and branches keep the types of their operands, regions and results in step."""

from __future__ import annotations

from dimwise.rewrite.building import Slot
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.forms import DYNAMIC, array
from dimwise.rewrite.retyping import join, meet


def branch(draft: Draft, chosen: int | None) -> None:
    """`chosen` is the region that runs, if that is settled."""
    if chosen is None:
        for region in draft.regions:
            region.yields = draft.types
    elif draft.regions[chosen].blocks:
        draft.inline(chosen)
    else:
        draft.replace([])


def carry(draft: Draft, never_runs: bool) -> None:
    """For a loop whose last operands, region arguments and results are the values that it carries.

    Each has one type in all three places. What the body knows of a size does not hold if there is no trip.
    """
    (body,), count = draft.regions, len(draft.types)
    first, leading = len(draft.operands) - count, len(body.arguments) - count
    if never_runs:
        draft.replace(draft.operands[first:])
        return
    inside = body.refined[leading:]
    carried = list(map(join, inside, (slot.type for slot in draft.operands[first:]), draft.wanted))
    for index, declared in enumerate(carried, first):
        draft.retype(index, declared)
    draft.types = body.yields = body.arguments[leading:] = carried


@refiner("scf.if")
def if_(draft: Draft) -> None:
    test = draft.operands[0].constant
    branch(draft, None if test is None else 1 - test[0])


@refiner("scf.index_switch")
def index_switch(draft: Draft) -> None:
    flag, cases = draft.operands[0].constant, draft.ints("cases")
    branch(draft, None if flag is None else cases.index(flag[0]) + 1 if flag[0] in cases else 0)


@refiner("scf.execute_region")
def execute_region(draft: Draft) -> None:
    branch(draft, None)


@refiner("scf.for")
def for_(draft: Draft) -> None:
    start, end = (slot.constant for slot in draft.operands[:2])
    signed = not draft.attr("unsignedCmp") and draft.operands[0].type.width > 1
    carry(draft, never_runs=signed and start is not None and end is not None and start >= end)


@refiner("scf.while")
def while_(draft: Draft) -> None:
    test, body = draft.regions
    entering = list(map(join, test.refined, (slot.type for slot in draft.operands)))
    for index, declared in enumerate(entering):
        draft.retype(index, declared)
    test.arguments = body.yields = entering
    draft.types = test.yields = body.arguments = list(
        map(join, body.refined, draft.wanted) if body.runs else draft.wanted
    )


@refiner("scf.forall")
def forall(draft: Draft) -> None:
    given, kept, counts = iter(draft.operands), list[Slot](), []
    for name in ("staticLowerBound", "staticUpperBound", "staticStep"):
        entries, before = draft.ints(name), len(kept)
        for i, entry in enumerate(entries):
            if entry == DYNAMIC:
                slot = next(given)
                if slot.constant is None:
                    kept.append(slot)
                else:
                    entries[i] = slot.constant[0]
        draft.set(name, array(entries))
        counts.append(len(kept) - before)
    outputs = [draft.cast(slot, meet(slot.type, wanted)) for slot, wanted in zip(given, draft.wanted, strict=True)]
    draft.operands, draft.types = kept + outputs, [slot.type for slot in outputs]
    draft.set("operandSegmentSizes", array([*counts, len(outputs)], "i32"))
    body = draft.regions[0]
    body.arguments[len(body.arguments) - len(outputs) :] = draft.types


@refiner("scf.forall.in_parallel")
def in_parallel(draft: Draft) -> None:
    draft.regions[0].yields = None
    draft.regions[0].effects_only = True


@refiner("scf.reduce")
def reduce(draft: Draft) -> None:
    draft.keep_declared()
