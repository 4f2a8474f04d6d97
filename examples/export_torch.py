"""Exports a small PyTorch model with a free batch size and length. Needs torch and torch-mlir."""

import sys

import torch
from torch_mlir import fx


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv1d(2, 4, kernel_size=3, stride=2, padding=1)

    def forward(self, signal):
        features = self.conv(signal).relu()
        return (features - features.mean(2, keepdim=True)).flatten(1)


torch.manual_seed(0)
free = torch.export.Dim.AUTO
program = torch.export.export(Tagger().eval(), (torch.randn(2, 2, 9),), dynamic_shapes=({0: free, 2: free},))
print(fx.export_and_import(program, output_type=sys.argv[1]))
