"""Refiners for Shardy, whose ops want their types equal rather than compatible."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.stablehlo.refine.control import passes_on, runs_once
from dimwise.ir.syntax import split_commas
from dimwise.transforms.building import Slot
from dimwise.transforms.keys import edited
from dimwise.transforms.plans import attribute_refiners
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("sdy.named_computation")(runs_once)


@refiner("sdy.*")
def annotation(rewriter: OpRewriter) -> None:
    if len(rewriter.operands) == len(rewriter.types):
        passes_on(rewriter)


@refiner("sdy.manual_computation")
def manual_computation(rewriter: OpRewriter) -> None:
    """A size is static in a device's piece just where it is in the whole."""
    (body,) = rewriter.regions
    body.arguments, body.yields = list(body.refined), None
    for index, (slot, piece) in enumerate(zip(rewriter.operands, body.refined, strict=True)):
        if slot.type.dynamic and slot.type.shape and piece.shape:
            sizes = [None if whole is None else size for whole, size in zip(slot.type.shape, piece.shape, strict=True)]
            body.arguments[index] = piece.with_shape(sizes)


@attribute_refiners("sdy.sharding")
def pass_on_shardings(rewriter: OpRewriter, results: Sequence[Slot]) -> None:
    """A cast or constant in a result's place takes its sharding, which Shardy's collectives look for there."""
    listed = split_commas(rewriter.key.texts["sdy.sharding"].partition("<[")[2][:-2])
    shardings = {slot.position: sharding for slot, sharding in zip(results, listed, strict=False)}
    position = len(rewriter.key.operand_types)
    for i, step in enumerate(rewriter.steps):
        if position in shardings and len(step.key.result_types) == 1 and not step.key.attributes:
            sharding = f"#sdy.sharding_per_value<[{shardings[position]}]>"
            rewriter.steps[i] = step._replace(key=edited(step.key, {"sdy.sharding": sharding}))
        position += len(step.key.result_types)
