"""Messages on standard error."""

from __future__ import annotations

import gc
import os
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from dimwise.errors import Error, ShapeError

if TYPE_CHECKING:
    from dimwise.diagnostics import Diagnostic

# With DIMWISE_DEBUG set, a fault in dimwise itself shows its traceback, and a crash is left for a debugger.
DEBUG = bool(os.environ.get("DIMWISE_DEBUG"))
FAILURES: tuple[type[Exception], ...] = (Error, OSError) if DEBUG else (Exception,)


def describe(error: Exception, where: str = "") -> tuple[int, str]:
    """The exit status and the message."""
    if isinstance(error, ShapeError):
        return 1, "\n".join(told(diagnostic, where) for diagnostic in error.diagnostics)
    text = _text(error)  # First, since it makes room for an import where memory ran out.
    from dimwise.diagnostics import Diagnostic

    return 2, told(Diagnostic("error", "input", text), where)


def told(diagnostic: Diagnostic, where: str = "") -> str:
    """For a terminal. `where` names the input, and perhaps a part of it or a set of sizes."""
    from dimwise.ir.syntax import as_name
    from dimwise.present.wording import printable

    if diagnostic.line is not None:
        prefixes = [diagnostic.place, re.sub(r"^(:[0-9]+)? ?", "", where.removeprefix(diagnostic.file or ""))]
    else:
        prefixes = [where] if where not in diagnostic.message.partition("\n")[0] else []
    start = ": ".join([diagnostic.severity, *filter(None, prefixes)])
    return printable(f"{as_name(start)}: {diagnostic}")


def diagnostics_of(error: Exception, file: str) -> list[Diagnostic]:
    """For any failure of work on the file. A host's message starts with its place."""
    from dataclasses import replace

    from dimwise.diagnostics import Diagnostic

    if isinstance(error, ShapeError):
        return [replace(diagnostic, file=diagnostic.file or file) for diagnostic in error.diagnostics]
    text = _text(error)
    if placed := re.match(rf"{re.escape(file)}:([0-9]+):([0-9]+): ", text):
        return [Diagnostic("error", "input", text[placed.end() :], file, int(placed[1]), int(placed[2]))]
    return [Diagnostic("error", "input", text, file)]


def _text(error: Exception) -> str:
    if isinstance(error, MemoryError):
        # Its frames hold the program, and there is no room even for an import until they go.
        error.__traceback__ = error.__context__ = None
        gc.collect()
    from dimwise.present.wording import clipped

    if isinstance(error, Error):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"{error.filename or 'cannot write the output'}: {error.strerror or error}"
    elif isinstance(error, MemoryError):
        text = "out of memory"
    elif isinstance(error, RecursionError):
        text = "the input nests too deeply"
    else:
        text = f"dimwise has a fault ({clipped(f'{type(error).__name__}: {error}')}); DIMWISE_DEBUG=1 shows where"
    return text


def report(error: Exception, where: str = "") -> int:
    status, message = describe(error, where)
    say(message)
    return status


def say(message: str) -> None:
    # With nowhere to tell of this failure, the exit status must still say what became of the program.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)
