"""A dialect's last word on a refined module, for what depends on where an op stands and not on the op alone."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.ir.dialects import Hook, dialect_of
from dimwise.ir.graph import Module

finishers = Hook[Callable[[Module], Module]]("refine")  # by dialect, for a module that has any of its ops


def finished(module: Module) -> Module:
    for dialect in sorted({dialect_of(op_key.name) for op_key in module.op_keys}):
        if finish := finishers.find(dialect):
            module = finish(module)
    return module
