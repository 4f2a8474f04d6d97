"""Reads the custom syntax that TOSA had until 2026, and that torch-mlir still writes, by way of the generic form.

tosa.resize %x, %s, %o, %b {mode = BILINEAR} : (...) -> ...
"tosa.resize"(%x, %s, %o, %b) {mode = #tosa.resize_mode<BILINEAR>} : (...) -> ...
"""

from __future__ import annotations

import re

from dimwise.ir.syntax import STRING

_STRING = STRING.encode()
_START = rb"tosa\.(\w++)\s*+((?:%[\w$.#-]++\s*+,?\s*+)*+)"
_SIGN = re.compile(_START + rb"\{")
# A string or a comment matches without groups, so that nothing inside one is changed.
_OP = re.compile(
    rb'(?<![\w.#!@])%b(\{(?:%b|[^{}"]++|\{[^{}]*+\})*+\})(?=\s*+:\s*+\()|%b|//.*' % (_START, _STRING, _STRING)
)
_ENUM = re.compile(rb'(?<![\w.])(mode|nan_mode|rounding_mode|block_size)\s*=\s*"?([A-Z][A-Z_\d]*)"?|' + _STRING)


def has_older_tosa(text: bytes) -> bool:
    return bool(_SIGN.search(text))


def to_generic_tosa(text: bytes) -> bytes:
    """Each op starts on the line and in the column where it did, unless it shares that line with another."""
    return _OP.sub(_generic, text) if has_older_tosa(text) else text


def _generic(op: re.Match[bytes]) -> bytes:
    return b'"tosa.%b"(%b) %b' % (op[1], op[2], _ENUM.sub(_qualified, op[3])) if op[1] else op[0]


def _qualified(entry: re.Match[bytes]) -> bytes:
    name, case = entry.groups()
    return b"%b = #tosa.%b<%b>" % (name, b"resize_mode" if name == b"mode" else name, case) if name else entry[0]
