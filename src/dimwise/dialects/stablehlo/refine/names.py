"""Registering for an op and its mhlo twin at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.dialects.stablehlo.rules.common import twins
from dimwise.ir.types import shaped_type
from dimwise.transforms.keys import array, literal
from dimwise.transforms.rewriter import OpRewriter, Refiner, refiner


def hlo_refiner(names: str) -> Callable[[Refiner], Refiner]:
    return refiner(*twins(names))


def ints_text(rewriter: OpRewriter, values: Sequence[int]) -> str:
    """mhlo spells a list of integers as a dense tensor."""
    return literal(values, shaped_type([len(values)], "i64")) if rewriter.dialect == "mhlo" else array(values)
