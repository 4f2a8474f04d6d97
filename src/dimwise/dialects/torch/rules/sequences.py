"""Fourier transforms and recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import Expr, choice
from dimwise.dialects.torch.rules.axes import axes_of, filled, has_length, has_rank, has_shape
from dimwise.dialects.torch.rules.schemas import Several, Shape, Sizes, aten, present
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, RankUnknown, Value

RECURRENT = "gru.input rnn_tanh.input rnn_relu.input"
TRANSFORMS = " ".join(f"fft_{kind}fft{axes}" for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n"))
_POINTS = "a transform needs at least one point"


def _halved(points: Expr) -> Expr:
    return points // 2 + 1


def _whole(points: Expr) -> Expr:
    return points


def _transforms(kinds: str, points_in: Callable[[Expr], Expr], size_of: Callable[[Expr], Expr]) -> None:
    """Along the last transformed axis, a real signal's spectrum is held as one half."""

    @aten(" ".join(f"fft_{kind}{suffix}" for kind in kinds.split() for suffix in "2n"))
    def several(facts: Facts, x: Value, points: Sizes | None, dims: Sequence[int] | None) -> Shape:
        has_rank(facts, x, 1)
        axes = axes_of(facts, range(-(x.rank if points is None else len(points)), 0) if dims is None else dims, x.rank)
        if points is not None:
            has_length(facts, points, len(axes), "the list of sizes")
        shape = list(x)
        for i, axis in enumerate(axes):
            last = i == len(axes) - 1
            count = points_in(x[axis]) if last else x[axis]
            count = count if points is None else choice(points[i] == -1, count, points[i])
            facts.require(count >= 1, _POINTS)
            shape[axis] = size_of(count) if last else count
        return shape

    @aten(" ".join(f"fft_{kind}" for kind in kinds.split()))
    def one(facts: Facts, x: Value, points: Expr | None, dim: int) -> Shape:
        if points is not None:
            facts.require(points >= 1, _POINTS)
        return several(facts, x, None if points is None else (points,), [dim])


_transforms("fft ifft", _whole, _whole)
_transforms("rfft ihfft", _whole, _halved)
_transforms("irfft hfft", lambda size: 2 * (size - 1), _whole)


@aten("_fft_c2c")
def complex_transform(facts: Facts, x: Value, dims: Sequence[int]) -> Shape:
    facts.require(filled(x.at(dims)), _POINTS)
    return x


@aten("_fft_r2c")
def real_transform(facts: Facts, x: Value, dims: Sequence[int], norm: object, onesided: bool) -> Shape:
    last = axes_of(facts, dims, x.rank)[-1]
    facts.require(filled(x.at(dims)), _POINTS)
    return [_halved(size) if axis == last and onesided else size for axis, size in enumerate(x)]


@aten("_fft_c2r")
def inverse_real_transform(facts: Facts, x: Value, dims: Sequence[int], norm: object, points: Expr) -> Shape:
    last = axes_of(facts, dims, x.rank)[-1]
    return [points if axis == last else size for axis, size in enumerate(x)]


@aten("stft.center")
def centred_stft(
    facts: Facts,
    x: Value,
    points: Expr,
    hop: Expr | None,
    length: Expr | None,
    window: Value | None,
    centre: bool,
    mode: str,
    normalized: object,
    onesided: bool | None,
    as_complex: bool | None,
) -> Shape:
    has_rank(facts, x, 1, 2)
    signals = (x,) if window is None else (x, window)
    if any(signal.element == "unk" for signal in signals) and None in (onesided, as_complex):
        raise RankUnknown
    is_complex = any((signal.element or "").startswith("complex") for signal in signals)
    hop, length = points // 4 if hop is None else hop, points if length is None else length
    if centre and mode == "reflect":
        facts.require(points // 2 < x[-1], "a reflection must be shorter than the signal")
    extent = x[-1] + 2 * (points // 2) * centre
    facts.require(filled([points, hop, length, *x[:-1]]), "the batch, the sizes and the hop must be positive")
    facts.require((length <= points) & (points <= extent), "the window must fit in n_fft, and that in the signal")
    has_shape(facts, window, [length], "the window")
    frequencies = _halved(points) if onesided or (onesided is None and not is_complex) else points
    parts = [] if as_complex or (as_complex is None and is_complex) else [2]
    return [*x[:-1], frequencies, (extent - points) // hop + 1, *parts]


@aten("stft")
def stft(
    facts: Facts,
    x: Value,
    points: Expr,
    hop: Expr | None,
    length: Expr | None,
    window: Value | None,
    normalized: object,
    onesided: bool | None,
    as_complex: bool | None,
) -> Shape:
    return centred_stft(facts, x, points, hop, length, window, False, "", None, onesided, as_complex)


@aten("istft")
def istft(facts: Facts, x: Value, points: Expr, hop: Expr | None, *, op: Op) -> Shape:
    has_rank(facts, x, 2, 3)
    facts.require(filled(x), "the spectrum cannot be empty")
    if (length := present(op.operands[8])) is not None:
        return [*x[:-2], facts.scalar(length)]
    whole = points + (points // 4 if hop is None else hop) * (x[-1] - 1)
    return [*x[:-2], whole - 2 * (points // 2) * facts.scalar(op.operands[5])]


@aten("gru_cell rnn_tanh_cell rnn_relu_cell")
def cell(facts: Facts, x: Value, state: Value, weight: Value) -> Shape:
    for operand in (x, state, weight):
        has_rank(facts, operand, 2, 2)
    facts.equal(x, [state[0], weight[1]], "the input must fit the state and the weight")
    return state


@aten("lstm_cell")
def lstm_cell(facts: Facts, x: Value, states: list[Value], weight: Value) -> Shape:
    has_length(facts, states, 2, "the list of states")
    facts.equal(states[0], states[1], "the two states must have one shape")
    return cell(facts, x, states[0], weight)


@aten("lstm.input")
def lstm(facts: Facts, x: Value, states: list[Value], weights: list[Value], *, op: Op) -> Several:
    has_rank(facts, x, 3, 3)
    has_length(facts, states, 2 if len(op.results) == 3 else 1, "the list of states")
    layers, directions, batch_first = (facts.scalar(op.operands[i]) for i in (4, 7, 8))
    batch, steps = (choice(batch_first != 0, *sizes) for sizes in (x[:2], x[1::-1]))
    for state in states:
        has_rank(facts, state, 3, 3)
        facts.equal(state[:2], [layers * (directions + 1), batch], "there must be a state for each layer and sequence")
    facts.require(steps >= 1, "a sequence cannot be empty")
    facts.equal(x[2], weights[0][-1], "the input's features must match the weight's")
    return Several([[*x[:2], states[0][2] * (directions + 1)], *states])


@aten(RECURRENT)
def recurrent(facts: Facts, x: Value, state: Value, weights: list[Value], *, op: Op) -> Several:
    return lstm(facts, x, [state], weights, op=op)
