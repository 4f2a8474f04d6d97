"""Refiners for CHLO."""

from dimwise.dialects.stablehlo.refine.control import scan
from dimwise.transforms.rewriter import refiner
from dimwise.transforms.traits import CONSTANT

CONSTANT.declare("chlo.constant")
refiner("chlo.scan")(scan)
