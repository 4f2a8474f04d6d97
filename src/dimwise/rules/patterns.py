"""The rule that a signature stands for: matches values with patterns, and solves for the names in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dimwise.algebra import ZERO, Cond, Expr, Symbol, choice, substitute
from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.broadcasts import compounds
from dimwise.errors import InputError
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value


@dataclass(frozen=True, eq=False)
class Pattern:
    """One shape of a signature. A size of None is `_`; `gap` is the number of sizes before `...`, if it has that."""

    text: str
    sizes: tuple[Expr | None, ...]
    gap: int | None

    def split(self, shape: Sequence[Expr]) -> tuple[Sequence[Expr], Sequence[Expr]]:
        """The sizes that are written out, and those under `...`."""
        if self.gap is None:
            return shape, ()
        end = self.gap + len(shape) - len(self.sizes)
        return (*shape[: self.gap], *shape[end:]), shape[self.gap : end]


@dataclass(frozen=True, eq=False)
class _Match:
    value: Value
    pattern: Pattern
    reason: str

    def equations(self) -> list[tuple[Expr, Expr]]:
        """Each size with its formula."""
        pairs = zip(self.pattern.split(self.value.shape)[0], self.pattern.sizes, strict=True)
        return [(size, formula) for size, formula in pairs if formula is not None]


@dataclass(frozen=True, eq=False)
class ShapeSignature:
    """A pattern of None takes any value. Every name is a size, and so is never negative."""

    text: str
    operands: tuple[Pattern | None, ...]
    results: tuple[Pattern | None, ...]
    conditions: tuple[tuple[Cond, str], ...]
    names: tuple[Symbol, ...]

    def __call__(self, op: Op, facts: Facts) -> None:
        operands = self._pair(op, "operand", op.operands, self.operands)
        results = self._pair(op, "result", op.results, self.results)
        _match_ranks(operands + results, facts)
        given = [equation for match in operands if match.value.ranked for equation in match.equations()]
        values = self._solve(given, facts)
        for match in operands + results:
            for size, formula in match.equations() if match.value.ranked else ():
                for divisor in _divisors(formula):
                    facts.require(substitute(divisor, values) != 0, f"{match.pattern.text} must not divide by zero")
                facts.equal(size, substitute(formula, values), match.reason)
        for condition, text in self.conditions:
            facts.require(substitute(condition, values), f"its rule requires {text}")

    def _pair(self, op: Op, role: str, values: Sequence[Value], patterns: Sequence[Pattern | None]) -> list[_Match]:
        if len(values) != len(patterns):
            count = f"{len(values)} {role}{'' if len(values) == 1 else 's'}"
            raise InputError(f"{op.name} has {count}, but its rule has {len(patterns)}: {self.text}")
        return [
            _Match(value, pattern, f"{role} {i} must have the shape {pattern.text}")
            for i, (value, pattern) in enumerate(zip(values, patterns, strict=True))
            if pattern is not None
        ]

    def _solve(self, equations: Sequence[tuple[Expr, Expr]], facts: Facts) -> dict[Symbol, Expr]:
        """A value for each name. One that the operands do not determine is a new symbol."""
        values: dict[Symbol, Expr] = {}
        while unsolved := [name for name in self.names if name not in values]:
            steps = [step for size, formula in equations if (step := _linear_step(size, formula, values))]
            if not steps:
                values[unsolved[0]] = _unknown(unsolved[0], facts)
                continue
            name, whole, times = min(steps, key=lambda step: (step[2].value is None, abs(step[2].offset), step[1].size))
            values[name] = whole // times
            if not facts.surely(times != 0):
                facts.require((times != 0) | (whole == 0), f"the operands must fit {self.text}")
                values[name] = choice(times == 0, _unknown(name, facts), values[name])
            facts.require(values[name] >= 0, f"{name.name} is a size in {self.text}, and cannot be negative")
        return values


def _unknown(name: Symbol, facts: Facts) -> Expr:
    return facts.unknown(f"the operands do not determine the {name.name} of its rule")


def _linear_step(size: Expr, formula: Expr, values: dict[Symbol, Expr]) -> tuple[Symbol, Expr, Expr] | None:
    """`(x, whole, times)` such that the equation says `x*times == whole`, if `x` is its one unsolved name."""
    unsolved = [name for name in formula.symbols if name not in values]
    if len(unsolved) != 1:
        return None
    (name,) = unsolved
    for monomial, _ in formula.terms:
        if [atom for atom in monomial if name in atom.symbols] not in ([], [name]):
            return None
    rest = substitute(formula, {**values, name: ZERO})
    times = substitute(formula, {**values, name: ZERO + 1}) - rest
    if times is ZERO:
        return None
    return (name, rest - size, -times) if (times.value or 0) < 0 else (name, size - rest, times)


def _match_ranks(matches: Sequence[_Match], facts: Facts) -> None:
    """Gives each value its rank, and makes `...` stand for the same sizes everywhere."""
    gapped = [match for match in matches if match.pattern.gap is not None]
    for match in matches:
        if match.pattern.gap is None:
            facts.rank(match.value, len(match.pattern.sizes), f"{match.reason}, but has the wrong rank")
        elif match.value.ranked and match.value.rank < len(match.pattern.sizes):
            facts.fail(f"{match.reason}, but its rank is only {match.value.rank}")
    extra = next((m.value.rank - len(m.pattern.sizes) for m in gapped if m.value.ranked), None)
    if extra is None:
        facts.stuck |= bool(gapped)
        alike: dict[tuple[object, ...], Value] = {}
        for match in gapped:
            if all(size is not None for size in match.pattern.sizes):
                first = alike.setdefault((match.pattern.gap, *map(id, match.pattern.sizes)), match.value)
                facts.equal(first, match.value)
        return
    for match in gapped:
        facts.rank(match.value, extra + len(match.pattern.sizes), f"{match.reason}, but has the wrong rank")
    shared = gapped[0].pattern.split(gapped[0].value.shape)[1]
    for match in gapped[1:]:
        facts.equal(match.pattern.split(match.value.shape)[1], shared, match.reason)


def _divisors(formula: Expr) -> Iterator[Expr]:
    """Those that are divided by whatever the sizes are, and so not those under an `if`."""
    return (atom.operands[1] for atom in compounds(formula, in_cases=False) if isinstance(atom, FloorDiv))
