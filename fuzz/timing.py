"""A program that takes too long is a fault."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from fuzz.formulas import Fault

SLOW = "too slow"
SECONDS = 20.0  # of CPU time, so that a busy machine makes no faults


class _OutOfTime(BaseException):
    """No handler for errors may take it for one."""


def _ring(*_: object) -> None:
    raise _OutOfTime


@contextmanager
def time_limit() -> Iterator[None]:
    """For the main thread."""
    before = signal.signal(signal.SIGPROF, _ring)
    signal.setitimer(signal.ITIMER_PROF, SECONDS, 1)  # It rings again, as Python drops what a finalizer raises.
    try:
        yield
    except _OutOfTime:
        raise Fault(SLOW, f"it took over {SECONDS:g} s of CPU time\n{traceback.format_exc(12)}") from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
