"""Types that carry index bounds. Demands attach to values of these types."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from dimwise.ir.dialects import Hook
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.demands import Box


class Bounded(NamedTuple):
    """A type's bounds.

    Attributes:
        noun: what messages call a value of this type.
        box: None where the type leaves them open.
        resized: gives the type with other bounds. None for storage, whose bounds limit what may be demanded.
    """

    noun: str
    rank: int
    box: Box | None
    resized: Callable[[Box], Type] | None


# By the name of the type, such as `stencil.temp`.
bounded_types = Hook[Callable[[Type], Bounded | None]]("rules")
# By the name of an op that writes to such a value: which operand that is, and the indices written.
bounded_stores = Hook[Callable[[OpKey], tuple[int, Box]]]("rules")


@lru_cache(maxsize=1 << 14)
def bounded(declared: Type) -> Bounded | None:
    read = declared.dialect != "builtin" and bounded_types.find(declared.text[1:].partition("<")[0])
    return read(declared) if read else None
