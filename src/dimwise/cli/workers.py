"""Works on several files at once, in processes that never outlive the command."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import active_children, parent_process
from typing import TypeVar

_T = TypeVar("_T")


def map_files(work: Callable[[str], _T], files: Sequence[str], crashed: Callable[[str], _T]) -> Iterator[_T]:
    """The result for each file, in order. `crashed` gives that of a file whose worker died."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = deque(files)
    while waiting:
        for result in _until_a_crash(work, list(waiting), cores):
            waiting.popleft()
            yield result
        if waiting:
            # A crash ends the whole pool, so the file that is due may be innocent.
            file = waiting.popleft()
            yield from list(_until_a_crash(work, [file], 1)) or [crashed(file)]


def _until_a_crash(work: Callable[[str], _T], files: list[str], cores: int) -> Iterator[_T]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    others = set(active_children())
    pool = ProcessPoolExecutor(min(cores, len(files)), initializer=start_worker)
    try:
        with suppress(BrokenExecutor):
            yield from pool.map(work, files)
    except BaseException:
        # The pool would wait for the files that are under way.
        for worker in set(active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
