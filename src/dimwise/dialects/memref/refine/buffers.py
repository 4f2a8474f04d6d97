"""Ops that allocate or pass on a buffer, and leave its layout as declared."""

from __future__ import annotations

from dimwise.dialects.memref.refine.layouts import castable
from dimwise.transforms.mixed_lists import drop_settled_sizes
from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("memref.alloc", "memref.alloca")(lambda rewriter: drop_settled_sizes(rewriter, 0))
refiner("memref.realloc")(lambda rewriter: drop_settled_sizes(rewriter, 1))
refiner("memref.view")(lambda rewriter: drop_settled_sizes(rewriter, 2))


@refiner("memref.cast")
def cast(rewriter: OpRewriter) -> None:
    if castable(rewriter.operands[0].type, rewriter.wanted[0]):
        rewriter.replace(rewriter.operands)
    else:
        rewriter.keep_declared()


@refiner("memref.load")
def load(rewriter: OpRewriter) -> None:
    """An element may be a memref too, whose type the outer one states."""
    rewriter.types = list(rewriter.key.result_types)


@refiner("memref.store")
def store(rewriter: OpRewriter) -> None:
    rewriter.retype(0, rewriter.key.operand_types[0])


@refiner("memref.reshape")
def reshape(rewriter: OpRewriter) -> None:
    if rewriter.types[0].shape is None:
        rewriter.retype(1, rewriter.key.operand_types[1])  # A shape of static length would call for a ranked result.


@refiner("memref.memory_space_cast", "memref.assume_alignment", "memref.distinct_objects")
def same_shape(rewriter: OpRewriter) -> None:
    """Each result has the shape of the operand in its place."""
    types = rewriter.key.operand_types + rewriter.key.result_types
    if any(declared.kind == "memref" and declared.shape is None for declared in types):
        return rewriter.keep_declared()
    for index in range(len(rewriter.types)):
        rewriter.tie(index, index)


@refiner("memref.alloca_scope")
def alloca_scope(rewriter: OpRewriter) -> None:
    rewriter.regions[0].yields = rewriter.types
