"""Writing results to standard output or, whole or not at all, to a file."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO

from dimwise import hosts
from dimwise.api.program import Program
from dimwise.errors import InputError

SEPARATOR = "// -----\n"
_FORMATS = {".mlirbc": "bytecode", ".jaxexport": "jaxexport", ".onnx": "onnx"}


def _deliver(target: str | None, write: Callable[[BinaryIO], object]) -> None:
    if target is None or target == "-":
        sys.stdout.flush()
        write(sys.stdout.buffer)
    else:
        hosts.replace_file(target, write)


def protect_inputs(options: Namespace, writes_program: bool = False) -> None:
    """Refuses an `-o` that names an input, however it is spelt or linked. Only a program may replace the program."""
    if options.output in (None, "-") or not os.path.isfile(options.output):
        return
    for name in [*options.rules, *options.flags, *([] if writes_program else [options.file])]:
        with suppress(OSError):
            if os.path.samestat(os.stat(0 if name == "-" else name), os.stat(options.output)):
                raise InputError(f"-o {options.output} would replace an input with something else; name another file")


def write_text(target: str | None, text: str) -> None:
    _deliver(target, lambda stream: stream.write(text.encode(errors="backslashreplace")))


def output_format(target: str | None, program: Program, options: Namespace) -> str:
    return options.format or _FORMATS.get(os.path.splitext(target or "")[1], program._document.default_format)


def write_programs(target: str | None, programs: Sequence[Program], options: Namespace) -> None:
    format = output_format(target, programs[0], options)
    if format not in hosts.TEXT_FORMATS and len(programs) > 1:
        raise InputError("the parts of a split file can only be written as text")
    if format not in hosts.TEXT_FORMATS and target in (None, "-") and sys.stdout.isatty():
        raise InputError(f"{format} output is binary; give -o or a pipe")

    if len(programs) == 1 and target is not None and target != "-":
        return programs[0].save(target, format)

    def write(stream: BinaryIO) -> None:
        for index, program in enumerate(programs):
            stream.write(SEPARATOR.encode() if index else b"")
            program.write(stream, format)

    return _deliver(target, write)


def messages(program: Program) -> Iterator[str]:
    yield from (f"warning: {warning}" for warning in program.warnings)
    yield from (f"note: {note}" for note in program.notes)
