"""dimwise inside xDSL: the pass `dimwise-infer`, and the trait with which an op carries its rule.

class TransposeOp(IRDLOperation):
    traits = traits_def(InferShapes(forward(lambda x: x[::-1])))
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dimwise.rules.demands import Cut, Shift
    from dimwise.xdsl.infer import InferPass, infer_shapes
    from dimwise.xdsl.trait import InferShapes, calls, forward

__all__ = ["Cut", "InferPass", "InferShapes", "Shift", "calls", "forward", "infer_shapes"]

# Loaded on first use, since every start of xdsl-opt imports this package for its entry point.
_HOMES = {
    **dict.fromkeys(["InferPass", "infer_shapes"], "dimwise.xdsl.infer"),
    **dict.fromkeys(["InferShapes", "calls", "forward"], "dimwise.xdsl.trait"),
    **dict.fromkeys(["Cut", "Shift"], "dimwise.rules.demands"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dimwise.xdsl' has no attribute {name!r}")
    if importlib.util.find_spec("xdsl") is None:
        raise ImportError("dimwise.xdsl needs xDSL; install it with `pip install xdsl`")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
