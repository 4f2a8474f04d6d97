"""Writes an output file all at once or not at all."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from dimwise.errors import InputError

_OPEN_DESCRIPTOR = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+")


def replace_file(path: Path | str, write: Callable[[BinaryIO], object]) -> None:
    """Call `write`, and put what it wrote at `path` only if it returns.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing to it. A device or a pipe cannot
    be replaced, and is written directly. A closed pipe raises BrokenPipeError; other failures raise InputError.
    """
    if os.path.basename(path) in ("", ".", ".."):
        raise InputError(f"cannot write {os.fspath(path)!r}: it names a directory or nothing; give the name of a file")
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


def _write_and_rename(target: Path, write: Callable[[BinaryIO], object], existing: os.stat_result | None) -> None:
    # Not `tempfile`, whose files ignore the umask.
    partial = target.with_name(f".dimwise-{os.urandom(6).hex()}.partial")
    nameless = _nameless_file(target.parent)
    try:
        with nameless or partial.open("xb") as stream:
            if existing:
                os.chmod(stream.fileno() if nameless else partial, stat.S_IMODE(existing.st_mode))
            write(stream)
            # A new file needs no name in between, which a process that is killed would leave behind.
            if nameless and not existing and _link(nameless, target):
                return
            if nameless and not _link(nameless, partial):
                _copy(nameless, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _nameless_file(directory: Path) -> BinaryIO | None:
    """A file that leaves nothing behind even if the process is killed. Only some of Linux's file systems have them."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return open(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except OSError:
        return None


def _link(nameless: BinaryIO, path: Path) -> bool:
    nameless.flush()
    try:
        # Python follows the link only if it is given a directory, which an absolute path then ignores.
        os.link(f"/proc/self/fd/{nameless.fileno()}", path, src_dir_fd=nameless.fileno())
    except OSError:
        return False
    return True


def _copy(nameless: BinaryIO, path: Path) -> None:
    import shutil

    nameless.seek(0)
    with path.open("xb") as copy:
        shutil.copymode(f"/proc/self/fd/{nameless.fileno()}", path)
        shutil.copyfileobj(nameless, copy)
