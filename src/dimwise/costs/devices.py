"""A program as one device of a mesh runs it: the same frames, with each value cut down to that device's piece."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod

from dimwise.algebra import ONE, TooLarge, ceildiv
from dimwise.costs import hooks
from dimwise.costs.hooks import MeshAxis, Placement, Role, Sharding, role_of
from dimwise.costs.sizing import Gap, Sizing
from dimwise.ir.attributes import split_dictionary
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Operation
from dimwise.ir.syntax import split_commas
from dimwise.results.records import Frame
from dimwise.results.walk import is_plain_call, value_of
from dimwise.rules.op import RankUnknown
from dimwise.rules.registry import target_of
from dimwise.rules.values import AbstractValue, known

# For an op that needs some operands whole: their positions and their whole shapes.
Gathered = dict[tuple[Frame, Operation], list[tuple[int, AbstractValue]]]

_ALIGNED = (Role.ELEMENTWISE, Role.UPDATE, Role.RENAME, Role.VIEW)


@dataclass(eq=False)
class _Tensor:
    """`given` says that the program states its sharding, so propagation leaves it alone."""

    value: AbstractValue
    cuts: dict[int, tuple[MeshAxis, ...]] = field(default_factory=dict)
    given: bool = False

    def piece(self) -> AbstractValue:
        if not self.cuts:
            return self.value
        return known(ceildiv(size, _count(self.cuts.get(i, ()))) for i, size in enumerate(self.value.dims or ()))


@dataclass
class _Call:
    """One call of a function. Calls that share a frame may differ in their shardings."""

    frame: Frame
    tensors: dict[str, _Tensor] = field(default_factory=dict)
    links: dict[Operation, list[list[tuple[_Tensor, int]]]] = field(default_factory=dict)
    callees: dict[Operation, _Call] = field(default_factory=dict)
    results: list[_Tensor | None] = field(default_factory=list)


def _count(axes: Sequence[MeshAxis]) -> int:
    return prod(axis.size for axis in axes)


def placement(table: SymbolTable, function: Function, op: Operation) -> Placement:
    find = hooks.placements.find(op.name, target_of(op.key))
    return find(op.key, _definitions(table, function)) if find else Placement()


def _definitions(table: SymbolTable, function: Function) -> hooks.Definitions:
    return lambda reference: found.key if (found := table.find(function, reference)) else None


def device_counts(table: SymbolTable, function: Function) -> tuple[int, int]:
    """Among how many devices the program's values are divided, and how many replicas of that mesh run it."""
    module = function.scope.key
    counts = [read(module.get(name)) for name in module.texts if (read := hooks.device_attributes.find(name))]
    counts += [(placement(table, function, op).copies, 1) for op in function.scope.regions[0][0].ops]
    return max(partitions for partitions, _ in counts), max(replicas for _, replicas in counts)


