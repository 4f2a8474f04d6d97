"""Questions about broadcasts, reshapes and casts, asked while the facts at each are in force."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dimwise.algebra import Cond, Expr
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.results.records import Frame
from dimwise.rules.values import AbstractValue
from dimwise.transforms.simplify.elements import integer, is_permutation

Proves = Callable[[Cond], bool]


def _hlo(*names: str) -> set[str]:
    return {f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in names}


DYNAMIC_BROADCASTS = _hlo("dynamic_broadcast_in_dim")
CASTS = {"tensor.cast", *_hlo("convert")}
_BROADCASTS = DYNAMIC_BROADCASTS | _hlo("broadcast_in_dim")
_RESHAPES = {"tensor.reshape", *_hlo("reshape", "dynamic_reshape")}
_SLICE = "tensor.extract_slice"
CANDIDATES = frozenset({*CASTS, *_BROADCASTS, *_RESHAPES, _SLICE})


class Hints(NamedTuple):
    """Dimensions of a dynamic broadcast's operand."""

    expanding: frozenset[int]
    nonexpanding: frozenset[int]


def same_kind(a: Type, b: Type) -> bool:
    """Whether they are tensor types that differ at most in which sizes they state."""
    ranked = a.shape is not None and b.shape is not None
    return (
        a.kind == b.kind == "tensor" and a.element == b.element and (a is b or (ranked and not a.encoding + b.encoding))
    )


def same_shape(a: AbstractValue | None, b: AbstractValue | None, proves: Proves) -> bool:
    if a is None or b is None or a.dims is None or b.dims is None:
        return a is not None and b is not None and a.unranked is not None and a.unranked is b.unranked
    return len(a.dims) == len(b.dims) and all(m is n or proves(m == n) for m, n in zip(a.dims, b.dims, strict=True))


def keeps_order(op: Operation) -> bool:
    """Whether the op gives back its first operand whenever that has the result's shape."""
    op_key = op.key
    # An attribute of another dialect, such as a sharding, may be the very reason for the op.
    if op_key.attributes or not same_kind(op_key.operand_types[0], op_key.result_types[0]):
        return False
    if op.name in _BROADCASTS:
        axes = broadcast_axes(op)
        return axes == list(range(len(axes)))
    if op.name == _SLICE:
        return set(op_key.get("static_offsets")) <= {0} and set(op_key.get("static_strides")) <= {1}
    return True


def broadcast_axes(op: Operation) -> list[int]:
    axes = op.key.get("broadcast_dimensions")
    return [int(axis) for axis in (axes if isinstance(axes, list) else axes.values)]


def hints(frame: Frame, op: Operation, proves: Proves) -> Hints:
    operand, result = (frame.values.get(name) for name in (op.operands[0], op.results[0]))
    expanding, nonexpanding = set(), set()
    if operand is not None and result is not None and operand.dims is not None and result.dims is not None:
        for dimension, (size, axis) in enumerate(zip(operand.dims, broadcast_axes(op), strict=True)):
            target = result.dims[axis]
            if size is target or proves(size != 1) or proves(size == target):
                nonexpanding.add(dimension)
            elif proves((size == 1) & (target != 1)):
                expanding.add(dimension)
    return Hints(frozenset(expanding), frozenset(nonexpanding))


def _writes_in_order(generic: Operation) -> bool:
    """Whether it has one result, whose indices are the loops."""
    indexing = generic.key.get("indexing_maps")[-1]
    in_order = is_permutation(indexing) and indexing.results == tuple(sorted(indexing.results))
    return len(generic.results) == 1 and in_order and not generic.key.attributes


def copied_input(generic: Operation) -> str | None:
    """The input of a `linalg.generic` whose element at the result's own index is all that the body yields."""
    body, maps = generic.regions[0][0], generic.key.get("indexing_maps")
    if not _writes_in_order(generic) or body.ops[-1].operands[0] not in body.arguments[:-1]:
        return None
    position = body.arguments.index(body.ops[-1].operands[0])
    fits = same_kind(generic.key.operand_types[position], generic.key.result_types[0])
    return generic.operands[position] if fits and maps[position] == maps[-1] else None


def gathered_read(generic: Operation) -> Operation | None:
    """The `tensor.extract` from outside that the body yields. torch-mlir writes a dynamic broadcast so."""
    body = generic.regions[0][0]
    if not _writes_in_order(generic):
        return None
    read = next((op for op in body.ops if list(op.results) == list(body.ops[-1].operands)), None)
    if read is None or read.name != "tensor.extract":
        return None
    inside = read.operands[0] in body.arguments or any(read.operands[0] in op.results for op in body.ops)
    return read if not inside and same_kind(read.key.operand_types[0], generic.key.result_types[0]) else None


def reads_in_place(frame: Frame, read: Operation, loops: Sequence[Expr], proves: Proves) -> bool:
    indices = [integer(frame.values.get(name)) for name in read.operands[1:]]
    return len(indices) == len(loops) and all(
        index is not None and proves(index == loop) for index, loop in zip(indices, loops, strict=True)
    )
