"""Exports a Hugging Face language model to linalg, with a cache and free sizes. Needs transformers and torch-mlir.

python examples/export_llm.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2.mlir
"""

import sys

import torch
from torch_mlir import fx
from torch_mlir.compiler_utils import OutputType, lower_mlir_module, run_pipeline_with_repro_report
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):
    """Takes new tokens, a mask over all tokens, and each layer's keys and values. Gives logits and the longer cache."""

    def __init__(self, name):
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager").eval()
        # torch-mlir finds only the buffers that are in the state dictionary.
        for module in self.model.modules():
            for key, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(key, buffer, persistent=True)

    def forward(self, input_ids, attention_mask, past):
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        logits = self.model(input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    def example(self, b, s, p):
        config = self.model.config
        past = [
            torch.zeros(b, config.num_key_value_heads, p, config.head_dim) for _ in range(2 * config.num_hidden_layers)
        ]
        return torch.ones(b, s, dtype=torch.long), torch.ones(b, p + s, dtype=torch.long), past


def export(step, path):
    example, free = step.example(2, 5, 7), torch.export.Dim.AUTO
    shapes = {0: free, 1: free}, {0: free, 1: free}, [{0: free, 2: free}] * len(example[2])
    with torch.no_grad():
        program = torch.export.export(step, example, dynamic_shapes=shapes)
    module = fx.export_and_import(program, output_type="torch")
    passes = "builtin.module(func.func(torch-scalarize-shapes,canonicalize,cse))"
    run_pipeline_with_repro_report(module, passes, "Scalarizing shapes")
    with open(path, "wb") as file:
        lower_mlir_module(False, OutputType.LINALG_ON_TENSORS, module).operation.print(file=file, binary=True)


if __name__ == "__main__":
    export(Step(sys.argv[1]), sys.argv[2])
