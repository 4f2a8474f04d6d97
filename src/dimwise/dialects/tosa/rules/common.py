"""What holds of every TOSA op."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from dimwise.algebra import Expr
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule, declare

_BLOCK = re.compile(r"!tosa\.block_scaled<BLOCK_SHAPE_(\d+):")
# The operands that hold one element: zero points, a shift, a value to pad with.
_SCALARS = {
    **dict.fromkeys(("negate", "avg_pool2d", "avg_pool2d_adaptive"), (1, 2)),
    **dict.fromkeys(("matmul", "matmul_t"), (2, 3)),
    **dict.fromkeys(("conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d", "rescale"), (3, 4)),
    **dict.fromkeys(("mul", "pad"), (2,)),
}


def named(names: str) -> list[str]:
    return [f"tosa.{name}" for name in names.split()]


def conformant(facts: Facts, values: Iterable[Value]) -> None:
    for value in values:
        if value.dims and (value.type is None or value.type.dialect != "tosa"):
            for size in value.dims:
                facts.require(size >= 1, "TOSA allows no empty tensor")
            if block := _BLOCK.match(value.element or ""):
                in_blocks(facts, value.dims, int(block[1]))


def tosa_rule(names: str, *more: ShapeRule) -> Callable[[ShapeRule], ShapeRule]:
    """Registers a rule, and any that follow it, for ops whose tensors cannot be empty."""

    def register(shapes: ShapeRule) -> ShapeRule:
        def whole(op: Op, facts: Facts) -> None:
            conformant(facts, op.operands)
            for position in _SCALARS.get(op.name.removeprefix("tosa."), ()):
                facts.equal(op.operands[position], [1], f"operand {position} must have a single element")
            shapes(op, facts)
            conformant(facts, op.results)

        declare(named(names), whole, *more)
        return shapes

    return register


def keeps_element(op: Op, facts: Facts) -> None:
    """For an op that is not built yet. A built one may change the parameters of a quantized type."""
    for result in op.results:
        result.element = result.element or op.operand.element


def block_size(op: Op) -> int:
    return int(op.attr("block_size").removeprefix("BLOCK_SIZE_"))


def in_blocks(facts: Facts, shape: Sequence[Expr], block: int) -> list[Expr]:
    """The shape of the scales, of which each block along the last dimension has one."""
    facts.require(shape[-1] % block == 0, f"the last size must be a multiple of the block size, {block}")
    return [*shape[:-1], shape[-1] // block]


def has_scales(op: Op, facts: Facts, data: Value, scales: Value) -> None:
    facts.equal(scales, in_blocks(facts, data.shape, block_size(op)), "there must be a scale for each block")
