"""Runs the command in a child process, so that a crash inside MLIR ends in a message and exit status 2.

MLIR trusts its input: a verifier or the bytecode reader can abort the process, and no Python handler survives that.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType


def supervise(on_crash: Callable[[int], int]) -> None:
    """Returns in the child, or in this process where there can be none. Call it before any thread is started.

    The parent exits as the child did. After a crash, it exits with what `on_crash` makes of the signal.
    """
    if sys.platform != "linux":
        return
    stops = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    # Whoever started us may ignore SIGCHLD, which would discard the child's status.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        lifeline, held = _lifeline()
        child = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    if not child:
        _end_with_parent(lifeline, held)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt_once)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return

    def forward(number: int, frame: FrameType | None) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in stops:
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -status in stops:
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else on_crash(-status))


def _lifeline() -> tuple[int, int]:
    """A pipe that does not take the place of a closed standard stream."""
    import fcntl

    ends = os.pipe()
    reading, writing = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends)
    for end in ends:
        os.close(end)
    return reading, writing


def _end_with_parent(lifeline: int, held: int) -> None:
    """When the parent is killed the pipe closes, and the kernel sends SIGIO, which ends this process."""
    import fcntl

    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    os.close(held)


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """Ctrl-C arrives twice: from the terminal and from the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
