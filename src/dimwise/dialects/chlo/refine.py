"""Refiners for CHLO."""

from dimwise.dialects.stablehlo.refine.control import scan
from dimwise.transforms.rewriter import refiner
from dimwise.transforms.traits import CONSTANT, TAKES_BOUNDS

CONSTANT.declare("chlo.constant")
TAKES_BOUNDS.declare("chlo.*")
refiner("chlo.scan")(scan)
