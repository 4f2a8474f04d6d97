"""Rewrites the body of one function for one frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dimwise.algebra import FALSE
from dimwise.ir.cfg import BlockGraph, used_before_defined
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Operation, Region
from dimwise.ir.types import Type
from dimwise.results.records import Frame, Runs
from dimwise.transforms.jumps import argument_types, without_dead_blocks
from dimwise.transforms.keys import edited
from dimwise.transforms.plans import Plan, Planner, Typed, foldable
from dimwise.transforms.rewriter import OpRewriter, RegionRewriter

_NEW_NAME = re.compile(r"%r(\d{1,18})")
_first_free: WeakKeyDictionary[Function, int] = WeakKeyDictionary()


class FactSource(NamedTuple):
    """Where the facts for a stretch of ops come from."""

    frame: Frame
    planner: Planner


# Refines a call: given the callee's frame, it returns what adjusts the op, and what to tell of the new op.
Caller = Callable[[FactSource, Operation], tuple[Callable[[OpRewriter], None], Callable[[Operation], None]]]


class BodyWriter:
    """Every value ends up with exactly its refined type. Values keep their names unless another takes their place."""

    def __init__(self, caller: Caller, function: Function) -> None:
        self._caller = caller
        self.typed: dict[str, Typed] = {}
        self._renamed: dict[str, str] = {}
        self._before_cast: dict[tuple[str, Type], str] = {}
        if function not in _first_free:
            # The function's ops may come from an earlier refinement, and have names that were made here.
            made = _NEW_NAME.findall(" ".join(function.makers))
            _first_free[function] = 1 + max(map(int, made), default=-1)
        self._count = _first_free[function]

    def start_afresh(self) -> tuple[dict[str, str], set[str]]:
        """Forgets, and returns, which values have taken the place of others, and the results of casts."""
        if not (self._renamed or self._before_cast):
            return {}, set()
        found = dict(self._renamed), {name for name, _ in self._before_cast}
        self._renamed.clear()
        self._before_cast.clear()
        return found

    def region(
        self,
        source: FactSource,
        region: Region,
        arguments: Sequence[Type],
        yields: Sequence[Type] | None,
        opaque: bool = False,
    ) -> Region:
        """`yields` are the types for the terminators that leave the region; None leaves them to their refiner.

        We do not know how an `opaque` region runs. It keeps blocks that no branch reaches, and it may be a graph.
        """

        def refined(name: str, declared: Type) -> Typed:
            return source.planner.refined(declared, source.frame.values.get(name))

        def understood(jump: Operation) -> bool:
            rule = source.planner.registry.lookup(jump.key)
            return rule is not None and rule.edges is not None

        order = region if len(region) <= 1 else BlockGraph(region).order
        types = {block.label: list(block.types) for block in region}
        if opaque and len(order) < len(region):
            order = list(dict.fromkeys([*order, *region]))
        elif len(region) > 1:
            region = without_dead_blocks(region, refined)
            order, types = BlockGraph(region).order, argument_types(region, refined, understood)
        blocks = {b.label: self.open(source, b, arguments if b is region[0] else types[b.label]) for b in region}
        early = used_before_defined(order) if opaque else {}
        self._renamed.update((name, _stand_in(name)) for name in early)
        defined: dict[str, str] = {}
        for block in order:
            new, analysed = blocks[block.label], is_analysed(source.frame, block)
            ends = bool(block.ops) and _ends_block(block.ops[-1], yields)
            body = block.ops[:-1] if ends else block.ops
            if not early:
                self.ops(source, body, new.ops, analysed)
            for op in body if early else ():
                if any(self._renamed.get(name) == _stand_in(name) for name in op.uses()):
                    # It stays as it is, since folding could leave no op at all:  %x = cast %y  %y = cast %x
                    self.terminator(source, op, new.ops, ())
                else:
                    self.ops(source, [op], new.ops, analysed)
                defined |= self._catch_up(source, op, early, new.ops)
            if not ends:
                continue
            last = block.ops[-1]
            if last.successors:
                passed = [t for label in last.successors for t in blocks[label].types] if understood(last) else []
            else:
                passed = list(yields or ()) if source.planner.registry.returns_operands(last.key) else []
            self.terminator(source, last, new.ops, passed)
            defined |= self._catch_up(source, last, early, new.ops)
        for op in (inner for b in blocks.values() for outer in b.ops for inner in outer.walk()) if early else ():
            if not defined.keys().isdisjoint(op.operands):  # Only an op that was just built can use a stand-in.
                op.operands = [defined.get(name, name) for name in op.operands]
        return list(blocks.values())

    def _catch_up(
        self, source: FactSource, op: Operation, early: Mapping[str, Type], out: list[Operation]
    ) -> dict[str, str]:
        """For the stand-in of each of `op`'s results that was used before it: that result at its declared type."""
        found = {}
        for name in (name for name in op.results if name in early):
            if self._renamed[name] == _stand_in(name):
                del self._renamed[name]
            found[_stand_in(name)] = self._as(source, name, early[name], out, op.location)
        return found

    def open(self, source: FactSource, block: Block, types: Sequence[Type] | None) -> Block:
        """A new block with these argument types, or by default the refined ones."""
        planner = source.planner
        refined = [
            planner.refined(t, source.frame.values.get(n)) for n, t in zip(block.arguments, block.types, strict=True)
        ]
        new = Block(block.label, block.arguments, list(types or [t.type for t in refined]), [], block.locations)
        for name, declared, actual, best in zip(block.arguments, block.types, new.types, refined, strict=True):
            self.typed[name] = best if actual is best.type else planner.typed(actual, best.known)
            if best.has_constants and (elements := foldable(best, declared)) is not None:
                self._bind([name], planner.constant(best, elements), [], new.ops, "")
        return new

    def ops(self, source: FactSource, ops: Iterable[Operation], out: list[Operation], analysed: bool) -> None:
        (frame, planner), typed, renamed = source, self.typed, self._renamed
        plans, calls, typed_get, known_get = planner.plans, frame.callees, typed.get, frame.values.get
        untouched = renamed.keys().isdisjoint
        for op in ops:
            operands, results = op.operands, op.results
            key: tuple[object, ...]
            if len(results) == 1 == len(operands):  # Spelling out the common cases saves a third of this loop's time.
                key = op.key, analysed, typed_get(operands[0]), known_get(results[0])
            elif len(results) == 1 and len(operands) == 2:
                key = op.key, analysed, typed_get(operands[0]), typed_get(operands[1]), known_get(results[0])
            else:
                key = op.key, analysed, *map(typed_get, operands), *map(known_get, results)
            plan = plans.get(key)
            if plan is None and analysed and len(results) == 1 and not op.regions:
                plan = plans[key] = planner.retyping(op.key, self._operands(planner, op), known_get(results[0]))
            if plan is None or op in calls or (op.regions and not self._is_closed(op)):
                self._rewrite(source, op, out, analysed, key)
                continue
            if not untouched(operands):
                operands = [renamed.get(name, name) for name in operands]
            step = plan.single
            if step is None:
                self._bind(results, plan, operands, out, op.location, op.regions)
                continue
            if plan.leading is None:
                operands = [operands[i] for i in step.operands]
            elif plan.leading != len(operands):
                operands = operands[: plan.leading]
            regions = op.regions if step.regions is None else step.regions
            out.append(Operation(step.key, operands, results, op.location, regions))
            if len(results) == 1:
                typed[results[0]] = plan.typed[0]
            else:
                typed.update(zip(results, plan.typed, strict=True))

    def _is_closed(self, op: Operation) -> bool:
        """Whether its regions can be shared as they are: they use nothing from outside, and all is static."""
        for region in op.regions:
            for block in region:
                defined = set(block.arguments)
                for inner in block.ops:
                    if inner.regions or not inner.operands or not defined.issuperset(inner.operands):
                        return False
                    if "@" in inner.key.properties or any(t.dynamic for t in inner.key.result_types):
                        return False
                    defined.update(inner.results)
                if any(t.dynamic for t in block.types):
                    return False
        return True

    def _rewrite(
        self, source: FactSource, op: Operation, out: list[Operation], analysed: bool, key: tuple[object, ...]
    ) -> None:
        frame, planner = source
        operands = self._operands(planner, op)
        rewriters = [self._rewriter(source, region) for region in op.regions]
        adjust, created = self._caller(source, op) if op in frame.callees else (None, None)
        plan = planner.plan(op.key, operands, [frame.values.get(n) for n in op.results], rewriters, analysed, adjust)
        if plan.inlined is not None:
            (block,) = op.regions[plan.inlined]
            for name, given, typed in zip(block.arguments[::-1], op.operands[::-1], operands[::-1], strict=False):
                self._renamed[name], self.typed[name] = self._renamed.get(given, given), typed
            self.ops(source, block.ops[:-1], out, analysed)
            for name, yielded, typed in zip(op.results, block.ops[-1].operands, plan.typed, strict=True):
                self._renamed[name], self.typed[name] = self._as(source, yielded, typed.type, out, op.location), typed
            return
        shared = not op.regions or (self._is_closed(op) and _keeps_types(op, rewriters))
        rule = planner.registry.lookup(op.key) if op.regions else None
        # The plan of a branch or loop depends on which regions run, which the key does not tell.
        is_plain = not op.regions or (rule is not None and rule.flow is None)
        if shared and is_plain and adjust is None and not any(step.regions for step in plan.steps):
            planner.plans[key] = plan
        regions = op.regions
        if not shared and any(step.regions is None for step in plan.steps):
            opaque = rule is None or rule.flow is None
            pairs = zip(op.regions, rewriters, strict=True)
            regions = [self._planned(source, region, how, opaque, out) for region, how in pairs]
        names = [self._renamed.get(name, name) for name in op.operands]
        main = self._bind(op.results, plan, names, out, op.location, regions)
        if created is not None and main is not None:
            created(main)

    def _planned(
        self, source: FactSource, old: Region, how: RegionRewriter, opaque: bool, out: list[Operation]
    ) -> Region:
        """The region as its op's refiner wants it. New ops that may not stand in it go to `out`, before that op."""
        if how.passes_through:
            return _passing_through(old, how.arguments)
        new = self.region(source, old, how.arguments, how.yields, opaque)
        for block in new if how.effects_only else ():
            out += [inner for inner in block.ops if inner.results]
            block.ops = [inner for inner in block.ops if not inner.results]
        while how.one_op and new[0].ops[0].name != old[0].ops[0].name:
            out.append(new[0].ops.pop(0))
        return new

    def _operands(self, planner: Planner, op: Operation) -> list[Typed]:
        pairs = zip(map(self.typed.get, op.operands), op.key.operand_types, strict=True)
        return [found or planner.typed(declared, None) for found, declared in pairs]

    def _rewriter(self, source: FactSource, region: Region) -> RegionRewriter:
        if not region:
            return RegionRewriter([], [], None, False, 0)
        entry, get = region[0], source.frame.values.get
        refined = [source.planner.refined(t, get(n)).type for n, t in zip(entry.arguments, entry.types, strict=True)]
        last = next((block.ops[-1] for block in region if block.ops and not block.ops[-1].successors), None)
        yields = None if last is None else list(last.key.operand_types)
        never = source.frame.runs.get(entry, Runs()).guard is FALSE
        return RegionRewriter(list(entry.types), refined, yields, is_analysed(source.frame, entry), len(region), never)

    def terminator(
        self, source: FactSource, op: Operation, out: list[Operation], types: Sequence[Type] | None
    ) -> list[Type]:
        """Casts the last operands to `types` and the others to their declared types; with None, casts nothing."""
        declared = op.key.operand_types
        if types is None:
            wanted = [operand.type for operand in self._operands(source.planner, op)]
            names = list(map(self._renamed.get, op.operands, op.operands))
        else:
            wanted = [*declared[: max(0, len(declared) - len(types))], *types][: len(declared)]
            names = [self._as(source, name, t, out, op.location) for name, t in zip(op.operands, wanted, strict=True)]
        # No cast can follow a terminator, so its results keep their types:  %r = "my.invoke"()[^next] ({ ... })
        regions = [self.region(source, r, r[0].types if r else (), (), opaque=True) for r in op.regions]
        for name, of in zip(op.results, op.key.result_types, strict=True):
            self.typed[name] = source.planner.typed(of, source.planner.refined(of, source.frame.values.get(name)).known)
        op_key = edited(op.key, operand_types=wanted)
        out.append(Operation(op_key, names, op.results, op.location, regions or (), op.successors))
        return wanted

    def _as(self, source: FactSource, name: str, wanted: Type, out: list[Operation], location: str) -> str:
        value, name = self.typed.get(name) or source.planner.typed(wanted, None), self._renamed.get(name, name)
        if value.type is wanted:
            return name
        return self._play(source.planner.conversion(value, wanted), [name], out, location, ())[0][0]

    def _bind(
        self,
        results: Sequence[str],
        plan: Plan,
        operands: Sequence[str],
        out: list[Operation],
        location: str,
        regions: Sequence[Region] = (),
    ) -> Operation | None:
        self.typed.update(zip(results, plan.typed, strict=True))
        if (step := plan.single) is not None:
            kept = regions if step.regions is None else step.regions
            out.append(Operation(step.key, [operands[i] for i in step.operands], results, location, kept))
            return out[-1]
        names, main = self._play(plan, operands, out, location, regions, results)
        self._renamed.update((old, new) for old, new in zip(results, names, strict=True) if old != new)
        return main

    def _play(
        self,
        plan: Plan,
        operands: Sequence[str],
        out: list[Operation],
        location: str,
        regions: Sequence[Region],
        results: Sequence[str] = (),
    ) -> tuple[list[str], Operation | None]:
        """Adds the plan's ops. Returns the names of its results, and the op that the old one became."""
        names, main = list(operands), None
        for op_key, positions, own_regions, is_cast in plan.steps:
            taken = [names[i] for i in positions]
            if is_cast and (earlier := self._before_cast.get((taken[0], op_key.result_types[0]))):
                names.append(earlier)
                continue
            made: Sequence[str] = results
            if own_regions is not None or len(results) != len(op_key.result_types):
                made = [f"%r{self._count + i}" for i in range(len(op_key.result_types))]
                self._count += len(made)
            out.append(Operation(op_key, taken, made, location, regions if own_regions is None else own_regions))
            main = out[-1] if own_regions is None else main
            if is_cast:
                self._before_cast[made[0], op_key.operand_types[0]] = taken[0]
            names += made
        return [names[i] for i in plan.results], main


def _ends_block(last: Operation, yields: Sequence[Type] | None) -> bool:
    return bool(last.successors) or not (yields is None or last.results or last.regions)


def _stand_in(name: str) -> str:
    return f"%early.{name[1:]}"


def _passing_through(region: Region, types: Sequence[Type]) -> Region:
    block, last = region[0], region[0].ops[-1]
    end = Operation(edited(last.key, operand_types=types), block.arguments, (), last.location)
    return [Block(block.label, block.arguments, list(types), [end], block.locations)]


def _keeps_types(op: Operation, rewriters: Sequence[RegionRewriter]) -> bool:
    return all(not r or list(r[0].types) == how.arguments for r, how in zip(op.regions, rewriters, strict=True))


def is_analysed(frame: Frame, block: Block) -> bool:
    """A block that defines no value counts as analysed: it uses only what is known outside."""
    names = block.arguments or next((op.results for op in block.ops if op.results), ())
    return not names or names[0] in frame.values
