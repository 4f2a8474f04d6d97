"""Writes an output file all at once or not at all."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from dimwise.errors import InputError

_OPEN_DESCRIPTOR = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+")


def replace_file(path: Path | str, write: Callable[[BinaryIO], None]) -> None:
    """Call `write`, and put what it wrote at `path` only if it returns.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing to it. A device or a pipe cannot
    be replaced, and is written directly. A closed pipe raises BrokenPipeError; other failures raise InputError.
    """
    try:
        existing = os.stat(path) if os.path.exists(path) else None
        if _OPEN_DESCRIPTOR.fullmatch(os.fspath(path)) or (existing and not stat.S_ISREG(existing.st_mode)):
            # Appending keeps what a shell's `>>` already put there.
            with open(path, "ab") as stream:
                write(stream)
        elif existing and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: the file is read-only")
        else:
            _write_and_rename(Path(os.path.realpath(path)), write, existing)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _write_and_rename(target: Path, write: Callable[[BinaryIO], None], existing: os.stat_result | None) -> None:
    # Not `tempfile`, whose files ignore the umask.
    partial = target.with_name(f".dimwise-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if existing:
                partial.chmod(stat.S_IMODE(existing.st_mode))
            write(stream)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
