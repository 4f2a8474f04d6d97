"""Registering for an op and its mhlo twin at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.types import shaped_type
from dimwise.rewrite.draft import Draft, Refiner, refiner
from dimwise.rewrite.forms import array, literal


def hlo_refiner(*names: str) -> Callable[[Refiner], Refiner]:
    return refiner(*(f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in names))


def dialect_of(draft: Draft) -> str:
    return draft.form.name.partition(".")[0]


def ints_text(draft: Draft, values: Sequence[int]) -> str:
    """mhlo spells a list of integers as a dense tensor."""
    return literal(values, shaped_type([len(values)], "i64")) if dialect_of(draft) == "mhlo" else array(values)
