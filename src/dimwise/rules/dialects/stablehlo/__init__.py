"""StableHLO and its `mhlo` twins. Labels such as (C3) are those of the constraints in StableHLO's specification."""

from dimwise.rules.dialects.stablehlo import (
    control,
    custom_calls,
    elementwise,
    indexing,
    layout,
    linear,
    reductions,
    slicing,
    windows,
)

__all__ = [
    "control",
    "custom_calls",
    "elementwise",
    "indexing",
    "layout",
    "linear",
    "reductions",
    "slicing",
    "windows",
]
