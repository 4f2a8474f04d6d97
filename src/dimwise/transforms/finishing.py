"""A dialect's last word on a rewritten module, for what depends on where an op stands and not on the op alone."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Module

finishers = Hook[Callable[[Module], Module]]("refine")  # for a module that has an op of that name


def finished(module: Module) -> Module:
    names = sorted({op_key.name for op_key in module.op_keys})
    for finish in dict.fromkeys(filter(None, map(finishers.find, names))):
        module = finish(module)
    return module
