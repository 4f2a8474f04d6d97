"""A rule for an op that can only be tried out: given types for its operands and results, it may hand back better ones.

So what another framework infers for its ops is on the same worklist as everything else.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import permutations

from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type
from dimwise.rules.bounded import bounded
from dimwise.rules.demands import Box, Transfer
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import ShapeRule

Probe = Callable[[OpKey, Sequence[Type]], Sequence[Type]]


def probing(probe: Probe) -> ShapeRule:
    def rule(op: Op, facts: Facts) -> None:
        values, declared = op.operands + op.results, op.key.operand_types + op.key.result_types
        growing = [i for i, of in enumerate(declared) if (found := bounded(of)) is not None and found.resized]
        for source, target in permutations(growing, 2):
            facts.demands.carry(values[source], values[target], _Probed(probe, op.key, source, target))
        if any(of.dynamic for of in declared):
            found_types = probe(op.key, [_as_known(*pair, facts) for pair in zip(values, declared, strict=True)])
            for value, found_type in zip(values, found_types, strict=True):
                if value.shaped and found_type.shaped:
                    facts.fits(value, found_type.shape, "the op's pattern gives this shape")

    return rule


def _as_known(value: Value, declared: Type, facts: Facts) -> Type:
    if value.known is None or not declared.dynamic or declared.kind != "tensor":
        return declared
    facts.stuck |= not value.ranked
    return declared.with_shape([facts.constant(size) for size in value]) if value.ranked else declared


class _Probed(Transfer):
    def __init__(self, probe: Probe, op_key: OpKey, source: int, target: int) -> None:
        self._probe, self._op_key, self._source, self._target = probe, op_key, source, target
        self._answers: dict[Box, Box | None] = {}

    def apply(self, box: Box) -> Box | None:
        if box not in self._answers:
            found = self._try({self._source: box}, self._target)
            # What overwrites a wider source with the target's bounds wants the two equal. As demands never shrink,
            # it is the target that must give way.
            wider = tuple([(low - 1, high + 1) for low, high in box])
            if found is None and self._try({self._source: wider, self._target: box}, self._source) == box:
                found = box
            self._answers[box] = found
        return self._answers[box]

    def _try(self, boxes: dict[int, Box], wanted: int) -> Box | None:
        types = [*self._op_key.operand_types, *self._op_key.result_types]
        for index, box in boxes.items():
            declared = bounded(types[index])
            if declared is None or declared.resized is None or declared.rank != len(box):
                return None
            types[index] = declared.resized(box)
        answer = self._probe(self._op_key, types)[wanted]
        found = bounded(answer)
        return None if found is None or answer is types[wanted] else found.box
