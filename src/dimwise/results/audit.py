"""Whether every legal input really runs.

An analysis never refuses an input that can run, but may admit one that cannot: a fact from the middle of a loop is lost
when the loop is left, say. To say that a program *takes* an input needs the other direction. So the program is analysed
again with its legal inputs as assumptions, and each precondition and check must then be proved where it stands.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from dimwise.algebra import Fact, Prover, Symbol, SymbolKind, lift, substitute_cond
from dimwise.algebra.search import follows
from dimwise.ir.graph import Operation, Region
from dimwise.ir.types import Type
from dimwise.results import provenance, walk
from dimwise.results.inputs import Assumptions
from dimwise.results.legal import legal_inputs
from dimwise.results.records import Conflict, Frame, Mode, Unknown
from dimwise.results.signature import Signature
from dimwise.results.solution import Solution, Watch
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
    auditor = _Auditor()
    try:
        audited = solution.problem.solve(Assumptions(ranks, legal), Mode.FULL, Watch(auditor=auditor.audit))
    except Conflict as conflict:
        return [Doubt("cannot run", conflict.origin.op, conflict.origin.frame, conflict.origin.reason)]
    return list(islice(chain(auditor.unproved.values(), _unstated(audited)), _MAX_DOUBTS))


def is_compared(declared: Type) -> bool:
    """Whether a shape says all that the type does about sizes. `!sig.buf<8>` may hold one that is not read."""
    hides_sizes = declared.kind == "list" or (declared.kind == "opaque" and "<" in declared.text)
    return not hides_sizes and not declared.parts and bounded(declared) is None


def _unread_arguments(signature: Signature) -> Iterator[Doubt]:
    inputs = signature.solution.problem.inputs
    for position, (declared, value) in enumerate(zip(inputs.types, signature.arguments, strict=True)):
        if not is_compared(declared):
            yield Doubt(f"{inputs.label(position)} has the type {declared}, whose sizes are not compared")
        elif value.dims is None:
            yield Doubt(f"{inputs.label(position)} has no known rank")


class _Auditor:
    """`_fillers` are the values that all elements of the integer arguments could have, for the facts so far to hold."""

    def __init__(self) -> None:
        self.unproved: dict[Operation | None, Doubt] = {}
        self._fillers = [0, 1]
        self._is_free = cache(_is_element_of_argument)

    def audit(self, store: Prover, fact: Fact) -> None:
        condition, origin = fact
        if len(self.unproved) >= _MAX_DOUBTS or store.proves(condition):
            return
        elements = list(filter(self._is_free, condition.symbols))
        if not elements and follows(store, condition):
            return
        cases = {n: substitute_cond(condition, dict.fromkeys(elements, lift(n))) for n in self._fillers if elements}
        if fillers := [n for n, case in cases.items() if follows(store, case)]:
            self._fillers = fillers
        else:
            text = "may refuse more inputs than is known"
            self.unproved[origin.op] = Doubt(text, origin.op, origin.frame, origin.reason)


def _is_element_of_argument(symbol: Symbol) -> bool:
    """Whether whoever calls the program picks its value, as for a token's index."""
    source = symbol.source
    if symbol.kind != SymbolKind.DATA or not isinstance(source, Unknown):
        return False
    if source.op is None or source.frame is None:
        return True
    holder = provenance.holder_of(symbol, source.frame, source.op)
    return holder is not None and provenance.is_copied_from_argument(holder)


def _unstated(audited: Solution) -> Iterator[Doubt]:
    """The ways to fail, or never to end, that no rule states as a fact."""
    for op, value, width in audited.overflows:
        yield Doubt(f"gives {value}, which overflows {width} bits", op)
    for op, frame in audited.stuck.items():
        yield Doubt("is not fully understood at these sizes", op, frame)
    of_arguments = audited.problem.inputs.unranked
    for frame in walk.frames(audited.frame, deeper=True):
        for op in frame.function.positions:
            if (target := target_of(op.key)) and audited.problem.registry.find(target) is None:
                yield Doubt("has no rule", op, frame)
            if op.regions and _may_not_end(frame, op):
                yield Doubt("is not known to end", op, frame)
        for op, _, declared, known in walk.results(frame):
            if declared.kind == "opaque":
                if not is_compared(declared):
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
