"""Finding the few facts that are to blame for something."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dimwise.algebra import Cond, Contradiction, Expr, Fact, Store, Symbol, SymbolKind, map_exprs
from dimwise.algebra.search import follows
from dimwise.results.requirements import as_congruence
from dimwise.results.signature import Signature
from dimwise.rules.facts import Kind

MAX_CORE = 12
_MAX_TIES = 100


def clashing(facts: Sequence[Fact]) -> list[Fact]:
    """Facts that cannot all hold, in their given order. Empty if no clash is seen.

    None is needless, unless there are more than MAX_CORE: those are the two ends of a long chain, and some between.
    """
    core: list[int] = []
    candidates = list(range(len(facts)))
    while len(core) < MAX_CORE:
        if len(core) == MAX_CORE // 2:
            candidates.reverse()  # Each round finds the last that is needed, so this turns to the other end.
        store = Store()
        for turn, position in enumerate([*sorted(core), *candidates], start=-len(core)):
            try:
                store.assume(facts[position].condition)
            except Contradiction:
                if turn < 0:
                    return [facts[i] for i in sorted(core)]
                core, candidates = [*core, position], candidates[:turn]
                break
        else:
            # In another order the store may miss a clash that it saw before.
            return [facts[i] for i in sorted([*core, *candidates[-MAX_CORE:]])] if core else []
    return [facts[i] for i in sorted([*core, *candidates[-1:]])]


def grounds(signature: Signature, claim: Cond) -> list[Fact]:
    """The few facts behind a claim that is proved. Empty if it needs none."""
    claim = map_exprs(claim, signature.over_inputs)
    denial = Fact(~claim, None)
    if core := clashing([denial, *signature.facts]):
        return [fact for fact in core if fact is not denial]
    # The proof is by cases. Take the facts on its symbols until they suffice.
    store, found = Store(), []
    with suppress(Contradiction):
        for fact in [fact for fact in signature.facts if fact.condition.symbols & claim.symbols][:MAX_CORE]:
            if follows(store, claim):
                break
            store.assume(fact.condition)
            found.append(fact)
    return found


def only_names(given: Cond) -> bool:
    """Whether it just calls a size `b`, say, which is no reason for anything."""
    kinds = sorted(symbol.kind for symbol in given.symbols)
    plain = given.kind == "==" and not given.expr.offset and all(abs(times) == 1 for _, times in given.expr.terms)
    return plain and kinds == [SymbolKind.NAMED, SymbolKind.DIMENSION]


def whole_tiles(signature: Signature) -> list[tuple[Symbol, int, Fact]]:
    """Sizes that must be multiples, though nothing checks it, as an op in a loop takes a whole tile each time."""
    inputs = signature.solution.problem.inputs.symbols.values()
    in_loops = [fact for fact in signature.facts if len(fact.condition.symbols) == 1 and _is_in_loop(fact)]
    found = []
    for symbol in (symbol for symbol in inputs if any(symbol in fact.condition.symbols for fact in in_loops)):
        size = signature.formula(symbol.expr)
        congruences = filter(None, map(as_congruence, signature.requires))
        steps = [modulus for other, modulus, remainder in congruences if other is size.atom and not remainder]
        for step in [size.terms[0][1]] if len(size.terms) == 1 and size.terms[0][1] > 1 else steps[:1]:
            causes = grounds(signature, symbol.expr % step == 0)
            found += [(symbol, step, causes[-1])] if causes and causes[-1] in in_loops and not size.offset else []
    return found


def _is_in_loop(fact: Fact) -> bool:
    kind, _, op, frame, _ = fact.origin
    if kind is not Kind.PRECONDITION or frame is None:
        return False
    return any(op in outer.walk() for body, runs in frame.runs.items() if runs.counts for outer in body.ops)


class Forced(NamedTuple):
    """A size that the program, and not an assumption, ties to a constant or to an earlier size."""

    symbol: Symbol
    to: Expr
    fact: Fact


def forced_sizes(signature: Signature) -> list[Forced]:
    """For the sizes of the arguments that are declared `?`."""
    inputs = signature.solution.problem.inputs.symbols.values()
    return list(_forced(signature, sorted((s for s in inputs if s.kind == SymbolKind.DIMENSION), key=lambda s: s.key)))


def forced_names(signature: Signature) -> list[Forced]:
    """For the symbols that the user named."""
    return list(_forced(signature, list(signature.solution.assumptions.named)))


def _forced(signature: Signature, symbols: Sequence[Symbol]) -> Iterator[Forced]:
    first: dict[Expr, Symbol] = {}
    ties: dict[Symbol, Expr] = {}
    for symbol in symbols:
        value = signature.solution.store.simplify(symbol.expr)
        if value.value is not None:
            ties[symbol] = value
        elif first.setdefault(value, symbol) is not symbol:
            ties[symbol] = first[value].expr
    store = Store()
    for fact in signature.facts:
        if not ties:
            return
        try:
            store.assume(fact.condition)
        except Contradiction:
            return
        # With very many ties, trying them all after each fact would be quadratic.
        tried = ties if len(ties) <= _MAX_TIES else fact.condition.symbols & ties.keys()
        settled = [s for s in tried if store.simplify(s.expr) is store.simplify(ties[s])]
        for symbol in sorted(settled, key=lambda s: s.key):
            to = ties.pop(symbol)
            if fact.origin.kind is not Kind.GIVEN:
                yield Forced(symbol, to, fact)
