"""The `dimwise` command. Each subcommand is a module with `run(options)`, imported only when it is chosen."""

from __future__ import annotations

import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NoReturn

from dimwise.cli import reporting
from dimwise.cli.parser import build_parser
from dimwise.cli.supervisor import supervise

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 fine, 1 the shapes conflict, 2 the input or the call cannot be used."""
    return _run(arguments, may_fork=False)


def _run(arguments: Sequence[str] | None, may_fork: bool) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    collecting = gc.isenabled()
    gc.disable()  # A run is short, and makes many objects but few cycles.
    try:
        with _head_start(options.file) if may_fork and "file" in options else nullcontext():
            status: int = importlib.import_module(f"dimwise.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return _PIPE_CLOSED
    except reporting.FAILURES as error:
        if isinstance(error, OSError):
            _abandon_output()
        return reporting.report(error)
    finally:
        if collecting:
            gc.enable()
    return status


def script() -> NoReturn:
    """The command itself. It leaves at once, since freeing a large program object by object takes a while."""
    gc.disable()
    # Python has None for a stream that was closed before it started.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    if not reporting.DEBUG:
        supervise(_report_crash)
    status = _run(None, may_fork=True)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _head_start(file: str) -> AbstractContextManager[None]:
    from pathlib import Path

    from dimwise.hosts.helper import helping_with

    return helping_with(Path(file))


def _report_crash(signal_number: int) -> int:
    from dimwise.hosts import explain_crash

    options = build_parser().parse_args()
    files = getattr(options, "files", None) or [getattr(options, "file", "one of the files")]
    return reporting.report(explain_crash(files[0] if len(files) == 1 else "one of the files", signal_number))


def _abandon_output() -> None:
    """Otherwise Python tries to flush it again on exit, and complains."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
