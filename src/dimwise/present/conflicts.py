"""Telling conflicts: which argument, the condition that it breaks, the ops behind that, and a size that would do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from dimwise.algebra import FALSE, Cond, Contradiction, Expr, Fact, Store, Symbol, SymbolKind, unfold_quotients
from dimwise.diagnostics import Diagnostic, Note
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present.series import positions_text
from dimwise.present.terms import Terms
from dimwise.present.wording import clipped, count, diagnostic, input_place, listed, note, op_place, printable
from dimwise.results import provenance
from dimwise.results.blame import MAX_CORE, clashing, only_names
from dimwise.results.inputs import Assumptions, Input, argument_label
from dimwise.results.legal import Requirement, legal_inputs
from dimwise.results.named_sizes import alike_by_name
from dimwise.results.nearest import nearest_legal, others_must_change
from dimwise.results.provenance import ValueRef
from dimwise.results.records import Conflict, Mode, Origin, Overflow
from dimwise.results.signature import Signature
from dimwise.results.solution import Problem, Watch
from dimwise.results.symbols import DataSymbols
from dimwise.rules.facts import Kind

_MAX_OPS = 5  # cited for one conflict
_MAX_TOLD = 10
_MAX_EXAMINED = 30  # Many may turn out to be one that was told, and each takes a search through all the facts.
_VERBS = {Kind.CHECK: "checks", Kind.PRECONDITION: "needs"}


def explain(document: Document, problem: Problem, assumptions: Assumptions, conflict: Conflict) -> list[Diagnostic]:
    """Each independent conflict, in at most 25 lines. `conflict` is the first that the analysis met."""
    assumed = [Fact(condition, Origin(Kind.GIVEN, text)) for condition, text in assumptions.facts]
    found: list[Diagnostic] = []
    if conflict.origin.op is None and (core := clashing(assumed)):
        texts = [clipped(fact.origin.reason, 60) for fact in core]
        message = f"no input fits what was given: {listed(texts)}" + ", and no size is negative" * (len(texts) == 1)
        found = [diagnostic(document, "error", "conflict", message)]
    elif len(assumed) > len(own := alike_by_name(problem.inputs)):
        with suppress(Conflict):
            base = Signature(problem.solve(Assumptions(assumptions.ranks, own), Mode.FULL))
            found = list(islice(_refused_sizes(document, base, assumed[len(own) :], assumptions.named), _MAX_TOLD + 1))
    found = found or list(islice(_within_program(document, problem, assumptions, assumed, conflict), _MAX_TOLD + 1))
    if len(found) > _MAX_TOLD:
        found[-1] = diagnostic(document, "error", "conflict", f"there are more conflicts than these {_MAX_TOLD}")
    return found


def despite_conflicts(
    problem: Problem, assumptions: Assumptions, conflicts: dict[Operation, Conflict], symbols: DataSymbols | None = None
) -> Signature | None:
    """What is known if each op that is in conflict is passed over. Those are added to `conflicts`."""
    with suppress(Conflict):
        return Signature(problem.solve(assumptions, Mode.FULL, Watch(symbols=symbols, conflicts=conflicts)))
    return None


# The program is fine, and the given sizes are not among its legal inputs.


def _refused_sizes(
    document: Document, base: Signature, assumed: list[Fact], named: Mapping[Symbol, Expr]
) -> Iterator[Diagnostic]:
    given, requirements = Store(), list(legal_inputs(base))
    with suppress(Contradiction):
        for fact in assumed:
            given.assume(fact.condition)
    remaining, told = list(assumed), set[object]()
    for _ in range(_MAX_EXAMINED):
        core = clashing([*remaining, *base.facts])
        blamed, causes = [fact for fact in core if fact in assumed], [fact for fact in core if fact not in assumed]
        if not blamed or not causes:
            return
        remaining.remove(blamed[-1])
        # A length that is too great for two arguments that share it is one conflict.
        if causes[-1] not in told:
            told.add(causes[-1])
            found, alike = _refusal(document, base, Terms(document, base, named), given, requirements, blamed, causes)
            remaining = [fact for fact in remaining if fact.condition.symbols.isdisjoint(alike)]
            yield found


def _refusal(
    document: Document,
    base: Signature,
    terms: Terms,
    given: Store,
    requirements: Sequence[Requirement],
    blamed: Sequence[Fact],
    causes: Sequence[Fact],
) -> tuple[Diagnostic, list[Symbol]]:
    """With the sizes of other arguments that are wrong in the same way, as in each layer's cache."""
    core = clashing([*blamed, *(Fact(requirement.condition, requirement) for requirement in requirements)])
    symbols = base.solution.problem.inputs.symbols.values()
    values = {symbol: value for symbol in symbols if (value := given.simplify(symbol.expr).value) is not None}
    broken = next((fact.origin for fact in reversed(core) if isinstance(fact.origin, Requirement)), None)
    involved = sorted(broken.condition.symbols & values.keys(), key=lambda s: s.key) if broken else []
    culprit = (broken.size if broken.size in involved else involved[-1]) if broken and involved else None
    if broken is not None and culprit is not None:
        others = [(symbol, values[symbol]) for symbol in involved if symbol is not culprit]
        message = _headline(terms, broken, culprit, others, values[culprit])
    else:
        what = listed([clipped(fact.origin.reason, 60) for fact in blamed])
        needs = f"needs {_requirement_text(terms, broken)}" if broken else "rules that out"
        message = f"it is given that {what}, but the program {needs}"

    def quoted(value: Expr) -> str:
        return terms.raw(given.simplify(unfold_quotients(value)))

    notes, alike = [], []
    if culprit is not None and isinstance(culprit.source, Input) and culprit.source.axis is not None:
        shape = ", ".join(map(terms.final, base.arguments[culprit.source.argument].dims or ()))
        notes.append(
            Note(f"{argument_label(culprit.source.argument, culprit.source.name)} must have the shape ({shape})")
        )
        if broken is not None and broken.size is culprit:
            sizes = (other.size for other in requirements if other.shown is broken.shown and other is not broken)
            alike = [size for size in sizes if size and values.get(size) == values[culprit]]
            alike = [size for size in alike if size.source.axis == culprit.source.axis]
        if positions := sorted(size.source.argument for size in alike):
            notes.append(Note(f"likewise argument{'s' * (len(alike) > 1)} {clipped(positions_text(positions), 80)}"))
    notes += [*cite(document, causes, terms, quoted), *terms.definitions()]
    if culprit is not None:
        notes += islice(_nearest(base, [requirement.condition for requirement in requirements], values, culprit), 1)
    return diagnostic(document, "error", "conflict", message, causes[-1].origin.op, notes), alike