class Propagation:
    """As in Shardy, a dimension without a sharding takes that of one that an op links it with, forward or backward."""

    def __init__(self, sizing: Sizing, devices: int) -> None:
        self._sizing, self._devices = sizing, devices
        self._table, root = sizing.signature.solution.problem.table, sizing.signature.solution.frame
        self._links: list[list[tuple[_Tensor, int]]] = []
        self.gathered: Gathered = {}
        self._top = self._call(root)
        # Forward first, to a fixed point: what an op's operands have counts for more than what its users want.
        while self._sweep(self._links) or self._sweep(link[::-1] for link in reversed(self._links)):
            pass

    def frame(self, call: _Call | None = None) -> Frame:
        call = call or self._top
        values = call.frame.values | {name: tensor.piece() for name, tensor in call.tensors.items() if tensor.cuts}
        callees = call.frame.callees | {op: self.frame(callee) for op, callee in call.callees.items()}
        pairs = zip(call.results, call.frame.results, strict=True)
        results = [tensor.piece() if tensor and tensor.cuts else value for tensor, value in pairs]
        frame = replace(call.frame, values=values, callees=callees, results=results)
        for op, links in call.links.items():
            # An op cannot work on pieces of a dimension unless all that it links with it is cut alike.
            cut = {
                t
                for link in links
                for t, axis in link
                if axis in t.cuts and any(o.cuts.get(a) != t.cuts[axis] for o, a in link)
            }
            if wholes := [
                (i, t.value) for i, name in enumerate(op.operands) if (t := call.tensors.get(name)) and t in cut
            ]:
                self.gathered[frame, op] = wholes
        return frame

    def _sweep(self, links: Iterable[list[tuple[_Tensor, int]]]) -> bool:
        """Passes the first cut in each link on to the dimensions after it. Returns whether any took it."""
        changed = False
        for link in links:
            axes: tuple[MeshAxis, ...] = ()
            for tensor, axis in link:
                if axis in tensor.cuts:
                    axes = axes or tensor.cuts[axis]
                elif axes and self._can_cut(tensor, axis, axes):
                    tensor.cuts[axis], changed = axes, True
        return changed

    def _can_cut(self, tensor: _Tensor, axis: int, axes: tuple[MeshAxis, ...]) -> bool:
        used = [other for cut in tensor.cuts.values() for other in cut]
        divides = ((tensor.value.dims or ())[axis].value or 0) % _count(axes) == 0
        return not tensor.given and divides and set(used).isdisjoint(axes) and _count([*used, *axes]) <= self._devices

    def _call(self, frame: Frame, operands: Sequence[_Tensor | None] = ()) -> _Call:
        function, call = frame.function, _Call(frame)
        for name, definition in function.definitions.items():
            if (value := value_of(frame, name, definition.type)) is not None and value.dims:
                call.tensors[name] = _Tensor(self._sizing.signature.settle(value))
        arguments = [call.tensors.get(name) for name in function.body[0].arguments]
        self._give_listed(function, "arg_attrs", arguments)
        self._tie(operands, arguments)
        for op in function.op.walk():
            self._op(call, op)
        call.results = [_Tensor(self._sizing.signature.settle(v)) if v.dims else None for v in frame.results]
        self._give_listed(function, "res_attrs", call.results)
        if len(function.body) == 1:
            self._tie([call.tensors.get(name) for name in function.body[0].ops[-1].operands], call.results)
        return call

    def _op(self, call: _Call, op: Operation) -> None:
        frame, tensors = call.frame, partial(map, call.tensors.get)
        operands, results = [*tensors(op.operands)], [*tensors(op.results)]
        self._give(results, self._stated(frame.function, op.key.attributes))
        placed = placement(self._table, frame.function, op)
        self._give(results, placed.results)
        if placed.operands:
            wanted = [tensor and _Tensor(tensor.value) for tensor in operands]
            self._give(wanted, placed.operands)
            self._tie(operands, wanted)
        elif is_plain_call(frame, op):
            callee = call.callees[op] = self._call(frame.callees[op], operands)
            self._tie(callee.results, results)
        elif any(region and region[0] in frame.runs for region in op.regions) and role_of(op) is None:
            # A loop or a branch: what it carries comes last among its operands, arguments and yields.
            for block in (region[0] for region in op.regions if region and region[0].ops):
                self._tie(operands, [*tensors(block.arguments)])
                self._tie([*tensors(block.ops[-1].operands)], results)
                self._tie([*tensors(block.arguments)], results)
        elif any(results):
            find = hooks.dimension_links.find(op.name, target_of(op.key))
            find = find or (hooks.aligned_dimensions if role_of(op) in _ALIGNED else None)
            if find and (view := self._sizing.view(frame, op)):
                values = operands + results
                with suppress(RankUnknown, TooLarge):
                    links = [
                        [(t, axis) for i, axis in link if (t := values[i]) and (t.value.dims or ())[axis] is not ONE]
                        for link in find(view)
                    ]
                    self._links += links
                    call.links[op] = links

    def _tie(self, sources: Sequence[_Tensor | None], targets: Sequence[_Tensor | None]) -> None:
        for source, target in zip(reversed(sources), reversed(targets), strict=False):
            if source and target and len(source.value.dims or ()) == len(target.value.dims or ()):
                self._links += [[(source, axis), (target, axis)] for axis in range(len(source.value.dims or ()))]

    def _stated(self, function: Function, attributes: str) -> Sequence[Sharding | None]:
        for name, text in split_dictionary(attributes).items() if "sharding" in attributes else ():
            if read := hooks.sharding_attributes.find(name):
                return read(text, _definitions(self._table, function))
        return ()

    def _give_listed(self, function: Function, key: str, tensors: Sequence[_Tensor | None]) -> None:
        for tensor, entry in zip(tensors, split_commas(function.op.key.texts.get(key, "[]")[1:-1]), strict=False):
            self._give([tensor], self._stated(function, entry[1:-1]))

    def _give(self, tensors: Sequence[_Tensor | None], shardings: Sequence[Sharding | None]) -> None:
        for tensor, sharding in zip(tensors, shardings, strict=False):
            if tensor and sharding is not None:
                tensor.cuts, tensor.given = {axis: cut for axis, cut in enumerate(sharding) if cut}, True

    def note_gaps(self) -> None:
        """Only a function's own block is looked at: in a body written for one device, sizes are exact as they stand."""
        pending = [self._top]
        while pending:
            call = pending.pop()
            function, block = call.frame.function, call.frame.function.body[0]
            for name in (*block.arguments, *(name for op in block.ops for name in op.results)):
                if name in call.tensors and not call.tensors[name].given:
                    self._sizing.note(Gap.PROPAGATED, function.makers.get(name))
            pending += call.callees.values()
