"""Dynamic ops become their static forms once their shape operands are settled."""

from __future__ import annotations

from dimwise.ir.types import shaped_type
from dimwise.rewrite.dialects.stablehlo.names import hlo_refiner, set_ints
from dimwise.rewrite.draft import Draft
from dimwise.rewrite.forms import array, literal


def _is_static(draft: Draft, operands: int) -> bool:
    return not draft.wanted[0].dynamic and not any(slot.type.dynamic for slot in draft.operands[:operands])


@hlo_refiner("dynamic_broadcast_in_dim")
def dynamic_broadcast_in_dim(draft: Draft) -> None:
    if _is_static(draft, 1):
        draft.rename("broadcast_in_dim")
        draft.drop("known_expanding_dimensions", "known_nonexpanding_dimensions")
        del draft.operands[1:]


@hlo_refiner("dynamic_reshape")
def dynamic_reshape(draft: Draft) -> None:
    if _is_static(draft, 1):
        draft.rename("reshape")
        del draft.operands[1:]


@hlo_refiner("dynamic_iota")
def dynamic_iota(draft: Draft) -> None:
    if _is_static(draft, 0):
        draft.rename("iota")
        draft.operands.clear()


def _move_to_attributes(draft: Draft, static_name: str, *names: str) -> bool:
    """Turns the last operands into attributes, if they are all settled."""
    settled = [values for slot in draft.operands[-len(names) :] if (values := slot.constant) is not None]
    if len(settled) < len(names):
        return False
    draft.rename(static_name)
    del draft.operands[-len(names) :]
    for name, values in zip(names, settled, strict=True):
        set_ints(draft, name, values)
    return True


@hlo_refiner("dynamic_pad")
def dynamic_pad(draft: Draft) -> None:
    _move_to_attributes(draft, "pad", "edge_padding_low", "edge_padding_high", "interior_padding")


@hlo_refiner("dynamic_gather")
def dynamic_gather(draft: Draft) -> None:
    _move_to_attributes(draft, "gather", "slice_sizes")


@hlo_refiner("dynamic_conv")
def dynamic_conv(draft: Draft) -> None:
    padding = draft.operands[2].constant
    if padding is not None:
        draft.rename("convolution")
        draft.set("padding", literal(padding, shaped_type([len(padding) // 2, 2], "i64")))
        del draft.operands[2:]


@hlo_refiner("real_dynamic_slice")
def real_dynamic_slice(draft: Draft) -> None:
    if _move_to_attributes(draft, "slice", "start_indices", "limit_indices", "strides"):
        return
    source, starts, _, strides = draft.operands
    sizes, element = draft.wanted[0].shape or (), starts.type.element
    unit_strides = strides.constant == [1] * len(sizes)
    if _is_static(draft, 2) and unit_strides and element != "index" and draft.form.name.startswith("stablehlo."):
        draft.rename("dynamic_slice")
        draft.set("slice_sizes", array(size or 0 for size in sizes))
        draft.operands = [source]
        for axis in range(len(sizes)):
            limits = {"start_indices": array([axis]), "limit_indices": array([axis + 1]), "strides": array([1])}
            one = draft.emit("stablehlo.slice", [starts], [shaped_type([1], element)], limits)
            draft.operands += draft.emit("stablehlo.reshape", one, [shaped_type([], element)])


@hlo_refiner("convert")
def convert(draft: Draft) -> None:
    declared = draft.form.operand_types[0], draft.form.result_types[0]
    if draft.operands[0].type is draft.wanted[0] and declared[0] is not declared[1]:
        draft.replace(draft.operands)
