"""A second process, in which IREE's host parses a large file and prints its generic form while the command starts up.

A thread would gain nothing, since the bindings hold Python's lock. The helper begins before the file has been looked
at, so it is only a guess at what `MlirHost` will want. If the guess is wrong or the helper fails, the file is parsed
as any other, and it is that parse which reports errors.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from dimwise.hosts import bindings
from dimwise.hosts.host import NotInstalled
from dimwise.hosts.scratch import for_reader
from dimwise.hosts.source import Source
from dimwise.hosts.weights import WITHOUT_WEIGHTS
from dimwise.lifeline import Lifeline
from dimwise.runtime import cores

WORTHWHILE = range(1 << 20, 1 << 26)  # bytes; a larger file is nearly sure to have weights
_PIPE_BYTES = 1 << 20  # With the usual 64 KB, the two processes would spend the gain on waking each other.


class Unhelpful(Exception):
    """What the helper printed cannot be used."""


class Helper:
    """It is a fork, so this process must not have started a thread."""

    def __init__(self, path: Path) -> None:
        import fcntl

        host = bindings.iree()  # Before the fork, so that it is imported once.
        lifeline, (reading, writing) = Lifeline(), os.pipe()
        self._pipe = open(reading, "rb")  # noqa: SIM115
        try:
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            self._process: int | None = os.fork()
            if not self._process:
                try:
                    lifeline.end_with_parent()
                    self._pipe.close()
                    _print(host, path, writing)
                finally:
                    os._exit(1)
        finally:
            os.close(writing)

    def pieces(self) -> Iterator[str]:
        """The generic form, in whole lines, as soon as they are printed. Raises Unhelpful."""
        while piece := self._pipe.read(_PIPE_BYTES // 4) + self._pipe.readline():
            if b"dense_resource<" in piece:  # A weight, which only the helper's host has.
                raise Unhelpful
            yield piece.decode(errors="surrogateescape")
        if not self._succeeded():
            raise Unhelpful

    def close(self) -> None:
        if self._process:
            os.kill(self._process, signal.SIGKILL)
        self._succeeded()
        self._pipe.close()

    def _succeeded(self) -> bool:
        process, self._process = self._process, None
        return process is not None and os.waitpid(process, 0)[1] == 0


helpers: dict[Path, Helper] = {}  # Whoever takes one out closes it.


@contextmanager
def helping_with(path: Path) -> Iterator[None]:
    """For a file that is about to be loaded."""
    with suppress(OSError, NotInstalled):
        if sys.platform == "linux" and cores() > 1 and path.suffix == ".mlir" and path.stat().st_size in WORTHWHILE:
            helpers[path] = Helper(path)
    try:
        yield
    finally:
        if helper := helpers.pop(path, None):
            helper.close()


def _print(host: bindings.Bindings, path: Path, pipe: int) -> NoReturn:
    """The bindings are fast only when they print to a path."""
    os.dup2(pipe, 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    locations = Source("", "text", path, path.read_bytes()).has_locations()
    parsed = host.ir.Module.parseFile(str(path), host.context)
    parsed.operation.print(file="/proc/self/fd/1", assume_verified=True, **for_reader(locations), **WITHOUT_WEIGHTS)
    os._exit(0)  # Now, since returning would free the module op by op.
