"""A channel has no shape."""

from dimwise.ir.types import SHAPELESS, type_models

type_models("flow.channel")(SHAPELESS)
