"""`dimwise refine`"""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence

from dimwise.cli import options as flags
from dimwise.cli.output import protect_inputs, write_programs
from dimwise.cli.reporting import describe, say
from dimwise.errors import InputError, ShapeError

_FIELD = re.compile(r"\{(\w+)\}")


def run(options: Namespace) -> int:
    protect_inputs(options, writes_program=True)
    sets = flags.size_sets(options)
    targets = [_target(options.output, sizes) for sizes in sets]
    if len(set(targets)) < len(sets):
        varying = [name for name in sets[0] if any(sizes[name] != sets[0][name] for sizes in sets)]
        pattern = "_".join(["model", *(f"{{{name}}}" for name in varying)])
        raise InputError(f"each set of sizes needs a file of its own, as with -o '{pattern}.mlir'")
    analyses = [flags.analyse(flags.load(*part), options, {}) for part in flags.sources(options.file, options)]
    messages: dict[str, None] = {}
    status = 0
    try:
        for sizes, target in _progress(list(zip(sets, targets, strict=True))):
            try:
                programs = [analysis.refine(sizes=sizes) for analysis in analyses]
            except ShapeError as error:
                status, message = describe(error, f"at {flags.sizes_text(sizes)}" if len(sets) > 1 else "")
                messages[message] = None
                continue
            write_programs(target, programs, options)
            messages.update({f"note: {note}": None for program in programs for note in program.notes})
    finally:
        for message in messages:
            say(message)
    return status


def _target(pattern: str | None, sizes: Mapping[str, int]) -> str | None:
    def fill(field: re.Match[str]) -> str:
        if field[1] not in sizes:
            raise InputError(f"-o has {field[0]}, but --set gives no {field[1]}")
        return str(sizes[field[1]])

    return _FIELD.sub(fill, pattern) if pattern is not None and sizes else pattern


def _progress(jobs: Sequence[tuple[dict[str, int], str | None]]) -> Iterable[tuple[dict[str, int], str | None]]:
    if len(jobs) == 1 or not sys.stderr.isatty():
        return jobs
    from tqdm import tqdm

    return tqdm(jobs, unit="file", leave=False)
