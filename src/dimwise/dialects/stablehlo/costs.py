"""The costs of StableHLO's ops, and of their twins in mhlo."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd

import dimwise.dialects.stablehlo.shardings  # noqa: F401
from dimwise.algebra import ZERO, Expr, ceildiv, choice, lift, maximum, minimum, total
from dimwise.costs.hooks import Factors, Role, copied_operands, iterations, multiply_adds, not_counted, roles
from dimwise.dialects.stablehlo.rules.common import fields, twins
from dimwise.dialects.stablehlo.rules.custom_calls import aliases
from dimwise.dialects.stablehlo.rules.elementwise import ONE_TYPE
from dimwise.dialects.stablehlo.rules.linear import dot_dimensions
from dimwise.dialects.stablehlo.rules.windows import convolution_layouts
from dimwise.ir.graph import OpKey
from dimwise.rules.op import Op

_NO_ARITHMETIC = ("mhlo.", "stablehlo.", "xla.sdy.", "Sharding", "LayoutConstraint", "ApproxTopK", "annotate_device")
_MAX_LISTED = 32  # positions along one axis whose taps get a term each
_MAX_COUNTED = 1 << 14  # the same, where every term is a number

roles(*twins("optimization_barrier"))(Role.RENAME)
roles(*twins("tuple"))(Role.TUPLE)
roles(*twins("get_tuple_element"))(Role.MEMBER)
roles(*twins("constant"), "chlo.constant")(Role.CONSTANT)
roles("@Sharding", "@LayoutConstraint", "@xla.sdy.FuncResultSharding", *twins("set_dimension_size"))(Role.RENAME)
roles(*twins("broadcast broadcast_in_dim dynamic_broadcast_in_dim reshape dynamic_reshape transpose"))(Role.VIEW)
roles(*twins("slice dynamic_slice real_dynamic_slice reverse bitcast_convert"))(Role.VIEW)
roles(*twins(ONE_TYPE), *twins("abs clamp compare complex convert imag is_finite map real select"))(Role.ELEMENTWISE)
roles(*twins("iota dynamic_iota reduce_precision uniform_dequantize uniform_quantize"))(Role.ELEMENTWISE)
roles(*twins("concatenate pad dynamic_pad gather dynamic_gather batch_norm_inference"))(Role.ELEMENTWISE)
roles("chlo.*", "@mhlo.erf", "@mhlo.tan")(Role.ELEMENTWISE)
roles("chlo.ragged_dot", "chlo.scan", "chlo.top_k")(Role.COPY)
roles(*twins("reduce reduce_window"))(Role.REDUCTION)
roles(*twins("dynamic_update_slice scatter sort"))(Role.UPDATE)
roles(*twins("custom_call"))(lambda op: Role.UPDATE if aliases(op.key) else None)


@multiply_adds(*twins("custom_call"))
def _custom_call(op: Op) -> Factors | None:
    """A library may do anything. The targets that stand for ops of the compiler's own multiply nothing."""
    return [ZERO] if not op.results or op.attr("call_target_name").startswith(_NO_ARITHMETIC) else None


multiply_adds(*twins("fft cholesky triangular_solve"))(not_counted)
multiply_adds(*twins("dot"))(lambda op: [*op.result, op.operand[-1]])
multiply_adds(*twins("dot_general"))(lambda op: [*op.result, *op.operand.at(dot_dimensions(op)[1])])


@iterations("chlo.scan", "mhlo.scan")
def _scan(op: Op) -> Expr | None:
    """Shapes need only one step of a scan, so the analysis does not count them."""
    return next((value[op.int("dimension")] for value in op.segments()[0] if value.ranked), None)


@copied_operands(*twins("dot_general"))
def _not_matrices(op_key: OpKey) -> Iterator[int]:
    """A matrix product wants the batch dimensions first, and those that it sums over at one end of the rest."""
    lists = dot_dimensions(Op(op_key, [], []))
    for position, (batch, summed) in enumerate((lists[:2], lists[2:])):
        axes = [*range(len(op_key.operand_types[position].shape or ()))]
        others = [axis for axis in axes if axis not in batch + summed]
        if axes not in (batch + others + summed, batch + summed + others if position or len(axes) == 2 else None):
            yield position


@multiply_adds("chlo.ragged_dot", "mhlo.ragged_dot")
def _ragged_dot(op: Op) -> Factors:
    """Each element of the left operand meets one group."""
    _, _, batch, summed = dot_dimensions(op)
    grouped = fields(op, "ragged_dot_dimension_numbers").get("rhs_group_dimensions", ())
    return [*op.operand, *op.operands[1].without(*batch, *summed, *grouped)]


@multiply_adds(*twins("einsum"))
def _einsum(op: Op) -> Factors:
    inputs, _, output = op.attr("einsum_config").replace(" ", "").partition("->")
    summed: dict[str, Expr] = {}
    for term, operand in zip(inputs.split(","), op.operands, strict=True):
        before, _, after = term.partition("...")
        labelled = operand[: len(before)] + operand[operand.rank - len(after) :]
        for label, size in zip(before + after, labelled, strict=True):
            if label not in output:
                first = summed.get(label, size)
                summed[label] = first if first is size else choice(first == 1, size, first)  # A size of 1 is broadcast.
    return [*op.result, *summed.values()]


@multiply_adds(*twins("convolution dynamic_conv"))
def _convolution(op: Op) -> Factors:
    """As in XLA, a tap that falls on padding, or between the elements of a dilated input, is not counted."""
    image, kernel, *dynamic = op.operands
    ins, weights, outs = convolution_layouts(op)
    count = len(ins.spatial)
    strides, spacings, dilations = (
        op.ints(name, ()) or [1] * count for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = dynamic[0].contents if dynamic else [*map(lift, op.ints("padding", ()) or [0] * 2 * count)]
    factors = [op.result[outs.outer], op.result[outs.feature], kernel[weights.feature]]
    for axis in range(count):
        size, width, positions = image[ins.spatial[axis]], kernel[weights.spatial[axis]], op.result[outs.spatial[axis]]
        taps = None
        if padding is not None and (spacings[axis] > 1 or any(p.value != 0 for p in padding[2 * axis : 2 * axis + 2])):
            ranges = (width, dilations[axis]), (positions, strides[axis])
            taps = _taps(size, spacings[axis], padding[2 * axis], ranges)
        factors += [width, positions] if taps is None else [taps]
    return factors


def _taps(size: Expr, spacing: int, before: Expr, ranges: Sequence[tuple[Expr, int]]) -> Expr | None:
    """How many pairs from the two ranges, each a count and a step, add up to the place of an element of the input."""
    (listed, listed_step), (count, step) = sorted(ranges, key=lambda s: (s[0].value is None, s[0].value))
    limit = _MAX_LISTED if size.symbols or before.symbols or count.symbols else _MAX_COUNTED
    if listed.value is None or listed.value > limit or (spacing > 1 and before.value is None) or spacing > _MAX_COUNTED:
        return None
    period, terms = spacing // gcd(spacing, step), []
    for i in range(listed.value):
        start = i * listed_step - before
        # Of the other range, every `period`th from `first` on lands on an element.
        first = next((j for j in range(period) if (start.offset + j * step) % spacing == 0), None)
        if first is not None:
            start += first * step
            last = minimum((count - 1 - first) // period, ((size - 1) * spacing - start) // (period * step))
            terms.append(maximum(0, last + 1 - maximum(0, ceildiv(-start, period * step))))
    return total(terms)
