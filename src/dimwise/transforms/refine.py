"""Writes an analysis into a program: types, static forms, callees, and no settled shape work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Module, Operation, Region
from dimwise.ir.syntax import split_commas
from dimwise.ir.types import FunctionType, Type
from dimwise.results.records import Frame, Mode
from dimwise.results.solution import Solution
from dimwise.rules.registry import bounds_of, symbol_attributes
from dimwise.runtime import room_to_work
from dimwise.transforms.bodies import BodyWriter, FactSource
from dimwise.transforms.bounds import returned_types, with_types
from dimwise.transforms.building import native_dialect
from dimwise.transforms.dce import Purity, Removal, remove_dead_code
from dimwise.transforms.keys import edited
from dimwise.transforms.linking import Instance, link
from dimwise.transforms.plans import Planner, foldable
from dimwise.transforms.repeats import write_repeats
from dimwise.transforms.rewriter import OpRewriter
from dimwise.transforms.traits import CALL, CONSTANT, TAKES_BOUNDS


class Evidence(NamedTuple):
    """The analyses of one entry function, at the sizes to be written into it.

    A type or constant that came from a run-time check, or from what follows it, could make that check vacuous.
    So up to the last check that stays, only `forward` is used. `full` is None where `forward` settled everything.
    """

    forward: Solution
    full: Solution | None


def refine(module: Module, entries: Sequence[Evidence]) -> Module:
    with room_to_work():
        refinement = _Refinement(module, entries[0].forward)
        instances = [refinement.entry(evidence) for evidence in entries]
        return link(module, entries[0].forward.problem.table, instances, refinement.reached)


class _Refinement:
    def __init__(self, module: Module, any_solution: Solution) -> None:
        self._module, self._registry = module, any_solution.problem.registry
        self._native = native_dialect(op_key.name for op_key in module.op_keys)
        self._callees: dict[Operation, Operation] = {}  # the new function that each new call runs
        self._purity = Purity(self._registry, self._callees)
        self._instances: dict[tuple[Frame, bool], Instance] = {}
        self._distinct: dict[Function, dict[object, Instance]] = {}
        self.reached: set[Function] = set()

    def _source(self, solution: Solution) -> FactSource:
        if solution.mode is not Mode.FULL:
            planner = Planner(self._registry, self._purity, self._native)
        else:
            bound = (lambda size: solution.store.bounds(size)[1]) if self._writes_bounds() else None
            planner = Planner(self._registry, self._purity, self._native, solution.normal, bound)
        planner.function = lambda symbol: solution.problem.table.resolve(solution.frame.function, symbol)
        return FactSource(solution.frame, planner)

    def _writes_bounds(self) -> bool:
        """Bounds are written only into programs that have some already, and whose ops all accept them."""
        op_keys = self._module.op_keys
        types = {declared for op_key in op_keys for declared in op_key.operand_types + op_key.result_types}
        return any(map(bounds_of, types)) and all(op_key in TAKES_BOUNDS for op_key in op_keys)

    def entry(self, evidence: Evidence) -> Instance:
        early = self._source(evidence.forward)
        if evidence.full is None:
            return self._write(early, early, 0, False)
        late, count = self._source(evidence.full), evidence.forward.checked_until
        return self._write(early if count else late, late, count, False)

    def _callee(self, source: FactSource, drops: bool) -> Instance:
        key = source.frame, drops
        if key not in self._instances:
            instance = self._write(source, source, 0, drops)
            twins = self._distinct.setdefault(instance.function, {})
            if None in twins:
                first = twins.pop(None)
                twins[self._outline(first.op)] = first
            # Most functions have one instance, which then needs no outline.
            self._instances[key] = twins.setdefault(self._outline(instance.op) if twins else None, instance)
        return self._instances[key]

    def _outline(self, op: Operation) -> object:
        return tuple(
            (o.key, tuple(o.operands), tuple(o.results), tuple(o.successors), self._callees.get(o), _types(o.regions))
            for o in op.walk()
        )

    def _write(self, early: FactSource, late: FactSource, count: int, drops: bool) -> Instance:
        """The first `count` ops take their facts from `early`."""
        function = early.frame.function
        self.reached.add(function)
        calls: dict[Operation, Instance] = {}
        writer = BodyWriter(lambda source, op: self._call(source, op, calls), function)
        entry, removal, referrers = function.body[0], partial(self._removal, function, writer), None
        if (skeleton := early.frame.skeleton) is not None:
            block, referrers = write_repeats(skeleton, writer, early, removal)
            for new, original in referrers.items():
                if original in calls:
                    calls[new], self._callees[new] = calls[original], calls[original].op
            body, results = list[Block]([block]), list(block.op_at(len(block.pattern.ops) - 1).key.operand_types)
        else:
            body, results = self._body(writer, early, late, count)
            remove_dead_code(body, lambda op: removal(op).allows(not function.used.isdisjoint(op.results)))
        if late.frame.demands is not None and (bounds := late.frame.demands.new_types()):
            body = with_types(body, bounds)
            results = returned_types(body, bounds, results)
        settled = _settled_symbols(function, writer) if drops else set()
        kept = [i for i in range(len(entry.arguments)) if i not in settled]
        op = _function_op(function, body, kept, results)
        return Instance(function, op, calls, kept, FunctionType(tuple(body[0].types), tuple(results)), referrers)

    def _body(self, writer: BodyWriter, early: FactSource, late: FactSource, count: int) -> tuple[Region, list[Type]]:
        """Also returns the types of the results."""
        function = early.frame.function
        entry, in_order = function.body[0], len(function.body) == 1 and not function.is_graph
        if in_order and entry.ops and self._registry.returns_operands(entry.ops[-1].key):
            block = writer.open(early, entry, None)
            writer.ops(early, entry.ops[:-1][:count], block.ops, True)
            writer.ops(late, entry.ops[count:-1], block.ops, True)
            return [block], writer.terminator(late, entry.ops[-1], block.ops, None)
        pairs = zip(function.type.results, early.frame.results, strict=True)
        results = [early.planner.refined(*pair).type for pair in pairs]
        return writer.region(early, function.body, [], results, opaque=function.is_graph), results

    def _call(
        self, source: FactSource, op: Operation, calls: dict[Operation, Instance]
    ) -> tuple[Callable[[OpRewriter], None], Callable[[Operation], None]]:
        drops = op.key in CALL and "arg_attrs" not in op.key.texts
        callee = self._callee(FactSource(source.frame.callees[op], source.planner), drops)
        signature = callee.signature or callee.function.type

        def adjust(rewriter: OpRewriter) -> None:
            pairs = zip(callee.kept_arguments, signature.inputs, strict=True)
            rewriter.operands = [rewriter.cast(rewriter.operands[i], declared) for i, declared in pairs]
            rewriter.types = list(signature.results)

        def created(call: Operation) -> None:
            calls[call], self._callees[call] = callee, callee.op

        return adjust, created

    def _removal(self, function: Function, writer: BodyWriter, op: Operation) -> Removal:
        """Shape arithmetic goes even if it had no use to begin with."""
        if not op.operands and op.key.result_types[0].width and op.key in CONSTANT:
            return Removal.ALWAYS
        if not (self._purity.of_op(op) if op.regions or op in self._callees else self._purity.of_key(op.key)):
            return Removal.NEVER
        if (typed := writer.typed.get(op.results[0])) is None:
            # A region that is shared with the old program must not change.
            return Removal.NEVER if op in function.positions else Removal.ALWAYS
        is_arithmetic = typed.known is not None and typed.known.contents is not None
        return Removal.ALWAYS if is_arithmetic else Removal.IF_IT_WAS_USED


def _types(regions: Sequence[Region]) -> object:
    return tuple(tuple((block.label, *block.types) for block in region) for region in regions)


def _settled_symbols(function: Function, writer: BodyWriter) -> set[int]:
    """The arguments by which an exporter passes sizes that are now constants."""
    block = function.body[0]
    named = (i for i, names in enumerate(function.argument_attributes) if not symbol_attributes.isdisjoint(names))
    return {i for i in named if foldable(writer.typed[block.arguments[i]], block.types[i]) is not None}


@lru_cache(maxsize=4)
def _listed(array: str) -> list[str]:
    return split_commas(array[1:-1])


def _function_op(function: Function, body: Region, kept: Sequence[int], results: Sequence[Type]) -> Operation:
    entry, op_key = body[0], function.op.key
    changes: dict[str, str | None] = {}
    if len(kept) < len(entry.arguments):
        attributes = _listed(op_key.texts["arg_attrs"])
        changes["arg_attrs"] = f"[{', '.join(attributes[i] for i in kept)}]"
        entry.arguments, entry.types = [entry.arguments[i] for i in kept], [entry.types[i] for i in kept]
        entry.locations = [entry.locations[i] for i in kept] if entry.locations else ()
    signature = FunctionType(tuple(entry.types), tuple(results))
    op_key = edited(op_key, changes | {"function_type": signature.text})
    if not any(declared.model.is_users for declared in {*entry.types, *results}):  # Then its text would read the same.
        op_key.table.decoded.setdefault("function_type", signature)
    regions = [body, *function.op.regions[1:]]
    return Operation(op_key, function.op.operands, function.op.results, function.op.location, regions)
