"""`dimwise report`"""

from __future__ import annotations

from argparse import Namespace

from dimwise.api.program import Program
from dimwise.api.reporting import conflict_page
from dimwise.cli import options as flags
from dimwise.cli.output import protect_inputs, write_text
from dimwise.cli.reporting import report
from dimwise.errors import InputError, ShapeError


def run(options: Namespace) -> int:
    protect_inputs(options)
    sizes, parts = flags.only_size_set(options), flags.sources(options.file, options)
    if len(parts) != 1:
        raise InputError(f"a page shows one program, and the file holds {len(parts)}")
    program = flags.load(*parts[0])
    try:
        analysis = flags.analyse(program, options, sizes)
    except ShapeError as conflict:
        status = report(conflict)
        write_text(options.output, _despite(conflict, program, options, bool(sizes or options.arg or options.assume)))
        return status
    write_text(options.output, analysis.report())
    return 0


def _despite(conflict: ShapeError, program: Program, options: Namespace, assumed: bool) -> str:
    """If only the given sizes are at fault, the page can still show what the program takes."""
    bare = Namespace(**vars(options) | {"arg": [], "assume": []})
    try:
        analysis = flags.analyse(program, bare, {}) if assumed else None
    except ShapeError:
        analysis = None
    return conflict_page(program, conflict, analysis)
