"""Symbolic shape inference for MLIR programs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from dimwise.errors import Error, InputError, ShapeError

if TYPE_CHECKING:
    from dimwise.algebra import ceildiv, choice, maximum, minimum
    from dimwise.api.analysis import Analysis
    from dimwise.api.diff import Comparison
    from dimwise.api.program import Program, load
    from dimwise.api.single_op.described import Components
    from dimwise.api.single_op.inference import infer_op
    from dimwise.api.single_op.reification import Reified, reify_op, reify_pack
    from dimwise.api.sizes import Condition, Size
    from dimwise.api.values import Value
    from dimwise.diagnostics import Diagnostic, Note
    from dimwise.present.differences import Difference
    from dimwise.present.why import Explanation
    from dimwise.rules.facts import Facts
    from dimwise.rules.op import Op
    from dimwise.rules.users.functions import rule

__all__ = [
    "Analysis",
    "Comparison",
    "Components",
    "Condition",
    "Diagnostic",
    "Difference",
    "Error",
    "Explanation",
    "Facts",
    "InputError",
    "Note",
    "Op",
    "Program",
    "Reified",
    "ShapeError",
    "Size",
    "Value",
    "ceildiv",
    "choice",
    "infer_op",
    "load",
    "maximum",
    "minimum",
    "reify_op",
    "reify_pack",
    "rule",
]

# Loaded on first use, so that `dimwise --help` pays for none of it.
_HOMES = {
    "Analysis": "dimwise.api.analysis",
    "Program": "dimwise.api.program",
    "load": "dimwise.api.program",
    "rule": "dimwise.rules.users.functions",
    "Components": "dimwise.api.single_op.described",
    "infer_op": "dimwise.api.single_op.inference",
    **dict.fromkeys(["Reified", "reify_op", "reify_pack"], "dimwise.api.single_op.reification"),
    "Comparison": "dimwise.api.diff",
    "Difference": "dimwise.present.differences",
    "Explanation": "dimwise.present.why",
    "Value": "dimwise.api.values",
    **dict.fromkeys(["Condition", "Size"], "dimwise.api.sizes"),
    **dict.fromkeys(["Diagnostic", "Note"], "dimwise.diagnostics"),
    "Op": "dimwise.rules.op",
    "Facts": "dimwise.rules.facts",
    **dict.fromkeys(["ceildiv", "choice", "maximum", "minimum"], "dimwise.algebra"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dimwise' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
