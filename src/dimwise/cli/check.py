"""`dimwise check`"""

from __future__ import annotations

import gc
import json
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from dimwise.cli import options as flags
from dimwise.cli.reporting import FAILURES, describe, diagnostics_of, say, told
from dimwise.diagnostics import Diagnostic
from dimwise.hosts import explain_crash
from dimwise.present.data import VERSION
from dimwise.present.verdict import outline, outline_text
from dimwise.present.wording import printable
from dimwise.rules.users.gathering import registry_for


class _Checked(NamedTuple):
    """One program at one set of sizes. `messages` are for standard error, and `functions` is empty after an error."""

    label: str
    sizes: Mapping[str, int]
    status: int
    messages: Sequence[str]
    diagnostics: Sequence[Diagnostic]
    functions: Sequence[dict[str, Any]] = ()


def run(options: Namespace) -> int:
    # A malformed flag is told once, not for each file.
    flags.shapes(options), flags.size_sets(options), registry_for(flags.rules(options))
    status, diagnostics, functions = 0, list[dict[str, Any]](), list[dict[str, Any]]()
    for checked in (checked for file in _check_all(options) for checked in file):
        status = max(status, checked.status, int(options.werror and bool(checked.diagnostics)))
        if options.json:
            sizes = {"sizes": checked.sizes} if checked.sizes else {}
            diagnostics += [diagnostic.to_dict() | sizes for diagnostic in checked.diagnostics]
            functions += [function | sizes for function in checked.functions]
            continue
        for message in checked.messages:
            say(message)
        if checked.functions:
            print(printable(f"{checked.label}: {outline_text(checked.functions)}"), flush=True)
    if options.json:
        print(json.dumps({"version": VERSION, "diagnostics": diagnostics, "checked": functions}))
    return status


def _check_all(options: Namespace) -> Iterator[list[_Checked]]:
    if len(options.files) == 1 or "-" in options.files:
        yield from map(partial(_check_file, options), options.files)
        return
    from dimwise.cli.workers import map_files

    del options.rules_read  # Functions cannot be sent to a worker, so it reads the rules again.
    yield from map_files(partial(_check_file, options), options.files, _crashed)


def _failed(error: Exception, file: str, label: str, sizes: Mapping[str, int] | None = None) -> _Checked:
    status, message = describe(error, label)
    return _Checked(label, sizes or {}, status, [message], diagnostics_of(error, "<stdin>" if file == "-" else file))


def _crashed(file: str) -> list[_Checked]:
    return [_failed(explain_crash(file, None), file, file)]


def _check_file(options: Namespace, file: str) -> list[_Checked]:
    try:
        return [found for part in flags.sources(file, options) for found in _check(options, file, *part)]
    except FAILURES as error:
        return [_failed(error, file, file)]
    finally:
        if len(options.files) > 1:
            gc.collect()


def _check(options: Namespace, file: str, source: object, name: str) -> Iterator[_Checked]:
    try:
        program = flags.load(source, name)
    except FAILURES as error:
        yield _failed(error, file, name)
        return
    sets = flags.size_sets(options)
    for sizes in sets:
        label = f"{name} at {flags.sizes_text(sizes)}" if len(sets) > 1 else name
        try:
            analysis = flags.analyse(program, options, sizes)
            analysis.check()
        except FAILURES as error:
            yield _failed(error, file, label, sizes)
            continue
        warnings = analysis.diagnostics
        functions = [outline(analysis._document, signature) for signature in analysis._signatures]
        yield _Checked(label, sizes, 0, [told(warning, label) for warning in warnings], warnings, functions)
