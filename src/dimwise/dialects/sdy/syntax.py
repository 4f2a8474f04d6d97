"""Reading the text of Shardy's shardings, such as `<@mesh, [{"x"}, {"y":(1)2, ?}]>`."""

from __future__ import annotations

import re
from collections.abc import Callable

from dimwise.ir.attributes import SymbolRef, decode
from dimwise.ir.graph import OpKey
from dimwise.ir.syntax import STRING, group_end, split_commas

# Those that cut one dimension. Each has its quoted name, which part of it is meant, and its size, or 0 if unknown.
Axes = list[tuple[str, str, int]]

_AXIS = re.compile(rf"({STRING})(?::(\(\d+\))(\d+))?")
_MESH_AXIS = re.compile(rf"({STRING})\s*=\s*(\d+)")


def manual_axes(op_key: OpKey) -> set[str]:
    return set(re.findall(STRING, op_key.texts["manual_axes"]))


def mesh_sizes(mesh: str, definition: Callable[[SymbolRef], OpKey | None]) -> dict[str, int]:
    """For a mesh, or a reference to one."""
    if mesh.startswith("@"):
        mesh = found.texts.get("mesh", "") if (found := definition(decode(mesh))) else ""
    return {name: int(size) for name, size in _MESH_AXIS.findall(mesh)}


def members(text: str) -> list[list[str]]:
    """The parts of each sharding in an attribute, which holds one or a list: its mesh, its dimensions, and the rest."""
    listed = [text]
    if text.startswith("#sdy.sharding_per_value"):
        start = text.index("[")
        listed = split_commas(text[start + 1 : group_end(text, start) - 1])
    return [split_commas(sharding[sharding.index("<") + 1 : -1]) for sharding in listed]


def read_shardings(text: str, definition: Callable[[SymbolRef], OpKey | None]) -> list[list[Axes]]:
    shardings = []
    for mesh, dimensions, *_ in members(text):
        sizes = mesh_sizes(mesh, definition)
        cuts = (_AXIS.findall(dimension) for dimension in split_commas(dimensions[1:-1]))
        shardings.append([[(name, part, int(size or sizes.get(name, 0))) for name, part, size in cut] for cut in cuts])
    return shardings
