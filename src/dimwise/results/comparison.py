"""Whether two programs take the same inputs and give the same result shapes.

Each claim is either proved, or a search looks for an input that refutes it. Both programs are then analysed afresh at
that input, and only what those two analyses show counts as a difference.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf
from typing import Literal, NamedTuple, Protocol

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Store, Symbol, SymbolKind, holds
from dimwise.algebra.bounds import Effort
from dimwise.algebra.search import example, follows
from dimwise.results.audit import Doubt
from dimwise.results.contract import Contract, common
from dimwise.results.inputs import Assumptions, Input
from dimwise.results.requirements import knowing

Kind = Literal["narrower", "wider", "result"]
_MAX_TRIED = 6  # unproved claims of one kind for which an input is looked for
_EFFORT_ON_PROOFS = 50_000  # steps for the claims of one kind; the rest hold only if simplifying them shows it
_EFFORT_ON_SEARCHES = 200_000  # steps for all the inputs that one comparison looks for
_WIDE = 2**31 - 1  # An end of a type from here on only leads a proof by cases astray.
_ROOMY = 5  # The smallest inputs make empty slices and the like, on which a side may not be sure to run.


class Point(NamedTuple):
    """One input: a shape for each argument, and the values of those that are integers."""

    shapes: tuple[tuple[int, ...], ...]
    integers: tuple[tuple[int, int], ...]

    @property
    def values(self) -> dict[Symbol, int]:
        sizes = {common(Input(i, axis)): n for i, shape in enumerate(self.shapes) for axis, n in enumerate(shape)}
        return sizes | {common(Input(argument, None)): value for argument, value in self.integers}

    @property
    def domain(self) -> Assumptions:
        ranks = {argument: len(shape) for argument, shape in enumerate(self.shapes)}
        facts = [(symbol.expr == value, f"{symbol.name} is {value}") for symbol, value in self.values.items()]
        return Assumptions(ranks, tuple(facts))

    def breaks(self, condition: Cond) -> bool:
        values = self.values
        return condition.symbols <= values.keys() and not holds(condition, values)


class Side(Protocol):
    def contract(self, domain: Assumptions) -> Contract | None:
        """None if it is seen to take none of these inputs. The domain is over the common symbols."""


class Claim(NamedTuple):
    """Something that must be proved for the two to be the same. `result` and `axis` say what it is about."""

    kind: Kind
    condition: Cond
    result: int | None = None
    axis: int | None = None
    sizes: tuple[Expr, Expr] | None = None


class Witness(NamedTuple):
    """An input at which they differ, with what each side says there."""

    kind: Kind
    point: Point
    old: Contract | None
    new: Contract | None


class Outcome(NamedTuple):
    """They are the same if there are no witnesses, nothing unproved, no doubts on either side, and some inputs."""

    old: Contract | None
    new: Contract | None
    witnesses: list[Witness]
    unproved: list[Claim]
    doubts: tuple[list[Doubt], list[Doubt]]
    has_inputs: bool


def compare(old_side: Side, new_side: Side, domain: Assumptions) -> Outcome:
    old, new = old_side.contract(domain), new_side.contract(domain)
    given = [*(condition for condition, _ in domain.facts), *_type_ranges([old, new], _WIDE)]
    premises: dict[Kind, list[Cond]] = {
        "narrower": [*given, *old.legal] if old else [FALSE],
        "wider": [*given, *new.legal] if new else [FALSE],
    }
    agree = old is not None and new is not None and _ranks_fit(old, new)
    premises["result"] = [*premises["narrower"], *premises["wider"]] if agree else [FALSE]
    claims: dict[Kind, list[Claim]] = {
        "narrower": [Claim("narrower", c) for c in (new.legal if new and agree else [FALSE])],
        "wider": [Claim("wider", c) for c in (old.legal if old and agree else [FALSE])],
        "result": list(result_claims(old, new)) if old and new else [],
    }
    unproved: list[Claim] = []
    searches: list[tuple[list[Cond], Kind]] = []
    stores = {kind: knowing(facts) for kind, facts in premises.items()}
    for kind, facts in premises.items():
        if (store := stores[kind]) is not None:
            failing = list(islice(_unproved(store, claims[kind]), _MAX_TRIED))
            unproved += failing
            searches += [([~claim.condition, *facts], kind) for claim in failing]
    tried: set[Point] = set()
    effort = Effort(_EFFORT_ON_SEARCHES)

    def found_by(searches: Sequence[tuple[list[Cond], Kind]], least: int) -> list[Witness]:
        points = {
            point: None
            for conditions, kind in searches
            for point in inputs_where(conditions, (new, old) if kind == "wider" else (old, new), domain, least, effort)
            if point not in tried
        }
        tried.update(points)
        return _confirmed(old_side, new_side, list(points))

    witnesses = found_by(searches, 1)
    doubts = ([], []) if witnesses else (old.doubts() if old else [], new.doubts() if new else [])
    if not witnesses and (unproved or any(doubts)):
        # At constant sizes more is known: loops are followed, and every rank is given.
        samples = [([TRUE, *premises[kind]], kind) for kind in premises if kind != "result"]
        limits = [limit for contract in (old, new) if contract for limit in contract.limits()]
        safer = [([*conditions, *limits], kind) for conditions, kind in (*searches, *samples)]
        witnesses = found_by([*safer, *samples], 1) or found_by(safer, _ROOMY) or found_by(searches, 0)
    # Anything follows from assumptions that contradict each other, and the store does not see that of `n*n == 2`.
    has_inputs = any(store is not None for store in stores.values()) and example(given) is not None
    return Outcome(old, new, witnesses, unproved, doubts, has_inputs)


def _unproved(store: Store, claims: Sequence[Claim]) -> Iterator[Claim]:
    most = store.spent + _EFFORT_ON_PROOFS
    for claim in claims:
        if not (follows(store, claim.condition) if store.spent < most else store.decide(claim.condition)):
            yield claim


def taken_by(side: Side, domain: Assumptions, wanted: Cond = TRUE) -> Point | None:
    """A small input that it is sure to run on, and of which `wanted` holds."""
    contract = side.contract(domain)
    conditions = (
        [wanted, *(condition for condition, _ in domain.facts), *contract.legal, *contract.limits()]
        if contract
        else [FALSE]
    )
    points = inputs_where(conditions, [contract], domain)
    return next((point for point in points if (there := side.contract(point.domain)) and not there.doubts()), None)


def _type_ranges(contracts: Sequence[Contract | None], within: float = inf) -> Iterator[Cond]:
    for symbol, (low, high) in (item for contract in contracts if contract for item in contract.integers.items()):
        yield from [symbol.expr >= int(low)] if low > -within else []
        yield from [symbol.expr <= int(high)] if high < within else []


def _ranks_fit(old: Contract, new: Contract) -> bool:
    return all(None in pair or pair[0] == pair[1] for pair in zip(old.ranks, new.ranks, strict=True))


def result_claims(old: Contract, new: Contract) -> Iterator[Claim]:
    """A claim that is FALSE is a difference on every input. Where a shape is not known, no claim can be proved."""
    if len(old.results) != len(new.results):
        yield Claim("result", FALSE)
        return
    for result, (ours, theirs) in enumerate(zip(old.results, new.results, strict=True)):
        for a, b in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else [(None, None)]:
            if a is None or b is None:
                yield Claim("result", Symbol("unknown", SymbolKind.DATA).expr == 0, result)
            elif len(a) != len(b):
                yield Claim("result", FALSE, result)
            else:
                yield from (
                    Claim("result", x == y, result, axis, (x, y)) for axis, (x, y) in enumerate(zip(a, b, strict=True))
                )


def inputs_where(
    conditions: Sequence[Cond],
    contracts: Sequence[Contract | None],
    domain: Assumptions,
    least: int = 1,
    effort: Effort | None = None,
) -> Iterator[Point]:
    """Inputs that satisfy the conditions, at the first contract's ranks. Where one is open, two are tried."""
    present = [contract for contract in contracts if contract is not None]
    if not present:
        return
    columns = zip(*(contract.ranks for contract in present), strict=True)
    ranks = [next((n for n in (domain.ranks.get(i), *known) if n is not None), 1) for i, known in enumerate(columns)]
    is_open = [own is None and i not in domain.ranks for i, own in enumerate(present[0].ranks)]
    integers = list(dict.fromkeys(symbol for contract in present for symbol in contract.integers))
    conditions = [*conditions, *_type_ranges(present)]
    for more in (0, 1) if any(is_open) else (0,):
        sizes = [[common(Input(i, axis)) for axis in range(n + more * is_open[i])] for i, n in enumerate(ranks)]
        values = example(conditions, [*(symbol for shape in sizes for symbol in shape), *integers], least, effort)
        if values is not None:
            shapes = tuple(tuple(values[symbol] for symbol in shape) for shape in sizes)
            yield Point(shapes, tuple(sorted((symbol.source.argument, values[symbol]) for symbol in integers)))


def _confirmed(old_side: Side, new_side: Side, points: Sequence[Point]) -> list[Witness]:
    """The first of each kind. A refusal is certain; that a side takes an input is so only if nothing is in doubt."""
    found: dict[Kind, Witness] = {}
    for point in points:
        old, new = old_side.contract(point.domain), new_side.contract(point.domain)
        if old and new and not any(claim.condition is FALSE for claim in result_claims(old, new)):
            continue
        kind: Kind = "result" if old and new else "narrower" if old else "wider"
        takers = [contract for contract in (old, new) if contract is not None]
        if kind not in found and takers and not any(contract.doubts() for contract in takers):
            found[kind] = Witness(kind, point, old, new)
    return list(found.values())
