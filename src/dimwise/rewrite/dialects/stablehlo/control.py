"""Ops whose operands, regions and results must keep their types in step."""

from __future__ import annotations

from dimwise.ir.types import tuple_type
from dimwise.rewrite.dialects.stablehlo.names import hlo_refiner
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.retyping import join


@hlo_refiner("while")
def while_(draft: Draft) -> None:
    # Unequal types here pass the verifier, but then print as text that does not parse.
    test, body = draft.regions
    carried = [join(*types) for types in zip(test.refined, (slot.type for slot in draft.operands), strict=True)]
    for index, declared in enumerate(carried):
        draft.retype(index, declared)
    draft.types = test.arguments = body.arguments = body.yields = carried
    body.passes_through = body.never_entered


@hlo_refiner("if", "case")
def branches(draft: Draft) -> None:
    chosen = draft.operands[0].constant
    if chosen is None:
        for region in draft.regions:
            region.yields = draft.types
    elif draft.form.name.endswith(".if"):
        draft.inline(0 if chosen[0] else 1)
    else:
        draft.inline(chosen[0] if 0 <= chosen[0] < len(draft.regions) else len(draft.regions) - 1)


@refiner("mhlo.fusion")
def runs_once(draft: Draft) -> None:
    (body,) = draft.regions
    body.arguments, body.yields = [slot.type for slot in draft.operands], draft.types


@refiner("mhlo.scan")
def scan(draft: Draft) -> None:
    (body,), (inputs, carries), axis = draft.regions, draft.ints("operandSegmentSizes"), draft.attr("dimension")
    carried = body.refined[inputs:]
    outputs = draft.types[: len(draft.types) - carries]
    pieces = [t.with_shape([n for i, n in enumerate(t.shape or ()) if i != axis], "") for t in outputs]
    body.arguments, body.yields = body.refined, pieces + carried


@refiner("mhlo.copy", "mhlo.domain", "mhlo.add_dependency")
@hlo_refiner("optimization_barrier")
def passes_on(draft: Draft) -> None:
    draft.types = [slot.type for slot in draft.operands[: len(draft.types)]]


@hlo_refiner("tuple")
def tuple_(draft: Draft) -> None:
    draft.types = [tuple_type([slot.type for slot in draft.operands])]


@hlo_refiner("get_tuple_element")
def get_tuple_element(draft: Draft) -> None:
    draft.types = [draft.operands[0].type.parts[draft.attr("index")]]


@refiner("stablehlo.async_start")
def async_start(draft: Draft) -> None:
    (body,) = draft.regions
    body.arguments, body.yields = [slot.type for slot in draft.operands], list(draft.types[0].parts)


@refiner("stablehlo.async_done")
def async_done(draft: Draft) -> None:
    draft.types = list(draft.operands[0].type.parts)


# A bundle's type spells out what it holds, and no cast changes that.
refiner("mhlo.async_start", "mhlo.async_update", "mhlo.async_done")(Draft.keep_declared)


@hlo_refiner("reduce", "reduce_window")
def retyped(draft: Draft) -> None:
    """New types are enough, even where the rule has read the body."""


@hlo_refiner("all_gather", "reduce_scatter")
def across_a_group(draft: Draft) -> None:
    """The specification allows a size of 0 along the op's dimension, but the verifier does not let a type say so."""
    axis = draft.attr("all_gather_dim", draft.attr("scatter_dimension"))
    if any(t.shape and t.shape[axis] == 0 for t in [*draft.types, *(slot.type for slot in draft.operands)]):
        draft.keep_declared()
