"""What `simplify` knows of the shape dialect: its constraints and witnesses, and its queries."""

from __future__ import annotations

from dimwise.dialects.shape.encoding import SHAPE, SIZE
from dimwise.dialects.shape.simplify.adjacent import join_adjacent
from dimwise.dialects.shape.simplify.kinds import ALL, ASSUMING, BROADCASTABLE, CONSTRAINTS, EQUAL
from dimwise.dialects.shape.simplify.witnesses import simplify_witnesses
from dimwise.ir.graph import Operation
from dimwise.ir.types import shaped_type
from dimwise.results.records import Check, Conflict, Frame, Origin
from dimwise.rules.facts import Kind
from dimwise.rules.values import columns
from dimwise.transforms.building import Slot
from dimwise.transforms.simplify.body import Body, DialectSimplifier, simplifiers
from dimwise.transforms.simplify.materialize import QueryBuilder, query_builders
from dimwise.transforms.sizes import CannotBuild
from dimwise.transforms.traits import ASSERTION, SEES_OUTSIDE, SHAPE_WORK, SIZE_QUERY, relations, size_types

ASSERTION.declare(*CONSTRAINTS)
SEES_OUTSIDE.declare(ASSUMING)
SHAPE_WORK.declare("shape.*")
SIZE_QUERY.declare("shape.dim", "shape.shape_of")
relations(EQUAL)(lambda op_key: "equal")
relations(BROADCASTABLE)(lambda op_key: "broadcastable")
size_types("shape.shape", "shape.size")(True)


@simplifiers(*CONSTRAINTS, ALL, ASSUMING)
class _Witnesses(DialectSimplifier):
    def visited(self, frame: Frame, op: Operation) -> None:
        if op.name not in CONSTRAINTS and op.name != ALL:
            return
        observer, store, contents = self.observer, self.observer.vantage.store, frame.values[op.results[0]].contents
        condition = contents[0] != 0 if contents else None
        proved = condition is not None and observer.proves(condition)
        # Lowering turns a constraint into an assertion where it stands, whether or not its witness is used.
        is_sure_to_run = op.name != ALL and not store.depth and observer.trusts_checks
        if condition is not None and not proved and is_sure_to_run and observer.proves(~condition):
            raise Conflict(condition, Origin(Kind.CHECK, op.key.get("msg", "the constraint must hold"), op, frame))
        observer.witnesses[frame, op] = Check(condition, proved, tuple(store.log))

    def edit(self, body: Body) -> None:
        simplify_witnesses(body)

    def finish(self, body: Body) -> None:
        if not body.changed:
            join_adjacent(body)


@query_builders("shape.dim")
def _dim(builder: QueryBuilder) -> Slot:
    size, wanted = builder.size(), builder.query.key.result_types[0]
    return builder.emit("shape.index_to_size", [size], [wanted])[0] if wanted.text == SIZE else size


@query_builders("shape.shape_of")
def _shape_of(builder: QueryBuilder) -> Slot:
    body, query, (wanted,) = builder.body, builder.query, builder.query.key.result_types
    values = body.known(query.operands[0])
    if values is None or query.key.operand_types[0].kind not in ("tensor", "memref", "vector"):
        raise CannotBuild
    twin = builder.arguments.with_shape(values)
    if twin is not None and (body.types[twin].shape is not None or wanted.dynamic or not wanted.shaped):
        return builder.emit(query.name, [builder.use(twin, body.types[twin])], [wanted])[0]
    if not (extents := list(map(builder.of, columns([value.dims for value in values]) or ()))):
        raise CannotBuild
    if wanted.text == SHAPE:
        return builder.emit("shape.from_extents", extents, [wanted])[0]
    (listed,) = builder.emit("tensor.from_elements", extents, [shaped_type([len(extents)], "index")])
    return builder.cast(listed, wanted)
