"""`dimwise simplify`"""

from __future__ import annotations

from argparse import Namespace

from dimwise.cli import options as flags
from dimwise.cli.output import protect_inputs, write_programs
from dimwise.cli.reporting import say


def run(options: Namespace) -> int:
    protect_inputs(options, writes_program=True)
    sizes, parts = flags.only_size_set(options), flags.sources(options.file, options)
    programs = [flags.analyse(flags.load(*part), options, sizes).simplify(explain=options.explain) for part in parts]
    write_programs(options.output, programs, options)
    for (_, name), program in zip(parts, programs, strict=True):
        for note in program.notes:
            say(f"{name}: {note}" if len(parts) > 1 else note)
    return 0
