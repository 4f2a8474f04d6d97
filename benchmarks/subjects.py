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
        Path(output).write_text(str(analysis.refine(sizes={"b": b, "s": s})))


def load_and_save(file: str, output: str) -> None:
    """The host alone."""
    from iree.compiler import ir

    with ir.Context(), Path(output).open("wb") as stream:
        ir.Module.parseFile(file).operation.print(file=stream, binary=True, assume_verified=True)


def growth(warm_up: str, file: str) -> None:
    """Prints the seconds and bytes that a file takes beyond start-up, which would flatter a small one."""
    import dimwise

    def refine(path: str) -> None:
        str(dimwise.load(Path(path)).infer().refine(args={0: (8, 128)}))

    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    refine(warm_up)
    start, before = time.process_time(), peak()
    refine(file)
    print(time.process_time() - start, peak() - before)


if __name__ == "__main__":
    {subject.__name__: subject for subject in (many_sizes, load_and_save, growth)}[sys.argv[1]](*sys.argv[2:])
