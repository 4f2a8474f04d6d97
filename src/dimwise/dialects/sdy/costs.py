"""The costs of the sdy dialect's ops, and the shardings that they give."""

from math import prod

from dimwise.costs.hooks import (
    Definitions,
    MeshAxis,
    Placement,
    Role,
    Sharding,
    aligned_dimensions,
    dimension_links,
    placements,
    roles,
    sharding_attributes,
)
from dimwise.dialects.sdy.syntax import manual_axes, members, mesh_sizes, read_shardings
from dimwise.ir.graph import OpKey

roles("sdy.sharding_constraint", "sdy.data_flow_edge", "sdy.propagation_barrier")(Role.RENAME)
roles("sdy.constant")(Role.CONSTANT)
dimension_links("sdy.reshard")(aligned_dimensions)


@sharding_attributes("sdy.sharding")
def _shardings(text: str, definitions: Definitions) -> list[Sharding]:
    return [
        [tuple(MeshAxis(name + part, size) for name, part, size in axes if size > 1) for axes in sharding]
        for sharding in read_shardings(text, definitions)
    ]


@placements("sdy.mesh")
def _mesh(op_key: OpKey, definitions: Definitions) -> Placement:
    return Placement(copies=prod(mesh_sizes(op_key.texts["mesh"], definitions).values()))


@placements("sdy.manual_computation")
def _manual(op_key: OpKey, definitions: Definitions) -> Placement:
    texts = op_key.texts["in_shardings"], op_key.texts["out_shardings"]
    sizes = next((mesh_sizes(mesh, definitions) for text in texts for mesh, *_ in members(text)), {})
    operands, results = (_shardings(text, definitions) for text in texts)
    return Placement(operands, results, prod(sizes.get(axis, 1) for axis in manual_axes(op_key)))


@placements("sdy.*")
def _resharded(op_key: OpKey, definitions: Definitions) -> Placement:
    text = op_key.texts.get("sharding") or op_key.texts.get("out_sharding")
    return Placement(results=_shardings(text, definitions) if text else ())
