"""A token orders effects, and has no shape."""

from dimwise.ir.types import TOKEN, type_models

type_models("ml_program.token")(TOKEN)
