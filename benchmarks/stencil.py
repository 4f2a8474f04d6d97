"""Times the pass `dimwise-infer` against xDSL's `shape-inference`: CPU time of the pass alone, in one process.

python -m benchmarks.stencil [--stages 500] [--largest 5000]
"""

from __future__ import annotations

import argparse
import gc
import time
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.transforms.shape_inference import ShapeInferencePass

from dimwise.xdsl import InferPass

TEMP = "!stencil.temp<?x?xf64>"
KINDS = {
    "chain": "each stage reads the one before it",
    "independent": "each stage reads the input and is stored",
}


def pipeline(kind: str, stages: int) -> str:
    """xDSL goes over the whole module once for each stage of a chain, so independent stages are its best case."""
    field = f"!stencil.field<[-{stages},64]x[0,{64 + stages}]xf64>"
    lines = [f"func.func @main(%in: {field}, %out: {field}) {{", f"%t0 = stencil.load %in : {field} -> {TEMP}"]
    for stage in range(1, stages + 1):
        source = stage - 1 if kind == "chain" else 0
        lines += [
            f"%t{stage} = stencil.apply(%x = %t{source} : {TEMP}) -> ({TEMP}) {{",
            f"%west = stencil.access %x[-1, 0] : {TEMP}",
            f"%north = stencil.access %x[0, 1] : {TEMP}",
            "%sum = arith.addf %west, %north : f64",
            "stencil.return %sum : f64",
            "}",
        ]
        if kind != "chain" or stage == stages:
            lines.append(f"stencil.store %t{stage} to %out(<[0, 0], [64, 64]>) : {TEMP} to {field}")
    return "\n".join([*lines, "func.return", "}"])


def timed(module_pass: ModulePass, kind: str, stages: int, repeats: int) -> tuple[float, ModuleOp]:
    """The least time, and the result."""
    context = Context()
    for name, dialect in get_all_dialects().items():
        context.register_dialect(name, dialect)
    parsed, times = Parser(context, pipeline(kind, stages)).parse_module(), []
    for _ in range(repeats):
        module = parsed.clone()
        gc.collect()
        start = time.process_time()
        module_pass.apply(context, module)
        times.append(time.process_time() - start)
    return min(times), module


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", type=int, default=500, help="for the comparison; xDSL takes minutes at 500")
    parser.add_argument("--largest", type=int, default=5000, help="for the growth of dimwise alone")
    options = parser.parse_args(arguments)
    for module_pass in (InferPass(), ShapeInferencePass()):
        timed(module_pass, "chain", 2, 1)  # Imports are not pass time.

    print(f"| {options.stages} stages | shape-inference | dimwise-infer | Ratio |\n| --- | --- | --- | --- |")
    for kind, about in KINDS.items():
        ours, result = timed(InferPass(), kind, options.stages, 3)
        theirs, expected = timed(ShapeInferencePass(), kind, options.stages, 1 if kind == "chain" else 3)
        if str(result) != str(expected):
            raise SystemExit(f"the two passes disagree where {about}")
        print(f"| {about} | {theirs:.2f} s | {ours:.3f} s | {theirs / ours:.1f} |", flush=True)

    print("\n| Stages in a chain | dimwise-infer | For each stage | Against the first row |\n| --- | --- | --- | --- |")
    first = None
    for stages in (max(1, options.largest * tenths // 10) for tenths in (1, 2, 5, 10)):
        seconds = timed(InferPass(), "chain", stages, 3)[0]
        first = first or seconds / stages
        print(f"| {stages:,} | {seconds:.3f} s | {1e6 * seconds / stages:.0f} us | {seconds / stages / first:.2f} |")


if __name__ == "__main__":
    main()