def _nearest(base: Signature, legal: Sequence[Cond], values: Mapping[Symbol, int], culprit: Symbol) -> Iterator[Note]:
    same = base.solution.store.simplify(culprit.expr)
    equal = [symbol for symbol, value in values.items() if value == values[culprit]]
    twins = [symbol for symbol in equal if base.solution.store.simplify(symbol.expr) is same]
    noun = "size" if culprit.kind == SymbolKind.DIMENSION else "value"
    for moving, proviso in ((twins, ""), (equal, f", in the place of each {values[culprit]} that was given")):
        if sizes := nearest_legal(legal, values, moving):
            proviso += "; other sizes must change too" * others_must_change(legal, values, moving)
            yield Note(f"nearest legal {noun}: {listed([*map(str, sizes)], 'or')}{proviso}")


def _requirement_text(terms: Terms, requirement: Requirement) -> str:
    text = clipped(terms.final(requirement.shown), 100)
    return text if requirement.size is None else f"{terms.raw(requirement.size.expr)} == {text}"


def _headline(
    terms: Terms, broken: Requirement, culprit: Symbol, others: Sequence[tuple[Symbol, int]], value: int
) -> str:
    start = f"{input_place(culprit)} is {value}"
    context = f", as {listed([f'{input_place(s)} is {v}' for s, v in others[:3]])}" if others else ""
    formula = broken.shown
    if broken.size is not culprit or not isinstance(formula, Expr):
        return f"{start}, which breaks {_requirement_text(terms, broken)}{context}"
    if not others and len(formula.terms) == 1 and formula.terms[0][1] > 1:
        step = formula.terms[0][1]
        beyond = f"{formula.offset % step} more than " if formula.offset % step else ""
        return f"{start}, but must be {beyond}a multiple of {step}"
    return f"{start}, but must be {clipped(terms.final(formula), 100)}{context}"


# The ops clash with each other, or with sizes in a way that the signature does not show.


