"""What an analysis found, as plain data, for a format whose types can hold formulas."""

from __future__ import annotations

from typing import NamedTuple

Size = int | str | None  # a number, the text of a formula, or nothing known


class Annotation(NamedTuple):
    """`shape` is None at an unknown rank. `elements` are there if all are settled, to the last bit."""

    shape: tuple[Size, ...] | None
    elements: tuple[int | float, ...] | None = None
