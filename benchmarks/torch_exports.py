"""Exports the benchmark's PyTorch models. Run as `python -m benchmarks.torch_exports NAME FILE`."""

from __future__ import annotations

import sys
from itertools import pairwise
from pathlib import Path

HEADS = 4


def decoder(file: Path, layers: int, width: int) -> None:
    """In the torch dialect, with its weights. It takes a (b, s) tensor of tokens."""
    import torch
    from torch import nn

    import dimwise

    class Layer(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))
            self.gate, self.up = (nn.Linear(width, 4 * width, bias=False) for _ in range(2))
            self.down = nn.Linear(4 * width, width, bias=False)
            self.scales = nn.Parameter(torch.ones(2, width))

        def normed(self, x: torch.Tensor, which: int) -> torch.Tensor:
            return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.scales[which]

        def forward(self, x: torch.Tensor, angles: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            def heads(projection: nn.Module, rotate: bool) -> torch.Tensor:
                y = projection(normed).view(*x.shape[:2], HEADS, -1).transpose(1, 2)
                low, high = y.chunk(2, -1)
                return y * angles.cos() + torch.cat([-high, low], -1) * angles.sin() if rotate else y

            normed = self.normed(x, 0)
            scores = heads(self.query, True) @ heads(self.key, True).transpose(2, 3) + mask
            x = x + self.out((scores.softmax(-1) @ heads(self.value, False)).transpose(1, 2).flatten(2))
            normed = self.normed(x, 1)
            return x + self.down(nn.functional.silu(self.gate(normed)) * self.up(normed))

    class Decoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed, self.layers = nn.Embedding(1000, width), nn.ModuleList(Layer() for _ in range(layers))

        def forward(self, tokens: torch.Tensor) -> torch.Tensor:
            positions = torch.arange(tokens.shape[1])
            angles = positions[:, None] * torch.linspace(0, 1, width // HEADS)
            x, mask = self.embed(tokens), (positions[:, None] < positions) * -1e9
            for layer in self.layers:
                x = layer(x, angles, mask)
            return x

    free = {0: torch.export.Dim("b"), 1: torch.export.Dim("s", max=512)}
    exported = torch.export.export(Decoder().eval(), (torch.zeros(2, 5, dtype=torch.long),), dynamic_shapes=(free,))
    dimwise.load(exported).save(file)


def stablehlo(file: Path, as_text: bool) -> None:
    """Matrix products as torch-mlir lowers them: `shape` ops among StableHLO, and the weights as resources.

    Either file has 500 MB. As with an embedding, one weight is nearly a third of that.
    """
    import numpy as np
    from iree.compiler import ir

    widths = [1024, *[1024] * (42 if as_text else 84), 18_432 if as_text else 36_864]
    lines, weights = (
        ["%zero = stablehlo.constant dense<0.0> : tensor<f32>"],
        list(pairwise(widths)),
    )
    scalar, extents = "tensor<f32>", "tensor<3xindex>"
    for i, (m, n) in enumerate(weights):
        x, w, y = f"tensor<?x?x{m}xf32>", f"tensor<{m}x{n}xf32>", f"tensor<?x?x{n}xf32>"
        lines += [
            f"%w{i} = stablehlo.constant dense<0.0> : {w}",
            f"%y{i} = stablehlo.dot_general %x{i}, %w{i}, contracting_dims = [2] x [0] : ({x}, {w}) -> {y}",
            f"%s{i} = shape.shape_of %y{i} : {y} -> {extents}",
            f"%z{i} = stablehlo.dynamic_broadcast_in_dim %zero, %s{i}, dims = [] : ({scalar}, {extents}) -> {y}",
            f"%x{i + 1} = stablehlo.maximum %y{i}, %z{i} : {y}",
        ]
    head, end = f"func.func @main(%x0: tensor<?x?x1024xf32>) -> {y} {{", f"return %x{len(weights)} : {y} }}"
    rng = np.random.default_rng(0)
    with ir.Context(), file.open("wb") as stream:
        module = ir.Module.parse("\n".join([head, *lines, end]))
        constants = list(module.body.operations[0].regions[0].blocks[0].operations)[1:-1:5]
        for i, (op, shape) in enumerate(zip(constants, weights, strict=True)):
            data = rng.random(shape, np.float32)
            op.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(data, f"w{i}", op.result.type)
        if as_text:
            module.operation.print(file=stream, binary=True)
        else:
            module.operation.write_bytecode(stream)


MODELS = {
    "torch": lambda file: decoder(file, 30, 32),
    "torch-weights": lambda file: decoder(file, 30, 352),
    "resources-text": lambda file: stablehlo(file, as_text=True),
    "resources-bytecode": lambda file: stablehlo(file, as_text=False),
}

if __name__ == "__main__":
    MODELS[sys.argv[1]](Path(sys.argv[2]))
