"""Ops whose operands, regions and results must keep their types in step."""

from __future__ import annotations

from dimwise.dialects.scf.refine import branch, enter_test, if_
from dimwise.dialects.stablehlo.refine.names import hlo_refiner
from dimwise.ir.types import tuple_type
from dimwise.transforms.rewriter import OpRewriter, refiner


@hlo_refiner("while")
def while_(rewriter: OpRewriter) -> None:
    # Unequal types here pass the verifier, but then print as text that does not parse.
    body = rewriter.regions[1]
    rewriter.types = body.arguments = body.yields = enter_test(rewriter)
    body.passes_through = body.never_entered


hlo_refiner("if")(if_)


@hlo_refiner("case")
def case(rewriter: OpRewriter) -> None:
    index, last = rewriter.operands[0].constant, len(rewriter.regions) - 1
    branch(rewriter, None if index is None else index[0] if 0 <= index[0] < last else last)


@refiner("mhlo.fusion")
def runs_once(rewriter: OpRewriter) -> None:
    (body,) = rewriter.regions
    body.arguments, body.yields = [slot.type for slot in rewriter.operands], rewriter.types


@refiner("mhlo.scan")
def scan(rewriter: OpRewriter) -> None:
    (body,), axis = rewriter.regions, rewriter.attr("dimension")
    inputs, carries = rewriter.ints("operandSegmentSizes")
    carried = body.refined[inputs:]
    outputs = rewriter.types[: len(rewriter.types) - carries]
    pieces = [t.with_shape([n for i, n in enumerate(t.shape or ()) if i != axis], "") for t in outputs]
    body.arguments, body.yields = body.refined, pieces + carried


@refiner("mhlo.copy", "mhlo.domain", "mhlo.add_dependency")
@hlo_refiner("optimization_barrier")
def passes_on(rewriter: OpRewriter) -> None:
    rewriter.types = [slot.type for slot in rewriter.operands[: len(rewriter.types)]]


@hlo_refiner("tuple")
def tuple_(rewriter: OpRewriter) -> None:
    rewriter.types = [tuple_type([slot.type for slot in rewriter.operands])]


@hlo_refiner("get_tuple_element")
def get_tuple_element(rewriter: OpRewriter) -> None:
    rewriter.types = [rewriter.operands[0].type.parts[rewriter.attr("index")]]


@refiner("stablehlo.async_start")
def async_start(rewriter: OpRewriter) -> None:
    (body,) = rewriter.regions
    body.arguments, body.yields = [slot.type for slot in rewriter.operands], list(rewriter.types[0].parts)


@refiner("stablehlo.async_done")
def async_done(rewriter: OpRewriter) -> None:
    rewriter.types = list(rewriter.operands[0].type.parts)


# A bundle's type spells out what it holds, and no cast changes that.
refiner("mhlo.async_start", "mhlo.async_update", "mhlo.async_done")(OpRewriter.keep_declared)


@hlo_refiner("reduce reduce_window")
def retyped(rewriter: OpRewriter) -> None:
    """New types are enough, even where the rule has read the body."""


@hlo_refiner("all_gather reduce_scatter")
def across_a_group(rewriter: OpRewriter) -> None:
    """The specification allows a size of 0 along the op's dimension, but the verifier does not let a type say so."""
    axis = rewriter.attr("all_gather_dim", rewriter.attr("scatter_dimension"))
    if any(t.shape and t.shape[axis] == 0 for t in [*rewriter.types, *(slot.type for slot in rewriter.operands)]):
        rewriter.keep_declared()
