"""A NumPy interpreter for MLIR. It imports nothing of dimwise, so that the two cannot share a mistake."""

from fuzz.executor import control, hlo, hlo_windows, linalg, scalars, shape, tensor  # noqa: F401
from fuzz.executor.machine import Outcome, Run, execute
from fuzz.executor.reading import Invalid, Module, Node, Type, read

__all__ = ["Invalid", "Module", "Node", "Outcome", "Run", "Type", "execute", "read"]
