"""Four buckets of a language model in one file, run in IREE against eager PyTorch.

python -m benchmarks.buckets HuggingFaceTB/SmolLM2-135M-Instruct FOLDER
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from iree import runtime
from iree.compiler import compile_file

from examples.export_llm import Step, export

BUCKETS = {"prefill": (1, 8, 0), "decode": (1, 1, 8), "prefill_4": (4, 32, 0), "decode_4": (4, 1, 32)}
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-const-eval=false",
    "--iree-opt-const-expr-hoisting=false",
]


def main(name: str, folder: Path) -> None:
    step, source, compiled = Step(name), folder / "model.mlir", folder / "four.vmfb"
    if not source.exists():
        export(step, source)
    past = step.example(1, 1, 1)[2]
    shapes = ["0=b,s", "1=b,p+s", f"2-{len(past) + 1}=b,_,p,_"]
    buckets = [f"--bucket={bucket}:b={b},s={s},p={p}" for bucket, (b, s, p) in BUCKETS.items()]
    for output, flags in (("one", ["--set=b=1,s=1,p=8"]), ("four", buckets)):
        target = folder / f"{output}.mlirbc"
        command = ["refine", source, *(f"--arg={shape}" for shape in shapes), *flags, "-o", target]
        subprocess.run([sys.executable, "-m", "dimwise", *command], check=True)
        print(f"{output}: {target.stat().st_size:,} bytes", flush=True)
    compile_file(str(folder / "four.mlirbc"), output_file=str(compiled), extra_args=IREE_FLAGS)
    print(f"compiled: {compiled.stat().st_size:,} bytes", flush=True)
    module = runtime.load_vm_flatbuffer_file(str(compiled), driver="local-sync")
    torch.manual_seed(0)
    for bucket, (b, s, p) in BUCKETS.items():
        ids, mask, empty = step.example(b, s, p)
        ids.random_(step.model.config.vocab_size)
        if not p:
            ours, theirs = [tensor.numpy() for tensor in empty], empty
        logits, *ours = (result.to_host() for result in module[bucket](ids.numpy(), mask.numpy(), *ours))
        with torch.no_grad():
            expected, *theirs = step(ids, mask, theirs)
        error, same = np.abs(logits - expected.numpy()).max(), (logits.argmax(-1) == expected.numpy().argmax(-1)).all()
        print(f"{bucket}: logits up to {expected.abs().max():.1f} differ by at most {error:.1e}; same tokens: {same}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
