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

from dimwise.lifeline import Lifeline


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
        lifeline = Lifeline()
        child = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    if not child:
        lifeline.end_with_parent()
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


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """Ctrl-C arrives twice: from the terminal and from the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
