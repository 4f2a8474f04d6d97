"""Registering for an op and its mhlo twin at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.types import shaped_type
from dimwise.transforms.keys import array, literal
from dimwise.transforms.rewriter import OpRewriter, Refiner, refiner


def hlo(*names: str) -> list[str]:
    return [f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in names]


def hlo_refiner(*names: str) -> Callable[[Refiner], Refiner]:
    return refiner(*hlo(*names))


def dialect_of(rewriter: OpRewriter) -> str:
    return rewriter.key.name.partition(".")[0]


def ints_text(rewriter: OpRewriter, values: Sequence[int]) -> str:
    """mhlo spells a list of integers as a dense tensor."""
    return literal(values, shaped_type([len(values)], "i64")) if dialect_of(rewriter) == "mhlo" else array(values)
