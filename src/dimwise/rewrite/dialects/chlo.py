"""Refiners for CHLO."""

from dimwise.rewrite.dialects.stablehlo.control import scan
from dimwise.rewrite.draft import refiner

refiner("chlo.scan")(scan)
