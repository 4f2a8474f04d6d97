"""Refiners for Shardy, whose ops want their types equal rather than compatible."""

from __future__ import annotations

from dimwise.dialects.stablehlo.refine.control import passes_on, runs_once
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
