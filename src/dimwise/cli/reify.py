"""`dimwise reify`"""

from __future__ import annotations

from argparse import Namespace

from dimwise.cli import options as flags
from dimwise.cli.output import protect_inputs, write_programs, write_text
from dimwise.errors import InputError


def run(options: Namespace) -> int:
    sizes, parts = flags.only_size_set(options), flags.sources(options.file, options)
    to = options.to or ("python" if (options.output or "").endswith(".py") else "mlir")
    protect_inputs(options, writes_program=to == "mlir")
    if to == "python" and (options.format or len(parts) > 1):
        raise InputError("--format and split files apply to MLIR output, not to Python")
    analyses = [flags.analyse(flags.load(*part), options, sizes) for part in parts]
    if to == "python":
        write_text(options.output, "".join(a.reify("python", options.upper_bounds) for a in analyses))
    else:
        write_programs(options.output, [a.reify("mlir", options.upper_bounds) for a in analyses], options)
    return 0
