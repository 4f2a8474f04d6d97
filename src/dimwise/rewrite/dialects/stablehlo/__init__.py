"""Refiners for StableHLO and its mhlo twins."""

from dimwise.rewrite.dialects.stablehlo import control, custom_calls, static_forms

__all__ = ["control", "custom_calls", "static_forms"]
