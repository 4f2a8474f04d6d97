"""The place in a source file that an op's location points to."""

from __future__ import annotations

import re
from typing import NamedTuple

from dimwise.ir.attributes import unquote
from dimwise.ir.syntax import STRING, as_name

# A call site names its callee first, so the order of the text is from the innermost frame outwards.
_PART = re.compile(rf"({STRING})(?::(\d{{1,10}}))?|(#[\w$.-]+)")
_NAMED = re.compile(rf"(?:loc\()?({STRING})\(")
_FRAMEWORKS = "jax|jaxlib|flax|haiku|equinox|optax|keras|tensorflow|torch|torch_mlir|torch_xla|iree|einops|onnxscript"
_MODEL_ZOOS = "transformers|diffusers|timm|torchvision|torchaudio"
# Code that a model is written with, as opposed to the model. Exporters may cut a path down to the package, as in
# `flax/linen/linear.py`.
_PLUMBING = re.compile(
    rf"(?:^|(?:site|dist)-packages/)(?:{_FRAMEWORKS})/(?!(?:src/)?applications/)"
    rf"|(?:^|(?:site|dist)-packages/)(?:{_MODEL_ZOOS})/(?!models/)"
    r"|(?:site|dist)-packages/kernels/|/lib/python3[^/]*/(?!(?:site|dist)-packages/)|^<frozen |^<eval_with_key>"
)


class SourceLine(NamedTuple):
    file: str
    line: int
    users: bool
    """Whether the file is a model's or the user's code, and not a framework or an earlier form of the program."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Frames:
    """Finds frames in locations, given the text of a module's `#loc... = loc(...)` definitions."""

    def __init__(self, definitions: str) -> None:
        self._known: dict[str, SourceLine | None] = {}
        self._texts: dict[str, str] = {}
        for line in definitions.splitlines():
            alias, _, location = line.partition(" = ")
            self._texts[alias] = location
            self._known[alias] = self.innermost(location)

    def innermost(self, location: str) -> SourceLine | None:
        """The innermost frame in a model's or the user's code, or failing that the innermost of all."""
        if location in self._known:
            return self._known[location]
        first = None
        for file, line, alias in _PART.findall(location):
            frame = _frame(unquote(file), int(line)) if line else self._known.get(alias)
            if frame and frame.users:
                return frame
            first = first or frame
        return first

    def name(self, location: str) -> str | None:
        """The name that it gives to a place, as in `"encoder.0"("model.py":12:0)`."""
        found = _NAMED.match(self._texts.get(location, location))
        return as_name(unquote(found[1])) if found else None

    def stack(self, location: str) -> list[SourceLine]:
        """Each frame once, from the innermost outwards."""
        frames: dict[SourceLine | None, None] = {}
        pending, seen = _PART.findall(location)[::-1], set()
        while pending:
            file, line, alias = pending.pop()
            if line:
                frames[_frame(unquote(file), int(line))] = None
            elif alias not in seen:
                seen.add(alias)
                pending += _PART.findall(self._texts.get(alias, ""))[::-1]
        return [frame for frame in frames if frame is not None]


def _frame(file: str, line: int) -> SourceLine | None:
    if not line or file in ("", "-"):
        return None
    return SourceLine(as_name(file), line, not file.endswith(".mlir") and not _PLUMBING.search(file.replace("\\", "/")))
