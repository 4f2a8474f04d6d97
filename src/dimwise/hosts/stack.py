"""MLIR parses, prints and frees nested regions by recursion in C++, at over 1 KB of stack for each level."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

SHALLOW = 64  # levels, which fit in any thread's stack
_STACK_BYTES = 8 << 20
_starting = threading.Lock()  # The size of a new thread's stack is a setting of the whole process.


class _Host(Protocol):
    may_be_deep: bool


_H = TypeVar("_H", bound=_Host)
_P = ParamSpec("_P")
_T = TypeVar("_T")


def on_large_stack(method: Callable[Concatenate[_H, _P], _T]) -> Callable[Concatenate[_H, _P], _T]:
    """For a program that `may_be_deep`, runs a host's method in a thread of its own, and waits for it."""

    @wraps(method)
    def run(host: _H, /, *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        if not host.may_be_deep:
            return method(host, *arguments, **keywords)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            with _starting:
                usual = threading.stack_size(_STACK_BYTES)
                try:
                    outcome = pool.submit(method, host, *arguments, **keywords)
                except RuntimeError:  # The system has no room for the thread.
                    raise MemoryError from None
                finally:
                    threading.stack_size(usual)
            return outcome.result()

    return run
