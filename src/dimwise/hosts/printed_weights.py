"""Puts weights into a program's text as it is written, one at a time."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from dimwise.hosts.weights import Weights
from dimwise.ir.syntax import STRING

_USE = re.compile(rf"dense_resource<({STRING}|[^>]*+)>|{STRING}".encode())
_ENTRY = re.compile(rf"^ +({STRING}|[^\s:]++): ({STRING})".encode(), re.MULTILINE)
_START = b"\n{-#\n"
_PIECE = 1 << 20  # bytes; memory of this size is used again, where a whole weight would need fresh pages
_Pieces = Iterable[bytes | memoryview]


class PrintedWeights:
    """Turning weights into hexadecimal takes most of a write, so it is kept in a file once `keeps` is set.

    That is after the first write, unless the caller knows that more will follow.
    """

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.keeps = False
        self._file: BinaryIO | None = None
        self._kept: dict[tuple[str, bool], tuple[int, int]] = {}  # where each is in the file, and its length
        self._lock = threading.Lock()

    def write(self, text: bytes, stream: BinaryIO, inline: bool) -> None:
        """`text` is from the host, with the stand-ins left in. With `inline`, resources become `dense` attributes."""
        body, _, section = text.partition(_START)
        blobs: dict[bytes, Callable[[], _Pieces]] = {name: [blob].copy for name, blob in _ENTRY.findall(section)}
        resources, start = dict[bytes, None](), 0
        for use in _USE.finditer(body):
            name = use[1]
            if name and (stand_in := self._weights.named(name.decode())):
                stream.write(body[start : use.start()])
                start = use.end()
                name = self._weights.resource_name(stand_in, inline)
                blobs[name] = partial(self._printed, stand_in, inline)
                for piece in [b"dense_resource<%b>" % name] if name else blobs[name]():
                    stream.write(piece)
            if name:
                resources[name] = None
        stream.write(body[start:])
        _write_section(stream, {name: blobs[name] for name in resources if name in blobs})
        self.keeps = True

    def _printed(self, stand_in: str, inline: bool) -> _Pieces:
        """An empty list for a resource without data."""
        with self._lock:
            if self._file is not None and (kept := self._kept.get((stand_in, inline))):
                return self._read(self._file, *kept)
            text = self._weights.printed(stand_in, inline)
            with suppress(OSError):  # Without room for the file, each write prints them again.
                if self.keeps and text:
                    self._file = self._file or self._new_file()
                    start = self._file.seek(0, 2)
                    self._file.write(text)
                    self._file.flush()
                    self._kept[stand_in, inline] = start, len(text)
            return [text] if text else []

    def _read(self, file: BinaryIO, start: int, length: int) -> Iterator[bytes]:
        for offset in range(0, length, _PIECE):
            with self._lock:
                file.seek(start + offset)
                piece = file.read(min(_PIECE, length - offset))
            yield piece

    def _new_file(self) -> BinaryIO:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


def _write_section(stream: BinaryIO, blobs: dict[bytes, Callable[[], _Pieces]]) -> None:
    """As MLIR prints it. A resource without data has no entry."""
    opening = separator = _START + b"  dialect_resources: {\n    builtin: {\n"
    for name, printed in blobs.items():
        if blob := printed():
            stream.write(b"%b      %b: " % (separator, name))
            for piece in blob:
                stream.write(piece)
            separator = b",\n"
    stream.write(b"" if separator is opening else b"\n    }\n  }\n#-}\n")
