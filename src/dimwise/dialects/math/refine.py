"""The math dialect."""

from dimwise.dialects.arith.refine import elementwise
from dimwise.transforms.rewriter import refiner

refiner("math.*")(elementwise)
