"""A window that slides along one dimension, as in convolution and pooling."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from dimwise.algebra import ONE, Expr, lift, maximum, minimum
from dimwise.rules.facts import Facts, Size


class Rounding(Enum):
    """What becomes of a last window that sticks out of the padded input."""

    FLOOR = auto()  # It is dropped.
    CEIL = auto()  # It counts.
    CEIL_INSIDE = auto()  # It counts, unless it starts in the high padding: `ceil_mode` in PyTorch and ONNX.
    EXACT = auto()  # There must be none, as in TOSA.


class Window(NamedTuple):
    """`low` and `high` pad the input. `dilation` spaces the window's elements, and `input_dilation` the input's."""

    size: Size
    stride: Size = 1
    dilation: Size = 1
    low: Size = 0
    high: Size = 0
    input_dilation: Size = 1

    @property
    def span(self) -> Expr:
        """How many elements it reaches over, from its first to its last."""
        return (lift(self.size) - 1) * self.dilation + 1

    def validate(self, facts: Facts) -> None:
        facts.require(lift(self.size) >= 1, "a window cannot be empty")
        facts.require(lift(self.stride) >= 1, "a window's stride must be positive")
        facts.require((lift(self.input_dilation) >= 1) & (lift(self.dilation) >= 1), "a dilation must be positive")

    def positions(self, facts: Facts, extent: Expr, rounding: Rounding = Rounding.FLOOR) -> Expr:
        """How many times it fits. That is 0 or less where it is wider than the padded input, and the caller says
        whether this gives an empty result or is refused."""
        self.validate(facts)
        if lift(self.input_dilation) is not ONE:
            extent = maximum((extent - 1) * self.input_dilation + 1, 0)
        # A window may start at any multiple of the stride up to `extent + low + slack`.
        slack = self.high - self.span
        if rounding is Rounding.EXACT:
            facts.require((extent + self.low + slack) % self.stride == 0, "the stride must divide the padded input")
        elif rounding is Rounding.CEIL:
            slack += self.stride - 1
        elif rounding is Rounding.CEIL_INSIDE:
            # -1 is the input's last element. At most one window is dropped, however wide the padding is.
            slack = maximum(minimum(slack + self.stride - 1, -1), slack - 1)
        return (extent + self.low + slack) // self.stride + 1

    def transposed(self, facts: Facts, extent: Expr) -> Expr:
        """The least size over which it has `extent` positions: what a transposed convolution gives, before any
        output padding. It may be negative."""
        self.validate(facts)
        return (extent - 1) * self.stride + self.span - self.low - self.high
