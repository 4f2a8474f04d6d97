"""From whatever the user has to a Document: finds the format and chooses the host."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dimwise.errors import InputError
from dimwise.hosts import bindings, pytorch
from dimwise.hosts.crashes import try_in_another_process
from dimwise.hosts.document import Document
from dimwise.hosts.host import Host, NotInstalled, Unsupported
from dimwise.hosts.limits import check_limits, code_of
from dimwise.hosts.mlir import MlirHost
from dimwise.hosts.source import Source, read_bytes, read_file, read_text
from dimwise.hosts.xdsl import choice

# An op, type or attribute of these dialects, but not an attribute's name such as `mhlo.sharding = "..."`.
_JAXLIB_DIALECT = re.compile(rb'[#!](?:mhlo|sdy|vhlo)\b|(?:= |\n[ \t]*|^)"?(?:mhlo|sdy|vhlo)\.\w++(?!"?\s*[=,}])')
_JAXLIB_HINTS = (rb'mhlo(?:<|\.\w++(?!"?\s*[=,}]))', rb"sdy[.<]", rb"vhlo\.")
_BANNER = re.compile(rb"^[ \t]*(?://[ /*-]*|\*\*\* )IR Dump (?:Before|After).*", re.MULTILINE)
_DIVIDER = re.compile(rb"^[ \t]*// -----.*|" + _BANNER.pattern, re.MULTILINE)


def load(source: Any, name: str | None = None, wary: bool = False) -> Document:
    """Read a Path, MLIR text, the bytes of a file, a jax `Exported`, a module, or a part from `split_input`.

    `wary` is for a process that must not crash: a binary file is first read in another one.
    """
    if choice.is_xdsl_op(source):
        xdsl, name = choice.xdsl_host(), name or "<module>"
        return Document(xdsl.read_copy(source, name), name, "text", xdsl)
    if type(source).__name__ == "ModelProto":
        return _load_onnx(source, name or "<model>")
    program = as_source(source, name)
    if program.format == "onnx":
        return _load_onnx(program.content, program.name)
    if program.format == "pt2":
        program = Source(program.name, "bytecode", pytorch.from_archive(program.content, program.name))
    elif program.format == "text":
        program = _without_banner(program)
        code = code_of(program.text)
        if not code or code.isspace():
            raise InputError(f"{program.name} is empty" + (" but for comments" if program.text.strip() else ""))
        program = replace(program, may_be_deep=check_limits(code, program.name))
    elif wary and isinstance(source, os.PathLike | bytes | bytearray | memoryview):
        try_in_another_process(program)
    refusals: list[Unsupported] = []
    for make_host in _hosts_for(program, source):
        try:
            host = make_host()
            module = host.read(program)
            names = {op_key.name for op_key in module.op_keys}
            if program.format == "bytecode" and "vhlo.func_v1" in names:
                # The oldest artifacts do not name StableHLO in their header.
                return load(replace(program, format="portable"))
            if program.format == "text" and isinstance(host, MlirHost) and choice.a_package_defines(names):
                host = choice.xdsl_host()
                module = host.read(program)
            return Document(module, program.name, program.format, host, program.text, program.jax_export)
        except NotInstalled as refusal:
            refusals.append(NotInstalled(f"cannot read {program.name}: {refusal}"))
        except Unsupported as refusal:
            refusals.append(refusal)
    message = str(refusals[0])
    if not any(isinstance(refusal, NotInstalled) for refusal in refusals) and _uses_jaxlib_dialect(program.text):
        message += "\nOnly jaxlib reads mhlo and sdy, and it has no linalg, index or tosa."
    if "no installed host knows" in message and not choice.installed():
        message += f"\nIf it is a dialect of xDSL, install that with `{choice.INSTALL}`."
    raise InputError(message)


def _load_onnx(content: object, name: str) -> Document:
    from dimwise.hosts.onnx import document

    try:
        return document.load(content, name)
    except NotInstalled as refusal:
        raise InputError(f"cannot read {name}: {refusal}") from None


def split_input(source: object, name: str | None = None) -> list[Source]:
    """The programs between `// -----` lines or `IR Dump` banners, each for `load`. They keep their line numbers."""
    whole = as_source(source, name)
    if whole.format != "text":
        return [whole]
    parts, lines_before = [], 0
    for part in _DIVIDER.split(whole.data()):
        if code_of(part).strip():
            parts.append(replace(read_bytes(b"\n" * lines_before + part, whole.name), line=lines_before + 1))
        lines_before += part.count(b"\n")
    return parts or [whole]


def _hosts_for(program: Source, given: object) -> Iterator[Callable[[], Host]]:
    """The hosts to try. If all refuse, the user is told why the first did."""

    def iree() -> Host:
        return MlirHost(bindings.iree)

    def jaxlib() -> Host:
        return MlirHost(bindings.jaxlib)

    if program.format == "portable" or b"vhlo.func_v1" in program.text:
        yield jaxlib
    elif choice.uses_stencil(program.text):
        yield choice.xdsl_host
    else:
        jaxlib_first = _package_of(given) == "jaxlib" or _uses_jaxlib_dialect(program.text)
        yield from (jaxlib, iree) if jaxlib_first else (iree, jaxlib)
        if choice.knows_a_dialect_in(program.text):
            yield choice.xdsl_host


def _uses_jaxlib_dialect(text: bytes) -> bool:
    # The full pattern is slow on a large file, so patterns with a fixed start go first.
    return any(re.search(hint, text) for hint in _JAXLIB_HINTS) and bool(_JAXLIB_DIALECT.search(text))


def as_source(source: Any, name: str | None) -> Source:
    if isinstance(source, Source):
        return replace(source, name=name or source.name)
    if isinstance(source, os.PathLike):
        return read_file(Path(source), name or str(Path(source)))
    if isinstance(source, str):
        return read_text(source, name or "<text>")
    if isinstance(source, bytes | bytearray | memoryview):
        return read_bytes(bytes(source), name or "<bytes>")
    if pytorch.is_exported_program(source):
        name = name or "<exported program>"
        return Source(name, "bytecode", pytorch.from_program(source, name))
    if hasattr(source, "mlir_module_serialized"):
        program = read_bytes(bytes(source.mlir_module_serialized), name or f"<exported {source.fun_name}>")
        return replace(program, jax_export=source)
    if hasattr(getattr(source, "operation", None), "write_bytecode"):
        stream = io.BytesIO()
        if _package_of(source) in ("iree", "jaxlib"):
            source.operation.write_bytecode(stream)
        else:
            # Text is the safer way between different builds of MLIR.
            source.operation.print(file=stream, binary=True, enable_debug_info=True)
        return read_bytes(stream.getvalue(), name or "<module>")
    raise InputError(
        f"cannot load a {type(source).__name__}; "
        "give a Path, MLIR text, bytes, an ExportedProgram, a jax Exported or a module"
    )


def _package_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _without_banner(program: Source) -> Source:
    banners = _BANNER.findall(program.text) if b"IR Dump" in program.text else []
    if len(banners) > 1:
        raise InputError(f"{program.name} holds {len(banners)} IR dumps; keep one, or pass --split-input-file")
    if banners and not banners[0].lstrip().startswith(b"//"):
        # Older versions of MLIR do not make the banner a comment.
        return read_bytes(program.data().replace(banners[0], b"// " + banners[0], 1), program.name)
    return program
