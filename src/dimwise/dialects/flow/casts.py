"""Once dispatches are formed, IREE takes a `tensor.cast` only inside them. Outside, a cast is written as a reshape:

%r = flow.tensor.reshape %x : tensor<3xf32> -> tensor<?xf32>{%c3}
"""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.ir.dialects import dialect_of
from dimwise.ir.graph import Module, Operation
from dimwise.ir.types import parse_type
from dimwise.transforms.building import OpBuilder, Slot, materializer
from dimwise.transforms.keys import array
from dimwise.transforms.linking import replace_ops

_KERNELS = "flow.executable", "flow.dispatch.region", "flow.dispatch.workgroups"


def casts_as_reshapes(module: Module) -> Module:
    # A program may have flow's ops before it has an ABI, or a `tie_shape` at any stage. IREE converts its casts itself.
    dialects = {dialect_of(key.name) for key in module.op_keys if key.name != "flow.tensor.tie_shape"}
    if not dialects >= {"flow", "hal"}:
        return module
    replacements = {cast: _reshape(cast) for cast in _casts(module.root)}
    if not replacements:
        return module
    op_keys = module.op_keys | {op.key for ops in replacements.values() for op in ops}
    return Module(replace_ops(module.root, replacements), module.locations, op_keys)


def _casts(root: Operation) -> Iterator[Operation]:
    pending = [root]
    while pending:
        op = pending.pop()
        if op.name == "tensor.cast" and all(t.shape is not None for t in op.key.operand_types + op.key.result_types):
            yield op
        elif op.name not in _KERNELS:
            pending += [inner for region in op.regions for block in region for inner in block.ops]


def _reshape(cast: Operation) -> list[Operation]:
    (source,), (target,) = cast.key.operand_types, cast.key.result_types
    builder = OpBuilder("builtin", f"%reshaped.{cast.results[0][1:]}.", cast.location)
    value, before, after = builder.use(cast.operands[0], source), list[Slot](), list[Slot]()
    for axis, (old, new) in enumerate(zip(source.shape or (), target.shape or (), strict=True)):
        if None in (old, new):
            known = new if old is None else old
            if known is None:
                size = materializer("builtin").size(builder, value, axis)
            else:
                size = builder.constant([known], parse_type("index"))
            assert size is not None
            before += [size] * (old is None)
            after += [size] * (new is None)
    segments = {"operandSegmentSizes": array([1, len(before), len(after)], "i32")}
    builder.emit("flow.tensor.reshape", [value, *before, *after], [target], segments)
    *sizes, reshape = builder.ops
    return [*sizes, Operation(reshape.key, reshape.operands, cast.results, cast.location)]
