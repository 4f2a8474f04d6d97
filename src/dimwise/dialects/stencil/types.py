"""These types have index bounds in place of a shape. The rules read those."""

from dimwise.ir.types import SHAPELESS, STORAGE, type_models

type_models("stencil.*")(SHAPELESS)
type_models("stencil.field", "stencil.temp")(STORAGE)
