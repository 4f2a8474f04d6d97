"""Refiners for StableHLO and its mhlo twins."""

from dimwise.dialects.stablehlo.refine import control, custom_calls, materializer, static_forms  # noqa: F401
