"""What `simplify` knows of StableHLO and mhlo. A dynamic broadcast is told which of its dimensions expand."""

from __future__ import annotations

from dimwise.dialects.stablehlo.refine.materializer import DIRECTIONS
from dimwise.dialects.stablehlo.rules.common import twins
from dimwise.ir.graph import Operation, OpKey
from dimwise.results.records import Frame
from dimwise.transforms.keys import array, edited
from dimwise.transforms.simplify.body import Body, DialectSimplifier, simplifiers
from dimwise.transforms.simplify.statistics import Saving
from dimwise.transforms.traits import ASSERTION, CAST, DELIBERATE, RESHAPE, SEES_OUTSIDE, SIZE_QUERY, relations

_DYNAMIC_BROADCASTS = twins("dynamic_broadcast_in_dim")
_EXPANDING, _NONEXPANDING = "known_expanding_dimensions", "known_nonexpanding_dimensions"
_OPERATORS = {direction: operator for operator, direction in DIRECTIONS.items()}

ASSERTION("@shape_assertion")(lambda op_key: not op_key.result_types)
CAST.declare(*twins("convert"))
RESHAPE.declare(*twins("reshape dynamic_reshape"))
SIZE_QUERY.declare(*twins("get_dimension_size"))
SEES_OUTSIDE.declare(*twins("if case while"))
DELIBERATE.declare(*twins("optimization_barrier custom_call"))


@relations(*twins("compare"))
def _comparison(op_key: OpKey) -> str:
    return _OPERATORS[op_key.get("comparison_direction")] if op_key.operand_types[0].width else ""


@RESHAPE(*twins("broadcast_in_dim"), *_DYNAMIC_BROADCASTS)
def _transposes_nothing(op_key: OpKey) -> bool:
    axes = op_key.get("broadcast_dimensions")
    return all(i == axis for i, axis in enumerate(axes if isinstance(axes, list) else axes.values))


@simplifiers(*_DYNAMIC_BROADCASTS)
class _Hints(DialectSimplifier):
    def __init__(self) -> None:
        self._hints: dict[tuple[Frame, Operation], set[tuple[str, int]]] = {}  # each an attribute and a dimension

    def visited(self, frame: Frame, op: Operation) -> None:
        # mhlo spells these lists as dense tensors, and gets no hints.
        if op.name not in _DYNAMIC_BROADCASTS or not isinstance(axes := op.key.get("broadcast_dimensions"), list):
            return
        found, proves = set(), self.observer.proves
        operand, result = (frame.values.get(name) for name in (op.operands[0], op.results[0]))
        if operand is not None and result is not None and operand.dims is not None and result.dims is not None:
            for dimension, (size, axis) in enumerate(zip(operand.dims, axes, strict=True)):
                target = result.dims[axis]
                if size is target or proves(size != 1) or proves(size == target):
                    found.add((_NONEXPANDING, dimension))
                elif proves((size == 1) & (target != 1)):
                    found.add((_EXPANDING, dimension))
        self._hints[frame, op] = found

    def finish(self, body: Body) -> None:
        for op in body.function.op.walk():
            if op.name not in _DYNAMIC_BROADCASTS or body.known(op.results[0]) is None:
                continue
            stated = {(name, dimension) for name in (_EXPANDING, _NONEXPANDING) for dimension in op.key.get(name, ())}
            proved = set.intersection(*(self._hints.get((frame, op), set()) for _, frame in body.views))
            if new := {(name, i) for name, i in proved if all(i != dimension for _, dimension in stated)}:
                lists = {name: array(sorted(i for n, i in stated | new if n == name)) for name, _ in sorted(new)}
                op.key, body.changed = edited(op.key, lists), True
                body.statistics.work[Saving.HINT] += 1
