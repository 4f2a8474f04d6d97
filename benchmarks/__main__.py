"""Times dimwise against its peers, in whole processes and alternating pairs, and prints Markdown tables."""

from __future__ import annotations

import argparse
import compileall
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median

from benchmarks import shapes, torch_exports
from benchmarks.timing import Command, Timer, heading, row

HERE = Path(__file__).parent
MODELS, SUBJECTS = HERE / "models", HERE / "subjects.py"
BATCHES, LENGTHS = "2,3,8,32", "17,100,128,512"
SIZE_SETS = [f"{b},{s}" for b in BATCHES.split(",") for s in LENGTHS.split(",")]
PARTS = ("peer", "torch", "weights", "huge", "start", "memory", "growth", "cliffs", "onnx", "shape-function", "stencil")
GROWING = {
    "growth": (
        ("refine", shapes.call_chain, 400),
        ("refine", shapes.nests_of_five_loops, 50),
        ("refine", shapes.one_deep_nest, 40),
        ("refine", shapes.lowered_loops, 50),
        ("refine", shapes.concatenations, 2000),
    ),
    "cliffs": (
        ("infer", shapes.broadcasts, 20),
        ("simplify", shapes.guarded_broadcasts, 10),
        ("infer", shapes.exclusions, 100),
    ),
}


def model(name: str) -> Path:
    path = MODELS / f"{name}.mlir"
    if not path.exists():
        MODELS.mkdir(exist_ok=True)
        print(f"exporting the {name} model", file=sys.stderr)
        partial = path.with_suffix(".partial")
        exporter = "benchmarks.torch_exports" if name in torch_exports.MODELS else "benchmarks.exports"
        subprocess.run([sys.executable, "-m", exporter, name, partial], check=True, cwd=HERE.parent)
        partial.replace(path)
    return path


def refine(file: Path, output: Path, *flags: str) -> Command:
    return ["-m", "dimwise", "refine", file, *(flags or ("--set", "b=8,s=128")), "-o", output]


def against_stablehlo(timer: Timer, label: str, file: Path, output: Path, many: bool, pairs: int | None = None) -> None:
    peer: Command = [HERE / "peer.py", file, output]
    timer.compare(f"{label}, one size set", refine(file, output), [*peer, "8,128"], pairs)
    if many:
        command = refine(file, output.with_name("{b}_{s}.mlir"), f"--set=b={BATCHES}", f"--set=s={LENGTHS}")
        library: Command = [SUBJECTS, "many_sizes", file, output, *SIZE_SETS]
        timer.compare_each(
            {f"{label}, 16 size sets": command, f"{label}, 16 size sets from Python": library}, [*peer, *SIZE_SETS]
        )


def against_torch_mlir(timer: Timer, label: str, file: Path, output: Path, shapes_given: list[str]) -> None:
    ours = refine(file, output, *(f"--arg={shape}" for shape in shapes_given))
    timer.measure(ours)
    types = subprocess.run([sys.executable, SUBJECTS, "argument_types", output], check=True, capture_output=True)
    timer.compare(
        f"{label}, one size set", ours, [HERE / "torch_peer.py", file, output, *types.stdout.decode().split()]
    )


def with_weights(timer: Timer, output: Path) -> None:
    bare: Command = [SUBJECTS, "load_and_save", model("weights"), output]
    timer.compare("500 MB of inline weights, against the bare host", refine(model("weights"), output), bare)
    for name, target in (("text", output), ("bytecode", output.with_suffix(".mlirbc"))):
        sizes: Command = [SUBJECTS, "many_sizes", model("torch-weights"), target]
        timer.compare(
            f"torch with weights to {name}, 8 size sets against one", [*sizes, *SIZE_SETS[8:]], [*sizes, "8,128"]
        )
    command = refine(model("torch-weights"), output.with_name("{b}_{s}.mlir"), "--arg=0=b,s")
    many, one = [*command, "--set=b=8,32", f"--set=s={LENGTHS}"], [*command, "--set=b=8,s=128"]
    timer.compare("the same to text, by command", many, one)


def memory(timer: Timer, output: Path) -> None:
    heading("A 500 MB export with resources", "time", "peak memory", "over the file's size")
    for source in ("bytecode", "text"):
        file = model(f"resources-{source}")
        for target in ("bytecode", "portable"):
            seconds, peak = timer.measure(refine(file, output, "--arg=0=8,128,1024", f"--format={target}"))
            row(
                f"{source} to {target}",
                f"{seconds:.2f} s",
                f"{peak / 1e6:.0f} MB",
                f"**{peak / file.stat().st_size:.2f}**",
            )


def growth(timer: Timer, part: str, scratch: Path) -> None:
    for command, make, count in GROWING[part]:
        warm_up, *files = [scratch / f"{size}.mlir" for size in (2, count, 10 * count)]
        for file in (warm_up, *files):
            file.write_text(make(int(file.stem)))
        label = f"`{command}` on {make.__name__.replace('_', ' ')}, {count:,} to {10 * count:,}"
        timer.growth(label, *([SUBJECTS, "growth", command, warm_up, file] for file in files))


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
    parser.add_argument("--only", action="append", choices=[*PARTS, "given"], help="run this part; may be repeated")
    parser.add_argument("--pairs", type=int, default=3, help="alternating pairs for each figure (default 3)")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not the time that passes")
    parser.add_argument("--model", type=Path, help="a further JAX export, whose dynamic arguments are (b, s)")
    parser.add_argument("--torch-model", type=Path, help="a further model in the torch dialect")
    parser.add_argument("--arg", action="append", default=[], help="a shape for that model, as `dimwise` takes it")
    options = parser.parse_args()
    parts, timer = options.only or PARTS, Timer(options.pairs, options.cpu)
    # An installed package has its bytecode, as the peer does. A checkout may not.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.mlir")
        heading("Work", "dimwise", "peer", "time ratio", "dimwise", "peer", "memory ratio")
        if "peer" in parts:
            against_stablehlo(timer, "small", model("small"), output, many=False, pairs=3 * timer.pairs)
            against_stablehlo(timer, "large", model("large"), output, many=True)
            against_stablehlo(timer, "varied", model("varied"), output, many=True)
        if options.model:
            against_stablehlo(timer, options.model.name, options.model, output, many=True)
        if "huge" in parts:
            against_stablehlo(timer, "huge", model("huge"), output, many=False, pairs=1)
        if "torch" in parts:
            against_torch_mlir(timer, "torch", model("torch"), output, ["0=8,128"])
        if options.torch_model:
            against_torch_mlir(timer, options.torch_model.name, options.torch_model, output, options.arg)
        if "weights" in parts:
            with_weights(timer, output)
        if "start" in parts:
            timer.compare("`--help`, against bare Python", ["-m", "dimwise", "--help"], ["-c", "pass"], 3 * timer.pairs)
        if "memory" in parts:
            memory(timer, output)
        if not {*GROWING, "huge"}.isdisjoint(parts):
            heading("Ten times the work", "before", "after", "time ratio", "memory after")
        for part in filter(GROWING.__contains__, parts):
            growth(timer, part, Path(scratch))
        if "huge" in parts:
            command: Command = [SUBJECTS, "growth", "refine", model("small")]
            timer.growth("`refine`, large to huge", [*command, model("large")], [*command, model("huge")])
    if "shape-function" in parts:
        shape_function()
    for part, module in (("onnx", "onnx_shapes"), ("stencil", "stencil")):
        if part in parts:
            print(flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True, cwd=HERE.parent)


if __name__ == "__main__":
    main()
