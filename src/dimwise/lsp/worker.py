"""A process that does the server's work. MLIR can abort or hang on a malformed op, and the server must outlive that."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from dimwise.cli.workers import start_worker
from dimwise.errors import InputError
from dimwise.hosts import explain_crash

TIME_LIMIT = 120  # seconds, for one job
_T = TypeVar("_T")


class Worker:
    """Runs one job at a time, and starts a new process after one has died."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None
        self.turn = asyncio.Lock()

    async def call(self, job: Callable[..., _T], *arguments: Any) -> _T:
        """The caller holds `turn`. Raises InputError if the process dies or takes too long."""
        return await asyncio.to_thread(self._call, job, arguments)

    def _call(self, job: Callable[..., _T], arguments: tuple[Any, ...]) -> _T:
        if self._running is None or not self._running[0].is_alive():
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            started = context.Process(target=_serve, args=(theirs,), daemon=True)
            started.start()
            theirs.close()
            self._running = started, ours
        process, connection = self._running
        try:
            connection.send((job, arguments))
            if connection.poll(TIME_LIMIT):
                answer: _T = connection.recv()
                return answer
        except (EOFError, OSError):
            self.stop()
            raise explain_crash("this text", -min(process.exitcode or 0, 0) or None) from None
        self.stop()
        raise InputError(f"the analysis was stopped after {TIME_LIMIT} seconds")

    def stop(self) -> None:
        if self._running is not None:
            (process, _), self._running = self._running, None
            process.kill()
            process.join()


def _serve(connection: Connection) -> None:
    os.dup2(2, 1)  # Standard output carries the protocol, and a user's rules may print.
    start_worker()
    with suppress(EOFError, OSError):
        while True:
            job, arguments = connection.recv()
            connection.send(job(*arguments))
