"""The stencil dialect."""
