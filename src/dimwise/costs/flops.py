"""The FLOPs of a whole program: each contraction, times how often it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from dimwise.algebra import FALSE, TRUE, ZERO, Expr, Symbol, TooLarge, ceildiv, indicator, maximum, product, total
from dimwise.algebra.atoms import Max, Min
from dimwise.algebra.expr import Atom
from dimwise.costs.devices import Resharded, placement
from dimwise.costs.hooks import Factors, Role, iterations, multiply_adds, role_of
from dimwise.costs.quantities import SUM, Quantity, Tree, add, changed, greatest, multiply, symbols_of
from dimwise.costs.sites import Site, multiply_adds_at
from dimwise.costs.sizing import Gap, Sizing
from dimwise.ir.graph import Operation, Region
from dimwise.results.records import Frame, Runs
from dimwise.rules.op import Op, RankUnknown
from dimwise.rules.registry import BUILT_IN, target_of


class Flops:
    """A multiply-add counts as two. With `whole`, a body written for one device counts for each that runs it."""

    def __init__(self, sizing: Sizing, root: Frame, resharded: Resharded, whole: bool) -> None:
        self._resharded = resharded
        self._sizing, self._signature, self._whole = sizing, sizing.signature, whole
        self._frames: dict[Frame, Quantity] = {}
        self._ops: dict[tuple[object, ...], Quantity] = {}
        counted = self._frame(root)
        self.total = changed(counted, lambda formula: sizing.bounded(formula, None))

    def _frame(self, frame: Frame) -> Quantity:
        if frame not in self._frames:
            self._frames[frame] = self._region(frame, frame.function.op, frame.function.body)
        return self._frames[frame]

    def _region(self, frame: Frame, owner: Operation, region: Region) -> Quantity:
        counts = Counter(
            [
                found if block is region[0] else self._perhaps(found)
                for block in region
                for op in block.ops
                for found in self._op(frame, op)
            ]
        )
        found = add(multiply([quantity, times]) for quantity, times in counts.items())
        if len(region) > 1 and found is not ZERO:
            self._sizing.note(Gap.BLOCKS, owner)
        return found

    def _perhaps(self, work: Quantity) -> Quantity:
        """For code that is counted even on inputs that never get there."""
        return changed(work, self._sizing.not_negative)

    def _op(self, frame: Frame, op: Operation) -> list[Quantity]:
        if op not in frame.callees and (counter := multiply_adds.find(op.name, target_of(op.key))) is not None:
            return [self._contraction(frame, op, counter)]
        if (spread := multiply_adds_at.find(op.name)) and (site := Site.of(self._sizing, frame, op)):
            return [self._counted(op, spread(site))]
        parts, alternatives = [], []
        if op in frame.callees:
            parts.append(self._frame(frame.callees[op]))
        elif op in frame.deeper and role_of(op) is Role.KERNEL:
            parts.append(self._frame(frame.deeper[op]))
        elif role_of(op) is Role.CALL or (role_of(op) is Role.KERNEL and not op.regions):
            self._sizing.note(Gap.OPAQUE, op)
        elif op.regions and role_of(op) in (Role.ELEMENTWISE, Role.REDUCTION, Role.UPDATE):
            return []
        elif (rule := self._signature.solution.rule(op.key)) and rule.source != BUILT_IN:
            self._sizing.note(Gap.UNCOUNTED, op)  # A user's rule gives shapes, and says nothing of work.
        for region in filter(None, op.regions):
            runs = self._runs(frame, op, region)
            guard = self._sizing.condition(runs.guard) if runs else TRUE
            if guard is FALSE or (inside := self._region(frame, op, region)) is ZERO:
                continue
            if runs is None:
                self._sizing.note(Gap.ITERATIONS, op)
                parts.append(self._perhaps(inside))
            elif self._sizing.upper_bounds.data(guard):
                self._sizing.note(Gap.BRANCH, op)
                alternatives.append(self._perhaps(inside))
            else:
                for index, count in zip(runs.indices, runs.counts, strict=True):
                    inside = self._summed(inside, index, self._signature.formula(count), op)
                copies = placement(self._signature.solution.problem.table, frame.function, op).copies
                parts.append(multiply([inside, indicator(guard), copies if self._whole else 1]))
        return [*parts, greatest(alternatives)] if alternatives else parts

    def _runs(self, frame: Frame, op: Operation, region: Region) -> Runs | None:
        if (counter := iterations.find(op.name, target_of(op.key))) is None:
            return frame.runs.get(region[0])
        view = self._sizing.view(frame, op)
        count = None if view is None else counter(view)
        return None if count is None else Runs(TRUE, (Symbol("step").expr,), (count,))

    def _contraction(self, frame: Frame, op: Operation, counter: Callable[[Op], Factors | None]) -> Quantity:
        taken = self._resharded.get((frame, op), {})
        key = (op if op.regions else op.key, *map(frame.values.get, [*op.operands, *op.results]), *taken.items())
        if key not in self._ops:
            self._ops[key], view = ZERO, self._sizing.view(frame, op, taken)
            try:
                self._ops[key] = ZERO if view is None else self._counted(op, counter(view))
            except (RankUnknown, TooLarge):
                self._sizing.note(Gap.UNSIZED, op)
        return self._ops[key]

    def _counted(self, op: Operation, factors: Factors | None) -> Quantity:
        if factors is None:
            self._sizing.note(Gap.UNCOUNTED, op)
            return ZERO
        return multiply([2, *map(self._signature.formula, factors)])

    def _summed(self, inside: Quantity, index: Expr, count: Expr, op: Operation) -> Quantity:
        """The sum over all iterations."""
        if isinstance(inside, Tree) and inside.kind == SUM:
            return add(self._summed(part, index, count, op) for part in inside.parts)
        upper_bounds = self._sizing.upper_bounds
        if any(not upper_bounds.is_index(symbol) for symbol in upper_bounds.data(count)):
            bound, inside = upper_bounds.above(count), self._perhaps(inside)
            self._sizing.note(Gap.ITERATIONS if bound is None else Gap.ITERATIONS_BOUNDED, op)
            return inside if bound is None else multiply([inside, maximum(bound, 0)])
        if isinstance(inside, Expr) and index.symbols <= symbols_of(inside):
            try:
                if (exact := self._closed_form(inside, index, count)) is not None:
                    return exact
            except TooLarge:
                pass
        return multiply([inside, count])

    def _closed_form(self, inside: Expr, index: Expr, count: Expr) -> Expr | None:
        terms = [count * inside.offset]
        for monomial, times in inside.terms:
            varying = [atom for atom in monomial if index.symbols <= atom.symbols]
            summed = count if not varying else self._series(varying[0], index, count) if len(varying) == 1 else None
            if summed is None:
                return None
            terms.append(product(atom.expr for atom in monomial if atom not in varying) * summed * times)
        return total(terms)

    def _series(self, atom: Atom, index: Expr, count: Expr) -> Expr | None:
        """The sum of the index itself, or of the tile sizes `min(tile, size - tile*index)`."""
        if atom.expr is index:
            return count * (count - 1) // 2
        if isinstance(atom, Max) and ZERO in atom.operands and len(atom.operands) == 2:  # Neither is ever negative.
            (inner,) = (operand.atom for operand in atom.operands if operand is not ZERO)
            return self._series(inner, index, count) if inner else None
        if isinstance(atom, Min) and len(atom.operands) == 2:
            for tile, rest in (atom.operands, atom.operands[::-1]):
                size = rest + tile * index
                tiles = self._signature.formula(maximum(0, ceildiv(size, tile)))
                if (tile.value or 0) > 0 and index.symbols.isdisjoint(size.symbols) and tiles is count:
                    return self._signature.formula(maximum(size, 0))
        return None
