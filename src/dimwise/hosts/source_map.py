"""Which line each op is on, and what each value is called there.

MLIR drops value names when it parses, and an op's own location hides its place in the file. So the text is parsed
once more with its locations taken out. The host then reports the exact position of every op and block argument,
whatever the layout or the dialect's syntax, and the names are read from the text at those positions.
"""

from __future__ import annotations

import re
from bisect import bisect
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, zip_longest

from dimwise.errors import Error
from dimwise.hosts.host import Host
from dimwise.hosts.source import OMITTED_DATA
from dimwise.ir.graph import Module, Operation
from dimwise.ir.reader import result_names
from dimwise.ir.syntax import STRING, group_end

_NAME = r"%[\w$.-]++"
_VALUE = re.compile(_NAME)
# The `=` is optional so that a long list of operands is passed over once, not once for each of its values.
_RESULTS = re.compile(rf"({_NAME}(?::\d+)?(?:\s*,\s*{_NAME}(?::\d+)?)*+)(?:\s*=(?:\s|//.*)*+([\w.]*\s*))?")
_LOCATION_START = re.compile(rf"{STRING}|//.*|loc(?<![\w.$@%#]loc)\s*\(")
_RESOURCES = re.compile(r"\{-#\s*(?:dialect|external)_resources.*?#-\}", re.DOTALL)
_LOCATION_DEFINITION = re.compile(r"\s*#[\w$.-]+\s*=\s*loc\(")
_LONG_CONSTANT = re.compile(r"dense<[^<>]{100,}>|dense_resource<(?:__elided__|weight\.\d+)>")


