"""Writes weights into bytecode one at a time, so that no host need hold a second copy of them all.

The host writes the program with a splat in the place of each weight. In MLIR's bytecode a splat is stored as any dense
tensor is, but with the data of one element, so we need only exchange that data and mend the lengths around it.
The format is described at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

from dimwise.errors import Error

_ATTRIBUTES, _OFFSETS = 2, 3  # the sections that hold attributes and types, and their lengths
_ALIGNED, _PADDING = 0x80, b"\xcb"
# The codes that start a dense tensor in the builtin dialect and in VHLO. A reference to its type and its data follow.
_DENSE_CODES = (18, 15)


class Weight(NamedTuple):
    """`name` is the caller's. `width` is the bytes of one element, and `length` those of all."""

    name: str
    width: int
    length: int
    data: Callable[[], bytes]


def write_spliced(
    stream: BinaryIO, weights: Sequence[Weight], serialize: Callable[[Mapping[str, bytes]], bytes]
) -> None:
    """`serialize` gives the bytecode with a splat of the given element for some weights, and the others as they are."""
    if not weights:
        stream.write(serialize({}))
        return
    # A splat must differ from the program's own constants, or the host would store the two as one. A trial finds those.
    trial = _Bytecode(serialize({weight.name: bytes(weight.width) for weight in weights}))
    unused = {width: trial.unused_elements(width) for width in {weight.width for weight in weights}}
    splats = {weight: element for weight in weights if (element := next(unused[weight.width], None))}
    _Bytecode(serialize({weight.name: element for weight, element in splats.items()})).write(stream, splats)


def _varint(number: int) -> bytes:
    """The count of zeros at the low end says how many more bytes there are."""
    size = max(1, -(-number.bit_length() // 7))
    return ((2 * number + 1) << (size - 1)).to_bytes(size, "little")


class _Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self) -> int:
        first = self.data[self.at]
        size = (first & -first).bit_length()
        return int.from_bytes(self.take(size), "little") >> size


class _Bytecode:
    def __init__(self, data: bytes) -> None:
        cursor = _Cursor(data)
        self._header = cursor.take(data.index(b"\0", 5) + 1)  # It ends with the name of the producer.
        self._sections: dict[int, tuple[int, bytes]] = {}  # each with its alignment, or 0
        while cursor.at < len(data):
            (code,), length = cursor.take(1), cursor.number()
            alignment = cursor.number() if code & _ALIGNED else 0
            cursor.take(-cursor.at % (alignment or 1))
            self._sections[code & ~_ALIGNED] = alignment, cursor.take(length)
        # The offsets are two counts, then for each dialect its number, a count, and so many lengths with a flag.
        offsets, attributes = _Cursor(self._sections[_OFFSETS][1]), _Cursor(self._sections[_ATTRIBUTES][1])
        self._numbers = [offsets.number(), offsets.number()]
        self._entries: dict[int, bytes] = {}  # by the position of their lengths among those numbers
        while offsets.at < len(offsets.data):
            self._numbers += offsets.number(), offsets.number()
            for _ in range(self._numbers[-1]):
                self._numbers.append(offsets.number())
                self._entries[len(self._numbers) - 1] = attributes.take(self._numbers[-1] >> 1)

    def _splats(self) -> Iterator[tuple[int, bytes, bytes]]:
        """The attributes that look like a dense tensor of a few bytes: their positions, starts and data."""
        for position, entry in list(self._entries.items())[: self._numbers[0]]:
            if 4 <= len(entry) <= 16 and entry[:1] in map(_varint, _DENSE_CODES):
                cursor = _Cursor(entry, 1)
                cursor.number()
                start, data = entry[: cursor.at], entry[cursor.at + 1 :]
                if entry == start + _varint(len(data)) + data:
                    yield position, start, data

    def unused_elements(self, width: int) -> Iterator[bytes]:
        used = {data for _, _, data in self._splats()}
        return (data for n in range(1, 256**width) if (data := n.to_bytes(width, "little")) not in used)

    def write(self, stream: BinaryIO, splats: Mapping[Weight, bytes]) -> None:
        by_element = {element: weight for weight, element in splats.items()}
        found = {position: (start, by_element[data]) for position, start, data in self._splats() if data in by_element}
        if sorted(weight.name for _, weight in found.values()) != sorted(weight.name for weight in splats):
            raise Error("cannot write the weights: the host's bytecode is not laid out as expected; write text")
        entries, numbers = dict(self._entries), list(self._numbers)
        for position, (start, weight) in found.items():
            entries[position] = start + _varint(weight.length)
            numbers[position] = (len(entries[position]) + weight.length) << 1 | 1
        sections = self._sections | {_OFFSETS: (0, b"".join(map(_varint, numbers)))}
        stream.write(self._header)
        written = len(self._header)
        for code, (alignment, content) in sections.items():
            length = sum(numbers[position] >> 1 for position in entries) if code == _ATTRIBUTES else len(content)
            head = bytes([code | _ALIGNED * bool(alignment)]) + _varint(length) + _varint(alignment) * bool(alignment)
            head += _PADDING * (-(written + len(head)) % (alignment or 1))
            stream.write(head if code == _ATTRIBUTES else head + content)
            for position, entry in entries.items() if code == _ATTRIBUTES else ():
                stream.write(entry)
                stream.write(found[position][1].data() if position in found else b"")
            written += len(head) + length
