"""What a witness says, as claims about pairs of shapes, and when some claims imply others.

Shapes of unknown rank have no formulas, so this also argues from what the claims say. Equality is transitive.
Broadcastability is not: several shapes are broadcastable exactly when each two of them are.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from dimwise.algebra import ONE, TRUE, Cond, Expr, Fact, Store
from dimwise.dialects.shape.encoding import SHAPE, all_broadcastable, all_equal
from dimwise.dialects.shape.simplify.kinds import ALL, BROADCASTABLE, CONSTANT_WITNESS, EQUAL, REQUIRE
from dimwise.ir.graph import Operation
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.proofs import follows_from

_HOLDS, _VALID = "holds", "valid"
_NEVER_ERRORS = {"shape.const_shape", "shape.from_extent_tensor"}


class ShapeOperand(NamedTuple):
    """Its extents in each view, or else the name of the value. Equal ones are the same shape on every run."""

    extents: tuple[tuple[Expr, ...], ...] | None
    name: str = ""

    @property
    def key(self) -> Hashable:
        # `==` on formulas builds a condition, so they are compared by identity.
        return self.name if self.extents is None else tuple(tuple(map(id, row)) for row in self.extents)


class ShapeClaim(NamedTuple):
    """`conditions` says the same in each view, where there are formulas for it."""

    relation: str
    subjects: frozenset[Hashable]
    conditions: tuple[Cond, ...] | None = None


class Claims:
    """Reads the witnesses of one function."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._of: dict[str, list[ShapeClaim]] = {}

    def shape(self, name: str) -> ShapeOperand:
        values = self._body.known(name) or ()
        rows = tuple(value.contents for value in values if value.contents is not None)
        if not rows or len(rows) < len(values):
            return ShapeOperand(None, name)
        # An error is held as negative extents.
        if self._body.types[name].text == SHAPE and not all(Store().decide(n >= 0) for row in rows for n in row):
            return ShapeOperand(None, name)
        return ShapeOperand(rows)

    def of(self, witness: str) -> list[ShapeClaim]:
        """The witness is true exactly if all of these are."""
        if witness not in self._of:
            self._of[witness] = []  # In a graph region it may be made of itself.
            op = self._body.definitions.get(witness)
            self._of[witness] = [ShapeClaim(_HOLDS, frozenset([witness]))] if op is None else self._made_by(op, witness)
        return self._of[witness]

    def _made_by(self, op: Operation, witness: str) -> list[ShapeClaim]:
        if op.name in (EQUAL, BROADCASTABLE):
            return self.between(op.name, op.operands)
        if op.name == ALL:
            return list(dict.fromkeys(claim for operand in op.operands for claim in self.of(operand)))
        if op.name == CONSTANT_WITNESS and op.key.get("passing"):
            return []
        subject = op.operands[0] if op.name == REQUIRE else witness
        values = self._body.known(subject) or ()
        conditions = tuple(value.contents[0] != 0 for value in values if value.contents)
        return [
            ShapeClaim(_HOLDS, frozenset([subject]), conditions if values and len(conditions) == len(values) else None)
        ]

    def between(self, relation: str, names: Sequence[str]) -> list[ShapeClaim]:
        """The claims of a constraint on these shapes."""
        shapes = {shape.key: shape for shape in map(self.shape, names)}
        claims = [_pair(relation, a, b) for a, b in combinations(shapes.values(), 2)]
        if relation == BROADCASTABLE:
            claims += [ShapeClaim(_VALID, frozenset([s.key])) for s in shapes.values() if self._may_be_error(s)]
        return [claim for claim in claims if claim.conditions is None or set(claim.conditions) != {TRUE}]

    def _may_be_error(self, shape: ShapeOperand) -> bool:
        """An argument is taken to be a shape, as MLIR's own folding takes it."""
        op = self._body.definitions.get(shape.name)
        if op is None or self._body.types[shape.name].text != SHAPE or op.name in _NEVER_ERRORS:
            return False
        return not (op.name == "shape.shape_of" and op.key.operand_types[0].shaped)

    def imply(self, given: Iterable[ShapeClaim], goals: Iterable[ShapeClaim], at: Operation) -> bool:
        """The facts in force at the op may help."""
        given = list(given)
        classes = _classes(given)

        def canonical(claim: ShapeClaim) -> tuple[str, frozenset[Hashable]]:
            if claim.relation not in (EQUAL, BROADCASTABLE):
                return claim.relation, claim.subjects
            return claim.relation, frozenset(classes.get(subject, subject) for subject in claim.subjects)

        stated = set(map(canonical, given))
        for goal in goals:
            relation, subjects = canonical(goal)
            is_reflexive = relation in (EQUAL, BROADCASTABLE) and len(subjects) == 1
            if not (is_reflexive or (relation, subjects) in stated or self._proved(given, goal, at)):
                return False
        return True

    def _proved(self, given: Sequence[ShapeClaim], goal: ShapeClaim, at: Operation) -> bool:
        if goal.conditions is None:
            return False
        for view, (condition, finding) in enumerate(zip(goal.conditions, self._body.findings(at), strict=True)):
            facts = [Fact(claim.conditions[view], None) for claim in given if claim.conditions is not None]
            if not follows_from([*(finding.basis if finding else ()), *facts], condition):
                return False
        return True


def _pair(relation: str, a: ShapeOperand, b: ShapeOperand) -> ShapeClaim:
    subjects = frozenset([a.key, b.key])
    if a.extents is not None and b.extents is not None:
        test = all_equal if relation == EQUAL else all_broadcastable
        return ShapeClaim(relation, subjects, tuple(test(rows) for rows in zip(a.extents, b.extents, strict=True)))
    extents = a.extents or b.extents
    fits_anything = relation == BROADCASTABLE and extents is not None and all(n is ONE for row in extents for n in row)
    return ShapeClaim(relation, subjects, (TRUE,) if fits_anything else None)


def _classes(claims: Iterable[ShapeClaim]) -> dict[Hashable, Hashable]:
    """For each shape that is claimed equal to others, one of them that stands for all."""
    groups: dict[Hashable, list[Hashable]] = {}
    for claim in claims:
        if claim.relation == EQUAL:
            small, large = sorted((groups.setdefault(subject, [subject]) for subject in claim.subjects), key=len)
            if small is not large:
                large += small
                groups.update(dict.fromkeys(small, large))
    return {subject: group[0] for subject, group in groups.items()}
