"""How many processes take part in a collective op."""

from __future__ import annotations

import re
from math import prod

from dimwise.algebra import Expr, lift
from dimwise.dialects.stablehlo.rules.common import fields
from dimwise.ir.attributes import Dense, Struct, SymbolRef, decode, split_dictionary
from dimwise.ir.syntax import STRING, split_commas
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op

# StableHLO writes an axis of a mesh as `name = "x", size = 2`, and Shardy as `"x"=2`.
_MESH_AXIS = re.compile(rf"({STRING})(?:,\s*size)?\s*=\s*(\d+)")
# An axis by name, with `(pre_size)size` after it if only a part of it is meant.
_AXIS = re.compile(rf"({STRING})(?:.*\(\d+\)(\d+))?")


def listed_group_size(op: Op, flow: Flow | None = None) -> int | None:
    """The size of each of `replica_groups`. A mesh that is given by name is found only with `flow`."""
    groups = op.attr("replica_groups", None)
    if isinstance(groups, Struct):
        return _size_on_mesh(groups, flow)
    if not isinstance(groups, Dense) or len(groups.type.shape or ()) != 2 or -1 in (groups.values or ()):
        return None
    rows, columns = groups.type.shape or ()
    return (rows and columns) or None


def _size_on_mesh(groups: Struct, flow: Flow | None) -> int | None:
    """A group is the processes that differ only along the listed axes."""
    entries = split_dictionary(groups.body)
    mesh = entries.get("mesh", "")
    if isinstance(reference := decode(mesh), SymbolRef):
        definition = flow.definition(reference) if flow else None
        mesh = definition.texts.get("mesh", "") if definition else ""
    sizes = dict(_MESH_AXIS.findall(mesh))
    axes = map(_AXIS.search, split_commas(entries.get("axes", "")[1:-1]))
    factors = [int(axis[2] or sizes.get(axis[1], 0)) if axis else 0 for axis in axes]
    return prod(factors) if factors and all(factors) else None


def group_size(op: Op, facts: Facts, flow: Flow | None) -> Expr:
    """Empty groups stand for all replicas, however many there are."""
    listed = listed_group_size(op, flow)
    if listed is None:
        return facts.unknown("it depends on the number of processes", 1)
    channel = fields(op, "channel_handle").get("handle", 0) if op.has("channel_handle") else 0
    if channel > 0 and not op.attr("use_global_device_ids", False):
        return listed * facts.unknown("it depends on the number of partitions", 1)
    return lift(listed)
