"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.costs  # noqa: F401
