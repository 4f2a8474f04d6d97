"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.types  # noqa: F401
