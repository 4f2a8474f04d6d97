"""Loops and branches keep the types of their operands, regions and results in step."""

from __future__ import annotations

from dimwise.dialects.scf.steps import with_positive_steps
from dimwise.ir.types import Type
from dimwise.transforms.finishing import finishers
from dimwise.transforms.keys import array
from dimwise.transforms.mixed_lists import fold_lists
from dimwise.transforms.retyping import join, meet
from dimwise.transforms.rewriter import OpRewriter, refiner


def branch(rewriter: OpRewriter, chosen: int | None) -> None:
    """`chosen` is the region that runs, if that is settled."""
    if chosen is None:
        for region in rewriter.regions:
            region.yields = rewriter.types
    elif rewriter.regions[chosen].blocks:
        rewriter.inline(chosen)
    else:
        rewriter.replace([])


def carry(rewriter: OpRewriter, never_runs: bool) -> None:
    """For a loop whose last operands, region arguments and results are the values that it carries.

    Each has one type in all three places. What the body knows of a size does not hold if there is no iteration.
    """
    (body,), count = rewriter.regions, len(rewriter.types)
    first, leading = len(rewriter.operands) - count, len(body.arguments) - count
    if never_runs:
        rewriter.replace(rewriter.operands[first:])
        return
    inside = body.refined[leading:]
    carried = list(map(join, inside, (slot.type for slot in rewriter.operands[first:]), rewriter.wanted))
    for index, declared in enumerate(carried, first):
        rewriter.retype(index, declared)
    rewriter.types = body.yields = body.arguments[leading:] = carried


def enter_test(rewriter: OpRewriter) -> list[Type]:
    """For a loop whose first region takes its operands. Gives both the types that fit every iteration."""
    test = rewriter.regions[0]
    test.arguments = [join(own, slot.type) for own, slot in zip(test.refined, rewriter.operands, strict=True)]
    for index, declared in enumerate(test.arguments):
        rewriter.retype(index, declared)
    return test.arguments


@refiner("scf.if")
def if_(rewriter: OpRewriter) -> None:
    test = rewriter.operands[0].constant
    branch(rewriter, None if test is None else 1 - test[0])


@refiner("scf.index_switch")
def index_switch(rewriter: OpRewriter) -> None:
    flag, cases = rewriter.operands[0].constant, rewriter.ints("cases")
    branch(rewriter, None if flag is None else cases.index(flag[0]) + 1 if flag[0] in cases else 0)


@refiner("scf.for")
def for_(rewriter: OpRewriter) -> None:
    start, end = (slot.constant for slot in rewriter.operands[:2])
    signed = not rewriter.attr("unsignedCmp") and rewriter.operands[0].type.width > 1
    carry(rewriter, never_runs=signed and start is not None and end is not None and start >= end)


@refiner("scf.while")
def while_(rewriter: OpRewriter) -> None:
    test, body = rewriter.regions
    body.yields = enter_test(rewriter)
    leaving = map(join, body.refined, rewriter.wanted) if body.runs else rewriter.wanted
    rewriter.types = test.yields = body.arguments = list(leaving)


@refiner("scf.forall")
def forall(rewriter: OpRewriter) -> None:
    given = rewriter.operands[len(rewriter.operands) - len(rewriter.wanted) :]
    outputs = [rewriter.cast(slot, meet(slot.type, of)) for slot, of in zip(given, rewriter.wanted, strict=True)]
    lists = fold_lists(rewriter, 0, "staticLowerBound", "staticUpperBound", "staticStep")
    rewriter.operands += outputs
    rewriter.types = [slot.type for slot in outputs]
    rewriter.set("operandSegmentSizes", array([*(entries.count(None) for entries in lists), len(outputs)], "i32"))
    body = rewriter.regions[0]
    body.arguments[len(body.arguments) - len(outputs) :] = rewriter.types


@refiner("scf.forall.in_parallel")
def in_parallel(rewriter: OpRewriter) -> None:
    rewriter.regions[0].yields = None
    rewriter.regions[0].effects_only = True


refiner("scf.execute_region")(lambda rewriter: branch(rewriter, None))
refiner("scf.reduce")(OpRewriter.keep_declared)
finishers("scf.parallel")(with_positive_steps)
