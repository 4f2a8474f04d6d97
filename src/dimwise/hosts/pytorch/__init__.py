"""PyTorch's exports, as MLIR bytecode in the torch dialect. PyTorch is imported only once one comes in."""

from __future__ import annotations

import importlib.util
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dimwise.errors import Error, InputError
from dimwise.hosts.versions import private_names_of


def is_exported_program(source: object) -> bool:
    return any(
        cls.__name__ == "ExportedProgram" and cls.__module__.startswith("torch.") for cls in type(source).__mro__
    )


def from_program(program: Any, name: str) -> bytes:
    with _importing(name):
        with private_names_of("torch"):
            from dimwise.hosts.pytorch.importer import to_bytecode
        return to_bytecode(program)


def from_archive(content: bytes | Path, name: str) -> bytes:
    import zipfile

    if importlib.util.find_spec("torch") is None:
        raise InputError(f"{name} is a PyTorch export, and reading it needs PyTorch; run `pip install torch`")
    with _importing(name), zipfile.ZipFile(io.BytesIO(content) if isinstance(content, bytes) else content) as archive:
        with private_names_of("torch"):
            from dimwise.hosts.pytorch.archive import read_program
        program = read_program(archive)
    return from_program(program, name)


@contextmanager
def _importing(name: str) -> Iterator[None]:
    """PyTorch and the importer refuse a program with exceptions of any class, and at any length."""
    import zipfile

    try:
        yield
    except zipfile.BadZipFile as error:
        raise InputError(f"{name} is a PyTorch export that is damaged or truncated: {error}") from None
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        kind = "" if isinstance(error, Error | NotImplementedError) and cause else f"{type(error).__name__}: "
        raise InputError(f"cannot import {name}: {kind}{cause}") from None
