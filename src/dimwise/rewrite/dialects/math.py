"""The math dialect."""

from dimwise.rewrite.dialects.arith import elementwise
from dimwise.rewrite.draft import refiner

refiner("math.*")(elementwise)
