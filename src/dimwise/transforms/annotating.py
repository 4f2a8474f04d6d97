"""Refinement for a format whose types can hold formulas: its host is told each value's shape, and edits the file."""

from __future__ import annotations

from functools import cache

from dimwise.algebra import Expr
from dimwise.ir.annotations import Annotation, Size
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.results.signature import Signature
from dimwise.rules.floats import exact_number
from dimwise.rules.integers import depends_on_data
from dimwise.rules.values import AbstractValue


def annotations_of(signature: Signature) -> dict[str, Annotation]:
    """By the name of the value, which must be unique in the module. One in a function holds for all its calls."""

    @cache
    def size(formula: Expr, in_callee: bool) -> Size:
        if formula.value is not None:
            return formula.value
        # Run-time data is another number in each call, so one name must not stand for it.
        return None if in_callee and depends_on_data(formula) else signature.show(formula)

    @cache
    def annotation(value: AbstractValue, in_callee: bool) -> Annotation:
        value = signature.settle(value)
        shape = None if value.dims is None else tuple([size(formula, in_callee) for formula in value.dims])
        return Annotation(shape, _elements(value))

    root, *callees = walk.frames(signature.solution.frame)
    found = {name: annotation(value, False) for name, value in root.values.items()}
    if callees and any(map(_skips_a_call, (root, *callees))):
        return found
    for frame in callees:
        for name, value in frame.values.items():
            own = annotation(value, True)
            found[name] = _common(found.get(name, own), own)
    return found


def _skips_a_call(frame: Frame) -> bool:
    """Past the limit on inlining a call is not followed, and its function may then run at any shapes."""
    calls = (op for op in frame.function.positions if "callee" in op.key.texts and op not in frame.callees)
    return any(name in frame.values for op in calls for name in op.results)


def _elements(value: AbstractValue) -> tuple[int | float, ...] | None:
    if value.denominators is None:
        return None if (integers := value.constant) is None else tuple(integers)
    # The sign of a zero is not known.
    floats = [number for i in range(len(value.denominators)) if (number := exact_number(value, i))]
    return tuple(floats) if len(floats) == len(value.denominators) else None


def _common(a: Annotation, b: Annotation) -> Annotation:
    if a == b:
        return a
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Annotation(None)
    return Annotation(tuple(m if m == n else None for m, n in zip(a.shape, b.shape, strict=True)))
