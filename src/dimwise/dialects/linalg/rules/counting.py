"""Tensors that count, such as torch's `arange`: an element follows from its position, however long the tensor is.

With that, a check on each index in a table lookup becomes a condition on the number of positions.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from dimwise.algebra import ONE, ZERO, Expr, lift
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.rules.affine_maps import apply_map
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.integers import wrap

_MAX_STEPS = 32  # values looked at for one element
_RESHAPES = {"tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape"}
_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.index_cast": lift,
    "arith.extsi": lift,
    "arith.trunci": lift,
}


def holds_indices(declared: Type | None) -> bool:
    return declared is not None and declared.kind == "tensor" and _is_wide(declared)


def _is_wide(declared: Type) -> bool:
    return declared.width >= 32 and not declared.unsigned


def counted_element(facts: Facts, flow: Flow, tensor: str, point: Sequence[Expr]) -> Expr | None:
    """The element at a point inside the tensor, if it was computed from the point and from scalars."""
    return _Tracer(facts, flow).element(tensor, point)


class _Tracer:
    def __init__(self, facts: Facts, flow: Flow) -> None:
        self._facts, self._flow, self._steps = facts, flow, 0

    def _is_spent(self) -> bool:
        self._steps += 1
        return self._steps > _MAX_STEPS

    def element(self, tensor: str, point: Sequence[Expr]) -> Expr | None:
        value, maker = self._flow.trace(tensor)
        if value is None or value.dims is None or self._is_spent():
            return None
        if value.contents is not None and len(set(value.contents)) == 1:
            return value.contents[0]
        if maker is not None and maker.name in _RESHAPES:
            return self._reshaped(maker.operands[0], value.dims, point)
        if maker is not None and maker.name == "linalg.generic":
            return self._computed(maker, maker.results.index(tensor), point)
        return None

    def _reshaped(self, source: str, dims: Sequence[Expr], point: Sequence[Expr]) -> Expr | None:
        """Follows a reshape that only adds or drops sizes of 1."""
        value, _ = self._flow.trace(source)
        kept = [axis for axis, size in enumerate(dims) if size is not ONE]
        if value is None or value.dims is None:
            return None
        if [size.key for size in value.dims if size is not ONE] != [dims[axis].key for axis in kept]:
            return None
        indices = (point[axis] for axis in kept)
        return self.element(source, [ZERO if size is ONE else next(indices) for size in value.dims])

    def _computed(self, generic: Operation, result: int, point: Sequence[Expr]) -> Expr | None:
        maps, inputs = generic.key.get("indexing_maps"), generic.key.get("operandSegmentSizes")[0]
        written, block = maps[inputs + result], generic.regions[0][0]
        if written.results != tuple(("d", loop) for loop in range(written.dims)):
            return None  # An element may be written more than once.
        inner = {name: op for op in block.ops for name in op.results}

        def integer(name: str) -> Expr | None:
            if self._is_spent():
                return None
            if name in block.arguments:
                position = block.arguments.index(name)
                if position >= inputs or not holds_indices(generic.key.operand_types[position]):
                    return None
                return self.element(generic.operands[position], apply_map(maps[position], point))
            if (op := inner.get(name)) is None:
                value, _ = self._flow.trace(name)
                return value.contents[0] if value is not None and value.contents else None
            if op.name == "linalg.index":
                return point[int(op.key.get("dim"))]
            types = (*op.key.operand_types, *op.key.result_types)
            if op.name not in _ARITHMETIC or any(declared.shaped or not _is_wide(declared) for declared in types):
                return None
            operands = [found for found in map(integer, op.operands) if found is not None]
            if len(operands) < len(op.operands):
                return None
            return wrap(self._facts, _ARITHMETIC[op.name](*operands), op.key.result_types[0])

        return integer(block.ops[-1].operands[result])
