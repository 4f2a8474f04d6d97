"""`dimwise refine`"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping

from dimwise.cli import options as flags
from dimwise.cli.output import messages, protect_inputs, write_programs
from dimwise.cli.progress import progress
from dimwise.cli.reporting import describe, say
from dimwise.errors import InputError, ShapeError

_FIELD = re.compile(r"\{(\w+)\}")


def run(options: Namespace) -> int:
    protect_inputs(options, writes_program=True)
    if options.bucket:
        from dimwise.cli import buckets

        return buckets.run(options)
    sets = flags.size_sets(options)
    targets = [_target(options.output, sizes) for sizes in sets]
    if len(set(targets)) < len(sets):
        varying = [name for name in sets[0] if any(sizes[name] != sets[0][name] for sizes in sets)]
        pattern = "_".join(["model", *(f"{{{name}}}" for name in varying)])
        raise InputError(f"each set of sizes needs a file of its own, as with -o '{pattern}.mlir'")
    told: dict[str, None] = {}
    status = 0
    try:
        with progress(len(sets)) as show:
            show(0, "reading")
            loaded = [flags.load(*part) for part in flags.sources(options.file, options)]
            show(0, "analysing")
            analyses = [flags.analyse(program, options, {}) for program in loaded]
            for done, (sizes, target) in enumerate(zip(sets, targets, strict=True)):
                show(done, f"refining {flags.sizes_text(sizes)}")
                try:
                    programs = [
                        analysis.refine(sizes=sizes, emit_assumptions=options.emit_assumptions) for analysis in analyses
                    ]
                except ShapeError as error:
                    status, message = describe(error, f"at {flags.sizes_text(sizes)}" if len(sets) > 1 else "")
                    told[message] = None
                    continue
                show(done, "writing")
                write_programs(target, programs, options)
                told |= {message: None for program in programs for message in messages(program)}
    finally:
        for message in told:
            say(message)
    return status


def _target(pattern: str | None, sizes: Mapping[str, int]) -> str | None:
    def fill(field: re.Match[str]) -> str:
        if field[1] not in sizes:
            raise InputError(f"-o has {field[0]}, but --set gives no {field[1]}")
        return str(sizes[field[1]])

    return _FIELD.sub(fill, pattern) if pattern is not None and sizes else pattern
