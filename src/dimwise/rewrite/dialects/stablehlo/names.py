"""Registering for an op and its mhlo twin at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.ir.types import shaped_type
from dimwise.rewrite.draft import Draft, Refiner, refiner
from dimwise.rewrite.forms import array, literal


def hlo_refiner(*names: str) -> Callable[[Refiner], Refiner]:
    return refiner(*(f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in names))


def set_ints(draft: Draft, name: str, values: Sequence[int]) -> None:
    """mhlo spells a list of integers as a dense tensor."""
    dense = draft.form.name.startswith("mhlo.")
    draft.set(name, literal(values, shaped_type([len(values)], "i64")) if dense else array(values))
