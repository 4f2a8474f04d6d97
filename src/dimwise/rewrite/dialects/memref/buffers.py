"""Ops that allocate or pass on a buffer, and leave its layout as declared."""

from __future__ import annotations

from dimwise.rewrite.dialects.memref.layouts import castable
from dimwise.rewrite.dialects.tensor.sizes import drop_settled_sizes, tie
from dimwise.rewrite.draft import Draft, refiner

_FIRST_SIZE = {"memref.alloc": 0, "memref.alloca": 0, "memref.realloc": 1, "memref.view": 2}


@refiner(*_FIRST_SIZE)
def sized_by_operands(draft: Draft) -> None:
    drop_settled_sizes(draft, _FIRST_SIZE[draft.name])


@refiner("memref.cast")
def cast(draft: Draft) -> None:
    if castable(draft.operands[0].type, draft.wanted[0]):
        draft.replace(draft.operands)
    else:
        draft.keep_declared()


@refiner("memref.load")
def load(draft: Draft) -> None:
    """An element may be a memref too, whose type the outer one states."""
    draft.types = list(draft.form.result_types)


@refiner("memref.store")
def store(draft: Draft) -> None:
    draft.retype(0, draft.form.operand_types[0])


@refiner("memref.reshape")
def reshape(draft: Draft) -> None:
    if draft.types[0].shape is None:
        draft.retype(1, draft.form.operand_types[1])  # A shape of static length would call for a ranked result.


@refiner("memref.memory_space_cast", "memref.assume_alignment", "memref.distinct_objects")
def same_shape(draft: Draft) -> None:
    """Each result has the shape of the operand in its place."""
    types = draft.form.operand_types + draft.form.result_types
    if any(declared.kind == "memref" and declared.shape is None for declared in types):
        return draft.keep_declared()
    for index in range(len(draft.types)):
        tie(draft, index, index)


@refiner("memref.alloca_scope")
def alloca_scope(draft: Draft) -> None:
    draft.regions[0].yields = draft.types
