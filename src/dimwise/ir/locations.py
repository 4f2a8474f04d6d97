"""The place in a source file that an op's location points to."""

from __future__ import annotations

import re
from typing import NamedTuple

from dimwise.ir.attributes import unquote
from dimwise.ir.syntax import STRING

# A call site names its callee first, so the order of the text is from the innermost frame outwards.
_PART = re.compile(rf"({STRING})(?::(\d{{1,10}}))?|(#[\w$.-]+)")
# Exporters may cut the path down to the package, as in `flax/linen/linear.py`.
_LIBRARY = re.compile(
    r"(?:site|dist)-packages[/\\]|[/\\]lib[/\\]python3|^<frozen |^<eval_with_key>"
    r"|^(?:jax|jaxlib|flax|haiku|equinox|optax|keras|tensorflow|torch|torch_mlir|torch_xla)[/\\]"
)


class SourceLine(NamedTuple):
    file: str
    line: int
    users: bool
    """Whether the file is the user's own code, and not a library or an earlier form of the MLIR program."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Frames:
    """Finds frames in locations, given the text of a module's `#loc... = loc(...)` definitions."""

    def __init__(self, definitions: str) -> None:
        self._known: dict[str, SourceLine | None] = {}
        for line in definitions.splitlines():
            alias, _, location = line.partition(" = ")
            self._known[alias] = self.innermost(location)

    def innermost(self, location: str) -> SourceLine | None:
        """The innermost frame in the user's code, or failing that the innermost of all."""
        if location in self._known:
            return self._known[location]
        first = None
        for file, line, alias in _PART.findall(location):
            frame = _frame(unquote(file), int(line)) if line else self._known.get(alias)
            if frame and frame.users:
                return frame
            first = first or frame
        return first


def _frame(file: str, line: int) -> SourceLine | None:
    if not line or file in ("", "-"):
        return None
    return SourceLine(file, line, not file.endswith(".mlir") and not _LIBRARY.search(file))
