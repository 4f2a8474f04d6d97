"""What the whole process shares: Python's own settings, and the tables of interned objects. Any thread may use them."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import ref

MAX_CALL_DEPTH = 5000
_PYTHON_FRAMES_PER_CALL = 40

_K = TypeVar("_K")
_V = TypeVar("_V")
_lock = threading.RLock()
_limits_before: list[int] = []  # an entry for each `room_to_work` that is open, in any thread


class _Entry(ref[_V]):
    __slots__ = ("key",)
    key: Any


class Interned(Generic[_K, _V]):
    """One object for each key, so that `is` compares them. Look with `get`, and `add` what is missing.

    An entry goes with its object. A `WeakValueDictionary` does as much, and takes three times as long to add one.
    """

    def __init__(self) -> None:
        self._entries: dict[_K, ref[_V]] = {}
        self._lock = _lock  # Entries still go as Python exits, when the module's own globals are gone.
        self._forget = self._remove  # One bound method serves all entries.

    def get(self, key: _K) -> _V | None:
        entry = self._entries.get(key)
        return None if entry is None else entry()

    def add(self, key: _K, value: _V) -> _V:
        """Returns `value`, unless another thread has added its equal meanwhile."""
        entry = _Entry(value, self._forget)
        entry.key = key
        with self._lock:
            if (found := self._entries.setdefault(key, entry)()) is None:
                self._entries[key], found = entry, value
        return found

    def _remove(self, entry: _Entry[_V]) -> None:
        with self._lock:
            if self._entries.get(entry.key) is entry:
                del self._entries[entry.key]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def collector_paused() -> Iterator[None]:
    """Large programs make many objects that the collector would only rescan.

    Whoever paused it resumes it, even while other threads work: in a busy server it would otherwise never run.
    """
    with _lock:
        collecting = gc.isenabled()
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            with _lock:
                gc.enable()


@contextmanager
def room_to_work() -> Iterator[None]:
    """Raises the recursion limit until the last thread has left, since deep programs recurse deeply.

    A plain call from Python to Python takes no C stack, but one through C does, and a thread may have little. So code
    that follows calls or regions must not recurse through a generator, `map`, `partial`, a constructor or a call
    with `*arguments`.
    """
    with _lock:
        _limits_before.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_limits_before[0], MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL))
    try:
        with collector_paused():
            yield
    finally:
        with _lock:
            limit = _limits_before.pop()
            if not _limits_before:
                sys.setrecursionlimit(limit)
