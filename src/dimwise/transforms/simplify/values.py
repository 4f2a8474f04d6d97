"""Replaces values by cheaper equal ones: an operand, a constant, an earlier value, or the inputs' sizes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from dimwise.dialects.shape.encoding import SHAPE, SIZE, WITNESS
from dimwise.ir.graph import Block, Operation, Region, make_op_key
from dimwise.ir.types import Type, shaped_type
from dimwise.rules.values import AbstractValue
from dimwise.transforms.building import Builder, materializer
from dimwise.transforms.keys import array, edited, literal
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.identities import CASTS, DYNAMIC_BROADCASTS, same_kind
from dimwise.transforms.simplify.kinds import AFFINE_USERS, sees_outside
from dimwise.transforms.simplify.materialize import QUERIES, Sources
from dimwise.transforms.simplify.statistics import Work

_MAX_FOLDED = 16  # elements; a longer integer tensor is data, and is left for a compiler to fold
_HINTS = ("known_expanding_dimensions", "known_nonexpanding_dimensions")
# These may give back their operand, but are there to tell a compiler something.
_DELIBERATE = (
    "sdy.",
    *(f"{hlo}.{op}" for hlo in ("stablehlo", "mhlo") for op in ("optimization_barrier", "custom_call")),
)
_Scope = ChainMap[object, str]


def simplify_values(body: Body) -> None:
    _Values(body).region(body.function.body, ChainMap())
    body.finish_pass()


def _holds_sizes(declared: Type) -> bool:
    """Whether a value of this type is nothing but its known contents."""
    return declared.text in (SHAPE, SIZE) or (declared.width > 0 and declared.kind in ("scalar", "tensor"))


class _Values:
    def __init__(self, body: Body) -> None:
        self._body, self._sources, self._used = body, Sources(body), body.uses()
        self._descends = body.op_names.isdisjoint(AFFINE_USERS)

    def region(self, region: Region, outer: _Scope) -> None:
        """The entry block comes before all others."""
        entry = outer.new_child()
        for block in region:
            self._block(block, entry if block is region[0] else entry.new_child())

    def _block(self, block: Block, scope: _Scope) -> None:
        body = self._body
        for name, declared in zip(block.arguments, block.types, strict=True):
            if (values := self._contents(name, declared)) is not None:
                scope.setdefault((declared, values), name)
        done: list[Operation] = []
        for op in block.ops:
            body.refresh(op)
            if op.regions and self._descends and sees_outside(op):
                for region in op.regions:
                    self.region(region, scope)
            position = len(done)
            for name, declared in zip(op.results, op.key.result_types, strict=True):
                if not self._used[name] or op in body.guards:
                    continue
                if (found := self._cheaper(op, name, declared, scope, done)) is not None:
                    body.replace(name, found[0])
                    body.statistics.work[found[1]] += bool(op.operands)
            for made in done[position:]:
                body.define(made)
            done.append(op)
        block.ops = done

    def _contents(self, name: str, declared: Type) -> tuple[AbstractValue, ...] | None:
        values = self._body.known(name) if _holds_sizes(declared) else None
        return values if values and all(value.contents is not None for value in values) else None

    def _cheaper(
        self, op: Operation, name: str, declared: Type, scope: _Scope, out: list[Operation]
    ) -> tuple[str, Work] | None:
        """Any new ops go to `out`."""
        if (source := self._copied(op, declared, out)) is not None:
            return source, Work.IDENTITY
        if op.key.name.startswith(_DELIBERATE):
            return None
        values = self._contents(name, declared)
        key: object = None if values is None else (declared, values)
        if key is None and op.name.startswith("shape.") and self._is_repeatable(op, declared):
            key = (op.key, name.partition("#")[2], *op.operands)
        is_query = op.key.name in QUERIES and op.operands[0] not in self._sources.arguments
        work = Work.QUERY if is_query else Work.SHARED
        if key in scope:
            return scope[key], work
        found = self._constant(op, declared, values, out) if values is not None else None
        if found is None and is_query and (built := self._sources.build(op, lambda *wanted: scope.get(wanted))):
            out += built[0]
            found = built[1]
        if key is not None:
            scope[key] = found or name
        if op.key.name in DYNAMIC_BROADCASTS:
            self._add_hints(op)
        return None if found is None else (found, work)

    def _is_repeatable(self, op: Operation, declared: Type) -> bool:
        return not op.regions and len(op.results) == 1 and declared.text != WITNESS and self._body.is_pure(op)

    def _copied(self, op: Operation, declared: Type, out: list[Operation]) -> str | None:
        body = self._body
        per_view = [observer.copies.get((frame, op), ()) for observer, frame in body.views]
        if not per_view[0] or body.known(op.results[0]) is None:
            return None
        sources = [body.current(name) for name in per_view[0] if all(name in names for names in per_view)]
        if (exact := next((name for name in sources if body.types[name] is declared), None)) is not None:
            return exact
        if not sources or op.name in CASTS or not same_kind(body.types[sources[0]], declared):
            return None
        dialect = op.name.partition(".")[0]
        stays_hlo = dialect.endswith("hlo") and not any(
            name.startswith(("tensor.", "shape.")) for name in body.op_names
        )
        op_key = make_op_key(f"{dialect}.convert" if stays_hlo else "tensor.cast", [body.types[sources[0]]], [declared])
        out.append(Operation(op_key, sources[:1], [f"{body.new_prefix()}0"], op.location))
        return out[-1].results[0]

    def _constant(
        self, op: Operation, declared: Type, values: Sequence[AbstractValue], out: list[Operation]
    ) -> str | None:
        elements = values[0].constant
        if elements is None or len(elements) > _MAX_FOLDED or any(value is not values[0] for value in values):
            return None
        if not op.operands and op.name != "func.call":
            return None
        spelling = _constant_op(self._dialect_for(op), declared, elements)
        if spelling is None:
            return None
        op_key = make_op_key(spelling[0], (), [declared], spelling[1])
        out.append(Operation(op_key, (), [f"{self._body.new_prefix()}0"], op.location))
        return out[-1].results[0]

    def _dialect_for(self, op: Operation) -> str:
        """The op's own; for one such as a call, the HLO dialect that its function speaks."""
        dialect = op.name.partition(".")[0]
        if dialect in ("func", "chlo"):
            spoken = {name.partition(".")[0] for name in self._body.op_names}
            return next((hlo for hlo in ("stablehlo", "mhlo") if hlo in spoken), dialect)
        return dialect

    def _add_hints(self, op: Operation) -> None:
        found = [observer.hints.get((frame, op)) for observer, frame in self._body.views]
        stated = [op.key.get(name, []) for name in _HINTS]
        if self._body.known(op.results[0]) is None or not isinstance(op.key.get("broadcast_dimensions"), list):
            return
        changes = {}
        for position, name in enumerate(_HINTS):
            proved = frozenset.intersection(*(hints[position] if hints else frozenset() for hints in found))
            if new := proved.difference(*stated):
                changes[name] = array(sorted(new.union(stated[position])))
        if changes:
            op.key = edited(op.key, changes)
            self._body.changed = True
            self._body.statistics.work[Work.HINT] += 1


def _constant_op(dialect: str, declared: Type, elements: Sequence[int]) -> tuple[str, str] | None:
    """Its name and properties."""
    is_extents = declared.element == "index" and declared.shape == (len(elements),)
    if declared.text in (SHAPE, SIZE) or (is_extents and dialect == "shape"):
        if any(element < 0 for element in elements):
            return None
        if declared.text == SIZE:
            return "shape.const_size", f"value = {elements[0]} : index"
        return "shape.const_shape", f"shape = {literal(elements, shaped_type([len(elements)], 'index'))}"
    if declared.dynamic or declared.encoding or len(declared.shape or ()) > 1:
        return None
    value = f"value = {literal(elements, declared)}"
    if dialect.endswith("hlo") and materializer(dialect).constant(Builder(0, dialect), elements, declared):
        return f"{dialect}.constant", value
    return ("arith.constant", value) if declared.element.startswith("i") else None
