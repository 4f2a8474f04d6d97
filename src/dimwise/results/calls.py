"""What is true of a value in every call of its function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from math import inf
from weakref import ref

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Symbol, SymbolKind, all_of, lift
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation, OpKey, reachable
from dimwise.ir.references import references
from dimwise.results import walk
from dimwise.results.provenance import ValueRef
from dimwise.results.records import Frame, Unknown
from dimwise.results.signature import Signature
from dimwise.rules.values import AbstractValue, columns, known


class Calls:
    """`frames` holds those of each function that the entry reaches."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.frames: dict[Function, list[Frame]] = {}
        for frame in walk.frames(signature.solution.frame, deeper=True):
            self.frames.setdefault(frame.function, []).append(frame)
        self._symbols: dict[object, Expr] = {}
        self._parents = cache(_parents)

    def instances(self, function: Function, name: str) -> list[ValueRef]:
        """The value in each call that computes it."""
        return [value for frame in self.frames[function] if (value := ValueRef(frame, name)).known is not None]

    def merged(self, function: Function, name: str) -> AbstractValue:
        """A size that differs between calls gets a symbol. Two that agree within each call get the same one."""
        instances = [] if function in self.partly_followed else self.instances(function, name)
        values = [self.signature.settle(value.known) for value in instances if value.known is not None]
        if len(set(values)) == 1:
            return values[0]
        op, _, _, declared = function.definitions[name]
        why = f"it differs between the calls of @{function.name}"
        if not values:
            why = "not every call is followed" if function in self.partly_followed else "its op never runs"

        def one(key: object, options: Sequence[Expr]) -> Expr:
            if len(set(options)) == 1:
                return options[0]
            key = (function, tuple(zip((value.frame for value in instances), map(id, options), strict=False)) or key)
            source = Unknown(why, op, ref(self.frames[function][0]))
            # An integer may share the symbol with a size that exists only where that integer is not negative.
            ends = [self.signature.solution.store.bounds(option) for option in options] or [(0, None)]
            low = min(-inf if end is None else end for end, _ in ends)
            high = max(inf if end is None else end for _, end in ends)
            return self._symbols.setdefault(key, Symbol("data", SymbolKind.DATA, (), low, high, source).expr)

        if not values or any(value.dims is None for value in values):
            sizes = enumerate(declared.shape or ())
            dims = [one((name, axis), ()) if size is None else lift(size) for axis, size in sizes]
            return known(None if declared.shape is None else dims)
        shapes = columns([value.dims for value in values])
        elements = columns([value.contents if value.denominators is None else None for value in values])
        return known(
            None if shapes is None else [one(None, column) for column in shapes],
            None if elements is None else [one(None, column) for column in elements],
        )

    def computed_if(self, value: ValueRef) -> Cond:
        """A run of which this holds is sure to compute the value. FALSE where no such condition is known."""
        frame, (op, block, _, _), condition = value.frame, value.definition, TRUE
        if block is None:
            op, block = self._parents(frame.function)[op]
        while True:
            if block is frame.function.body[0]:
                caller, call = frame.caller, frame.call
                if caller is None or call is None:
                    return condition
                if caller.callees.get(call) is not frame:
                    return FALSE
                frame, op = caller, call
            elif (runs := frame.runs.get(block)) is not None:
                condition &= runs.guard & all_of(count >= 1 for count in runs.counts)
            else:
                return FALSE
            op, block = self._parents(frame.function)[op]

    @cached_property
    def partly_followed(self) -> set[Function]:
        """The functions that may also be reached by a call that was not followed."""
        names_in = cache(_names_in)
        unfollowed = [
            name
            for frames in self.frames.values()
            for frame in frames
            for op in frame.function.positions
            if op not in frame.callees and op not in frame.deeper and all(r in frame.values for r in op.results)
            for name in names_in(op.key)
        ]
        by_name: dict[str, list[Function]] = {}
        for function in self.signature.solution.problem.table.functions.values():
            by_name.setdefault(function.op.key.get("sym_name"), []).append(function)

        def named_in(name: str) -> list[str]:
            return [other for f in by_name.get(name, ()) for op in f.positions for other in names_in(op.key)]

        return {function for name in reachable(unfollowed, named_in) for function in by_name.get(name, ())}


def _parents(function: Function) -> dict[Operation, tuple[Operation, Block]]:
    owners = (function.op, *function.positions)
    return {op: (owner, block) for owner in owners for block in owner.blocks for op in block.ops}


def _names_in(op_key: OpKey) -> list[str]:
    return [name for reference in references(op_key) for name in reference.path]
