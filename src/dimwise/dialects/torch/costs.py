"""The costs of PyTorch's ops. FLOPs are counted as `torch.utils.flop_counter` counts them."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.algebra import ONE, Expr, product, total
from dimwise.costs.hooks import Factors, Role, multiply_adds, not_counted, roles
from dimwise.dialects.torch.rules import (
    attention,
    convolutions,
    elementwise,
    indexing,
    joining,
    linear,
    reductions,
    views,
)
from dimwise.dialects.torch.rules.containers import CASTS
from dimwise.dialects.torch.rules.normalization import NORMS
from dimwise.dialects.torch.rules.schemas import Pieces, spellings
from dimwise.dialects.torch.rules.sequences import RECURRENT, TRANSFORMS
from dimwise.rules.op import Op, RankUnknown, Value

_ROLES = {
    # A list of pieces takes no memory of its own. The pieces are counted where they are taken out of it.
    Role.RENAME: f"{CASTS} {joining.SPLITS} broadcast_tensors meshgrid meshgrid.indexing nonzero_numpy where",
    Role.TUPLE: "prim::ListConstruct prim::TupleConstruct",
    Role.CONSTANT: "::vtensor.literal ::tensor.literal ::global_slot.get",
    Role.VIEW: f"""
        {views.RESHAPES} {elementwise.ALIASES} prim::ListUnpack __getitem__.t permute transpose.int t numpy_T mT
        movedim.int expand expand_as broadcast_to slice.Tensor select.int narrow diagonal unfold as_strided
    """,
    Role.ELEMENTWISE: f"""
        {elementwise.UNARY} {elementwise.BROADCASTING} {elementwise.CONVERSIONS} dropout masked_fill.Tensor tril triu
        arange arange.start arange.start_step full ones zeros new_full new_ones new_zeros scalar_tensor
        prim::NumToTensor.Scalar
    """,
    Role.REDUCTION: f"""
        {reductions.WHOLE} {reductions.OVER_AXES} {reductions.OVER_ONE_AXIS} {reductions.MOMENTS} {reductions.EXTREMES}
        {reductions.NORMS} amax amin max min any.dims {elementwise.SOFTMAX} {NORMS}
    """,
    Role.UPDATE: f"{indexing.INDEX_PUT} {indexing.SCATTER} slice_scatter select_scatter index_add index_copy",
}
for _role, _names in _ROLES.items():
    roles(*spellings(_names))(_role)


_Counter = Callable[[Op], Factors | None]


def _counts(names: str) -> Callable[[_Counter], _Counter]:
    return multiply_adds(*spellings(names))


def _integers(value: Value) -> list[int]:
    if value.known is None or (found := value.known.constant) is None:
        raise RankUnknown
    return found


def _tensors(value: Value) -> list[Value]:
    if value.items is None or Pieces.held_by(value):
        raise RankUnknown
    return [Value(*item) for item in value.items]


@_counts("matmul mm bmm mv dot vdot inner linear _int_mm _scaled_mm _scaled_mm_v2 quantized::linear")
def _product(op: Op) -> Factors:
    return [*op.result, *op.operand[-1:]]


_counts("addmm _addmm_activation addmv baddbmm addmm_ addmv_ baddbmm_")(lambda op: [*op.result, op.operands[1][-1]])
_counts("addbmm addbmm_")(lambda op: [*op.operands[1], op.result[-1]])
_counts("bilinear")(lambda op: [*op.result, op.operands[1][-1], op.operand[-1] + 1])
_counts("tensordot")(lambda op: [*op.result, *op.operand.at(_integers(op.operands[2]))])
_counts("conv_tbc")(lambda op: [*op.result, *op.operands[1][:2]])
_counts(f"""
    _trilinear linalg_vecdot cdist _cdist_forward conv_tbc_backward stft stft.center istft _fft_c2c _fft_r2c _fft_c2r
    {TRANSFORMS} {linear.DETERMINANTS} {linear.OF_SQUARES} _linalg_det linalg_qr linalg_svd {linear.EIGENVALUES}
""")(not_counted)


@_counts(f"{convolutions.FORWARD} {convolutions.PADDED_BY_NAME} torchvision::deform_conv2d")
def _convolution(op: Op) -> Factors:
    """Unlike in StableHLO, a tap that falls on padding is counted."""
    return [*op.result, *op.operands[1][1:]]


@_counts(convolutions.TRANSPOSED)
def _transposed_convolution(op: Op) -> Factors:
    return [*op.operand, *op.operands[1][1:]]


@_counts(convolutions.GENERAL)
def _either_convolution(op: Op) -> Factors | None:
    return _transposed_convolution(op) if _integers(op.operands[6])[0] else _convolution(op)


@_counts("convolution_backward")
def _convolution_backward(op: Op) -> Factors:
    """The gradients of the input and of the weight each cost as much as the convolution."""
    grad, x, weight = op.operands[:3]
    return [*(x if _integers(op.operands[7])[0] else grad), *weight[1:], ONE * sum(_integers(op.operands[10])[:2])]


@_counts(f"{attention.ATTENTION} {attention.FUSED_ATTENTION}")
def _attention(op: Op) -> Factors:
    """Two products, in full even where a mask or `is_causal` would let a kernel skip some."""
    query, key, value = op.operands[:3]
    return [*op.result[:-1], key[-2], query[-1] + value[-1]]


@_counts(f"lstm.input {RECURRENT}")
def _recurrent(op: Op) -> Factors:
    """Each step of each sequence uses each matrix once."""
    return [*op.operand[:2], total(product(weight) for weight in _tensors(op.operands[2]) if weight.rank == 2)]


_counts("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")(
    lambda op: [op.operand[0], product(op.operands[2]) + product(op.operands[3])]
)


@_counts("einsum")
def _einsum(op: Op) -> Factors:
    """The operands are contracted from left to right. A step that sums over no label is no matrix product."""
    if op.operand.text is None:
        raise RankUnknown
    inputs, arrow, output = op.operand.text.replace(" ", "").partition("->")
    terms = [_labelled(term, x) for term, x in zip(inputs.split(","), _tensors(op.operands[1]), strict=False)]
    held, steps = terms[0], []
    for position, term in enumerate(terms[1:], 2):
        kept = {label for later in terms[position:] for label in later}
        kept |= {
            label
            for label in (*held, *term)
            if (label[0] in output if arrow else label[0] == "." or inputs.count(label) == 1)
        }
        both = held | {label: size for label, size in term.items() if held.get(label, ONE) is ONE}
        if summed := (held.keys() & term.keys()) - kept:
            steps.append(product(size for label, size in both.items() if label in kept or label in summed))
        held = {label: size for label, size in both.items() if label in kept}
    return [total(steps)]


def _labelled(term: str, x: Value) -> dict[str, Expr]:
    """The dimensions under `...` are labelled `.1`, `.2` and so on, from the end."""
    before, _, after = term.partition("...")
    batch = [f".{i}" for i in range(x.rank - len(before) - len(after), 0, -1)]
    return dict(zip([*before, *batch, *after], x, strict=False))
