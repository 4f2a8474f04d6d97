"""See the same part of StableHLO."""

import dimwise.dialects.stablehlo.lookups  # noqa: F401
