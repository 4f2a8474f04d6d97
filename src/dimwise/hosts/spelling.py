"""`tensor.pack` and `tensor.unpack` moved to `linalg` in LLVM 21. Hosts know only the new names."""

from __future__ import annotations

import re

_OLD = re.compile(rb'tensor(\.(?:un)?pack(?:"\s*\(|\s+%))')
_NEW = re.compile(rb'linalg(\.(?:un)?pack(?:"\s*\(|\s+%))')


def has_old_spelling(text: bytes) -> bool:
    return b"pack" in text and bool(_OLD.search(text))


def to_new_spelling(text: bytes) -> bytes:
    """Both spellings have the same length, so columns stay as they are."""
    return _OLD.sub(rb"linalg\1", text)


def to_old_spelling(text: bytes) -> bytes:
    return _NEW.sub(rb"tensor\1", text)
