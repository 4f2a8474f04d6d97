"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.refine  # noqa: F401
