"""Refiners for CHLO."""

from dimwise.dialects.stablehlo.refine.control import scan
from dimwise.transforms.rewriter import refiner

refiner("chlo.scan")(scan)
