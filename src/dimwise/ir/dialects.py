"""How generic code learns of a dialect without naming it.

Each dialect is a folder, `dimwise.dialects.NAME`, whose modules are its parts: `types`, `rules`, `refine`, `simplify`,
`costs` and `lookups`. A part fills hooks when it is imported, and is imported when one of its hooks is first asked.
"""

from __future__ import annotations

import importlib
import importlib.util
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

PACKAGE = "dimwise.dialects"
_T = TypeVar("_T")
_loading = threading.RLock()  # Parts import each other, so two threads could each wait for the other's.


@lru_cache(maxsize=1024)
def load_dialect(name: str, part: str) -> None:
    """Does nothing for a dialect or a part that we do not have."""
    folder = f"{PACKAGE}.{name}"
    with _loading:
        if name.isidentifier() and importlib.util.find_spec(folder) and importlib.util.find_spec(f"{folder}.{part}"):
            importlib.import_module(f"{folder}.{part}")


@lru_cache(maxsize=4096)
def dialect_of(name: str) -> str:
    return name.partition(".")[0]


class Hook(Generic[_T]):
    """A table that one part of each dialect fills. A key is the name of an op, a type or an attribute, such as
    `tensor.cast`, or `tensor.*` for the rest of a dialect."""

    def __init__(self, part: str) -> None:
        self.part = part
        self.entries: dict[str, _T] = {}

    def __call__(self, *names: str) -> Callable[[_T], _T]:
        """As a decorator, registers under these names."""

        def register(entry: _T) -> _T:
            self.entries.update(dict.fromkeys(names, entry))
            return entry

        return register

    def find(self, name: str, target: str | None = None) -> _T | None:
        """`target` is that of a custom call, such as `@Sharding` or `@onnx.Add`, and is tried first."""
        load_dialect(dialect := dialect_of(name), self.part)
        if target is not None:
            load_dialect(dialect_of(target[1:]), self.part)
        for key in (target, name, f"{dialect}.*"):
            if key in self.entries:
                return self.entries[key]
        return None
