"""Spellings that the hosts do not know.

`tensor.pack` and `tensor.unpack` moved to `linalg` in LLVM 21, and torch-mlir prints `tm_tensor.scatter` its own way.
"""

from __future__ import annotations

import re

from dimwise.ir.syntax import STRING


def _op_or_text(dialect: bytes) -> re.Pattern[bytes]:
    """Groups 1 and 2 are what surrounds the dialect in the op's name. A string or a comment matches without them."""
    name = rb'("?)\b%b(\.(?:un)?pack(?:"\s*\(|\s+%%))' % dialect
    return re.compile(rb'(?!"%b\.(?:un)?pack\s)%b|%b|//.*' % (dialect, name, STRING.encode()))


_OLD, _NEW = _op_or_text(b"tensor"), _op_or_text(b"linalg")
_TORCH_SCATTER = re.compile(rb"(tm_tensor\.scatter )\{dimension_map = array<i64:? ?([\d, ]*)>\}(?= unique_indices)")


def has_torch_scatter(text: bytes) -> bool:
    return b"tm_tensor.scatter {" in text


def to_host_scatter(text: bytes) -> bytes:
    """Padded to its length, so columns stay as they are."""
    return _TORCH_SCATTER.sub(lambda found: (b"%b<dimension_map = [%b]>" % found.groups()).ljust(len(found[0])), text)


def has_old_spelling(text: bytes) -> bool:
    return (b"tensor.pack" in text or b"tensor.unpack" in text) and any(found[2] for found in _OLD.finditer(text))


def to_new_spelling(text: bytes) -> bytes:
    """Both spellings have the same length, so columns stay as they are."""
    return _OLD.sub(lambda found: found[1] + b"linalg" + found[2] if found[2] else found[0], text)


def to_old_spelling(text: bytes) -> bytes:
    return _NEW.sub(lambda found: found[1] + b"tensor" + found[2] if found[2] else found[0], text)
