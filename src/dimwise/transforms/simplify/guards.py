"""Assertions that are there to catch an overflow.

The analysis takes wide arithmetic not to overflow, so to it `n + 1 > n` and `ext(trunc(n)) == n` are plainly true.
To remove such a check on that ground would be circular.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import Cond, Fact, SymbolKind
from dimwise.ir.graph import Operation
from dimwise.rules.values import value_range
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.simplify.observer import integer
from dimwise.transforms.simplify.proofs import follows_from
from dimwise.transforms.simplify.reach import View
from dimwise.transforms.traits import LOGIC, MAY_WRAP, NEVER_WRAPS, relations

_MAX_STEPS = 6  # ops from one side of a comparison to the other


def overflow_guards(body: Body) -> set[Operation]:
    """The assertions that compare a value with one made from it by arithmetic that may wrap, and all ops between."""
    found: set[Operation] = set()
    for assertion in body.checks() if body.has(MAY_WRAP) else ():
        logic = _makers(body, assertion.operands[:1], lambda op: op.key in LOGIC or bool(relations.find(op.name)))
        for test in (op for op in logic if op.key not in LOGIC and len(op.operands) == 2):
            for origin, derived in (test.operands, test.operands[::-1]):
                steps = _steps(body, origin, derived)
                if any(_may_wrap(body, view, assertion, origin, step) for step in steps for view in body.views):
                    found.update([assertion, *logic, *steps])
    return found


def _makers(body: Body, names: Sequence[str], wanted: Callable[[Operation], bool], stop: str = "") -> list[Operation]:
    """The nearest ops that are wanted and lead to the values."""
    found: dict[Operation, None] = {}
    for _ in range(_MAX_STEPS):
        ops = [body.definitions.get(name) for name in dict.fromkeys(names) if name != stop]
        level = [op for op in ops if op is not None and wanted(op) and op not in found]
        found.update(dict.fromkeys(level))
        names = [operand for op in level for operand in op.operands]
    return list(found)


def _steps(body: Body, origin: str, derived: str) -> list[Operation]:
    steps = _makers(body, [derived], lambda op: op.key in MAY_WRAP or op.key in NEVER_WRAPS, stop=origin)
    return steps if any(origin in step.operands for step in steps) else []


def _may_wrap(body: Body, view: View, assertion: Operation, origin: str, step: Operation) -> bool:
    finding = view.observer.finding(view.frame, assertion)
    start, value = (integer(view.frame.values.get(name)) for name in (origin, step.results[0]))
    if step.key not in MAY_WRAP or finding is None or not finding.proved or start is None or value is None:
        return False
    if step.key.result_types[0].width >= 64 and all(symbol.kind <= SymbolKind.DIMENSION for symbol in value.symbols):
        return False  # No tensor is that large.

    def fits(name: str) -> Cond:
        held, (low, high) = start if name == origin else value, value_range(body.types[name])
        return (held >= low) & (held <= high)

    return not follows_from([*finding.basis, Fact(fits(origin), None)], fits(step.results[0]))
