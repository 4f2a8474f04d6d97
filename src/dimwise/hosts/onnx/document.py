"""An ONNX model as a Document. Messages point at nodes, as the file has no lines."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from dimwise.errors import InputError
from dimwise.hosts.document import Document
from dimwise.hosts.host import OwnRule
from dimwise.hosts.onnx import protos, writer
from dimwise.hosts.onnx.elements import declared_shape
from dimwise.hosts.onnx.ordering import node_label
from dimwise.hosts.onnx.protos import Proto
from dimwise.hosts.onnx.reader import ModelReader, read
from dimwise.hosts.onnx.weights import ModelWeights
from dimwise.ir.annotations import Annotation, Size
from dimwise.ir.graph import Block, Module, Operation
from dimwise.ir.locations import SourceLine
from dimwise.ir.names import ASSUMED

_LONGEST_ATTRIBUTE = 40


def load(content: bytes | Path | Proto, name: str) -> Document:
    """`content` is a file, its bytes or a ModelProto."""
    weights = ModelWeights(name, content if isinstance(content, Path) else None)
    model = weights.parse(content) if isinstance(content, bytes | Path) else protos.copy_of(content)
    document = OnnxDocument(model, weights, name)
    document.module  # noqa: B018  A damaged model is refused now. A refined one is read only if it is asked for.
    return document


class OnnxDocument(Document):
    default_format = "onnx"
    holds_formulas = has_weights = True

    def __init__(self, model: Proto, weights: ModelWeights, name: str) -> None:
        self._model, self._weights = model, weights
        self.name, self.format, self.jax_export, self.live = name, "onnx", None, None

    @cached_property
    def _reader(self) -> ModelReader:
        try:
            return read(self._model, self._weights)
        except InputError as error:
            raise InputError(str(error) if self.name in str(error) else f"{self.name}: {error}") from None

    @cached_property
    def module(self) -> Module:  # type: ignore[override]
        return self._reader.module

    @property
    def own_rules(self) -> dict[str, OwnRule]:
        return {}

    def expect_many_writes(self) -> None:
        pass

    def require_mlir(self, purpose: str) -> None:
        raise InputError(f"{purpose} is for MLIR, and {self.name} is an ONNX model; use refine, or reify --to python")

    def read_as(self, module: Module) -> Document:
        return self

    def annotated(self, annotations: Mapping[str, Annotation], assumed: Sequence[str]) -> Document:
        model = writer.refined(self._reader, annotations)
        others = [(entry.key, entry.value) for entry in model.metadata_props if entry.key != ASSUMED]
        del model.metadata_props[:]
        for key, value in others + [(ASSUMED, "\n".join(assumed))] * bool(assumed):
            model.metadata_props.add(key=key, value=value)
        return OnnxDocument(model, self._weights, self.name)

    def share_weights(self, data_file: str) -> None:
        self._weights.share(self._model, Path(data_file))

    def declared_shapes(self) -> Iterator[tuple[str, tuple[Size, ...]]]:
        for body in self._reader.bodies.values():
            for name, declared in body.declared.items():
                if name in body.values and (shape := declared_shape(declared)) is not None:
                    yield body.values[name], shape

    def replaceable_constants(self) -> Sequence[str]:
        return self._reader.defaults

    # Writing

    def write(self, stream: BinaryIO, format: str = "text") -> None:
        """The text is in ONNX's own syntax."""
        if format not in ("onnx", "text"):
            raise InputError(f"an ONNX model is written as onnx or text, not as `{format}`")
        pieces = self._weights.whole(self._model)
        if format == "onnx":
            stream.writelines(pieces)
        else:
            import onnx

            stream.write(onnx.printer.to_text(onnx.load_from_string(b"".join(pieces))).encode() + b"\n")

    def save(self, path: str, format: str) -> None:
        is_file = os.path.isfile(path) or not os.path.exists(path)
        if format == "onnx" and is_file and not path.startswith(("/dev/", "/proc/")):
            self._weights.save(self._model, path)
        else:
            super().save(path, format)

    # Pointing into it

    def where(self, op: Operation) -> str | None:
        if op in self._reader.nodes:
            return node_label(self._reader.nodes[op])
        return f"the initializer {self._reader.names[op.results[0]]}" if op.name == "onnx.Constant" else None

    def stack(self, op: Operation) -> list[SourceLine]:
        return []

    def position(self, op: Operation) -> tuple[str, int | None, int | None]:
        return self.name, None, None

    def value_position(self, function_op: Operation, value: str) -> tuple[int, int] | None:
        return None

    def value_name(self, function_op: Operation, value: str) -> str:
        return str(self._reader.names.get(value) or f"%implicit.{value[1:]}")

    def line(self, op: Operation) -> tuple[int, str] | None:
        return self._lines.get(op)

    @cached_property
    def _lines(self) -> dict[Operation, tuple[int, str]]:
        return {op: (number, text) for number, (text, op) in enumerate(self.listing(), 1) if op is not None}

    def listing(self) -> list[tuple[str, Operation | None]]:
        rows: list[tuple[str, Operation | None]] = []
        for function in self.module.root.regions[0][0].ops:
            block = function.regions[0][0]
            rows.append((f"{function.key.get('sym_name')} ({self._listed(block.arguments)}) {{", function))
            self._list(block, "  ", rows)
            rows.append(("}", None))
        return rows

    def _listed(self, values: Sequence[str]) -> str:
        return ", ".join(str(self._reader.names[value]) or '""' for value in values)

    def _list(self, block: Block, indent: str, rows: list[tuple[str, Operation | None]]) -> None:
        for op in block.ops[:-1]:
            if node := self._reader.nodes.get(op):
                brief = [f"{k} = {op.key.get(k)}" for k in op.key.texts if k not in ("value", "callee")]
                shown = ", ".join(text for text in brief if len(text) <= _LONGEST_ATTRIBUTE)
                call = f"{op.name.removeprefix('onnx.') if op.name != 'func.call' else node.op_type}"
                text = f"{call}{f' <{shown}>' * bool(shown)} ({self._listed(op.operands)})"
                rows.append((f"{indent}{self._listed(op.results)} = {text}", op))
            elif op.name == "onnx.Constant":
                rows.append((f"{indent}{self._listed(op.results)} = initializer", op))
            for (inner,) in op.regions:
                rows.append((f"{indent}({self._listed(inner.arguments)}) {{", None))
                self._list(inner, f"{indent}  ", rows)
                rows.append((f"{indent}}}", None))
        rows.append((f"{indent}return {self._listed(block.ops[-1].operands)}", block.ops[-1]))
