"""Exports a small PyTorch model with free sizes. Needs torch and torch-mlir."""

import argparse

import torch
from torch_mlir import fx
from torch_mlir.compiler_utils import OutputType, lower_mlir_module, run_pipeline_with_repro_report


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv1d(2, 4, kernel_size=3, stride=2, padding=1)

    def forward(self, signal):
        features = self.conv(signal).relu()
        return (features - features.mean(2, keepdim=True)).flatten(1)


# How to make each model, the shape of an example input, and its free axes.
MODELS = {
    "tagger": (Tagger, (2, 2, 9), (0, 2)),
    "linear": (lambda: torch.nn.Linear(8, 4), (2, 5, 8), (0, 1)),
    "upsample": (lambda: torch.nn.Upsample(scale_factor=2.0), (2, 3, 5, 7), (0, 2, 3)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", choices=["stablehlo", "linalg-on-tensors"])
parser.add_argument("model", nargs="?", choices=MODELS, default="tagger")
parser.add_argument("--no-scalarize", action="store_true", help="skip torch-scalarize-shapes before linalg")
options = parser.parse_args()

torch.manual_seed(0)
make_model, shape, free_axes = MODELS[options.model]
free = dict.fromkeys(free_axes, torch.export.Dim.AUTO)
program = torch.export.export(make_model().eval(), (torch.randn(shape),), dynamic_shapes=(free,))
module = fx.export_and_import(program, output_type="torch")
if options.output == "linalg-on-tensors" and not options.no_scalarize:
    passes = "builtin.module(func.func(torch-scalarize-shapes,canonicalize,cse))"
    run_pipeline_with_repro_report(module, passes, "Scalarizing shapes")
print(lower_mlir_module(False, OutputType.get(options.output), module))
