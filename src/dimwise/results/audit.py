"""Whether every legal input really runs.

An analysis never refuses an input that can run, but may admit one that cannot: a fact from the middle of a loop is lost
when the loop is left, say. To say that a program *takes* an input needs the other direction. So the program is analysed
again with its legal inputs as assumptions, and each precondition and check must then be proved where it stands.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from dimwise.algebra import Cond, Fact, Prover, substitute
from dimwise.algebra.search import follows
from dimwise.ir.graph import Operation, Region
from dimwise.ir.types import Type
from dimwise.results import elements, walk
from dimwise.results.inputs import Assumptions
from dimwise.results.legal import legal_inputs
from dimwise.results.records import Conflict, Frame, Mode, Unknown
from dimwise.results.scalable import is_scalable
from dimwise.results.signature import Signature
from dimwise.results.solution import Solution, Watch
from dimwise.rules.arithmetic.lookups import Overrun, lookup_rule
from dimwise.rules.bounded import bounded
from dimwise.rules.registry import target_of

_MAX_DOUBTS = 3


class Doubt(NamedTuple):
    """Why a legal input may yet fail. With an op, `text` says what that op does."""

    text: str
    op: Operation | None = None
    frame: Frame | None = None
    reason: str = ""


def doubts(signature: Signature) -> list[Doubt]:
    """Empty if each legal input runs, for some elements of its tensors."""
    solution = signature.solution
    ruleless = (Doubt("has no rule", op) for op in solution.unknown_ops.values())
    if found := list(islice(chain(ruleless, _unread_arguments(signature)), _MAX_DOUBTS)):
        return found
    ranks = {i: len(value.dims) for i, value in enumerate(signature.arguments) if value.dims is not None}
    legal = tuple((requirement.condition, "the inputs are legal") for requirement in legal_inputs(signature))
    auditor, problem = _Auditor(), replace(solution.problem, options=replace(solution.problem.options, audited=True))
    try:
        audited = problem.solve(Assumptions(ranks, legal), Mode.FULL, Watch(auditor=auditor.audit))
    except _Unproved as unproved:
        return [unproved.doubt]
    except Conflict as conflict:
        _, reason, op, frame, _ = conflict.origin
        return [Doubt("cannot run", op, frame, reason)]
    return list(islice(_unstated(audited, auditor.fillers), _MAX_DOUBTS))


def is_compared(declared: Type) -> bool:
    """Whether a shape says all that the type does about sizes. `!sig.vec8` may hold one that is not read."""
    return declared.kind not in ("list", "opaque") and not declared.parts and bounded(declared) is None


def _unread_arguments(signature: Signature) -> Iterator[Doubt]:
    inputs = signature.solution.problem.inputs
    for position, (declared, value) in enumerate(zip(inputs.types, signature.arguments, strict=True)):
        if not is_compared(declared) or is_scalable(declared):
            yield Doubt(f"{inputs.label(position)} has the type {declared}, whose sizes are not compared")
        elif value.dims is None:
            yield Doubt(f"{inputs.label(position)} has no known rank")


class _Unproved(Exception):
    """Ends an audit. To go on, it would have to assume the fact."""

    def __init__(self, doubt: Doubt) -> None:
        self.doubt = doubt


class _Auditor:
    """`fillers` are the values that all the integers in tensors could have, for the facts so far to hold."""

    def __init__(self) -> None:
        self.fillers = [0, 1]
        self._if_filled = cache(elements.if_filled)

    def audit(self, store: Prover, fact: Fact) -> None:
        condition, origin = fact
        if store.decide(condition) or (condition.symbols and all(map(elements.is_of_weights_alone, condition.symbols))):
            return
        cases = {filler: self._filled(condition, filler) for filler in self.fillers}
        proved = {case: follows(store, case) for case in dict.fromkeys(cases.values())}
        fillers = [filler for filler, case in cases.items() if proved[case]]
        if not fillers and (condition in proved or not follows(store, condition)):
            raise _Unproved(Doubt("may refuse more inputs than is known", origin.op, origin.frame, origin.reason))
        self.fillers = fillers or self.fillers

    def _filled(self, condition: Cond, filler: int) -> Cond:
        values = ((symbol, self._if_filled(symbol, filler)) for symbol in condition.symbols)
        return substitute(condition, {symbol: value for symbol, value in values if value is not None})


def _unstated(audited: Solution, fillers: list[int]) -> Iterator[Doubt]:
    """The ways to fail, or never to end, that no rule states as a fact."""
    for op, value, width in audited.overflows:
        yield Doubt(f"gives {value}, which overflows {width} bits", op)
    for op, frame in audited.stuck.items():
        yield Doubt("is not fully understood at these sizes", op, frame)
    of_arguments, registry = audited.problem.inputs.unranked, audited.problem.registry
    for frame in walk.frames(audited.frame, deeper=True):
        for op in frame.function.positions:
            # The rule of the op itself knows nothing of its target.
            if target_of(op.key) and registry.lookup(op.key) in (None, registry.find(op.name)):
                yield Doubt("has no rule", op, frame)
            if (
                (rule := lookup_rule(op.key))
                and rule.overrun is Overrun.FAILS
                and set(op.results) <= frame.values.keys()
            ):
                fillers = [n for n in fillers if elements.lookups_stay_inside(audited.store, frame, op, rule, n)]
                if not fillers:
                    yield Doubt("may look up a position outside its table", op, frame)
                    return
            if op.regions and _may_not_end(frame, op):
                yield Doubt("is not known to end", op, frame)
        for op, _, declared, known in walk.results(frame):
            if declared.kind == "opaque":
                yield Doubt(f"gives the type {declared}, whose sizes are not read", op, frame)
            # The ops that use such a value may need a rank of it, which is learnt and not stated.
            elif known.unranked is not None and known.unranked not in of_arguments:
                yield Doubt("gives a value of unknown rank", op, frame)


def _may_not_end(frame: Frame, op: Operation) -> bool:
    """A loop's count is a new symbol of its own where it is not known."""
    runs = (frame.runs[region[0]] for region in op.regions if region and region[0] in frame.runs)
    sources = (symbol.source for run in runs for count in run.counts for symbol in count.symbols)
    return any(isinstance(s, Unknown) and s.op is op for s in sources) or any(map(_jumps_back, op.regions))


def _jumps_back(region: Region) -> bool:
    turns = {block.label: turn for turn, block in enumerate(region)}
    jumps = ((turn, label) for turn, block in enumerate(region) for end in block.ops[-1:] for label in end.successors)
    return any(turns[label] <= turn for turn, label in jumps)
