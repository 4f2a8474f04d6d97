"""Values of these types describe a shape, and have none of their own. See `encoding`."""

from dimwise.ir.types import SHAPELESS, type_models

type_models("shape.shape", "shape.size", "shape.value_shape", "shape.witness")(SHAPELESS)
