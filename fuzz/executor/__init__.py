"""A NumPy interpreter for MLIR. It imports nothing of dimwise, so that the two cannot share a mistake."""

from fuzz.executor import control, hlo_calls, hlo_indexing, linalg, memory, parallel, scalars, shape  # noqa: F401
from fuzz.executor.machine import Run, execute, runnable
from fuzz.executor.reading import Invalid, Module, Node, Type, read
from fuzz.executor.values import Outcome, leaves

__all__ = ["Invalid", "Module", "Node", "Outcome", "Run", "Type", "execute", "leaves", "read", "runnable"]
