"""Writing every shape into an ONNX model, against the tools that do so: `python -m benchmarks.onnx_shapes [MODEL]`.

It needs onnxruntime, sympy and onnx-shape-inference. Without a model it traces a 32-layer decoder, which needs PyTorch.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

ROUNDS, LAYERS, HEADS, WIDTH = 3, 32, 4, 16
PEERS = {
    "onnxruntime's symbolic inference": """
import onnx, sys
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
onnx.save(SymbolicShapeInference.infer_shapes(onnx.load(sys.argv[1]), auto_merge=True), sys.argv[2])
""",
    "onnx-shape-inference": """
import onnx_ir, sys
from onnx_shape_inference import infer_symbolic_shapes
onnx_ir.save(infer_symbolic_shapes(onnx_ir.load(sys.argv[1])), sys.argv[2])
""",
}


def export(path: Path) -> None:
    import torch

    class Decoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layers = torch.nn.ModuleList(torch.nn.Linear(WIDTH, 3 * WIDTH) for _ in range(LAYERS))

        def forward(self, x, *caches):
            (batch, length, _), presents = x.shape, []
            for layer, cache in zip(self.layers, caches, strict=True):
                parts = layer(torch.nn.functional.layer_norm(x, [WIDTH])).chunk(3, -1)
                query, key, value = (part.view(batch, length, HEADS, -1).transpose(1, 2) for part in parts)
                presents.append(present := torch.cat([cache, torch.stack([key, value])], 3))
                mixed = torch.nn.functional.scaled_dot_product_attention(query, present[0], present[1])
                x = x + mixed.transpose(1, 2).reshape(batch, length, -1)
            return x, *presents

    caches = {f"cache{i}": torch.zeros(2, 2, HEADS, 5, WIDTH // HEADS) for i in range(LAYERS)}
    axes = {"x": {0: "b", 1: "s"}} | {name: {1: "b", 3: "p"} for name in caches}
    inputs = torch.zeros(2, 3, WIDTH), *caches.values()
    torch.onnx.export(Decoder(), inputs, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)


def cpu_seconds(*arguments: str | Path) -> float | None:
    """Of the whole process. None if it fails."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return None if done.returncode else sum(after[:2]) - sum(before[:2])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, output = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/decoder.onnx"), f"{folder}/out.onnx"
        if not sys.argv[1:]:
            export(model)
        commands = {"dimwise": ["-m", "dimwise", "refine", model, "-o", output]}
        commands |= {name: ["-c", code, model, output] for name, code in PEERS.items()}
        # Every tool gets compiled modules, as an installation has them. The first round writes them.
        cached = ["-X", f"pycache_prefix={folder}/compiled"]
        rounds = [[cpu_seconds(*cached, *command) for command in commands.values()] for _ in range(1 + ROUNDS)][1:]
    times = [None if None in column else median(column) for column in zip(*rounds, strict=True)]
    print("| Tool | CPU time | dimwise's share of it |\n| --- | --- | --- |")
    for name, seconds in zip(commands, times, strict=True):
        print(f"| {name} | {seconds:.2f} s | {times[0] / seconds:.2f} |" if seconds else f"| {name} | fails | |")


if __name__ == "__main__":
    main()
