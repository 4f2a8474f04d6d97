"""Telling a conflict: which argument, the condition that it breaks, the ops behind that, and a size that would do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dimwise.algebra import FALSE, Cond, Contradiction, Expr, Fact, Store, Symbol, SymbolKind, map_exprs, show
from dimwise.hosts import Document
from dimwise.present.wording import cited, clipped, input_place, listed, op_place, printable
from dimwise.results.blame import clashing
from dimwise.results.inputs import Assumptions, Input
from dimwise.results.nearest import nearest_legal, others_must_change
from dimwise.results.records import Conflict, Mode, Origin, Overflow
from dimwise.results.signature import Signature, input_name
from dimwise.results.solution import Problem
from dimwise.rules.facts import Kind

_MAX_OPS = 5


class _Demand(NamedTuple):
    """One thing that legal inputs satisfy: a size of an argument has its formula, or else a requirement holds."""

    condition: Cond
    shown: Expr | Cond
    size: Symbol | None = None


def explain(document: Document, problem: Problem, assumptions: Assumptions, conflict: Conflict) -> str:
    """At most 25 lines."""
    assumed = [Fact(condition, Origin(Kind.GIVEN, text)) for condition, text in assumptions.facts]
    lines: list[str] = []
    if conflict.origin.op is None and (core := clashing(assumed)):
        texts = [clipped(fact.origin.reason, 60) for fact in core]
        lines = [f"no input fits what was given: {listed(texts)}" + ", and no size is negative" * (len(texts) == 1)]
    elif assumed:
        with suppress(Conflict):
            base = Signature(problem.solve(Assumptions(assumptions.ranks), Mode.FULL))
            lines = _against_signature(document, base, assumed)
    lines = lines or _within_program(document, problem, assumptions, assumed, conflict)
    return printable("\n".join(lines))


def _against_signature(document: Document, base: Signature, assumed: list[Fact]) -> list[str]:
    """The program is fine, and the given sizes are not among its legal inputs."""
    core = clashing([*assumed, *base.facts])
    blamed = [fact for fact in core if fact in assumed]
    if not blamed:
        return []
    demands = list(_demands(base))
    given, broken = Store(), clashing([*blamed, *(Fact(demand.condition, demand) for demand in demands)])
    with suppress(Contradiction):
        for fact in assumed:
            given.assume(fact.condition)
    symbols = base.solution.problem.inputs.symbols.values()
    values = {symbol: value for symbol in symbols if (value := given.simplify(symbol.expr).value) is not None}
    demand = next((fact.origin for fact in reversed(broken) if isinstance(fact.origin, _Demand)), None)
    involved = sorted(demand.condition.symbols & values.keys(), key=lambda s: s.key) if demand else []
    culprit = (demand.size if demand.size in involved else involved[-1]) if demand and involved else None
    if demand is not None and culprit is not None:
        lines = [
            _headline(base, demand, culprit, [(s, values[s]) for s in involved if s is not culprit], values[culprit])
        ]
    else:
        what = listed([clipped(fact.origin.reason, 60) for fact in blamed])
        needs = f"needs {_demand_text(base, demand)}" if demand else "rules that out"
        lines = [f"it is given that {what}, but the program {needs}"]
    if culprit is not None and isinstance(culprit.source, Input) and culprit.source.axis is not None:
        shape = base.arguments[culprit.source.argument].dims or ()
        lines.append(f"  argument {culprit.source.argument} must have the shape ({', '.join(map(base.show, shape))})")
    lines += _cite(document, [fact for fact in core if fact not in assumed], input_name)
    if culprit is not None:
        same = base.solution.store.simplify(culprit.expr)
        equal = [symbol for symbol, value in values.items() if value == values[culprit]]
        twins = [symbol for symbol in equal if base.solution.store.simplify(symbol.expr) is same]
        conditions = [demand.condition for demand in demands]
        noun = "size" if culprit.kind == SymbolKind.DIMENSION else "value"
        for moving, proviso in ((twins, ""), (equal, f", in the place of each {values[culprit]} that was given")):
            if sizes := nearest_legal(conditions, values, moving):
                proviso += "; other sizes must change too" * others_must_change(conditions, values, moving)
                lines.append(f"  nearest legal {noun}: {listed([*map(str, sizes)], 'or')}{proviso}")
                break
    return lines


def _demands(base: Signature) -> Iterator[_Demand]:
    for (_, axis), symbol in base.solution.problem.inputs.symbols.items():
        formula = base.formula(symbol.expr)
        if axis is not None and all(other.kind != SymbolKind.DATA for other in formula.symbols):
            yield _Demand(symbol.expr == base.spelt_out(formula), formula, symbol)
    for requirement in base.requires:
        yield _Demand(map_exprs(requirement, base.spelt_out), requirement)


def _demand_text(base: Signature, demand: _Demand) -> str:
    text = clipped(base.show(demand.shown), 100)
    return text if demand.size is None else f"{input_name(demand.size)} == {text}"


def _headline(
    base: Signature, demand: _Demand, culprit: Symbol, others: Sequence[tuple[Symbol, int]], value: int
) -> str:
    start = f"{input_place(culprit)} is {value}"
    context = f", as {listed([f'{input_place(s)} is {v}' for s, v in others[:3]])}" if others else ""
    formula = demand.shown
    if demand.size is not culprit or not isinstance(formula, Expr):
        return f"{start}, which breaks {_demand_text(base, demand)}{context}"
    if not others and len(formula.terms) == 1 and formula.terms[0][1] > 1:
        step = formula.terms[0][1]
        beyond = f"{formula.offset % step} more than " if formula.offset % step else ""
        return f"{start}, but must be {beyond}a multiple of {step}"
    return f"{start}, but must be {clipped(base.show(formula), 100)}{context}"


def _within_program(
    document: Document, problem: Problem, assumptions: Assumptions, assumed: list[Fact], conflict: Conflict
) -> list[str]:
    """The ops clash with each other, or with sizes in a way that the signature does not show."""
    core: list[Fact] = []
    try:
        solution = problem.solve(assumptions, Mode.TRACE)
        core, overflows = clashing([*solution.store.log, *solution.trace]), solution.overflows
    except Conflict as direct:
        conflict, overflows = direct, direct.overflows
    from_ops = [fact for fact in core if fact.origin.op is not None] or [Fact(conflict.condition, conflict.origin)]
    if conflict.origin.op is None and not core:
        return [clipped(conflict.origin.reason) + ("" if conflict.condition is FALSE else ", which the types rule out")]
    name = problem.inputs.function.name
    inputs = sorted(
        {s for fact in from_ops for s in fact.condition.symbols if isinstance(s.source, Input)}, key=lambda s: s.key
    )
    if assumed:
        texts = [fact.origin.reason for fact in [f for f in core if f.origin.op is None] or assumed]
        headline = f"@{name} cannot run when {clipped('; '.join(texts), 200)}"
    else:
        about = f": no size fits {'; '.join(input_place(symbol) for symbol in inputs[:3])}" if inputs else ""
        headline = f"@{name} cannot run on any input{about}"
    wrapped = [f"  {overflow(document, overflows)}"] if overflows else []
    return [headline, *_cite(document, from_ops, input_name), *wrapped]


def _cite(document: Document, facts: Sequence[Fact], name: Callable[[Symbol], str]) -> list[str]:
    data: dict[Symbol, str] = {}

    def label(symbol: Symbol) -> str:
        return data.setdefault(symbol, f"d{len(data)}") if symbol.kind == SymbolKind.DATA else name(symbol)

    lines = []
    for condition, origin in facts[-_MAX_OPS:]:
        verb = "checks" if origin.kind is Kind.CHECK else "needs" if origin.kind is Kind.PRECONDITION else "gives"
        if condition is not FALSE:
            claim = f"{verb} {show(condition, label)}"
        elif origin.sides is not None:
            claim = f"meets the sizes {show(origin.sides[0], label)} and {show(origin.sides[1], label)}"
        else:
            claim = "always fails" if origin.kind is Kind.CHECK else "cannot run"
        lines += cited(document, origin, claim)
    return lines + ([f"  and {len(facts) - _MAX_OPS} earlier ops"] if len(facts) > _MAX_OPS else [])


def overflow(document: Document, overflows: Sequence[Overflow]) -> str:
    op, value, width = overflows[0]
    return printable(f"at these sizes {op_place(document, op)} gives {value}, which overflows {width} bits")
