"""StableHLO and its `mhlo` twins. Labels such as (C3) are those of the constraints in StableHLO's specification."""

from dimwise.dialects.stablehlo.rules import (  # noqa: F401
    bodies,
    collectives,
    control,
    custom_calls,
    elementwise,
    indexing,
    layout,
    linear,
    mhlo,
    random,
    reductions,
    results,
    slicing,
    targets,
    windows,
)
