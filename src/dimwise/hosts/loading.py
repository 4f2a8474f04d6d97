from __future__ import annotations

from pathlib import Path
from typing import Any

from dimwise.errors import InputError
from dimwise.hosts.document import Document
from dimwise.ir.reader import read_module


def load(source: Any, name: str | None = None) -> Document:
    from iree.compiler import ir

    if isinstance(source, Path):
        name = name or str(source)
        try:
            source = source.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
    if hasattr(source, "mlir_module"):
        source = source.mlir_module()
    data = source if isinstance(source, bytes) else str(source).encode()
    context = ir.Context()
    context.allow_unregistered_dialects = True
    try:
        parsed = ir.Module.parse(
            data.replace(b"tensor.pack", b"linalg.pack").replace(b"tensor.unpack", b"linalg.unpack"), context
        )
    except ir.MLIRError as error:
        raise InputError(str(error)[:300]) from None
    located = b"loc(" in data
    text = parsed.operation.get_asm(print_generic_op_form=True, enable_debug_info=located)
    return Document(read_module(text), name or "<input>", context, located)
