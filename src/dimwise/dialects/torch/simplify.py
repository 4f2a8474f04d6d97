"""The torch dialect's checks, casts, reshapes and sizes."""

from dimwise.dialects.torch.rules.control import ASSERTIONS
from dimwise.dialects.torch.rules.scalars import OF_INTEGERS, SIZE_QUERIES
from dimwise.dialects.torch.rules.schemas import qualified, spellings
from dimwise.dialects.torch.rules.symbols import SYMBOL
from dimwise.dialects.torch.rules.views import RESHAPES
from dimwise.dialects.torch.types import is_mutable_tensor
from dimwise.ir.graph import OpKey
from dimwise.transforms.traits import (
    ASSERTION,
    CAST,
    DELIBERATE,
    RESHAPE,
    SEES_OUTSIDE,
    SHAPE_WORK,
    SIZE_QUERY,
    relations,
)

ASSERTION.declare(*spellings(ASSERTIONS))
SIZE_QUERY.declare(*spellings(SIZE_QUERIES))
SHAPE_WORK.declare(*spellings(" ".join([*OF_INTEGERS, "Int.bool"])))
SEES_OUTSIDE.declare(*qualified("prim::If prim::Loop"))
DELIBERATE.declare(SYMBOL)  # It has the value of a size, but no compiler can compute with it.

for _name, _relation in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    relations(f"torch.aten.{_name}.int")(lambda op_key, relation=_relation: relation)  # type: ignore[misc]


@CAST("torch.tensor_static_info_cast")
@RESHAPE(*spellings(f"{RESHAPES} alias expand expand_as broadcast_to repeat tile slice.Tensor narrow"))
def _has_value_semantics(op_key: OpKey) -> bool:
    return not any(map(is_mutable_tensor, (op_key.operand_types[0], op_key.result_types[0])))
