"""`python -m fuzz`: examines random programs, prints the figures, and saves each kind of fault as a small program."""

from __future__ import annotations

import argparse
import importlib
import itertools
import multiprocessing
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

from fuzz.campaign import STEPS, Verdict
from fuzz.generator import FAMILIES
from fuzz.oracle import Tally

_BATCH = 200
_NAMED_ONLY = {"torch": "fuzz.pytorch.campaign", "onnx": "fuzz.onnx.campaign"}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description="Hunt for wrong answers in random programs.")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--programs", type=int, default=1000, metavar="N", help="how many (default: 1000)")
    extent.add_argument("--seconds", type=float, metavar="T", help="stop after this long instead")
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the next has the next (default: 0)")
    parser.add_argument("--steps", type=int, default=STEPS, help=f"most groups of ops in a program (default: {STEPS})")
    parser.add_argument(
        "--family",
        choices=[*FAMILIES, *_NAMED_ONLY],
        help="only programs of this kind (default: each in turn but torch and onnx)",
    )
    parser.add_argument("--jobs", type=int, default=1, help="processes (default: 1)")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="faults of each kind to save (default: 1)")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where to (default: build/fuzz)")
    options = parser.parse_args()
    if options.steps < 2 or options.jobs < 1:
        parser.error("--steps must be at least 2, and --jobs at least 1")
    return options


def _campaign(options: argparse.Namespace) -> ModuleType:
    return importlib.import_module(_NAMED_ONLY.get(options.family, "fuzz.campaign"))


def _verdicts(options: argparse.Namespace) -> Iterator[Verdict]:
    seeds = itertools.islice(itertools.count(options.seed), None if options.seconds else max(options.programs, 0))
    work = partial(_campaign(options).judge, steps=options.steps, family=options.family)
    if options.jobs == 1:
        yield from map(work, seeds)
        return
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        while batch := list(itertools.islice(seeds, _BATCH)):
            yield from pool.imap(work, batch)


def _share(tally: Tally, part: str, whole: str) -> str:
    return f"{tally[part]:,} of {tally[whole]:,} ({tally[part] / max(tally[whole], 1):.1%})"


def _summary(tally: Tally) -> str:
    rows = {
        "programs": f"{tally['programs']:,}, with {tally['ops']:,} ops",
        "  that some input ran in": f"{tally['programs that ran']:,}",
        "  in conflict for every input": f"{tally['conflicts']:,}",
        "sizes in closed form": _share(tally, "closed sizes", "sizes"),
        "  in programs without loops": _share(tally, "closed sizes without loops", "sizes without loops"),
        "legal runs compared": f"{tally['legal runs']:,}; no verdict on {tally['runs without a verdict']:,} more",
        "illegal runs refused": _share(tally, "illegal runs refused", "illegal runs"),
        "runs of rewritten programs": f"{tally['rewritten runs']:,}",
        "calls of shape functions": f"{tally['reified runs']:,}",
        "same text when shuffled": _share(tally, "shuffled to the letter", "shuffled"),
    }
    return "\n".join(f"{name:31}{figure}" for name, figure in rows.items())


def main() -> int:
    options, start = _options(), time.monotonic()
    tally, faults = Tally(), Tally()
    try:
        for seed, counts, fault in _verdicts(options):
            tally += counts
            if fault is not None:
                faults[fault.kind] += 1
                print(f"seed {seed}: {fault.kind}", flush=True)
                if faults[fault.kind] <= options.shrink:
                    options.out.mkdir(parents=True, exist_ok=True)
                    path = options.out / f"{seed}.{'onnxtxt' if options.family == 'onnx' else 'mlir'}"
                    path.write_text(
                        _campaign(options).report(seed, fault, options.steps, options.family), encoding="utf-8"
                    )
                    print(f"  shrunk to {path}", flush=True)
            if options.seconds and time.monotonic() - start > options.seconds:
                break
    except KeyboardInterrupt:
        print("interrupted")
    print(_summary(tally))
    print(f"{'faults':31}{faults.total()}, in {time.monotonic() - start:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
