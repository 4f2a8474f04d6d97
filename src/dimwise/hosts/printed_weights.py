"""Puts weights into a program's text as it is written, one at a time."""

from __future__ import annotations

import mmap
import os
import re
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from dimwise.hosts.weights import Weights
from dimwise.ir.syntax import STRING

_USE = re.compile(rf"dense_resource<({STRING}|[^>]*+)>|{STRING}".encode())
_ENTRY = re.compile(rf"^ +({STRING}|[^\s:]++): ({STRING})".encode(), re.MULTILINE)
_START = b"\n{-#\n"
_Text = bytes | memoryview | mmap.mmap


class PrintedWeights:
    """Turning weights into hexadecimal takes most of a write, so it is kept in a file once `keeps` is set.

    That is after the first write, unless the caller knows that more will follow. A forked process shares the
    file, so it only reads it.
    """

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.keeps = False
        self._file: BinaryIO | None = None
        self._kept: dict[tuple[str, bool], tuple[int, int]] = {}  # where each is in the file, and its length
        self._lock, self._owner = threading.Lock(), os.getpid()

    def write(self, text: bytes, stream: BinaryIO, inline: bool) -> None:
        """`text` is from the host, with the stand-ins left in. With `inline`, resources become `dense` attributes."""
        body, _, section = text.partition(_START)
        blobs: dict[bytes, Callable[[], _Text]] = {name: partial(bytes, blob) for name, blob in _ENTRY.findall(section)}
        resources, start = dict[bytes, None](), 0
        for use in _USE.finditer(body):
            name = use[1]
            if name and (stand_in := self._weights.named(name.decode())):
                stream.write(body[start : use.start()])
                start = use.end()
                name = self._weights.resource_name(stand_in, inline)
                blobs[name] = partial(self._printed, stand_in, inline)
                stream.write(b"dense_resource<%b>" % name if name else blobs[name]())
            if name:
                resources[name] = None
        stream.write(body[start:])
        _write_section(stream, {name: blobs[name] for name in resources if name in blobs})
        self.keeps = True

    def _printed(self, stand_in: str, inline: bool) -> _Text:
        """Empty for a resource without data."""
        with self._lock:
            if self._file is not None and (kept := self._kept.get((stand_in, inline))):
                start, length = kept
                return mmap.mmap(self._file.fileno(), length, offset=start, access=mmap.ACCESS_READ)
            text = self._weights.printed(stand_in, inline)
            with suppress(OSError):  # Without room for the file, each write prints them again.
                if self.keeps and text and os.getpid() == self._owner:
                    self._file = self._file or self._new_file()
                    start = self._file.seek(-self._file.seek(0, 2) % mmap.ALLOCATIONGRANULARITY, 2)
                    self._file.write(text)
                    self._file.flush()
                    self._kept[stand_in, inline] = start, len(text)
            return text

    def _new_file(self) -> BinaryIO:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


def _write_section(stream: BinaryIO, blobs: dict[bytes, Callable[[], _Text]]) -> None:
    """As MLIR prints it. A resource without data has no entry."""
    opening = separator = _START + b"  dialect_resources: {\n    builtin: {\n"
    for name, printed in blobs.items():
        if blob := printed():
            stream.write(b"%b      %b: " % (separator, name))
            stream.write(blob)
            separator = b",\n"
    stream.write(b"" if separator is opening else b"\n    }\n  }\n#-}\n")
