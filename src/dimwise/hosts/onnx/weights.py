"""Leaves large tensors where they are, in the model's file or in data files beside it, until the model is written."""

from __future__ import annotations

import filecmp
import mmap
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from dimwise.errors import InputError
from dimwise.hosts.onnx.protos import Proto, copy_of, new, tensors_of
from dimwise.hosts.output import replace_file

MAX_BYTES = (1 << 31) - (1 << 20)  # of one protobuf message, with room for the lengths that grow with it
_LARGE = 1 << 16
_EXTERNAL = 1  # in TensorProto.DataLocation
_TO_RAW_DATA = (7, 5, 9)  # the numbers of the fields ModelProto.graph, GraphProto.initializer and TensorProto.raw_data
_DELIMITED = 2  # the wire type of strings and messages

Buffer = bytes | mmap.mmap


def _varint(data: Buffer, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while (byte := data[at]) > 127 and shift < 70:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _as_varint(value >> 7)


def _header(field: int, length: int) -> bytes:
    return _as_varint(field << 3 | _DELIMITED) + _as_varint(length)


def _without_raw_data(data: Buffer, at: int, end: int, fields: tuple[int, ...], spans: list[slice | None]) -> bytes:
    """The message without the large values at the end of a path of fields. `spans` gets an entry for each tensor."""
    pieces, kept_from = [], at
    while at < end:
        start = at
        key, at = _varint(data, at)
        if key & 7 != _DELIMITED:
            at = _varint(data, at)[1] if key & 7 == 0 else at + (8 if key & 7 == 1 else 4)
            continue
        length, body = _varint(data, at)
        if (at := body + length) > end:
            raise IndexError
        if key >> 3 == fields[0]:
            spans += [None] * (len(fields) == 2)
            if length >= _LARGE:
                pieces.append(data[kept_from:start])
                kept_from = at
                if len(fields) == 1:
                    spans[-1] = slice(body, at)
                else:
                    inner = _without_raw_data(data, body, at, fields[1:], spans)
                    pieces += [_header(fields[0], len(inner)), inner]
    return b"".join([*pieces, data[kept_from:end]])


class ModelWeights:
    """`path` is the model's file, if it came from one."""

    def __init__(self, name: str, path: Path | None) -> None:
        self._name, self._path = name, path and path.absolute()
        self._data: Buffer = b""
        self._status: os.stat_result | None = None
        self._set_aside: dict[str, slice] = {}
        self._files: dict[str, Path] = {}
        self._shared: dict[str, tuple[str, int, int]] = {}  # the data file, offset and length of an initializer

    def parse(self, content: bytes | Path) -> Proto:
        """The model, without the data of its large initializers."""
        model, spans = new("ModelProto"), list[slice | None]()
        from google.protobuf.message import DecodeError

        if isinstance(content, Path):
            with content.open("rb") as file:
                self._status, data = os.fstat(file.fileno()), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._data = data if isinstance(content, Path) else content
        try:
            model.ParseFromString(_without_raw_data(self._data, 0, len(self._data), _TO_RAW_DATA, spans))
        except IndexError:
            raise InputError(f"{self._name} ends too early for an ONNX model; it is truncated or damaged") from None
        except DecodeError:
            raise InputError(f"{self._name} cannot be decoded as an ONNX model; it is damaged") from None
        self._set_aside = {
            tensor.name: span for tensor, span in zip(model.graph.initializer, spans, strict=False) if span
        }
        if not self._set_aside:
            self._data = b""
        return model

    def _place(self, tensor: Proto) -> tuple[Path, int, int]:
        """The file, offset and length of a tensor's external data."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = self._find(location)
        file = self._files[location]
        try:
            size, offset = file.stat().st_size, int(entries.get("offset") or 0)
            length = int(entries["length"]) if entries.get("length") else size - offset
        except (OSError, ValueError) as error:
            raise InputError(f"{self._name}: cannot find the data of {tensor.name!r} in {location}: {error}") from None
        if not 0 <= offset <= offset + length <= size:
            raise InputError(f"{self._name}: its data file {location} ends before {tensor.name!r}; it is truncated")
        return file, offset, length

    def _find(self, location: str) -> Path:
        if self._path is None:
            raise InputError(f"{self._name} keeps weights in the data file {location}; give the model as a file's path")
        relative = PurePosixPath(str(location).replace("\\", "/"))
        file = self._path.parent / relative
        # In a Hugging Face cache, the model and its data are both links into another folder.
        folders = self._path.parent.resolve(), self._path.resolve().parent
        inside = not relative.is_absolute() and ".." not in relative.parts and "\0" not in str(location)
        if not inside or not any(map(Path(os.path.realpath(file)).is_relative_to, folders)):
            raise InputError(f"{self._name}: its data file {location!r} is not beside it, and is not read")
        if not file.is_file():
            raise InputError(f"{self._name}: its data file {location} is missing; it must be beside the model")
        return file

    def check(self, tensor: Proto) -> None:
        """Its data is there."""
        if tensor.data_location == _EXTERNAL:
            self._place(tensor)

    def raw_data(self, tensor: Proto) -> bytes:
        """Empty for a tensor that has its elements in a typed field."""
        if tensor.data_location != _EXTERNAL:
            return bytes(tensor.raw_data)
        path, offset, length = self._place(tensor)
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _set_aside_in(self, model: Proto) -> Iterator[tuple[Proto, slice]]:
        if self._set_aside and self._status and self._path and self._path.exists():
            was, now = self._status, self._path.stat()
            if os.path.samestat(was, now) and (was.st_size, was.st_mtime_ns) != (now.st_size, now.st_mtime_ns):
                raise InputError(f"{self._name} has changed since it was loaded; load it again")
        return ((tensor, span) for tensor in model.graph.initializer if (span := self._set_aside.get(tensor.name)))

    def _own_size(self, model: Proto) -> int:
        """Without the data in other files."""
        from google.protobuf.message import EncodeError

        try:
            return int(model.ByteSize()) + sum(span.stop - span.start for _, span in self._set_aside_in(model))
        except (EncodeError, ValueError):
            return MAX_BYTES

    def _serialized(self, model: Proto) -> Iterator[bytes]:
        """In pieces, so that only one weight at a time is in memory. `model` loses its graph."""
        spans = {tensor.name: span for tensor, span in self._set_aside_in(model) if not tensor.external_data}
        if not spans:
            yield model.SerializeToString()
            return
        graph_field, tensor_field, data_field = _TO_RAW_DATA
        tensors, total = [], 0
        for tensor in model.graph.initializer:
            span = spans.get(tensor.name, slice(0, 0))
            length = span.stop - span.start
            head = tensor.SerializeToString() + (_header(data_field, length) if length else b"")
            tensors.append((_header(tensor_field, len(head) + length) + head, span))
            total += len(tensors[-1][0]) + length
        del model.graph.initializer[:]
        graph = model.graph.SerializeToString()
        model.ClearField("graph")
        yield from (model.SerializeToString(), _header(graph_field, len(graph) + total), graph)
        for head, span in tensors:
            yield from (head, self._data[span])

    def _external(self, model: Proto) -> list[Proto]:
        """Also finds the files of those that were not read, such as an attribute of an op without a rule."""
        tensors = [tensor for tensor in tensors_of(model) if tensor.data_location == _EXTERNAL]
        for tensor in tensors:
            self._place(tensor)
        return tensors

    def whole(self, model: Proto) -> Iterator[bytes]:
        """The model with all its data in it."""
        external = self._external(model := copy_of(model))
        if self._own_size(model) + sum(self._place(tensor)[2] for tensor in external) >= MAX_BYTES:
            raise InputError(f"{self._name} is over 2 GB with its weights, so it needs a data file; write it to a file")
        for tensor in external:
            tensor.raw_data = self.raw_data(tensor)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return self._serialized(model)

    def share(self, model: Proto, path: Path) -> None:
        """Writes the large initializers to a data file, which the models that are then saved beside it refer to."""
        if any(path.exists() and path.samefile(file) for file in (*self._files.values(), self._path) if file):
            raise InputError(f"cannot write {path}: it is a file of {self._name}")

        def write(stream: BinaryIO) -> None:
            for tensor, span in self._set_aside_in(model):
                self._shared[tensor.name] = path.name, stream.tell(), stream.write(self._data[span])

        if self._set_aside:
            replace_file(path, write)

    def save(self, model: Proto, name: str) -> None:
        """Data files are shared with the original if it is in the same folder, and are copied otherwise."""
        path, external = Path(name), self._external(model := copy_of(model))
        if any(path.exists() and path.samefile(file) for file in self._files.values()):
            raise InputError(f"cannot write {path}: it is a data file of {self._name}")
        too_large = not self._shared and self._own_size(model) >= MAX_BYTES
        locations = {location: _copy_beside(file, location, path) for location, file in self._files.items()}
        for entry in (entry for tensor in external for entry in tensor.external_data):
            entry.value = locations[entry.value] if entry.key == "location" else entry.value
        for tensor in model.graph.initializer:
            if tensor.name in self._shared:
                _refer(tensor, *self._shared[tensor.name])
        if too_large:
            replace_file(f"{path}.data", lambda stream: self._move_out(model, stream, f"{path.name}.data"))
        replace_file(name, lambda stream: stream.writelines(self._serialized(model)))

    def _move_out(self, model: Proto, stream: BinaryIO, location: str) -> None:
        for tensor, span in self._set_aside_in(model):
            _refer(tensor, location, stream.tell(), stream.write(self._data[span]))
        for tensor in tensors_of(model):
            if len(data := tensor.raw_data) >= _LARGE:
                _refer(tensor, location, stream.tell(), stream.write(data))


def _copy_beside(file: Path, location: str, model: Path) -> str:
    """Returns the location of the copy. A different file of the same name may be another model's, and stays."""
    target = model.parent / location
    if target.is_file() and (target.samefile(file) or filecmp.cmp(target, file, shallow=False)):
        return location
    if target.exists() or not target.parent.is_dir():
        location = f"{model.name}.{location.replace('/', '_')}"
    with file.open("rb") as source:
        replace_file(model.parent / location, lambda stream: shutil.copyfileobj(source, stream))
    return location


def _refer(tensor: Proto, location: str, offset: int, length: int) -> None:
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))
    tensor.data_location = _EXTERNAL
    tensor.ClearField("raw_data")
