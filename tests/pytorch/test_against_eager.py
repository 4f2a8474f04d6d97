"""The rules of the torch dialect against eager PyTorch: the same shapes, and the same inputs refused."""

from collections import Counter
from random import Random

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed; it comes with the torch extra")

from fuzz.pytorch.calls import Spec, op_named  # noqa: E402
from fuzz.pytorch.campaign import judge  # noqa: E402
from fuzz.pytorch.draws import DRAWS, single_call  # noqa: E402
from fuzz.pytorch.single import compare, eager, other_sizes, specs_in  # noqa: E402


def findings(name, arguments, rng):
    shapes = [spec.shape for spec in specs_in(arguments)]
    trials = [shapes, *(other_sizes(rng, shapes) for _ in range(12))]
    return compare(op_named(name), arguments, trials)


@pytest.mark.parametrize("name", DRAWS)
def test_random_attributes_and_sizes(name):
    rng, kinds = Random(name), Counter()
    for _ in range(6):
        arguments = single_call(rng, name)
        for finding in findings(name, arguments, rng):
            if finding.kind != "exact":
                # What only this machine's kernel refuses, such as an empty batch in MKL's FFT, is admitted.
                assert finding.kind == "missed", (arguments, finding)
                assert not isinstance(eager(op_named(name), arguments, finding.shapes, "meta"), Exception), finding
            kinds[finding.kind] += 1
    assert kinds["exact"] >= 12


def T(*shape, dtype=torch.float32):
    return Spec(shape, dtype)


def N(*shape):
    return Spec(shape, torch.int64)


IMAGE, PAIR, NONE = T(2, 4, 6, 6), [1, 1], [0, 0]
# Registered ops that PyTorch's OpInfo samples never reach.
RARE = {
    "_adaptive_avg_pool2d_backward": [T(2, 4, 3, 3), IMAGE],
    "_convolution": [IMAGE, T(2, 4, 3, 3), None, [2, 2], PAIR, PAIR, False, NONE, 1, False, False, False, False],
    "_embedding_bag": [T(5, 3), N(6), N(2), False, 0, False, None, False, -1],
    "_int_mm": [T(17, 8, dtype=torch.int8), T(8, 8, dtype=torch.int8)],
    "_log_softmax_backward_data": [T(2, 3), T(2, 3), 1, torch.float32],
    "_shape_as_tensor": [IMAGE],
    "_weight_norm_interface": [T(4, 3), T(4, 1), 0],
    "avg_pool2d_backward": [T(2, 4, 3, 3), IMAGE, [2, 2], [2, 2], NONE, False, True, None],
    "bernoulli.Tensor": [T(2, 3), T(3)],
    "binary_cross_entropy_backward": [T(), T(2, 3), T(2, 3)],
    "conv_tbc": [T(5, 2, 3), T(2, 3, 4), T(4), 1],
    "convolution_backward": [T(2, 2, 4, 4), IMAGE, T(2, 4, 3, 3), [2], PAIR, NONE, PAIR, False, NONE, 1, [True] * 3],
    "embedding_dense_backward": [T(2, 3), N(2), 5, -1, False],
    "fake_quantize_per_channel_affine": [T(2, 3), T(3), T(3, dtype=torch.int32), 1, 0, 255],
    "fill.Tensor": [T(2, 3), T()],
    "frobenius_norm.dim": [T(2, 3, 4), [0, 2], True],
    "gelu_backward": [T(2, 3), T(2, 3)],
    "gru.input": [T(2, 5, 3), T(2, 2, 4), [T(12, 3), T(12, 4)] * 2, False, 1, 0.0, False, True, True],
    "lstm.input": [T(5, 2, 3), [T(1, 2, 4)] * 2, [T(16, 3), T(16, 4)], False, 1, 0.0, False, False, False],
    "hann_window.periodic": [5, True],
    "lstm_cell": [T(2, 3), [T(2, 4), T(2, 4)], T(16, 3), T(16, 4)],
    "meshgrid": [[T(2), T(3)]],
    "mse_loss_backward": [T(), T(2, 3), T(2, 3), 1],
    "native_layer_norm_backward": [T(2, 3), T(2, 3), [3], T(2, 1), T(2, 1), T(3), T(3), [True] * 3],
    "nll_loss_backward": [T(), T(2, 3), N(2), None, 1, -100, T()],
    "pow.Scalar": [2, T(2, 3)],
    "resize": [T(2, 3), [4, 1]],
    "split.sizes": [T(5, 2), [2, 3]],
    "threshold_backward": [T(2, 3), T(2, 3), 0],
    "upsample_bilinear2d": [IMAGE, [3, 9], False],
    "upsample_nearest2d_backward": [IMAGE, [6, 6], [2, 4, 3, 3]],
    "view.dtype": [T(2, 4), torch.float64],
    "where.ScalarOther": [T(2, 1, dtype=torch.bool), T(3), 0.0],
}


@pytest.mark.parametrize("name", RARE)
def test_rare_ops_at_their_own_sizes(name):
    """Many of these kernels check nothing, and crash at other sizes."""
    arguments = RARE[name]
    (finding,) = compare(op_named(name), arguments, [[spec.shape for spec in specs_in(arguments)]])
    assert finding.kind == ("open" if name == "_embedding_bag" else "exact"), finding


@pytest.mark.parametrize("seed", [*range(30), 716, 1208])  # The last two once showed faults.
def test_random_programs(seed):
    verdict = judge(seed)
    assert verdict.fault is None
    assert verdict.tally["legal runs"]
