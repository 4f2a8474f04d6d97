"""The transforms of Winograd's F(m, r): `m` outputs of a filter of width `r` come from tiles of `m + r - 1`.

Along either spatial axis a tile size of 1 means that the axis is left as it is.
"""

from __future__ import annotations

from dimwise.algebra import choice, lift, truncdiv
from dimwise.dialects.linalg.rules.destinations import destination_of
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import rule

_M_AND_R = [(2, 3), (4, 3), (2, 5)]  # by the value of `fmr`
_TILE = "a tile must have size m + r - 1, or 1"


@rule("linalg.winograd_filter_transform")
def filter_transform(op: Op, facts: Facts) -> None:
    m, r = _M_AND_R[op.int("fmr")]
    filters, height, width, channels = op.operand
    for size in (height, width):
        facts.require((size == r) | (size == 1), f"the filter's height and width must each be {r} or 1")
    facts.require((height == r) | (width == r), f"the filter's height or width must be {r}")
    tile = [choice(size == 1, 1, m + r - 1) for size in (height, width)]
    facts.equal(destination_of(op, facts), [*tile, channels, filters], "the output is tile x channels x filters")


@rule("linalg.winograd_input_transform")
def input_transform(op: Op, facts: Facts) -> None:
    m, r = _M_AND_R[op.int("fmr")]
    batch, height, width, channels = op.operand
    output = destination_of(op, facts)
    facts.rank(output, 6)
    for axis, size in enumerate((height, width)):
        tile = output[axis]
        facts.require((tile == 1) | (tile == m + r - 1), _TILE)
        count = choice(tile == 1, size, truncdiv(size - (r - 1), lift(m)))
        facts.equal(output[2 + axis], count, "the output must have as many tiles as fit in the input")
    facts.equal(output[4:], [batch, channels], "the batch and channel sizes must match")


@rule("linalg.winograd_output_transform")
def output_transform(op: Op, facts: Facts) -> None:
    m, r = _M_AND_R[op.int("fmr")]
    value, sizes = op.operand, []
    for tile, count in zip(value[:2], value[2:4], strict=True):
        facts.require((tile == 1) | (tile == m + r - 1), _TILE)
        sizes.append(choice(tile == 1, count, count * m))
    facts.equal(destination_of(op, facts), [value[4], *sizes, value[5]], "the output must hold m values for each tile")
