"""Gets printed text out of MLIR's bindings quickly."""

from __future__ import annotations

import io
import os
import sys
from typing import Any


def print_to_bytes(operation: Any, **options: Any) -> bytes:
    """The bindings call back into Python for every token unless given a path, which takes half the time."""
    descriptor = _memory_file()
    if descriptor is None:
        stream = io.BytesIO()
        operation.print(file=stream, binary=True, assume_verified=True, **options)
        return stream.getvalue()
    with open(descriptor, "rb", buffering=0) as file:
        operation.print(file=f"/proc/self/fd/{descriptor}", assume_verified=True, **options)
        return file.readall()


def _memory_file() -> int | None:
    """A file that a write cannot fail on, since LLVM aborts the process when one does."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/fd"):
        return None
    import resource

    if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
        return None
    try:
        return os.memfd_create("dimwise")
    except (AttributeError, OSError):
        return None
