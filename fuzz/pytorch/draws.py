"""Random arguments for the ops that have real arithmetic. Most draws can run, and some just cannot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from random import Random
from typing import Any

import torch

from fuzz.pytorch.calls import Shape, Spec

SIZES = 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8, 9
_END = (1 << 63) - 1


class Draw:
    """`x` is the first operand, which has `shape` in the example."""

    def __init__(self, rng: Random, x: Any, shape: Shape) -> None:
        self.rng, self.x, self.shape, self.rank = rng, x, shape, len(shape)
        self.pick, self.between = rng.choice, rng.randint
        self.dim = rng.randrange(-self.rank, self.rank) if self.rank else rng.choice([0, -1])
        self.extent = shape[self.dim] if shape else 1

    def tensor(self, *shape: int, dtype: torch.dtype = torch.float32) -> Any:
        return Spec(shape, dtype)

    def size(self, value: int) -> Any:
        """An integer that has this value in the example."""
        return value

    def index(self, *shape: int) -> Any:
        return self.tensor(*shape, dtype=torch.int64)

    def flag(self) -> bool:
        return self.rng.random() < 0.5

    def perhaps(self, value: Callable[[], Any]) -> Any:
        return value() if self.flag() else None

    def each(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def sizes(self, values: Sequence[int]) -> list[Any]:
        return list(map(self.size, values))

    def dims(self, count: int | None = None) -> list[int]:
        chosen = self.rng.sample(range(self.rank), self.between(0, self.rank) if count is None else count)
        return [axis - self.rank * self.flag() for axis in chosen]

    def along(self, size: int) -> list[int]:
        """The shape with another size at `dim`."""
        return [size if axis == self.dim % self.rank else n for axis, n in enumerate(self.shape)]

    def narrower(self, shape: Sequence[int]) -> list[int]:
        """One that broadcasts to it."""
        return [self.pick([n, n, 1]) for n in shape[self.pick([0, 0, 1]) :]]

    def place(self) -> Any:
        return self.size(self.between(-self.extent - 2, self.extent + 2))


def _view(d: Draw) -> list[Any]:
    sizes = list(d.shape)
    if len(sizes) > 1 and d.flag():
        at = d.between(0, len(sizes) - 2)
        sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
    if sizes and (factor := d.between(1, 3)) and sizes[-1] % factor == 0:
        sizes[-1:] = [sizes[-1] // factor, factor]
    open_ = d.between(-1, len(sizes))
    return [d.x, [-1 if axis == open_ else d.size(size) for axis, size in enumerate(sizes)]]


def _slice(d: Draw) -> list[Any]:
    return [d.dim, d.perhaps(d.place), d.pick([None, _END]) if d.flag() else d.place(), d.between(1, 3)]


def _slice_scatter(d: Draw) -> list[Any]:
    start, step = d.between(-3, 3), d.between(1, 2)
    return [d.x, d.tensor(*d.along(len(range(d.extent)[start::step]))), d.dim, start, None, step]


def _convolution(d: Draw) -> list[Any]:
    count, transposed = d.rank - 2, d.flag()
    groups = d.pick([n for n in (1, 1, 2, 3) if d.shape[1] % n == 0])
    out = d.between(1, 2)
    channels = [d.shape[1], out] if transposed else [out * groups, d.shape[1] // groups]
    weight, bias = d.tensor(*channels, *d.each(count, 1, 3)), d.perhaps(lambda: d.tensor(out * groups))
    stride, padding, dilation = d.each(count, 1, 3), d.each(count, 0, 2), d.each(count, 1, 2)
    extra = [d.between(0, step - 1) * transposed for step in stride]
    return [d.x, weight, bias, stride, padding, dilation, transposed, extra, groups]


def _pool(d: Draw, count: int, dilated: bool) -> list[Any]:
    kernel = d.each(count, 1, 4)
    padding = [d.between(0, size // 2) for size in kernel]
    return [d.x, kernel, d.each(d.pick([0, count, count]), 1, 3), padding, *[d.each(count, 1, 2)] * dilated, d.flag()]


def _advanced_index(d: Draw) -> list[Any]:
    common = d.each(d.between(0, 2), 1, 3)
    indices = [d.perhaps(lambda: d.index(*d.narrower(common))) for _ in range(d.between(0, d.rank - 1))]
    return [d.x, [*indices, d.index(*common)]]


def _index_put(d: Draw) -> list[Any]:
    count = d.between(0, 3)
    return [d.x, [d.index(count)], d.tensor(*d.narrower([count, *d.shape[1:]])), d.flag()]


def _attention(d: Draw) -> list[Any]:
    (*batch, rows, features), length = d.shape, d.between(1, 4)
    key, value = (d.tensor(*batch, length, n) for n in (features, features + 1))
    return [d.x, key, value, d.perhaps(lambda: d.tensor(*d.narrower(batch), d.pick([rows, 1]), length))]


def _split_sizes(d: Draw) -> list[Any]:
    first = d.between(0, d.extent)
    return [d.x, d.sizes([first, d.extent - first]), d.dim]


def _einsum(d: Draw) -> list[Any]:
    equation = d.pick(["...ij,...jk->...ik", "...ij,...jk", "...ij,...jk->k...", "...ij,...jk->...j"])
    return [equation, [d.x, d.tensor(*d.narrower(d.shape[:-2]), d.pick([d.shape[-1], 1]), 2)]]


_SCALES = 0.5, 0.6, 0.7, 1.0, 1.5, 2.0, 2.3

# By op: the least and the greatest rank of its first operand, and its arguments.
DRAWS: dict[str, tuple[int, int, Callable[[Draw], list[Any]]]] = {
    "reshape": (0, 4, _view),
    "flatten.using_ints": (1, 4, lambda d: [d.x, d.between(0, d.rank - 1), -1]),
    "unflatten.int": (1, 3, lambda d: [d.x, d.dim, d.pick([[-1, 2], [d.size(d.extent), 1], [3, -1]])]),
    "unsqueeze": (0, 3, lambda d: [d.x, d.between(-d.rank - 1, d.rank)]),
    "squeeze.dim": (0, 4, lambda d: [d.x, d.dim]),
    "squeeze": (0, 4, lambda d: [d.x]),
    "permute": (1, 4, lambda d: [d.x, d.dims(d.rank)]),
    "movedim.int": (1, 4, lambda d: [d.x, d.dim, *d.dims(1)]),
    "expand": (0, 3, lambda d: [d.x, [2] * d.flag() + [d.pick([-1, d.size(n if n != 1 else 3)]) for n in d.shape]]),
    "repeat": (0, 3, lambda d: [d.x, d.sizes(d.each(d.rank + d.flag(), 0, 2))]),
    "repeat_interleave.self_int": (1, 3, lambda d: [d.x, d.size(d.between(0, 3)), d.perhaps(lambda: d.dim)]),
    "slice.Tensor": (1, 4, lambda d: [d.x, *_slice(d)]),
    "slice_scatter": (1, 3, _slice_scatter),
    "select.int": (1, 4, lambda d: [d.x, d.dim, d.place()]),
    "narrow": (1, 3, lambda d: [d.x, d.dim, d.place(), d.size(d.between(0, 3))]),
    "unfold": (1, 3, lambda d: [d.x, d.dim, d.size(d.between(0, 3)), d.between(1, 3)]),
    "diagonal": (2, 4, lambda d: [d.x, d.size(d.between(-4, 4)), *d.dims(2)]),
    "diag_embed": (1, 2, lambda d: [d.x, d.size(d.between(-2, 2)), d.pick([0, -2]), -1]),
    "rot90": (2, 3, lambda d: [d.x, d.size(d.between(-2, 5)), d.dims(2)]),
    "index.Tensor": (1, 4, _advanced_index),
    "index_put": (1, 3, _index_put),
    "index_select": (1, 3, lambda d: [d.x, d.dim, d.index(d.between(0, 3))]),
    "gather": (1, 3, lambda d: [d.x, d.dim, d.index(*(d.between(0, n) for n in d.along(4)))]),
    "scatter_add": (1, 3, lambda d: [d.x, d.dim, d.index(*d.along(2)), d.tensor(*d.along(3))]),
    "embedding": (2, 2, lambda d: [d.x, d.index(*d.each(d.between(0, 2), 0, 3))]),
    "cat": (1, 4, lambda d: [[d.x, d.pick([d.x, d.tensor(*d.along(d.between(0, 3))), d.tensor(0)])], d.dim]),
    "stack": (0, 3, lambda d: [[d.x, d.tensor(*d.shape)], d.between(-d.rank - 1, d.rank)]),
    "split.Tensor": (1, 3, lambda d: [d.x, d.size(d.between(1, 5)), d.dim]),
    "split_with_sizes": (1, 3, _split_sizes),
    "chunk": (1, 3, lambda d: [d.x, d.between(1, 8), d.dim]),
    "tensor_split.sections": (1, 3, lambda d: [d.x, d.between(1, 4), d.dim]),
    "unbind.int": (1, 3, lambda d: [d.x, d.dim]),
    "add.Tensor": (0, 4, lambda d: [d.x, d.tensor(*[2] * d.flag(), *(d.pick([n, n, 1]) for n in d.shape))]),
    "where.self": (0, 3, lambda d: [d.tensor(*d.narrower(d.shape), dtype=torch.bool), d.x, d.tensor()]),
    "copy": (0, 3, lambda d: [d.x, d.tensor(*d.narrower(d.shape))]),
    "glu": (1, 3, lambda d: [d.x, d.dim]),
    "sum.dim_IntList": (0, 4, lambda d: [d.x, d.perhaps(d.dims), d.flag()]),
    "amax": (0, 4, lambda d: [d.x, d.dims(), d.flag()]),
    "max.dim": (0, 3, lambda d: [d.x, d.dim, d.flag()]),
    "topk": (1, 3, lambda d: [d.x, d.size(d.between(0, 4)), d.dim]),
    "matmul": (1, 4, lambda d: [d.x, d.tensor(*d.pick([[d.shape[-1]], [*d.narrower(d.shape[:-2]), d.shape[-1], 2]]))]),
    "addmm": (2, 2, lambda d: [d.tensor(*d.narrower([d.shape[0], 3])), d.x, d.tensor(d.shape[1], 3)]),
    "linear": (1, 3, lambda d: [d.x, d.tensor(3, d.shape[-1]), d.perhaps(lambda: d.tensor(3))]),
    "einsum": (2, 4, _einsum),
    "scaled_dot_product_attention": (2, 3, _attention),
    "convolution": (3, 4, _convolution),
    "conv1d.padding": (2, 3, lambda d: [d.x, d.tensor(2, d.shape[-2], d.between(1, 4)), None, [1], "same", [2], 1]),
    "max_pool1d": (2, 3, lambda d: _pool(d, 1, dilated=True)),
    "max_pool2d_with_indices": (3, 4, lambda d: _pool(d, 2, dilated=True)),
    "avg_pool2d": (3, 4, lambda d: _pool(d, 2, dilated=False)),
    "avg_pool3d": (4, 4, lambda d: _pool(d, 3, dilated=False)),
    "adaptive_avg_pool2d": (3, 4, lambda d: [d.x, d.sizes(d.each(2, 1, 3))]),
    "im2col": (3, 4, lambda d: [d.x, d.each(2, 1, 3), d.each(2, 1, 2), d.each(2, 0, 2), d.each(2, 1, 3)]),
    "col2im": (2, 3, lambda d: [d.x, [d.size(d.shape[-1]), 2], [1, 2], [1, 1], [0, 0], [1, d.between(1, 2)]]),
    "constant_pad_nd": (1, 3, lambda d: [d.x, d.sizes(d.each(2 * d.between(1, d.rank), -2, 3)), 0.0]),
    "pad": (3, 3, lambda d: [d.x, d.each(d.pick([2, 4]), 0, 3), d.pick(["reflect", "replicate", "circular"])]),
    "upsample_nearest2d.vec": (4, 4, lambda d: [d.x, None, [d.pick(_SCALES), d.pick(_SCALES)]]),
    "upsample_bilinear2d.vec": (4, 4, lambda d: [d.x, d.sizes(d.each(2, 1, 5)), False, None]),
    "pixel_shuffle": (3, 4, lambda d: [d.x, d.between(1, 2)]),
    "layer_norm": (1, 3, lambda d: [d.x, d.sizes(d.shape[-1:]), d.perhaps(lambda: d.tensor(d.shape[-1]))]),
    "group_norm": (2, 4, lambda d: [d.x, d.between(1, 3)]),
    "fft_rfft": (1, 2, lambda d: [d.x, d.perhaps(lambda: d.size(d.between(1, 6))), d.dim]),
    "new_zeros": (0, 3, lambda d: [d.x, d.sizes([prod(d.shape), *d.each(d.between(0, 2), 0, 4)])]),
    "arange.start_step": (1, 1, lambda d: [d.place(), d.place(), d.pick([1, 2, -3, 0.5]), torch.float32]),
    "triu_indices": (2, 2, lambda d: [*d.sizes(d.shape), d.size(d.between(-4, 4))]),
    "diff": (1, 3, lambda d: [d.x, d.between(0, 3), d.dim]),
}


def single_call(rng: Random, name: str) -> list[Any]:
    low, high, arguments = DRAWS[name]
    shape = tuple(rng.choice(SIZES[rng.random() < 0.8 :]) for _ in range(rng.randint(low, high)))
    return arguments(Draw(rng, Spec(shape), shape))
