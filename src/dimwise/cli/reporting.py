"""Messages on standard error."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress

from dimwise.errors import Error, ShapeError

# With DIMWISE_DEBUG set, a fault in dimwise itself shows its traceback, and a crash is left for a debugger.
DEBUG = bool(os.environ.get("DIMWISE_DEBUG"))
FAILURES: tuple[type[Exception], ...] = (Error, OSError) if DEBUG else (Exception,)


def describe(error: Exception, where: str = "") -> tuple[int, str]:
    """The exit status and the message."""
    if isinstance(error, MemoryError):
        # Its frames hold the program, and there is no room even for an import until they go.
        error.__traceback__ = error.__context__ = None
        gc.collect()
    from dimwise.present.wording import clipped, printable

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
    prefix = f"{where}: " if where and where not in text.partition("\n")[0] else ""
    return 1 if isinstance(error, ShapeError) else 2, printable(f"error: {prefix}{text}")


def report(error: Exception, where: str = "") -> int:
    status, message = describe(error, where)
    say(message)
    return status


def say(message: str) -> None:
    # With nowhere to tell of this failure, the exit status must still say what became of the program.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)
