"""`dimwise check`"""

from __future__ import annotations

import gc
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dimwise.cli import options as flags
from dimwise.cli.reporting import FAILURES, describe, say
from dimwise.hosts import explain_crash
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
    if len(options.files) == 1 or "-" in options.files:
        yield from map(partial(_check_file, options), options.files)
        return
    from dimwise.cli.workers import map_files

    del options.rules_read  # Functions cannot be sent to a worker, so it reads the rules again.
    yield from map_files(partial(_check_file, options), options.files, _crashed)


def _crashed(file: str) -> list[_Line]:
    return [_Line(*describe(explain_crash(file, None)))]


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
