"""The `#name = ...` and `!name = ...` definitions around a module."""

from __future__ import annotations

import re
from collections.abc import Callable

from dimwise.errors import InputError
from dimwise.ir.syntax import STRING, group_end

# Aliases that each use the last one twice double in length with every line.
MAX_EXPANSION = 1 << 24

# A dialect's own attribute or type has a dot in its name or a `<` after it.
_DIALECT_BODY = re.compile(r"[#!]([A-Za-z_][\w$-]*+)[\w$.-]*+<")
_USE = re.compile(rf"{STRING}|{_DIALECT_BODY.pattern}|[#!][A-Za-z_][\w$-]*+(?![.<])")


class Aliases:
    """Location aliases stay as they are, since ops share them heavily. All others are expanded where they are used."""

    def __init__(self, is_registered: Callable[[str], bool]) -> None:
        self._is_registered = is_registered
        self._values: dict[str, str] = {}
        self._location_lines: list[str] = []
        self._locations: dict[str, str] = {}
        self._before = 0

    def define(self, line: str) -> None:
        name, _, value = line.partition(" = ")
        if value.startswith("loc("):
            self._location_lines.append(self.expand_in_location(line))
        else:
            self._values[name] = self.expand(value)

    def start_module(self) -> None:
        """Says that all further definitions follow the module."""
        self._before = len(self._location_lines)

    @property
    def location_definitions(self) -> str:
        """An empty line stands where the module did."""
        lines, before = self._location_lines, self._before
        return "\n".join(lines[:before]) + "\n\n" + "\n".join(lines[before:]) if lines else ""

    def expand(self, text: str) -> str:
        """A type or attribute with no alias left in it."""
        if not ("#" in text or "!" in text):
            return text
        if "#loc" in text:
            self._expand_locations()
            text = self._substitute(text, self._locations, "loc({})")
        return self._substitute(text, self._values)

    def expand_in_location(self, text: str) -> str:
        """A location with only location aliases left in it. Others occur in the metadata of `fused<...>`."""
        return self._substitute(text, self._values) if "fused<" in text else text

    def _expand_locations(self) -> None:
        """Needed only for a location that is used as an attribute, whose definition comes before the module."""
        for line in self._location_lines[len(self._locations) :]:
            name, _, value = line.partition(" = ")
            self._locations[name] = self._substitute(value[4:-1], self._locations)

    def _substitute(self, text: str, values: dict[str, str], template: str = "{}") -> str:
        """A host prints the body of an unregistered attribute or type as it was written, so a `#map` in there is
        not one of the aliases that the host made up."""
        pieces, kept_from, at, room = [], 0, 0, MAX_EXPANSION
        while values and (use := _USE.search(text, at)):
            at = use.end()
            if use[1] and not self._is_registered(use[1]):
                at = max(at, group_end(text, at - 1))
            elif use[0] in values:
                room -= len(values[use[0]])
                if room < 0:
                    raise InputError(f"the alias {use[0]} expands to more than {MAX_EXPANSION >> 20} MB")
                pieces += [text[kept_from : use.start()], template.format(values[use[0]])]
                kept_from = at
        return "".join([*pieces, text[kept_from:]])


def has_dialect_body(text: str) -> bool:
    return ("#" in text or "!" in text) and bool(_DIALECT_BODY.search(text))
