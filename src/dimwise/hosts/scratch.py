"""Moves bytes in and out of MLIR's bindings through scratch files, where a path serves better than memory."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any


def for_reader(locations: bool) -> dict[str, bool]:
    """The options with which an input is printed for `read_module`."""
    return {"print_generic_op_form": True, "enable_debug_info": locations, "use_local_scope": not locations}


def print_to_bytes(operation: Any, **options: Any) -> bytes:
    """The bindings call back into Python for every token unless given a path, which takes half the time."""
    if (descriptor := _memory_file()) is not None:
        # Only a file object is documented. A build that takes nothing else looks for `write` on the path.
        with open(descriptor, "rb", buffering=0) as file, suppress(AttributeError, TypeError):
            operation.print(file=f"/proc/self/fd/{descriptor}", assume_verified=True, **options)
            return file.readall()
    stream = io.BytesIO()
    operation.print(file=stream, binary=True, assume_verified=True, **options)
    return stream.getvalue()


@contextmanager
def private_copy(content: bytes | Path) -> Iterator[str]:
    """The path of a copy of some bytecode, for a host to parse.

    A host leaves resources where they are in the mapped file, and would crash if the user's file were later cut
    short. Nor can it parse them from `bytes`, which are not aligned as they need.
    """
    import shutil
    import tempfile

    with ExitStack() as stack:
        descriptor = _memory_file()
        if descriptor is None:
            directory = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            path = os.path.join(directory, "input.mlirbc")
        else:
            stack.callback(os.close, descriptor)
            path = f"/proc/self/fd/{descriptor}"
        if isinstance(content, bytes):
            Path(path).write_bytes(content)
        else:
            shutil.copyfile(content, path)
        yield path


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
