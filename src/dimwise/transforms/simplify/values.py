"""Replaces values by cheaper equal ones: an operand, a constant, an earlier value, or the inputs' sizes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from dimwise.ir.graph import Block, Operation, Region
from dimwise.ir.types import Type
from dimwise.rules.values import AbstractValue
from dimwise.transforms.building import OpBuilder, Slot, dialect_for, native_dialect
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.materialize import Arguments, QueryBuilder, query_builders
from dimwise.transforms.simplify.observer import same_kind
from dimwise.transforms.simplify.statistics import Saving
from dimwise.transforms.sizes import CannotBuild
from dimwise.transforms.traits import (
    CALL,
    CAST,
    DELIBERATE,
    RESTRICTS_INDICES,
    SEES_OUTSIDE,
    SHAPE_WORK,
    SIZE_QUERY,
    holds_only_integers,
)

_MAX_FOLDED = 16  # elements; a longer integer tensor is data, and is left for a compiler to fold
_Scope = ChainMap[object, str]  # the values that may be used at a place, by what they hold or how they were computed


def simplify_values(body: Body) -> None:
    _Values(body).region(body.function.body, ChainMap())
    body.finish_pass()


class _Values:
    def __init__(self, body: Body) -> None:
        self._body, self._arguments, self._used = body, Arguments(body), body.uses()
        self._descends = not body.has(RESTRICTS_INDICES)
        self._native = native_dialect(op_key.name for op_key in body.op_keys)
        self._done: list[Operation] = []

    def region(self, region: Region, outer: _Scope) -> None:
        """The entry block comes before all others."""
        entry = outer.new_child()
        for block in region:
            self._block(block, entry if block is region[0] else entry.new_child())

    def _block(self, block: Block, scope: _Scope) -> None:
        body, outer, self._done = self._body, self._done, []
        for name, declared in zip(block.arguments, block.types, strict=True):
            if (values := self._contents(name, declared)) is not None:
                scope.setdefault((declared, values), name)
        for op in block.ops:
            body.refresh(op)
            if op.regions and self._descends and op.key in SEES_OUTSIDE:
                for region in op.regions:
                    self.region(region, scope)
            for name, declared in zip(op.results, op.key.result_types, strict=True):
                if self._used[name] and op not in body.guards and (found := self._cheaper(op, name, declared, scope)):
                    body.replace(name, found[0])
                    body.statistics.work[found[1]] += bool(op.operands)
            self._done.append(op)
        block.ops, self._done = self._done, outer

    def _contents(self, name: str, declared: Type) -> tuple[AbstractValue, ...] | None:
        values = self._body.known(name) if holds_only_integers(declared) else None
        return values if values and all(value.contents is not None for value in values) else None

    def _cheaper(self, op: Operation, name: str, declared: Type, scope: _Scope) -> tuple[str, Saving] | None:
        if (source := self._copied(op, declared)) is not None:
            return source, Saving.IDENTITY
        values = self._contents(name, declared)
        key: object = None if values is None else (declared, values)
        if key is None and op.key in SHAPE_WORK and len(op.results) == 1 and not op.regions and self._body.is_pure(op):
            key = op.key, *op.operands
        if key is None or op.key in DELIBERATE:
            return None
        is_query = op.key in SIZE_QUERY and op.operands[0] not in self._arguments.names
        if key not in scope:
            found = self._constant(op, declared, values) if values else None
            scope[key] = found or (is_query and self._from_arguments(op, declared, scope)) or name
        return None if scope[key] == name else (scope[key], Saving.QUERY if is_query else Saving.SHARED)

    def _copied(self, op: Operation, declared: Type) -> str | None:
        body = self._body
        per_view = [observer.copies.get((frame, op), ()) for observer, frame in body.views]
        if not per_view[0] or body.known(op.results[0]) is None:
            return None
        sources = [body.current(name) for name in per_view[0] if all(name in names for names in per_view)]
        if (exact := next((name for name in sources if body.types[name] is declared), None)) is not None:
            return exact
        if not sources or op.key in CAST or not same_kind(body.types[sources[0]], declared):
            return None
        builder = self._builder(op)
        return self._insert(builder, builder.cast(builder.use(sources[0], body.types[sources[0]]), declared))

    def _constant(self, op: Operation, declared: Type, values: Sequence[AbstractValue]) -> str | None:
        elements = values[0].constant
        if elements is None or len(elements) > _MAX_FOLDED or any(value is not values[0] for value in values):
            return None
        is_plain = not (declared.dynamic or declared.encoding) and len(declared.shape or ()) <= 1
        if not (is_plain and (op.operands or op.key in CALL)):
            return None
        builder = self._builder(op)
        constant = builder.try_constant(elements, declared)
        return None if constant is None else self._insert(builder, constant)

    def _from_arguments(self, query: Operation, declared: Type, scope: _Scope) -> str | None:
        builder = QueryBuilder(self._body, self._arguments, scope, query)
        try:
            result = (query_builders.find(query.name) or QueryBuilder.size)(builder)
        except CannotBuild:
            return None
        return self._insert(builder, result) if result.type is declared else None

    def _builder(self, op: Operation) -> OpBuilder:
        return OpBuilder(dialect_for(op.name, self._native), self._body.new_prefix(), op.location)

    def _insert(self, builder: OpBuilder, result: Slot) -> str:
        """Puts the builder's ops before the op in hand."""
        for op in builder.ops:
            self._body.define(op)
        self._done += builder.ops
        return builder.name_of(result)
