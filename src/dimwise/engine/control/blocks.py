"""Regions of several blocks. Each block is a scope, entered under the condition for reaching it.

In a cycle, symbols describe any one iteration, and facts leave only as they are on the first. Blocks after it see what
the last iteration left: a formula where the iterations can be counted, and otherwise other symbols.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import groupby

from dimwise.algebra import FALSE, TRUE, ZERO, Cond, Expr, Symbol, SymbolKind, TooLarge, all_of, any_of, substitute
from dimwise.algebra.cond import conjuncts
from dimwise.engine.context import OpContext, Values
from dimwise.engine.control import loops, scopes
from dimwise.engine.control.iter_args import IterArgs, fixed_point, slots
from dimwise.engine.control.recurrences import Recurrences, at_iteration, count_iterations, moment_of, recurrences
from dimwise.engine.effects import Effect
from dimwise.ir.cfg import BlockGraph
from dimwise.ir.graph import Block, Region
from dimwise.results.records import Conflict
from dimwise.results.symbols import is_local, place_of
from dimwise.rules.apply import attempt, view
from dimwise.rules.facts import Facts, Kind
from dimwise.rules.op import Value
from dimwise.rules.values import AbstractValue, known

_MAX_GUARD = 100  # atoms; past this a symbol stands for reaching the block
_Arrival = tuple[Cond, list[AbstractValue]]


def run_blocks(context: OpContext, region: Region, arguments: Values) -> list[AbstractValue]:
    graph = BlockGraph(region)
    if not graph.reducible or not all(_has_edges(context, block) for block in graph.order):
        return _run_blindly(context, graph, arguments)
    varying: dict[Block, set[object]] = {block: set() for block in graph.headers}

    def trial() -> dict[Symbol, Expr]:
        # A pass that took too much to be invariant proves nothing, so it runs in a scope that is thrown away.
        tried = _Pass(context, graph, varying, {})
        with scopes.guarded(context, region):
            tried.run(arguments)
        return tried.found

    try:
        ends = fixed_point(varying.values(), trial) if varying else {}
        return _Pass(context, graph, varying, ends).run(arguments)
    except TooLarge:
        context.note(Effect.STUCK)
        return _run_blindly(context, graph, arguments)


def _has_edges(context: OpContext, block: Block) -> bool:
    rule = context.runner.rule(block.ops[-1].key)
    return not block.ops[-1].successors or (rule is not None and rule.edges is not None)


def _run_blindly(context: OpContext, graph: BlockGraph, arguments: Values) -> list[AbstractValue]:
    """Each block on its own, knowing only the types of its arguments."""
    for block in graph.order:
        with scopes.guarded(context, [block]):
            context.runner.run_block(context, block, arguments if block is graph.order[0] else (), settle=True)
    return []


class _LastIteration:
    """Renames what cycles made, so that facts about how they ended do not reach the iterations before."""

    def __init__(self, context: OpContext, graph: BlockGraph, ends: dict[Symbol, Expr]) -> None:
        self.context, self.frame, self._ends = context, context.frame, ends
        ops = [op for block in graph.in_cycle for op in block.ops]
        self._places = {place_of(self.frame, inner) for op in ops for inner in op.walk()}
        self._length = len(next(iter(self._places), ()))
        self._graph = graph
        # The end of each loop may rest on those of all the loops before it.
        self._last, self._left = cache(self._at_end), cache(self._left_behind)
        self._loop_of = {
            name: graph.outermost_loop(block)
            for block in graph.in_cycle
            for names in (block.arguments, *(op.results for op in block.ops))
            for name in names
        }

    def _renaming(self, formula: Expr | Cond) -> dict[Symbol, Expr]:
        own = [s for s in formula.symbols if s.kind == SymbolKind.DATA and s.place[: self._length] in self._places]
        return {symbol: self._last(symbol) for symbol in own}

    def _at_end(self, symbol: Symbol) -> Expr:
        if (end := self._ends.get(symbol)) is not None:
            # The pass that found this formula had none yet for what earlier loops left.
            earlier = [other for other in self._ends if self._left(other).symbols <= end.symbols]
            renaming = self._renaming(end) | moment_of([(self._left(s), self._last(s)) for s in earlier])
            with suppress(TooLarge):
                return substitute(end, renaming)
        return self._left(symbol)

    def _left_behind(self, symbol: Symbol) -> Expr:
        why = "it is what the last iteration of a loop left"
        return self.context.fresh(("last", symbol), why, symbol.low, symbol.high)

    def condition(self, condition: Cond) -> Cond:
        return substitute(condition, self._renaming(condition))

    def value(self, value: AbstractValue) -> AbstractValue:
        if value.parts:
            return known(parts=map(self.value, value.parts))
        if value.unranked is not None and value.unranked not in self.context.runner.problem.inputs.unranked:
            return known(None, unranked=self.context.fresh_rank(("last", value.unranked), "it leaves a loop"))
        return value.map(lambda formula: substitute(formula, self._renaming(formula)))

    @contextmanager
    def seen_from(self, block: Block) -> Iterator[None]:
        """To a block, every loop but its own has ended."""
        values, own = self.frame.values, self._graph.outermost_loop(block)
        used = (name for op in block.ops for name in op.uses()) if self._loop_of else ()
        during = {name: values[name] for name in used if self._loop_of.get(name, own) is not own and name in values}
        values.update({name: self.value(value) for name, value in during.items()})
        try:
            yield
        finally:
            values.update(during)


class _Pass:
    """`ends` has what the symbols of loops come to on the last iteration, as the pass before had them in `found`."""

    def __init__(
        self, context: OpContext, graph: BlockGraph, varying: dict[Block, set[object]], ends: dict[Symbol, Expr]
    ) -> None:
        self.context, self.frame, self.graph, self.varying = context, context.frame, graph, varying
        self.arrivals: dict[Block, list[_Arrival]] = {block: [] for block in graph.order}
        self.guards: dict[Block, Cond] = {}
        self.iter_args: dict[Block, IterArgs] = {}
        self.exits: list[_Arrival] = []
        self.last_iteration = _LastIteration(context, graph, ends)
        self.found: dict[Symbol, Expr] = {}
        self._uncounted: list[tuple[IterArgs, Recurrences, Cond]] = []

    def run(self, arguments: Values) -> list[AbstractValue]:
        context = self.context
        self.arrivals[self.graph.order[0]].append((TRUE, list(arguments)))
        for header, blocks in groupby(self.graph.order, self.graph.outermost_loop):
            if header is None:
                self._run_in_turn(blocks)
            else:
                self._run_loop(list(blocks))
        if not self.exits:
            raise Conflict(FALSE, context.origin(Kind.PRECONDITION, "no path through its blocks can run"))
        return scopes.join_each(context, "blocks", self.exits)

    def _run_loop(self, blocks: Sequence[Block]) -> None:
        """Finds what varies here before going on, or else each loop in a row would cost a pass over them all.

        While `i` is taken to stay 0, nothing after `for i in 0..2` is reached.
        """
        earlier = {target: len(self.arrivals[target]) for block in blocks for target in self.graph.successors[block]}

        def one_pass() -> None:
            for target, count in earlier.items():
                del self.arrivals[target][count:]
            self._run_in_turn(blocks)

        fixed_point([self.varying[block] for block in blocks if block in self.varying], one_pass)

    def _run_in_turn(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            guard = self.guards[block] = self._guard(block)
            if guard is FALSE or not self.arrivals[block]:
                scopes.forget(self.frame, [block])
                continue
            with self.last_iteration.seen_from(block):
                if block in self.graph.in_cycle:
                    self._export_first_iteration(block, self._run_guarded(block))
                    self._count_iterations()
                elif guard is TRUE:
                    self._run_block(block)
                else:
                    scopes.export(self.context, guard, self._run_guarded(block).facts)

    def _run_guarded(self, block: Block) -> scopes.Visit:
        with scopes.guarded(self.context, [block]) as visit:
            scopes.enter(self.context, self.guards[block])
            self._run_block(block)
        self._leave_scope(block)
        return visit

    def _simple_loop(self, block: Block) -> IterArgs | None:
        """What the loop around the block carries, if `is_local` tells all that the loop makes from the rest."""
        header, positions = self.graph.only_loop(block), self.frame.function.positions
        if header not in self.iter_args:
            return None
        first = min(self.graph.members(header), key=lambda member: positions[member.ops[0]])
        return self.iter_args[header] if first is header else None

    def _export_first_iteration(self, block: Block, visit: scopes.Visit) -> None:
        if iter_args := self._simple_loop(block):
            first = at_iteration(iter_args, Recurrences(), ZERO)
            reached = substitute(self.guards[block], first)
            if not is_local(reached, iter_args.context.place):
                loops.export_iterations(iter_args.context, reached, visit.facts, [first])

    def _go_round(self, block: Block, header: Block, going: Cond, passed: list[AbstractValue]) -> None:
        iter_args = self.iter_args[header]
        if iter_args.survive(passed) and self._simple_loop(block) is iter_args and self.graph.back_edges(header) == 1:
            with self.context.knowledge.scope():
                found = recurrences(iter_args, iter_args.at("during"), passed)
            # The count is used only where the loop was entered. To repeat that would double each later guard.
            entered = conjuncts(self.guards[header])
            self._uncounted.append((iter_args, found, all_of(part for part in conjuncts(going) if part not in entered)))

    def _count_iterations(self) -> None:
        """Outside the scope of the block that goes round, whose facts do not hold if the loop makes no iteration."""
        while self._uncounted:
            iter_args, found, going = self._uncounted.pop()
            trip_count = count_iterations(iter_args, found, going)
            if not is_local(trip_count, iter_args.context.place):
                last = dict(slots(iter_args.at("after", found.after(iter_args, trip_count))))
                self.found |= moment_of([(iter_args.symbol(slot, "during"), end) for slot, end in last.items()])

    def _context(self, block: Block, purpose: str) -> OpContext:
        return OpContext(self.context.runner, self.frame, block.ops[0], purpose)

    def _guard(self, block: Block) -> Cond:
        twin = self.graph.always_with(block, completing=self.context.assumes_preconditions)
        guard = self.guards[twin] if twin else any_of(guard for guard, _ in self.arrivals[block])
        if guard.size > _MAX_GUARD:
            return self._context(block, "guard").fresh("reached", "it depends on the path taken", 0, 1) == 1
        return self.context.store.simplify_cond(guard)

    def _leave_scope(self, block: Block) -> None:
        """The conditions on the block's jumps are used where it may not have run."""
        for arrivals in (self.arrivals[target] for target in self.graph.successors[block]):
            for i, (guard, values) in enumerate(arrivals):
                try:
                    arrivals[i] = scopes.condition_outside(self.context, guard), values
                except TooLarge:
                    taken = self._context(block, "guard").fresh(("taken", guard), "it depends on the path taken", 0, 1)
                    arrivals[i] = taken == 1, values

    def _run_block(self, block: Block) -> None:
        context, frame, runner = self.context, self.frame, self.context.runner
        here = self._context(block, "entry")
        values = scopes.join_each(here, "blocks", self.arrivals[block])
        if block in self.varying:
            self.iter_args[block] = IterArgs(here, values, block.types, self.varying[block])
            values = self.iter_args[block].at("during")
        runner.run_block(here, block, values, settle=True)
        last, guard = block.ops[-1], self.guards[block]
        operands = runner.operands_of(frame, last)
        rule = runner.rule(last.key)
        if not last.successors or rule is None or (edges := rule.edges) is None:
            self.exits.append((guard, runner.yielded_by(frame, last)))
            return
        seen, facts = view(last.key, operands, ()), Facts(OpContext(runner, frame, last, "edges"))
        jumps: list[tuple[Cond, Sequence[Value]]] = []
        attempt(lambda: jumps.extend(edges(seen, facts)), seen, facts)
        for target, (condition, given) in zip(self.graph.successors[block], jumps, strict=True):
            passed = [value.known for value in given if value.known]
            if context.store.decide(condition) is False:
                continue
            if target in self.iter_args and self.graph.dominates(target, block):
                self._go_round(block, target, guard & condition, passed)
            elif self.graph.outermost_loop(block) not in (None, self.graph.outermost_loop(target)):
                renamed = [self.last_iteration.value(value) for value in passed]
                self.arrivals[target].append((self.last_iteration.condition(guard & condition), renamed))
            else:
                self.arrivals[target].append((guard & condition, passed))
