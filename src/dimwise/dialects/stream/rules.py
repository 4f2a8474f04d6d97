"""From IREE's stream stage on there are no shapes to follow, and an answer would only seem to say something."""

from __future__ import annotations

from dimwise.errors import ShapesGone
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import rule

_NAMES = "tensor.import tensor.export tensor.dispatch async.dispatch async.execute cmd.execute"


@rule(*(f"stream.{name}" for name in _NAMES.split()), pure=False)
def shapes_are_gone(op: Op, facts: Facts) -> None:
    raise ShapesGone(
        f"shapes are gone from this program: it has {op.name}, and from IREE's stream stage on, tensors are "
        "buffers of bytes; use the program as `--compile-to=flow` or an earlier stage leaves it"
    )
