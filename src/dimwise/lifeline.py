"""Ties a forked process to its parent, so that it ends however the parent does. For Linux."""

from __future__ import annotations

import os
import signal


class Lifeline:
    """A pipe, made before the fork. It never takes the place of a closed standard stream."""

    def __init__(self) -> None:
        import fcntl

        ends = os.pipe()
        self._watched, self._held = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends)
        for end in ends:
            os.close(end)

    def end_with_parent(self) -> None:
        """For the child. When the parent is killed the pipe closes, and the kernel sends SIGIO, which ends this one."""
        import fcntl

        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(self._watched, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._watched, fcntl.F_SETFL, os.O_ASYNC)
        os.close(self._held)
