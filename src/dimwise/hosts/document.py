"""A program together with the host that read it."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

from dimwise.errors import InputError
from dimwise.hosts import jax_exports
from dimwise.hosts.output import replace_file
from dimwise.hosts.source import FORMATS
from dimwise.ir.functions import Definition, definitions_in
from dimwise.ir.graph import Module, Operation
from dimwise.ir.syntax import as_name

if TYPE_CHECKING:
    from dimwise.hosts.host import Host, OwnRule
    from dimwise.hosts.live import LiveValues
    from dimwise.hosts.source_map import SourceMap
    from dimwise.ir.annotations import Annotation, Size
    from dimwise.ir.locations import Frames, SourceLine


class Document:
    """A program that can be written out and pointed into.

    Lines and value names are those of the user's text. Binary input and rewritten programs have none, so there
    they are those of the host's print.

    Attributes:
        format: what the input was: "text", "bytecode" or "portable" (also for a jax export), or "onnx".
        holds_formulas: whether its types can. It is then refined through `annotated`, and never by `derive`.
    """

    default_format = "text"
    holds_formulas = False

    def __init__(
        self,
        module: Module,
        name: str,
        format: str,
        host: Host,
        source_text: bytes = b"",
        jax_export: jax_exports.Export = None,
    ) -> None:
        self.jax_export = jax_export
        self.live: LiveValues | None = None  # set where the module was given as objects
        self.module = module
        self.name = as_name(name)
        self.format = format
        self._host = host
        self._source_text = source_text

    def derive(self, module: Module) -> Document:
        """A rewritten program, which shares this one's weights and spelling."""
        return Document(module, self.name, self.format, self._host, jax_export=self.jax_export)

    def require_mlir(self, purpose: str) -> None:
        """For the rewrites that build MLIR's ops."""

    def share_weights(self, data_file: str) -> None:
        """If the format allows, this program's refinements are from now on saved with their weights in that file."""

    def annotated(self, annotations: Mapping[str, Annotation], assumed: Sequence[str]) -> Document:
        """The program with these shapes in its types, and without the work whose outcome they settle."""
        raise InputError(f"the types of {self.name} cannot hold formulas")

    def declared_shapes(self) -> Iterable[tuple[str, tuple[Size, ...]]]:
        """Values for which the file declares a shape that their types in the module leave out."""
        return ()

    def replaceable_constants(self) -> Sequence[str]:
        """The names of small constants whose elements are not relied on, as a caller may pass others."""
        return ()

    def read_as(self, module: Module) -> Document:
        """The same program and text, with a module in which more of its types are read."""
        document = Document(module, self.name, self.format, self._host, self._source_text, self.jax_export)
        document.live = self.live
        return document

    @property
    def has_weights(self) -> bool:
        """Whether it may have large constants that its module leaves out."""
        return self._host.has_weights

    def expect_many_writes(self) -> None:
        """A hint that several refinements will be written, so that what they share is worth keeping."""
        self._host.expect_many_writes()

    @property
    def own_rules(self) -> dict[str, OwnRule]:
        """By op name. Only xDSL's ops carry anything."""
        return getattr(self._host, "own_rules", {})

    def text(self) -> str:
        """The verified program in custom syntax, with its weights. Prefer `write` where those are large."""
        stream = io.BytesIO()
        self.write(stream)
        return stream.getvalue().decode(errors="replace")

    def write(self, stream: BinaryIO, format: str = "text") -> None:
        """Nothing is written unless the program verifies."""
        if format not in FORMATS:
            raise InputError(f"unknown format `{format}`; choose from {', '.join(FORMATS)}")
        if format == "onnx":
            raise InputError(f"{self.name} is not an ONNX model, so it cannot be written as one")
        if format == "jaxexport":
            stream.write(jax_exports.serialized(self.jax_export, self.to_exported()))
        else:
            self._host.write(self.module, stream, format)

    def save(self, path: str, format: str) -> None:
        replace_file(path, lambda stream: self.write(stream, format))

    def to_exported(self) -> Any:
        if self.jax_export is None:
            raise InputError(f"{self.name} is not a JAX export, so it has no pytrees; load an Exported or its bytes")
        stream = io.BytesIO()
        self.write(stream, "portable")
        return jax_exports.rebuilt(self.jax_export, self.module, stream.getvalue())

    def where(self, op: Operation) -> str | None:
        """`model.py:12` for the model's innermost frame if locations were kept, else the op's line in the MLIR file."""
        frame = self._frames.innermost(op.location)
        if not (frame and frame.users) and self._source_text:
            line = self._source_map.line_number(op)
            if line and self._source_map.is_source:
                return f"{self.name}:{line}"
        return str(frame) if frame else None

    def module_path(self, op: Operation) -> str | None:
        """The part of a PyTorch model that the op is in, such as `encoder.layers.0`."""
        return self._frames.name(op.location) if op.name.startswith("torch.") else None

    def stack(self, op: Operation) -> list[SourceLine]:
        """The frames of the model's and the user's code that made the op, from the innermost outwards."""
        return [frame for frame in self._frames.stack(op.location) if frame.users]

    def position(self, op: Operation) -> tuple[str, int | None, int | None]:
        """The file, line and column of the op's name in the user's text. Without a text, what its location records."""
        if self._source_text and self._source_map.is_source:
            line, column = self._source_map.position(op) or (None, None)
            return self.name, line, column
        frame = self._frames.innermost(op.location)
        return (frame.file, frame.line, None) if frame else (self.name, None, None)

    def value_position(self, function_op: Operation, value: str) -> tuple[int, int] | None:
        """The line and column at which the user's text defines the value."""
        if self._source_text and self._source_map.is_source:
            return self._source_map.value_position(function_op, value)
        return None

    def line(self, op: Operation) -> tuple[int, str] | None:
        """The number and text of the line that `op` starts on. An op that the syntax hides is on its parent's line."""
        number = self._source_map.line_number(op)
        return (number, self._source_map.line_text(number)) if number else None

    def value_name(self, function_op: Operation, value: str) -> str:
        """The name that the user sees. A value that the syntax hides is called `%implicit.N`."""
        return self._source_map.value_name(function_op, value)

    def listing(self) -> list[tuple[str, Operation | None]]:
        """The program's lines without locations and weights, each with the first op that starts on it."""
        return self._source_map.listing()

    @cached_property
    def definitions(self) -> list[tuple[str, Definition]]:
        """Every value of the module, by the number that `live` gives it."""
        return list(definitions_in(self.module.root))

    @cached_property
    def _frames(self) -> Frames:
        from dimwise.ir.locations import Frames

        return Frames(self.module.locations)

    @cached_property
    def _source_map(self) -> SourceMap:
        from dimwise.hosts.source_map import SourceMap

        return SourceMap(self.module, self._host, self._source_text)
