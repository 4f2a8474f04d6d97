"""What is timed besides the command line and the peer. Run as `subjects.py NAME ARGUMENT...`."""

import resource
import sys
import time
from pathlib import Path


def many_sizes(file: str, output: str, *size_sets: str) -> None:
    import dimwise

    analysis = dimwise.load(Path(file)).infer()
    for sizes in size_sets:
        b, s = map(int, sizes.split(","))
        analysis.refine(args={0: (b, s)}).save(output, "bytecode" if output.endswith(".mlirbc") else "text")


def argument_types(file: str) -> None:
    """Prints those of `main`, one to a line."""
    from iree.compiler import ir

    with ir.Context():
        entry = next(
            op for op in ir.Module.parseFile(file).body.operations if op.attributes["sym_name"].value == "main"
        )
        print(*entry.attributes["function_type"].value.inputs, sep="\n")


def load_and_save(file: str, output: str) -> None:
    """The host alone."""
    from iree.compiler import ir

    with ir.Context(), Path(output).open("wb") as stream:
        ir.Module.parseFile(file).operation.print(file=stream, binary=True, assume_verified=True)


def growth(command: str, warm_up: str, file: str) -> None:
    """Prints the seconds and bytes that a file takes beyond start-up, which would flatter a small one."""
    import dimwise

    def run(path: str) -> None:
        analysis = dimwise.load(Path(path)).infer()
        if command == "refine":
            str(analysis.refine(args={0: (8, 128)}))
        else:
            str(analysis.simplify() if command == "simplify" else analysis)

    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    run(warm_up)
    start, before = time.process_time(), peak()
    run(file)
    print(time.process_time() - start, peak() - before)


if __name__ == "__main__":
    subjects = {subject.__name__: subject for subject in (many_sizes, argument_types, load_and_save, growth)}
    subjects[sys.argv[1]](*sys.argv[2:])
