"""Bytecode cannot be checked before a host reads it, and a damaged file can crash the host."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from dimwise.errors import InputError
from dimwise.hosts.source import Source

_READER = """
import os, pathlib, sys
from dimwise import hosts
try:
    hosts.load(pathlib.Path(sys.argv[1]) if sys.argv[1:] else sys.stdin.buffer.read())
finally:
    os._exit(0)
"""


def explain_crash(name: str, number: int | None) -> InputError:
    """`number` is that of the signal, if it is known."""
    if number == getattr(signal, "SIGKILL", 9):
        return InputError(f"{name}: the process was killed, perhaps for lack of memory")
    if number is not None and number == getattr(signal, "SIGXCPU", None):
        return InputError(f"{name}: the limit on CPU time was reached")
    cause = f" ({signal.strsignal(number)})" if number else ""
    return InputError(
        f"{name}: MLIR crashed{cause}. If the file is damaged, export or copy it again; "
        "otherwise it may nest too deeply, hold a malformed op, or need more memory than is allowed"
    )


def try_in_another_process(source: Source) -> None:
    """Raises InputError if reading `source` crashes. Any other outcome is left for the real reading to find."""
    import subprocess

    # In a frozen or embedded interpreter this is the application itself.
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return
    data, path = (source.content, []) if isinstance(source.content, bytes) else (b"", [str(source.content)])
    try:
        status = subprocess.run(
            [sys.executable, "-P", "-c", _READER, *path],
            input=data,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(entry) or "." for entry in sys.path)},
        ).returncode
    except OSError:
        return
    if not 0 <= status < 256:
        raise explain_crash(source.name, -status if status < 0 else None)
