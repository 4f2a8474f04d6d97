"""The builtin dialect."""

from __future__ import annotations

from dimwise.rewrite.draft import Draft, refiner


@refiner("builtin.unrealized_conversion_cast")
def conversion_cast(draft: Draft) -> None:
    sources = [slot.type for slot in draft.operands]
    if sources and sources == draft.types:
        draft.replace(draft.operands)
    elif len(sources) != 1 or [declared.shape for declared in draft.types] != [sources[0].shape]:
        # What it means depends on its types, and a later pass pairs such casts up by them.
        draft.keep_declared()
