"""Quantized types are element types."""

from dimwise.ir.types import SHAPELESS, type_models

type_models("quant.*")(SHAPELESS)
