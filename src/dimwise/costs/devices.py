"""A program as one device of a mesh runs it: the same frames, with each value cut down to that device's piece.

Each piece is an upper bound. A value without a sharding is cut only where that follows from its op's operands. A
compiler also guesses from a value's users, and picks a side where operands disagree; here such a value stays whole.
An argument is cut only if it has a sharding, or if all the ops that read it state the same one.

An operand that is cut along a dimension which its op sorts, slices or joins also counts as a gathered copy. A sum over
a dimension that is cut counts twice: as this device's part, and as the total.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from math import prod

from dimwise.algebra import ONE, Expr, TooLarge, ceildiv
from dimwise.costs import hooks
from dimwise.costs.hooks import Link, MeshAxis, Placement, Role, Sharding, role_of
from dimwise.costs.sizing import Gap, Sizing
from dimwise.ir.attributes import split_dictionary
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Operation
from dimwise.ir.syntax import split_commas
from dimwise.results.records import Frame
from dimwise.results.walk import is_plain_call, value_of
from dimwise.rules.op import Op, RankUnknown
from dimwise.rules.registry import target_of
from dimwise.rules.values import AbstractValue, known

# The pieces that devices exchange at an op, by position among its operands and then its results: an operand that it
# needs cut in another way, or a result that is the sum of a partial one from each device.
Resharded = dict[tuple[Frame, Operation], dict[int, AbstractValue]]

_Axes = tuple[MeshAxis, ...]
_Cuts = dict[int, _Axes]  # by dimension; empty for a value that is whole
_ALIGNED = (Role.ELEMENTWISE, Role.RENAME, Role.VIEW)


def _count(axes: Sequence[MeshAxis]) -> int:
    return prod(axis.size for axis in axes)


def _cuts(shardings: Sequence[Sharding | None], count: int) -> list[_Cuts | None]:
    """None for each of `count` values that has no sharding."""
    padded = [*shardings, *[None] * count][:count]
    return [None if given is None else {axis: cut for axis, cut in enumerate(given) if cut} for given in padded]


def _common(first: _Cuts, second: _Cuts) -> _Cuts:
    return dict(first.items() & second.items())


def _first(*options: _Cuts | None) -> _Cuts | None:
    return next((cuts for cuts in options if cuts is not None), None)


def _sums_a_cut(chosen: Sequence[tuple[Link, _Axes]], operands: int) -> bool:
    return any(axes and all(i < operands for i, _ in link) for link, axes in chosen)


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
    """One pass over the ops in order. Each call gets a frame of its own, as calls may differ in their shardings."""

    def __init__(self, sizing: Sizing, devices: int) -> None:
        self._sizing, self._devices, self._settle = sizing, devices, sizing.signature.settle
        self._table, root = sizing.signature.solution.problem.table, sizing.signature.solution.frame
        self._wanted, self._listed = cache(self._wanted_by_all), cache(self._read_listed)
        self._is_manual = False  # In a body that is written for one device, sizes are exact as they stand.
        self.resharded: Resharded = {}
        names = root.function.body[0].arguments
        arguments = [self._of_argument(root, position) for position in range(len(names))]
        self._note(root, None, names, arguments)
        self.frame = self._function(root, [cuts or {} for cuts in arguments])[0]

    def _function(self, whole: Frame, arguments: Sequence[_Cuts]) -> tuple[Frame, list[_Cuts]]:
        frame, function = replace(whole, values=dict(whole.values), callees=dict(whole.callees)), whole.function
        cuts, results = dict(zip(function.body[0].arguments, arguments, strict=True)), list[_Cuts]()
        yields = [self._block(whole, frame, cuts, block) for block in function.body]
        end, given = function.body[0].ops[-1], self._listed(function, "res_attrs", len(whole.results))
        if len(yields) == 1 and len(yields[0]) == len(given):
            results = [_first(*pair) or {} for pair in zip(given, yields[0], strict=True)]
            self._reshard(whole, frame, end, yields[0], results)
        results = results or [stated or {} for stated in given]
        frame.results = [self._piece(*pair) for pair in zip(whole.results, results, strict=True)]
        for name, cut in cuts.items():
            if cut and (value := value_of(whole, name, function.definitions[name].type)):
                frame.values[name] = self._piece(value, cut)
        return frame, results

    def _block(self, whole: Frame, frame: Frame, cuts: dict[str, _Cuts], block: Block) -> list[_Cuts]:
        """Returns the cuts of the last op's operands."""
        operands: list[_Cuts] = []
        for op in block.ops:
            operands = [cuts.get(name, {}) for name in op.operands]
            if op is block.ops[-1] and not op.results:
                break
            needed, given = self._stated(whole, op)
            if is_plain_call(whole, op):
                needed = self._listed(whole.callees[op].function, "arg_attrs", len(operands))
            taken = [_first(*pair) or {} for pair in zip(needed, operands, strict=True)]
            is_partial = False
            if is_plain_call(whole, op):
                frame.callees[op], results = self._function(whole.callees[op], taken)
            elif role_of(op) is None and any(region and region[0] in whole.runs for region in op.regions):
                results = self._regions(whole, frame, cuts, op, taken)
            else:
                taken, results, is_partial = self._linked(whole, op, taken, given)
            results = [_first(*pair) or {} for pair in zip(given, results, strict=True)]
            self._reshard(whole, frame, op, operands, taken + results * is_partial)
            self._note(whole, op, op.results, given)
            cuts.update(zip(op.results, results, strict=True))
        return operands

    def _regions(
        self, whole: Frame, frame: Frame, cuts: dict[str, _Cuts], op: Operation, operands: list[_Cuts]
    ) -> list[_Cuts]:
        """A value keeps the cuts that all branches, or all iterations, agree on.

        What a loop carries comes last among its operands, arguments, yields and results.
        """
        was_manual, count = self._is_manual, len(op.results)
        is_manual = bool(placement(self._table, whole.function, op).operands)
        blocks = [region[0] for region in op.regions if len(region) == 1]
        is_loop = not is_manual and len(operands) >= count > 0 and any(block.arguments for block in blocks)
        carried = operands[-count:] if is_loop else []
        self._is_manual |= is_manual
        while True:
            sources = [carried] if is_loop else []
            for block in blocks:
                cuts.update(zip(reversed(block.arguments), reversed(carried), strict=False))
                yields = self._block(whole, frame, cuts, block)
                # A loop's test may give its verdict alone.
                if block.ops and block.ops[-1].key.operand_types[-count:] == op.key.result_types:
                    sources.append(yields[-count:])
                elif block is blocks[-1] or not is_loop:
                    sources.append([{}] * count)
            results = [reduce(_common, column) for column in zip(*sources, strict=True)]
            if not is_loop or results == carried:
                break
            carried = results
        self._is_manual = was_manual
        return results if count and not is_manual and len(blocks) == len(op.regions) else [{}] * count

    def _linked(
        self, frame: Frame, op: Operation, operands: list[_Cuts], given: Sequence[_Cuts | None]
    ) -> tuple[list[_Cuts], list[_Cuts], bool]:
        """How an op takes its operands and gives its results, and whether it sums over a dimension that is cut.

        It needs whole each dimension that it does not link.
        """
        if role_of(op) is Role.SIZE_QUERY:
            return operands, [{}] * len(given), False
        find = hooks.dimension_links.find(op.name, target_of(op.key))
        find = find or (hooks.aligned_dimensions if role_of(op) in _ALIGNED else None)
        count, chosen = len(operands), list[tuple[Link, _Axes]]()
        if find and given and (view := self._sizing.view(frame, op)):
            with suppress(RankUnknown, TooLarge):
                sizes = view.operands + view.results
                links = ([(i, axis) for i, axis in link if sizes[i][axis] is not ONE] for link in find(view))
                chosen = [(link, self._following(view, link, operands)) for link in links]
            # A partial sum has its whole size on each device, whatever its users want.
            wanted = _first(given[0], None if _sums_a_cut(chosen, count) else self._wanted(frame, op.results[0]))
            if wanted is not None:
                chosen = [
                    (link, next((wanted.get(a, ()) for i, a in link if i == count), axes)) for link, axes in chosen
                ]
        # An axis can cut only one thing in an op, and which one is the compiler's choice.
        used = [axis for _, axes in chosen for axis in axes]
        chosen = [(link, axes) for link, axes in chosen if axes and all(used.count(axis) == 1 for axis in axes)]
        chosen *= _count([axis for _, axes in chosen for axis in axes]) <= self._devices
        values = [
            {axis: axes for link, axes in chosen for i, axis in link if i == position}
            for position in range(count + len(given))
        ]
        # An op slices for itself an operand that is more whole than it needs.
        taken = [_common(*pair) for pair in zip(operands, values, strict=False)]
        return taken, values[count:], _sums_a_cut(chosen, count)

    def _following(self, op: Op, link: Link, operands: list[_Cuts]) -> _Axes:
        """The axes that cut all the dimensions of a link, going by the operands alone."""
        values, count = op.operands + op.results, len(operands)
        offered = {operands[i].get(axis, ()): values[i][axis] for i, axis in link if i < count}
        sizes = [values[i][axis] for i, axis in link if i >= count]
        if sizes:
            offered.pop((), None)
        if len(offered) != 1:
            return ()
        ((axes, source),) = offered.items()
        return axes if axes and all(self._divides(_count(axes), source, size) for size in sizes) else ()

    def _divides(self, pieces: int, source: Expr, size: Expr) -> bool:
        """Whether `size` can be cut into as many pieces as `source` is, which a reshape makes of it."""
        proves = self._sizing.signature.solution.store.proves
        return size is source or proves(size % pieces == 0) or (source.value is None and proves(size % source == 0))

    # What the program states

    def _stated(self, frame: Frame, op: Operation) -> tuple[Sequence[_Cuts | None], Sequence[_Cuts | None]]:
        """Of the op's operands and of its results."""
        placed = placement(self._table, frame.function, op)
        results = placed.results or self._read(frame.function, op.key.attributes)
        # A constraint gives its operand as it takes it.
        operands = results if role_of(op) is Role.RENAME else placed.operands
        return _cuts(operands, len(op.operands)), _cuts(results, len(op.results))

    def _of_argument(self, frame: Frame, position: int) -> _Cuts | None:
        names = frame.function.body[0].arguments
        given = self._listed(frame.function, "arg_attrs", len(names))[position]
        return self._wanted(frame, names[position]) if given is None else given

    def _wanted_by_all(self, frame: Frame, name: str) -> _Cuts | None:
        """The sharding that each op which reads the value states for it, as a constraint or `shard_map` does."""
        wishes = [
            self._of_argument(frame.callees[op], i) if is_plain_call(frame, op) else self._stated(frame, op)[0][i]
            for op in frame.function.users.get(name, ())
            for i, operand in enumerate(op.operands)
            if operand == name and role_of(op) is not Role.SIZE_QUERY
        ]
        return wishes[0] if wishes and wishes.count(wishes[0]) == len(wishes) else None

    def _read(self, function: Function, attributes: str) -> Sequence[Sharding | None]:
        for name, text in split_dictionary(attributes).items() if "sharding" in attributes else ():
            if read := hooks.sharding_attributes.find(name):
                return read(text, _definitions(self._table, function))
        return ()

    def _read_listed(self, function: Function, key: str, count: int) -> Sequence[_Cuts | None]:
        entries = split_commas(function.op.key.texts.get(key, "[]")[1:-1])
        return _cuts([next(iter(self._read(function, entry[1:-1])), None) for entry in entries], count)

    # What is recorded

    def _piece(self, value: AbstractValue, cuts: _Cuts) -> AbstractValue:
        dims = self._settle(value).dims if cuts else None
        return known(ceildiv(size, _count(cuts.get(i, ()))) for i, size in enumerate(dims)) if dims else value

    def _reshard(self, whole: Frame, frame: Frame, op: Operation, have: list[_Cuts], need: list[_Cuts]) -> None:
        """`need` may go on past the operands, with the results that are partial sums."""
        values = zip([*op.operands, *op.results], op.key.operand_types + op.key.result_types, need, strict=False)
        self.resharded[frame, op] = {
            i: self._piece(value, cuts)
            for i, (name, declared, cuts) in enumerate(values)
            if [cuts] != have[i : i + 1] and (value := value_of(whole, name, declared))
        }

    def _note(self, frame: Frame, op: Operation | None, names: Sequence[str], given: Sequence[_Cuts | None]) -> None:
        for name, cuts in zip(names, given, strict=True):
            if cuts is None and not self._is_manual and frame.function.definitions[name].type.shape != ():
                self._sizing.note(Gap.PROPAGATED, op)
