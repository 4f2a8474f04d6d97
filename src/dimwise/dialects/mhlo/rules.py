"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.rules  # noqa: F401
