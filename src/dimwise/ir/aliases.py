"""The `#name = ...` and `!name = ...` definitions around a module."""

from __future__ import annotations

import re

from dimwise.errors import InputError
from dimwise.ir.syntax import STRING

# Aliases that each use the last one twice double in length with every line.
MAX_EXPANSION = 1 << 24

# A dialect's own attribute or type has a dot in its name or a `<` after it.
_USE = re.compile(STRING + r"|[#!][A-Za-z_][\w$-]*+(?![.<])")


class Aliases:
    """Location aliases stay as they are, since ops share them heavily. All others are expanded where they are used."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._location_lines: list[str] = []
        self._locations: dict[str, str] = {}

    def define(self, line: str) -> None:
        name, _, value = line.partition(" = ")
        if value.startswith("loc("):
            self._location_lines.append(self.expand_in_location(line))
        else:
            self._values[name] = self.expand(value)

    @property
    def location_definitions(self) -> str:
        return "\n".join(self._location_lines)

    def expand(self, text: str) -> str:
        """A type or attribute with no alias left in it."""
        if not ("#" in text or "!" in text):
            return text
        if "#loc" in text:
            self._expand_locations()
            text = _substitute(text, self._locations, "loc({})")
        return _substitute(text, self._values)

    def expand_in_location(self, text: str) -> str:
        """A location with only location aliases left in it. Others occur in the metadata of `fused<...>`."""
        return _substitute(text, self._values) if "fused<" in text else text

    def _expand_locations(self) -> None:
        """Needed only for a location that is used as an attribute, whose definition comes before the module."""
        for line in self._location_lines[len(self._locations) :]:
            name, _, value = line.partition(" = ")
            self._locations[name] = _substitute(value[4:-1], self._locations)


def _substitute(text: str, values: dict[str, str], template: str = "{}") -> str:
    room = MAX_EXPANSION

    def replacement(use: re.Match[str]) -> str:
        nonlocal room
        if use[0] not in values:
            return use[0]
        room -= len(values[use[0]])
        if room < 0:
            raise InputError(f"the alias {use[0]} expands to more than {MAX_EXPANSION >> 20} MB")
        return template.format(values[use[0]])

    return _USE.sub(replacement, text) if values else text
