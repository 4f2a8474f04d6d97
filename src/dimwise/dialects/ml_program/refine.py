"""The ml_program dialect."""

from dimwise.transforms.rewriter import OpRewriter, refiner

refiner("ml_program.*")(OpRewriter.keep_declared)  # A global states the type of what it holds.
