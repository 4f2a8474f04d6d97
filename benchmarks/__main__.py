"""Times dimwise against its peers, in whole processes and alternating pairs, and prints Markdown tables."""

from __future__ import annotations

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import shapes

HERE = Path(__file__).parent
MODELS = HERE / "models"
SIZE_SETS = [f"{b},{s}" for b in (2, 3, 8, 32) for s in (17, 100, 128, 512)]
PARTS = ("peer", "weights", "growth", "huge", "start", "shape-function", "stencil")
GROWING = (
    (shapes.call_chain, 400),
    (shapes.nests_of_five_loops, 50),
    (shapes.one_deep_nest, 40),
    (shapes.concatenations, 2000),
)


class Cost(NamedTuple):
    seconds: float
    bytes: float


def model(name: str) -> Path:
    path = MODELS / f"{name}.mlir"
    if not path.exists():
        MODELS.mkdir(exist_ok=True)
        print(f"exporting the {name} model", file=sys.stderr)
        partial = path.with_suffix(".partial")
        subprocess.run([sys.executable, "-m", "benchmarks.exports", name, partial], check=True, cwd=HERE.parent)
        partial.replace(path)
    return path


def measure(*arguments: str | Path) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, arguments))}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024)


def compare(label: str, ours: Sequence[str | Path], theirs: Sequence[str | Path], pairs: int) -> None:
    runs = [(measure(*ours), measure(*theirs)) for _ in range(pairs)]
    cells = []
    for field, unit, scale, digits in ((0, "s", 1, 2), (1, "MB", 1e6, 0)):
        cells += [f"{median(run[side][field] for run in runs) / scale:.{digits}f} {unit}" for side in (0, 1)]
        cells.append(f"**{median(a[field] / b[field] for a, b in runs):.2f}**")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def against_peer(label: str, file: Path, output: Path, pairs: int, many: bool = False) -> None:
    peer = [HERE / "peer.py", file, output]
    ours = ["-m", "dimwise", "refine", file, "--set", "b=8", "--set", "s=128", "-o", output]
    compare(f"{label}, one size set", ours, [*peer, "8,128"], pairs)
    if many:
        ours = [HERE / "subjects.py", "many_sizes", file, output, *SIZE_SETS]
        compare(f"{label}, 16 size sets", ours, [*peer, *SIZE_SETS], min(pairs, 3))


def growth(label: str, warm_up: Path, small: Path, large: Path, pairs: int) -> None:
    def cost(file: Path) -> Cost:
        command = [sys.executable, HERE / "subjects.py", "growth", warm_up, file]
        return Cost(*map(float, subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()))

    runs = [(cost(small), cost(large)) for _ in range(pairs)]
    seconds = [median(run[side].seconds for run in runs) for side in (0, 1)]
    ratios = [median(b[field] / max(a[field], 1e-9) for a, b in runs) for field in (0, 1)]
    print(
        f"| {label} | {seconds[0]:.2f} s | {seconds[1]:.2f} s | **{ratios[0]:.1f}** | **{ratios[1]:.1f}** |", flush=True
    )


def shape_function() -> None:
    import jax

    import dimwise
    from examples.models import spec, transformer, transformer_weights

    weights = transformer_weights([4] * 5, [256] * 5)
    ours = dimwise.load(model("small")).infer().shape_function()
    static = [leaf.shape for leaf in jax.tree.leaves(weights)]
    lengths = iter(range(1, 513))

    def theirs() -> None:
        # A new size each time, since JAX remembers a trace.
        tokens = spec(8, next(lengths), dtype="int32")
        jax.eval_shape(transformer, tokens, tokens, weights)

    slow = median(timeit.repeat(theirs, number=1, repeat=21))
    fast = median(timeit.repeat(lambda: ours((8, 128), (8, 128), *static), number=1000, repeat=21)) / 1000
    print(
        f"\nshape function: {fast * 1e6:.1f} us; jax.eval_shape: {slow * 1e3:.1f} ms; {slow / fast:,.0f} times faster"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run just this part; may be repeated")
    parser.add_argument("--pairs", type=int, default=5, help="alternating pairs for each figure (default 5)")
    parser.add_argument("--model", type=Path, help="a further JAX export, whose dynamic arguments are (b, s)")
    options = parser.parse_args()
    parts, pairs = options.only or PARTS, options.pairs
    # An installed package has its bytecode, as the peer does. A checkout may not.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.mlir")
        print("| Work | dimwise | peer | time ratio | dimwise | peer | memory ratio |\n" + "| --- " * 7 + "|")
        if "peer" in parts:
            against_peer("small", model("small"), output, 3 * pairs)
            against_peer("large", model("large"), output, pairs, many=True)
            against_peer("varied", model("varied"), output, pairs, many=True)
        if options.model:
            against_peer(options.model.name, options.model, output, pairs, many=True)
        if "huge" in parts:
            against_peer("huge", model("huge"), output, 1)
        if "weights" in parts:
            ours = ["-m", "dimwise", "refine", model("weights"), "--set", "b=8,s=128", "-o", output]
            bare = [HERE / "subjects.py", "load_and_save", model("weights"), output]
            compare("weights, against the bare host", ours, bare, min(pairs, 3))
        if "start" in parts:
            compare("`--help`, against bare Python", ["-m", "dimwise", "--help"], ["-c", "pass"], 3 * pairs)
        if "growth" in parts or "huge" in parts:
            print("\n| Ten times the ops | before | after | time ratio | memory ratio |\n" + "| --- " * 5 + "|")
        if "growth" in parts:
            for make, count in GROWING:
                files = [Path(scratch, f"{size}.mlir") for size in (2, count, 10 * count)]
                for file in files:
                    file.write_text(make(int(file.stem)))
                growth(f"{make.__name__.replace('_', ' ')}, {count:,} to {10 * count:,}", *files, min(pairs, 3))
        if "huge" in parts:
            growth("large to huge", model("small"), model("large"), model("huge"), min(pairs, 3))
    if "shape-function" in parts:
        shape_function()
    if "stencil" in parts:
        print(flush=True)
        subprocess.run([sys.executable, HERE / "stencil.py"], check=True)


if __name__ == "__main__":
    main()
