"""What one analysis of a large program can spare a later one at constant sizes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, cast
from weakref import WeakKeyDictionary

from dimwise.algebra import SymbolKind
from dimwise.ir.dialects import dialect_of
from dimwise.ir.functions import Function
from dimwise.ir.graph import Block
from dimwise.ir.types import Type, element_count
from dimwise.results import walk
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Mode
from dimwise.results.skeleton import Likeness, Skeleton, Uneven
from dimwise.results.solution import Outcomes, Solution, Watch
from dimwise.rules.registry import changed_in_place
from dimwise.rules.values import MAX_CONTENTS, AbstractValue, names_its_elements

MIN_OPS = 400  # A function with fewer in its block is not worth searching for ops that repeat.


def forward_by_shortcuts(base: Solution, assumptions: Assumptions, settled: Assumptions) -> Solution | None:
    """The FORWARD analysis at the settled sizes, of a large program, if those are all that its arguments have.

    It gives what the whole analysis would, but has values only for the first op of each kind. Raises Conflict.
    """
    dimensions = [symbol for symbol in base.problem.inputs.symbols.values() if symbol.kind == SymbolKind.DIMENSION]
    if len(settled.facts) < len(dimensions):
        return None
    shortcuts = _shortcuts.get(base) or _shortcuts.setdefault(base, _Shortcuts(base))
    for skeletons in shortcuts.attempts(base, assumptions):
        with base.assuming(assumptions):
            watch = Watch(skeletons=skeletons, outcomes=shortcuts.outcomes(base))
        with suppress(Uneven):
            return base.problem.solve(settled, Mode.FORWARD, watch)
    return None


class _Shortcuts:
    """The skeletons of one analysis. They are made anew only for sizes at which they turn out to be too coarse."""

    def __init__(self, base: Solution) -> None:
        frames = {frame.function: frame for frame in walk.frames(base.frame)}
        self._frames = [frame for function, frame in frames.items() if frame.demands is None and _suits(base, function)]
        self._likeness: dict[tuple[Type, AbstractValue], Likeness] = {}
        self._skeletons: Mapping[Block, Skeleton] = {}
        self._fixed: dict[tuple[object, ...], list[AbstractValue]] = {}  # the outcomes that no size bears on
        self._varying: list[tuple[object, list[AbstractValue], AbstractValue]] = []
        for key, results in base.outcomes.items():
            op_key, *operands = cast(tuple[Any, ...], key)
            if len(results) != 1 or None in operands:
                continue
            if all(value.is_settled for value in (*operands, *results)):
                self._fixed[key] = results
            elif results[0].contents is None:
                self._varying.append((op_key, operands, results[0]))

    def outcomes(self, base: Solution) -> Outcomes:
        """What the base's visits come to at the sizes that it now assumes, which it has found to be legal.

        Only large tensors count. Of a small one, a rule may know the elements once the sizes are constants.
        """
        now = cache(lambda value: found if (found := base.normal(value)).is_settled else None)
        large = cache(lambda value: [found] if (found := now(value)) and _is_large(found) else None)
        outcomes = dict(self._fixed)
        for op_key, operands, result in self._varying:
            if (results := large(result)) and None not in (key := (op_key, *map(now, operands))):
                outcomes[key] = results
        return outcomes

    def attempts(self, base: Solution, assumptions: Assumptions) -> Iterator[Mapping[Block, Skeleton]]:
        if self._skeletons:
            yield self._skeletons
        with base.assuming(assumptions):
            now = cache(lambda declared, value: _likeness(declared, value, base.normal(value)))
            if self._skeletons and all(now(*pair) <= earlier for pair, earlier in self._likeness.items()):
                return

            def likeness(declared: Type, value: AbstractValue) -> Likeness:
                found = max(now(declared, value), self._likeness.get((declared, value), Likeness.ALWAYS))
                self._likeness[declared, value] = found
                return found

            self._skeletons = {f.function.body[0]: Skeleton(f.function, f.values, likeness) for f in self._frames}
        if self._skeletons:
            yield self._skeletons


_shortcuts: WeakKeyDictionary[Solution, _Shortcuts] = WeakKeyDictionary()


def _likeness(declared: Type, symbolic: AbstractValue, concrete: AbstractValue) -> Likeness:
    if not concrete.is_settled or (concrete.contents is None and names_its_elements(declared, concrete.static_shape)):
        return Likeness.NEVER
    if symbolic.contents is not None:
        return Likeness.ALWAYS
    if declared.width or declared.kind not in ("tensor", "memref"):  # Rules trace integers to the ops that made them.
        return Likeness.IF_OF_ONE_KIND
    return Likeness.ALWAYS if _is_large(concrete) else Likeness.IF_OF_DATA


def _is_large(value: AbstractValue) -> bool:
    return (element_count(value.static_shape) or 0) > MAX_CONTENTS


def _suits(solution: Solution, function: Function) -> bool:
    if len(function.body) != 1 or len(function.body[0].ops) < MIN_OPS or function.is_graph:
        return False
    table = solution.problem.table
    mutations = filter(None, map(changed_in_place.find, {dialect_of(op_key.name) for op_key in table.op_keys}))
    returns = solution.problem.registry.returns_operands(function.body[0].ops[-1].key)
    return returns and not any(find(table, function) for find in mutations)