def _within_program(
    document: Document, problem: Problem, assumptions: Assumptions, assumed: list[Fact], first: Conflict
) -> Iterator[Diagnostic]:
    if first.origin.op is None and not assumed:
        yield _without_op(document, first)
        return
    conflicts: dict[Operation, Conflict] = {}
    evident: dict[Operation, Conflict] = {}  # those that show without any fact of another op
    symbols = DataSymbols()
    known = despite_conflicts(problem, assumptions, conflicts, symbols)
    try:
        # Here each fact is in terms of the inputs, whatever the facts before it say.
        traced = problem.solve(assumptions, Mode.TRACE, Watch(symbols=symbols, conflicts=evident))
        facts, overflows = [*traced.store.log, *traced.trace], traced.overflows
    except Conflict as stopped:
        facts, overflows, conflicts = [], stopped.overflows, conflicts or {problem.inputs.function.op: stopped}
    # A name that is used twice ties two sizes together.
    names_only = len(assumed) == len(assumptions.named) and all(only_names(fact.condition) for fact in assumed)
    narrowing, told = [] if names_only else assumed, set[object]()
    for op, conflict in list((conflicts or {problem.inputs.function.op: first}).items())[:_MAX_EXAMINED]:
        conflict = evident.get(op, conflict)
        end = max((i + 1 for i, fact in enumerate(facts) if fact.origin.op is conflict.origin.op), default=len(facts))
        core = [] if op in evident else clashing(facts[:end])
        facts = [fact for fact in facts if fact.origin.op is not conflict.origin.op]
        if conflict.origin.op is None and not core:
            yield _without_op(document, conflict)
            continue
        causes = [fact for fact in core if fact.origin.op is not None] or [Fact(conflict.condition, conflict.origin)]
        makers = _makers(causes[-1])
        # Two ops that meet the same two sizes, from the same places, have one cause.
        cause = (causes[-1].condition, frozenset(makers.items())) if makers else op
        if cause not in told:
            told.add(cause)
            terms = Terms(document, known, assumptions.named)
            cited = cite(document, causes, terms, terms.raw)
            notes = [*cited, *islice(_made(document, makers, causes, terms), max(_MAX_OPS + 1 - len(cited), 0))]
            notes += [Note(overflow(document, overflows))] if overflows else []
            message = _cannot_run(problem, [fact for fact in core if fact.origin.op is None] or narrowing, causes)
            notes += islice(terms.definitions(), 3)
            yield diagnostic(document, "error", "conflict", message, causes[-1].origin.op, notes)


def _without_op(document: Document, conflict: Conflict) -> Diagnostic:
    message = clipped(conflict.origin.reason) + ("" if conflict.condition is FALSE else ", which the types rule out")
    return diagnostic(document, "error", "conflict", message)


def _cannot_run(problem: Problem, given: Sequence[Fact], causes: Sequence[Fact]) -> str:
    name = problem.inputs.function.name
    if given:
        return f"@{name} cannot run when {clipped('; '.join(fact.origin.reason for fact in given), 200)}"
    inputs = {symbol for fact in causes for symbol in fact.condition.symbols if isinstance(symbol.source, Input)}
    places = [input_place(symbol) for symbol in sorted(inputs, key=lambda symbol: symbol.key)[:3]]
    return f"@{name} cannot run on any input" + (f": no size fits {'; '.join(places)}" if places else "")


def _makers(fact: Fact) -> dict[Expr, ValueRef]:
    """For the sizes that an op found at odds, the values that first had them."""
    condition, (_, _, op, frame, sides) = fact
    found: dict[Expr, ValueRef] = {}
    for operand in provenance.operands(frame, op) if op is not None and frame is not None else ():
        for size in provenance.sizes_in(operand.known):
            at_odds = any(size is side for side in sides) if sides else bool(size.symbols & condition.symbols)
            if at_odds and size not in found:
                found[size] = provenance.first_holder(operand, size, lambda value: value.known)
    return found


def _made(document: Document, makers: Mapping[Expr, ValueRef], cited: Sequence[Fact], terms: Terms) -> Iterator[Note]:
    ops = {fact.origin.op for fact in cited}
    for size, value in list(makers.items())[:2]:
        if not value.is_parameter and not isinstance(size.atom, Symbol) and value.definition.op not in ops:
            origin = Origin(Kind.GIVEN, "", value.definition.op, value.frame)
            yield note(document, origin, f"makes the size {terms.raw(size)}")


def cite(document: Document, facts: Sequence[Fact], terms: Terms, quoted: Callable[[Expr], str]) -> list[Note]:
    """The ops that state the facts; of a long chain, both ends. `quoted` shows the values in a check's message."""

    def cited(fact: Fact) -> Note:
        condition, origin = fact
        if condition is not FALSE:
            claim = f"{_VERBS.get(origin.kind, 'gives')} {terms.raw(condition)}"
        elif origin.sides is not None:
            claim = f"meets the sizes {terms.raw(origin.sides[0])} and {terms.raw(origin.sides[1])}"
        else:
            claim = "always fails" if origin.kind is Kind.CHECK else "cannot run"
        return note(document, origin, claim, quoted)

    if len(facts) <= _MAX_OPS:
        return list(map(cited, facts))
    first, last = facts[: _MAX_OPS // 2], facts[-(_MAX_OPS - _MAX_OPS // 2) :]
    between = "more ops" if len(facts) > MAX_CORE else count(len(facts) - _MAX_OPS, "more op")
    return [*map(cited, first), Note(f"... through {between} ..."), *map(cited, last)]


def overflow(document: Document, overflows: Sequence[Overflow]) -> str:
    op, value, width = overflows[0]
    return printable(f"at these sizes {op_place(document, op)} gives {value}, which overflows {width} bits")
