"""An input as a host wants it: its format found from its content, and text as UTF-8."""

from __future__ import annotations

import json
import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from dimwise.errors import InputError
from dimwise.hosts import jax_exports

TEXT_FORMATS = ("text", "generic")
FORMATS = (*TEXT_FORMATS, "bytecode", "portable", "jaxexport", "onnx")

# The hexadecimal digits of 1,024 elements of 16 bytes: anything longer is a weight, whose values no rule reads.
_LONGEST_KEPT_DATA = 32 * 1024
OMITTED_DATA = b'"0x..."'

_LOCATION = re.compile(rb"loc(?<![\w.$@%]loc)\s*\(")
_STRING_OR_COLOUR = re.compile(rb'("(?:[^"\\\n]++|\\.)*+")|\x1b\[[\d;]*[mK]')
_STRING_OR_LONE_RETURN = re.compile(rb'("(?:[^"\\]++|\\.)*+"|//[^\r]*+)|\r')
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a]")
_BYTECODE_MAGIC = b"ML\xefR"
_PORTABLE_HEADER = re.compile(rb"ML\xefR.StableHLO_v(\d+\.\d+\.\d+)", re.DOTALL)
# A zip file's first header has 30 bytes, and then the name of a member.
_PT2 = re.compile(
    rb"(?s)PK\x03\x04.{26}"
    rb"(?:serialized_exported_program|[^/\0]*/(?:data/(?:weights|constants|aotinductor|sample_)|models/))"
)
# The version of the format, and the tag of another field of a ModelProto.
_ONNX_HEADER = re.compile(rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")
_CONVERT_MODEL = "export the model to MLIR or ONNX first"
_EXPORT_MODEL = f"save a PyTorch model with torch.export.save, or {_CONVERT_MODEL}"
_OTHER_FORMATS = (
    (rb"\x08\x01\x12", "a TensorFlow SavedModel", _CONVERT_MODEL),
    (rb"....TFL3", "a TensorFlow Lite model", _CONVERT_MODEL),
    (rb"PK\x03\x04", "a zip archive, such as a checkpoint or a compiled model", _EXPORT_MODEL),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT_MODEL),
    (rb'GGUF|\x89HDF|\x93NUMPY|....\0\0\0\0\{"', "a file of weights", "give the program that uses them"),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d", "a compressed file", "decompress it first"),
    (rb"BC\xc0\xde|; ModuleID", "LLVM IR", "give the MLIR program that it was compiled from"),
    (rb"\s*HloModule\b", "XLA's HLO text", "export StableHLO instead, as `jax.export` and `lowered.as_text()` do"),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"),
)


@dataclass(frozen=True, slots=True)
class Source:
    """One program, not yet parsed.

    Attributes:
        format: one of `FORMATS`, or "pt2" for a PyTorch export that is yet to be imported.
        content: what a host parses. It stays a path where the file can be parsed as it is.
        text: for the text format, the content with each weight cut down to `OMITTED_DATA`.
        line: where it starts in its file, for a part from `split_input`.
        jax_export: the export that the program came out of, if any.
        may_be_deep: False once it is known to nest so little that a host needs no large stack for it.
    """

    name: str
    format: str
    content: bytes | Path
    text: bytes = b""
    line: int = 1
    jax_export: jax_exports.Export = None
    may_be_deep: bool = True

    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def has_line_starting(self, mark: bytes) -> bool:
        # A search that starts from the rarer byte is many times faster.
        return mark in self.text and bool(re.search(rb"%b(?<![^\n]%b)" % (mark, mark), self.text))

    def has_locations(self) -> bool:
        """For the text format."""
        return bool(_LOCATION.search(self.text))


