"""Takes pretrained models from `torch.export` to a static program, runs that in IREE, and compares it with eager
PyTorch. It needs `transformers`, and downloads the models."""

import argparse
import io

import numpy as np
import torch
import transformers
from iree import runtime
from iree.compiler import compile_str

import dimwise

IREE_FLAGS = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu"


class Positional(torch.nn.Module):
    """Takes these keyword arguments of a model in order, and gives its first result."""

    def __init__(self, model, *names, **fixed):
        super().__init__()
        self.model, self.names, self.fixed = model, names, fixed

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.fixed)[0]


def tokens(batch, length):
    return torch.randint(100, 2000, (batch, length))


def text(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, -2:] = 0
    return tokens(batch, length), mask


# Each gives a model, its inputs for the export, and inputs of other sizes. The axes that differ are free.


def encoder():
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return Positional(model, "input_ids", "attention_mask"), text(2, 9), text(3, 12)


def images():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return Positional(model, "pixel_values"), (torch.randn(2, 3, 96, 128),), (torch.randn(1, 3, 70, 81),)


def decoder():
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").decoder
    example, other = (tokens(2, 9), torch.randn(2, 11, 384)), (tokens(1, 5), torch.randn(1, 20, 384))
    return Positional(model, "input_ids", "encoder_hidden_states", use_cache=False), example, other


def run_in_iree(program, inputs):
    program.write(stream := io.BytesIO(), "bytecode")
    binary = compile_str(stream.getvalue(), extra_args=[*IREE_FLAGS.split(), "--iree-llvmcpu-target-cpu=host"])
    context = runtime.SystemContext(config=runtime.Config("local-sync"))
    context.add_vm_module(module := runtime.VmModule.copy_buffer(context.instance, binary))
    return np.asarray(context.modules[module.name].main(*(x.numpy() for x in inputs))).copy()


def main():
    models = {make.__name__: make for make in (encoder, images, decoder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=models, action="append", help="default: all")
    for name in parser.parse_args().model or models:
        torch.manual_seed(0)
        model, example, other = models[name]()
        free = tuple(
            {axis: torch.export.Dim.AUTO for axis in range(x.dim()) if x.shape[axis] != y.shape[axis]}
            for x, y in zip(example, other, strict=True)
        )
        analysis = dimwise.load(torch.export.export(model.eval(), example, dynamic_shapes=(free,))).infer()
        static = analysis.refine(args={position: tuple(x.shape) for position, x in enumerate(other)})
        found, expected = run_in_iree(static, other), model(*other).detach().numpy()
        np.testing.assert_allclose(found, expected, atol=1e-3, strict=True)
        print(f"{name}: {analysis}\n  largest difference from eager PyTorch: {np.abs(found - expected).max():.1e}")


if __name__ == "__main__":
    main()
