"""`dimwise refine`"""

from __future__ import annotations

import re
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence

from dimwise.api import refining  # noqa: F401  # Now is the time, while a helper may be parsing the file.
from dimwise.api.analysis import Analysis
from dimwise.api.program import Program
from dimwise.cli import options as flags
from dimwise.cli.output import messages, output_format, protect_inputs, write_programs
from dimwise.cli.progress import progress
from dimwise.cli.reporting import describe, say
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import TEXT_FORMATS

_FIELD = re.compile(r"\{(\w+)\}")
_WORTH_WORKERS = 1.0  # seconds of work; starting them takes about a twentieth of that
_Outcome = tuple[int, list[str]]  # an exit status, and messages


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
            for program in loaded if len(sets) > 1 else ():
                program._document.expect_many_writes()
            show(0, "analysing")
            analyses = [flags.analyse(program, options, {}) for program in loaded]

            def refine(job: int) -> _Outcome:
                return _refine(analyses, sets[job], targets[job], options, labelled=len(sets) > 1)

            show(0, f"refining {flags.sizes_text(sets[0])}")
            in_parallel = not any(_holds_all_weights(program, options) for program in loaded)
            for done, (own_status, said) in enumerate(_outcomes(refine, len(sets), in_parallel), start=1):
                status = max(status, own_status)
                told |= dict.fromkeys(said)
                show(done, f"refining {flags.sizes_text(sets[done])}" if done < len(sets) else "")
    finally:
        for message in told:
            say(message)
    return status


def _holds_all_weights(program: Program, options: Namespace) -> bool:
    """Whether each worker might need its own copy of them. MLIR's text takes them one at a time."""
    is_mlir_text = (
        program._document.format != "onnx" and output_format(options.output, program, options) in TEXT_FORMATS
    )
    return program._document.has_weights and not is_mlir_text


def _outcomes(refine: Callable[[int], _Outcome], count: int, in_parallel: bool) -> Iterator[_Outcome]:
    """The first set of sizes is refined alone, as it works out much that the others use again."""
    start = time.process_time()
    yield refine(0)
    if in_parallel and count > 2 and (time.process_time() - start) * count > _WORTH_WORKERS:
        from dimwise.cli.workers import map_forked

        yield from map_forked(refine, range(1, count))
    else:
        yield from map(refine, range(1, count))


def _refine(
    analyses: Sequence[Analysis], sizes: Mapping[str, int], target: str | None, options: Namespace, labelled: bool
) -> _Outcome:
    try:
        programs = [analysis.refine(sizes=sizes, emit_assumptions=options.emit_assumptions) for analysis in analyses]
    except ShapeError as error:
        status, message = describe(error, f"at {flags.sizes_text(sizes)}" if labelled else "")
        return status, [message]
    write_programs(target, programs, options)
    return 0, [message for program in programs for message in messages(program)]


def _target(pattern: str | None, sizes: Mapping[str, int]) -> str | None:
    def fill(field: re.Match[str]) -> str:
        if field[1] not in sizes:
            raise InputError(f"-o has {field[0]}, but --set gives no {field[1]}")
        return str(sizes[field[1]])

    return _FIELD.sub(fill, pattern) if pattern is not None and sizes else pattern
