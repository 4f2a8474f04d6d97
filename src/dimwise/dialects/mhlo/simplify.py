"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.simplify  # noqa: F401