def read_file(path: Path, name: str) -> Source:
    try:
        if path.is_dir():
            raise InputError(f"{name} is a directory; name an MLIR file in it")
        with path.open("rb") as file:
            try:
                # Hosts take a path as UTF-8.
                str(path).encode()
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except (OSError, ValueError):
                return read_bytes(file.read(), name)
            with mapped:
                return _identify(mapped, name, path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def read_text(text: str, name: str) -> Source:
    try:
        # A string from a file that was opened with `surrogateescape` gives back the bytes of that file.
        return read_bytes(text.encode(errors="surrogateescape"), name)
    except UnicodeEncodeError as error:
        raise InputError(f"{name} is not valid Unicode: character {error.start} is a lone surrogate") from None


def read_bytes(data: bytes, name: str) -> Source:
    return _identify(data, name, data)


def portable_version(data: bytes) -> str | None:
    """The version of StableHLO that a portable artifact was written for."""
    header = _PORTABLE_HEADER.match(data)
    return header[1].decode() if header else None


def _identify(data: bytes | mmap.mmap, name: str, content: bytes | Path) -> Source:
    start = data[:4096]
    if start.startswith(_BYTECODE_MAGIC):
        return Source(name, "portable" if portable_version(start) else "bytecode", content)
    if _ONNX_HEADER.match(start):
        return Source(name, "onnx", content)
    if artifact := _artifact_in_jax_export(data, name):
        return Source(name, "portable", artifact, jax_export=data[:])
    if _PT2.match(start):
        return Source(name, "pt2", content)
    for pattern, kind, advice in _OTHER_FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{name} looks like {kind}, not MLIR; {advice}")
    if start and name.lower().endswith(".onnx") and (b"\0" in start or _CONTROL.search(start)):
        return Source(name, "onnx", content)  # Its reader says what is wrong with it.
    # JSON, like MLIR, starts with ASCII or a byte-order mark. Plain UTF-8 is not decoded: MLIR's strings are bytes.
    if (encoding := json.detect_encoding(start)) != "utf-8":
        return read_bytes(_as_utf8(data[:], encoding, name), name)
    # To MLIR a NUL is white space, and a dump of a C string ends in one.
    if b"\0" in start and (start.startswith(b"\0") or _CONTROL.search(start)):
        raise InputError(f"{name} is a binary file, but not MLIR bytecode, a portable artifact or a jax.export file")
    if b"\r" in start and data.find(b"\n") < 0:
        return read_bytes(_STRING_OR_LONE_RETURN.sub(lambda found: found[1] or b"\n", data) + b"\n", name)
    text = _without_weights(data)
    if b"\x1b" in text and any(found[1] is None for found in _STRING_OR_COLOUR.finditer(text)):
        content = _STRING_OR_COLOUR.sub(rb"\1", data)
        text = _without_weights(content)
    return Source(name, "text", content, text)


def _as_utf8(data: bytes, encoding: str, name: str) -> bytes:
    try:
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        return data.decode(encoding, errors).encode(errors=errors)
    except UnicodeDecodeError as error:
        damage = f"{encoding.upper()} text that is damaged at byte {error.start}"
        raise InputError(f"{name} is a binary file that is not MLIR, or {damage}") from None


def _artifact_in_jax_export(data: bytes | mmap.mmap, name: str) -> bytes | None:
    """The field `mlir_module_serialized` of the flatbuffer from `Exported.serialize()`, which has no magic number."""
    try:
        start, length = jax_exports.vector(data, jax_exports.MODULE)
    except struct.error:
        return None
    if not start or data[start : start + 4] != _BYTECODE_MAGIC:
        return None
    end = start + length
    if end > len(data):
        raise InputError(f"{name} is a jax.export file that ends too early; it may be truncated")
    return data[start:end]


def _without_weights(data: bytes | mmap.mmap) -> bytes:
    pieces, kept_from, at = [], 0, 0
    while (start := data.find(b'"0x', at)) >= 0 and (at := data.find(b'"', start + 1) + 1):
        if at - start > _LONGEST_KEPT_DATA:
            pieces += [data[kept_from:start], OMITTED_DATA]
            kept_from = at
    return b"".join([*pieces, data[kept_from:]])
