"""The settings of Python itself under which large programs are worked on."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_CALL_DEPTH = 5000
_PYTHON_FRAMES_PER_CALL = 40


@contextmanager
def room_to_work() -> Iterator[None]:
    """Deep programs recurse deeply, and large ones make many objects that the collector would only rescan."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
