"""These types have index bounds in place of a shape. The rules read those."""

from dimwise.ir.types import SHAPELESS, type_models

type_models("stencil.*")(SHAPELESS)
