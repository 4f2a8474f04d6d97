"""The tensor dialect's casts, reshapes and sizes."""

from dimwise.ir.graph import OpKey
from dimwise.transforms.traits import CAST, RESHAPE, SEES_OUTSIDE, SIZE_QUERY

CAST.declare("tensor.cast")
RESHAPE.declare("tensor.reshape")
SIZE_QUERY.declare("tensor.dim")
SEES_OUTSIDE.declare("tensor.generate", "tensor.pad")


@RESHAPE("tensor.extract_slice")
def _skips_nothing(op_key: OpKey) -> bool:
    return set(op_key.get("static_offsets")) <= {0} and set(op_key.get("static_strides")) <= {1}
