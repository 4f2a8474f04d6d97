"""The `xdsl.universe` entry point. It imports nothing of dimwise until the pass is asked for."""

from __future__ import annotations

from xdsl.passes import ModulePass
from xdsl.universe import Universe


def _infer_pass() -> type[ModulePass]:
    from dimwise.xdsl.infer import InferPass

    return InferPass


UNIVERSE = Universe(all_passes={"dimwise-infer": _infer_pass})
