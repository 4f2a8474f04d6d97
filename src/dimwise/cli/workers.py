"""Works on several files or sets of sizes at once, in processes that never outlive the command."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import active_children, get_context, parent_process
from typing import Any, TypeVar

from dimwise.runtime import cores

_J = TypeVar("_J")
_T = TypeVar("_T")
_inherited: list[Callable[[int], Any]] = []


def map_files(work: Callable[[str], _T], files: Sequence[str], crashed: Callable[[str], _T]) -> Iterator[_T]:
    """The result for each file, in order. `crashed` gives that of a file whose worker died."""
    waiting = deque(files)
    while waiting:
        for result in _until_a_crash(work, list(waiting)):
            waiting.popleft()
            yield result
        if waiting:
            # A crash ends the whole pool, so the file that is due may be innocent.
            file = waiting.popleft()
            yield from list(_until_a_crash(work, [file])) or [crashed(file)]


def map_forked(work: Callable[[int], _T], jobs: Sequence[int]) -> Iterator[_T]:
    """The result of each job, in order. The workers are copies of this process, so `work` may use all that it holds.

    What is left when a worker dies is done here.
    """
    done, _inherited[:] = 0, [work]
    if sys.platform == "linux" and cores() > 1:
        for result in _until_a_crash(_run_inherited, jobs, "fork"):
            done += 1
            yield result
    yield from map(work, jobs[done:])


def _run_inherited(job: int) -> Any:
    return _inherited[0](job)


def _until_a_crash(work: Callable[[_J], _T], jobs: Sequence[_J], start_method: str | None = None) -> Iterator[_T]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    others = set(active_children())
    pool = ProcessPoolExecutor(min(cores(), len(jobs)), get_context(start_method), start_worker)
    try:
        with suppress(BrokenExecutor):
            # Not `pool.map`: it cancels the rest on the way out, and a broken pool then prints a traceback.
            with _interrupt_deferred():
                futures = [pool.submit(work, job) for job in jobs]
            for future in futures:
                yield future.result()
        pool.shutdown()
    except BaseException:
        # Ctrl-C can leave one of the pool's locks held, so waiting for the pool might never end.
        for worker in set(active_children()) - others:
            worker.kill()
        raise


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Python drops a KeyboardInterrupt that comes during a fork."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


def start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