class SourceMap:
    """`is_source` says whether the lines are the user's own, or the host's print."""

    def __init__(self, module: Module, host: Host, source_text: bytes) -> None:
        self._module = module
        self._twins: dict[Operation, Operation] = {}
        self._names: dict[Operation, dict[str, tuple[str, int]]] = {}
        self._source_text = source_text
        # The text is held as Latin-1, since hosts count columns in bytes.
        self._text = _without_noise(source_text.decode("latin-1"))
        self.is_source = bool(source_text) and self._align(host)
        if not self.is_source:
            self._text = host.outline(module).decode("latin-1")
            self._align(host)
        self._lines = self._text.split("\n")
        self._line_starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    def line_number(self, op: Operation) -> int | None:
        return self._line_numbers.get(op)

    def position(self, op: Operation) -> tuple[int, int] | None:
        """An op that the syntax hides is at the start of its parent's line."""
        line = self.line_number(op)
        return (line, self._source_column(line, _position(self._twins[op].location)[1] or 1)) if line else None

    def line_text(self, number: int) -> str:
        line = _LONG_CONSTANT.sub("dense<...>", self._lines[number - 1])
        return line.encode("latin-1").decode(errors="replace").rstrip()

    def value_name(self, function: Operation, value: str) -> str:
        if function not in self._twins:
            return value
        written = self._written(function, value)
        return written[0] if written else f"%implicit.{value[1:]}"

    def value_position(self, function: Operation, value: str) -> tuple[int, int] | None:
        if function not in self._twins or (written := self._written(function, value)) is None:
            return None
        line = bisect(self._line_starts, written[1])
        return line, self._source_column(line, written[1] - self._line_starts[line - 1] + 1)

    def _written(self, function: Operation, value: str) -> tuple[str, int] | None:
        """The value's name in the text, and its offset."""
        if function not in self._names:
            self._names[function] = self._names_in(function)
        return self._names[function].get(value)

    @cached_property
    def _source_lines(self) -> list[bytes]:
        return self._source_text.split(b"\n")

    def _source_column(self, line: int, column: int) -> int:
        """The column as it was before the locations to its left were taken out."""
        original, kept = self._source_lines[line - 1].decode("latin-1"), self._lines[line - 1]
        if original.startswith(kept[:column]):
            return column
        starts = (found.start() for found in re.finditer(re.escape(kept[column - 1 :][:40].split(" ")[0]), original))
        return next((start + 1 for start in starts if _without_noise(original[:start]) == kept[: column - 1]), column)

    def listing(self) -> list[tuple[str, Operation | None]]:
        first_ops = {number: op for op, number in reversed(self._line_numbers.items())}
        numbers = [number for number, line in enumerate(self._lines, 1) if not _LOCATION_DEFINITION.match(line)]
        rows = [(self.line_text(number), first_ops.get(number)) for number in numbers]
        filled = [index for index, (text, _) in enumerate(rows) if text]
        return rows[filled[0] : filled[-1] + 1]

    def _align(self, host: Host) -> bool:
        """Pair each op with its twin from the second parse."""
        with suppress(Error):
            located = host.locate(self._text.encode("latin-1"))
            pairs = list(zip_longest(self._module.root.walk(), located.root.walk()))
            if all(op and twin and op.key.name == twin.key.name for op, twin in pairs):
                self._twins = dict(pairs)
        return bool(self._twins)

    @cached_property
    def _line_numbers(self) -> dict[Operation, int]:
        """In the order of the text. An op that the host built has no position, and takes its parent's line."""
        numbers: dict[Operation, int] = {}
        inherited: dict[Operation, int] = {}
        for op, twin in self._twins.items():
            if number := _position(twin.location)[0] or inherited.get(op, 0):
                numbers[op] = number
                inherited.update((child, number) for block in op.blocks for child in block.ops)
        return numbers

    @cached_property
    def _results_before(self) -> dict[int, re.Match[str]]:
        """The list of results for each offset that an op may report: the start of its name, or for a few, the end."""
        definitions = (found for found in _RESULTS.finditer(self._text) if found[2] is not None)
        return {offset: found for found in definitions for offset in found.span(2)}

    def _names_in(self, function: Operation) -> dict[str, tuple[str, int]]:
        names: dict[str, tuple[str, int]] = {}
        seen = set()
        for op in function.walk():
            twin = self._twins[op]
            # An op in a hidden body may be given the position of its parent, which comes first.
            has_own_place = op.results and twin.location not in seen
            if has_own_place and (listed := self._results_before.get(self._offset(twin.location))):
                offsets = {found[0]: found.start() for found in _VALUE.finditer(self._text, *listed.span(1))}
                for result, name in zip(op.results, result_names(listed[1]), strict=False):
                    names[result] = name, offsets[name.partition("#")[0]]
            seen.add(twin.location)
            for region, twin_region in zip(op.regions, twin.regions, strict=False):
                for block, twin_block in zip(region, twin_region, strict=False):
                    for argument, location in zip(block.arguments, twin_block.locations, strict=False):
                        if written_name := _VALUE.match(self._text, self._offset(location)):
                            names[argument] = written_name[0], written_name.start()
        return names

    def _offset(self, location: str) -> int:
        line, column = _position(location)
        return self._line_starts[line - 1] + column - 1 if 0 < line <= len(self._lines) else len(self._text)


def _position(location: str) -> tuple[int, int]:
    parts = location.rsplit(":", 2)
    if len(parts) == 3 and parts[1].isdecimal() and parts[2].isdecimal():
        return int(parts[1]), int(parts[2])
    return 0, 0


def _without_noise(text: str) -> str:
    """`text` without weights and without the locations of ops and arguments. Every op stays on its line."""
    text = text.replace("\r\n", "\n").replace(f"dense<{OMITTED_DATA.decode()}>", "dense_resource<__elided__>")
    text = _RESOURCES.sub(lambda found: "\n" * found[0].count("\n"), text)
    if "loc" not in text:
        return text
    pieces, kept_from = [], 0
    for found in _LOCATION_START.finditer(text):
        if found[0].startswith("loc") and found.start() >= kept_from:
            before, end = text[kept_from : found.start()].rstrip(" \t"), group_end(text, found.end() - 1)
            # After one of these marks, a location is the value of an alias or an attribute, and has to stay.
            if end > 0 and not before.endswith(("=", "[", ",", "<")):
                pieces += [before, "\n" * text.count("\n", found.start(), end)]
                kept_from = end
            elif end > 0:
                pieces.append(text[kept_from:end])
                kept_from = end
    return "".join([*pieces, text[kept_from:]])
