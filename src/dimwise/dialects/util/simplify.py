"""IREE's hints give back their operands, and work only through the users of their results."""

from dimwise.transforms.traits import DELIBERATE

DELIBERATE.declare("util.assume.int", "util.optimization_barrier", "util.numeric.optional_narrow")
