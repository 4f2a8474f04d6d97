"""`dimwise check`"""

from __future__ import annotations

import gc
import os
import signal
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dimwise.cli import options as flags
from dimwise.cli.reporting import FAILURES, describe, say
from dimwise.errors import InputError
from dimwise.present.wording import clipped, printable
from dimwise.rules.users.gathering import registry_for


class _Line(NamedTuple):
    """A summary for standard output has status None."""

    status: int | None
    text: str


def run(options: Namespace) -> int:
    # A malformed flag is told once, not for each file.
    flags.shapes(options), flags.size_sets(options), registry_for(flags.rules(options))
    status = 0
    for lines in _check_all(options):
        for line in lines:
            if line.status is None:
                print(line.text, flush=True)
            else:
                say(line.text)
                status = max(status, line.status)
    return status


def _check_all(options: Namespace) -> Iterator[list[_Line]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers, check = min(cores, len(options.files)), partial(_check_file, options)
    if workers == 1 or "-" in options.files:
        yield from map(check, options.files)
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    del options.rules_read  # Functions cannot be sent to a worker, so it reads the rules again.
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        yield from pool.map(check, options.files)
    except BrokenExecutor:
        raise InputError("a worker died while reading one of the files; check them one at a time to find it") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _check_file(options: Namespace, file: str) -> list[_Line]:
    try:
        return [line for source, name in flags.sources(file, options) for line in _check(options, source, name)]
    except FAILURES as error:
        return [_Line(*describe(error, file))]
    finally:
        if len(options.files) > 1:
            gc.collect()


def _check(options: Namespace, source: object, name: str) -> Iterator[_Line]:
    try:
        program = flags.load(source, name)
    except FAILURES as error:
        yield _Line(*describe(error, name))
        return
    sets = flags.size_sets(options)
    for sizes in sets:
        label = f"{name} at {flags.sizes_text(sizes)}" if len(sets) > 1 else name
        try:
            analysis = flags.analyse(program, options, sizes)
            analysis.check()
        except FAILURES as error:
            yield _Line(*describe(error, label))
            continue
        yield from (_Line(0, f"warning: {printable(label)}: {warning}") for warning in analysis.warnings)
        signatures = [line for line in str(analysis).splitlines() if line.startswith("@")]
        about = clipped(signatures[0], 200) if len(signatures) == 1 else f"{len(signatures)} functions"
        yield _Line(None, f"{printable(label)}: no conflict; {about}")
