"""The ml_program dialect."""

from __future__ import annotations

from dimwise.rewrite.draft import Draft, refiner


@refiner("ml_program.*")
def keep_the_type_of_the_global(draft: Draft) -> None:
    draft.keep_declared()
