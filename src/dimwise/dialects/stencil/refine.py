"""The stencil dialect. Its bounds are written by `transforms.bounds`."""

from dimwise.transforms.rewriter import OpRewriter, refiner

# A tensor that is an element of a temp, or an argument of a body, must keep the type that these state.
refiner("stencil.*")(OpRewriter.keep_declared)
