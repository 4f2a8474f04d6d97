"""What an op may need beyond its rule, because that differs between kernels or depends on data.

No input is refused for any of it, but `diff` must prove it before it says that two programs take the same inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from dimwise.algebra import ONE, Cond, Expr, all_of, product
from dimwise.dialects.torch.rules import attention, indexing, reductions, sequences
from dimwise.dialects.torch.rules.axes import filled, same_sizes
from dimwise.dialects.torch.rules.schemas import Sizes, doubted, present, qualified, with_operands
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value

_Condition = Callable[..., Cond | bool]

# Their rules give the results' sizes, and say too little of the operands.
_UNCHECKED = f"""
    _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward avg_pool2d_backward avg_pool3d_backward
    binary_cross_entropy_backward mse_loss_backward nll_loss_backward nll_loss2d_backward convolution_backward
    conv_tbc_backward embedding_dense_backward native_layer_norm_backward native_batch_norm_backward
    native_group_norm_backward log_sigmoid_backward rrelu_with_noise_backward upsample_nearest2d_backward
    upsample_bilinear2d_backward

    lstm.input lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell {sequences.RECURRENT} istft _fft_c2r _trilinear
    _weight_norm _weight_norm_interface _scaled_mm _scaled_mm_v2 _reshape_alias _reshape_alias_copy quantized::linear
    ::onnx.rotary_embedding torchvision::deform_conv2d torchao::quantize_affine torchao::dequantize_affine
""" + " ".join(
    f"quantized_decomposed::{way}_per_{unit}"
    for way in ("quantize", "dequantize")
    for unit in ("channel", "channel_group", "token")
)
# They take indices that `lookups` does not follow.
_INDEXING = """
    _embedding_bag _embedding_bag_forward_only embedding_bag embedding_bag.padding_idx take_along_dim max_unpool2d
    max_unpool3d one_hot nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward torchvision::roi_align
    torchvision::roi_pool
"""
_IN_RANGE = "an index must lie within its dimension"


def _may_need(names: str, reason: str) -> Callable[[_Condition], _Condition]:
    """The function takes the op's operands as a rule does, and gives the condition."""

    def register(condition: _Condition) -> _Condition:
        call = with_operands(condition)
        doubted.update(dict.fromkeys(qualified(names), lambda op, facts: facts.may_need(call(op, facts), reason)))
        return condition

    return register


def _others(op: Op, first: int) -> list[Value]:
    """The tensors among the operands from this position on."""
    return [x for x in map(present, op.operands[first:]) if x is not None and x.shaped]


def _expands(shape: Sequence[Expr], target: Sequence[Expr]) -> Cond | bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all_of((size == 1) | (size == wanted) for size, wanted in pairs)


_may_need(_UNCHECKED, "its operands must fit each other, which is not checked")(lambda facts: False)
_may_need(_INDEXING, _IN_RANGE)(lambda facts: False)


@_may_need("cross_entropy_loss", _IN_RANGE)
def _has_probabilities(facts: Facts, x: Value, target: Value) -> bool:
    return x.rank == target.rank and x.element == target.element != "unk"


@_may_need(indexing.INDEX_PUT, _IN_RANGE)
def _has_one_index(facts: Facts, x: object, indices: list[Value | None]) -> bool:
    found = list(indexing.indexed_axes(indices))
    return len(found) == 1 or all(is_mask for _, _, is_mask in found)


@_may_need("masked_scatter", "the source must have an element for each that the mask selects")
def _has_enough(facts: Facts, x: object, mask: object, source: Value, *, op: Op) -> Cond:
    return product(source) >= product(op.result)


@_may_need("repeat_interleave.Tensor repeat_interleave.self_Tensor", "output_size must be the sum of the repeats")
def _has_no_output_size(facts: Facts, *, op: Op) -> bool:
    return present(op.operands[-1]) is None


@_may_need("repeat tile", "repeats cannot be negative")
def _repeats(facts: Facts, x: object, repeats: Sizes) -> Cond:
    return all_of(times >= 0 for times in repeats)


@_may_need(
    f"{sequences.TRANSFORMS} _fft_c2c _fft_r2c fake_quantize_per_channel_affine "
    "fake_quantize_per_channel_affine_cachemask __interpolate.size_list_scale_list",
    "some kernels take no empty tensor",
)
def _is_filled(facts: Facts, x: Value, *, op: Op) -> Cond:
    return filled([*x, *op.result])


@_may_need(f"norm.Scalar linalg_norm linalg_matrix_norm {reductions.NORMS}", reductions.NO_IDENTITY)
def _norm(facts: Facts, x: Value, order: Value | None) -> Cond | bool:
    number = 2 if order is None else reductions.number_in(order)
    return (number is not None and 0 <= number < inf) or filled(x)


@_may_need("dist", reductions.NO_IDENTITY)
def _distance(facts: Facts, x: Value, y: Value, order: Value) -> Cond:
    return all_of([_norm(facts, x, order), _norm(facts, y, order)])


@_may_need("linalg_vecdot rrelu_with_noise rrelu_with_noise_functional", "the two must have one shape")
def _are_alike(facts: Facts, x: Value, y: Value) -> Cond:
    return same_sizes(x.shape, y.shape)


@_may_need("searchsorted.Tensor", "the sorter must have the shape of the sequence")
def _sorter(facts: Facts, rows: Value, *, op: Op) -> Cond:
    return all_of(same_sizes(rows.shape, sorter.shape) for sorter in _others(op, 2))


@_may_need(
    "fake_quantize_per_tensor_affine.tensor_qparams _fake_quantize_per_tensor_affine_cachemask_tensor_qparams "
    + " ".join(f"quantized_decomposed::{way}quantize_per_tensor.tensor{n}" for way in ("", "de") for n in ("", "2")),
    "there must be one scale and one zero point",
)
def _has_scalars(facts: Facts, *, op: Op) -> Cond:
    return all_of(product(x) == 1 for x in _others(op, 1))


@_may_need("linear", "a bias of several dimensions must broadcast to the product, flattened or not")
def _bias(facts: Facts, x: Value, weight: object, bias: Value | None, *, op: Op) -> Cond | bool:
    if bias is None or bias.rank <= 1:
        return True
    return _expands(bias.shape, op.result.shape if x.rank == 2 else [ONE, *op.result[-1:]])


@_may_need("_fused_rms_norm", "the input and the weight must have the normalized shape")
def _normalized(facts: Facts, x: Value, normalized: Sizes, weight: Value | None) -> Cond:
    shapes = [x[-len(normalized) :], *([] if weight is None else [weight.shape])]
    return all_of(same_sizes(shape, normalized) for shape in shapes)


@_may_need("affine_grid_generator", "there must be a map for each image, and no image may be empty")
def _grid(facts: Facts, theta: Value, size: Sizes) -> Cond:
    return (theta[0] == size[0]) & filled(size)


@_may_need(attention.FUSED_ATTENTION, "a fused kernel does not broadcast its operands, and takes no empty one")
def _fused(facts: Facts, query: Value, key: Value, value: Value, *, op: Op) -> Cond:
    alike = same_sizes(key.shape, value.shape) & same_sizes(query[:2], key[:2]) & filled([*query, *key])
    return all_of([alike, *(_expands(mask.shape, [*query[:-1], key[-2]]) for mask in _others(op, 3))])
