"""Runs whole processes in alternating pairs, and prints rows of Markdown tables."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]  # the arguments of Python


class Cost(NamedTuple):
    seconds: float
    bytes: float


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n| --- |{' ---: |' * (len(columns) - 1)}", flush=True)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


@dataclass
class Timer:
    """With `cpu`, a process's seconds are those that it used, which a busy machine disturbs less."""

    pairs: int
    cpu: bool

    def measure(self, command: Command) -> Cost:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        seconds = usage.ru_utime + usage.ru_stime if self.cpu else time.perf_counter() - start
        return Cost(seconds, usage.ru_maxrss * 1024)

    def compare(self, label: str, ours: Command, theirs: Command, pairs: int | None = None) -> None:
        self.compare_each({label: ours}, theirs, pairs)

    def compare_each(self, ours: Mapping[str, Command], theirs: Command, pairs: int | None = None) -> None:
        """A row for each label. They share the runs of the peer."""
        rounds = [[*map(self.measure, [*ours.values(), theirs])] for _ in range(pairs or self.pairs)]
        for index, label in enumerate(ours):
            runs, cells = [(costs[index], costs[-1]) for costs in rounds], []
            for field, unit, scale, digits in ((0, "s", 1, 2), (1, "MB", 1e6, 0)):
                cells += [f"{median(run[side][field] for run in runs) / scale:.{digits}f} {unit}" for side in (0, 1)]
                cells.append(f"**{median(a[field] / b[field] for a, b in runs):.2f}**")
            row(label, *cells)

    def growth(self, label: str, small: Command, large: Command) -> None:
        """Each command prints its own cost."""

        def cost(command: Command) -> Cost:
            done = subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True)
            return Cost(*map(float, done.stdout.split()))

        runs = [(cost(small), cost(large)) for _ in range(self.pairs)]
        seconds = [f"{median(run[side].seconds for run in runs):.2f} s" for side in (0, 1)]
        row(
            label,
            *seconds,
            f"**{median(b.seconds / a.seconds for a, b in runs):.1f}**",
            f"{runs[0][1].bytes / 1e6:.0f} MB",
        )
