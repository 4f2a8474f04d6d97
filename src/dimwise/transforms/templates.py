"""The text of a fully refined program with blanks for its sizes, so that further sizes cost a substitution.

The program is refined once at probe sizes for which each formula of the analysis has a value that occurs nowhere
else in it. Wherever such a number stands in the text, that formula stands. This is right because StableHLO's
refiners only copy sizes, and decide on nothing but truth values, which a template pins to those of its probe.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from dimwise.algebra import FALSE, TRUE, Cond, Expr, Prover, Symbol, SymbolKind, evaluate, holds
from dimwise.ir.graph import Module, Operation
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.results.solution import Solution
from dimwise.rules.facts import Kind
from dimwise.rules.values import MAX_CONTENTS, AbstractValue

_DIALECTS = {"builtin", "func", "stablehlo", "chlo"}
_DECIDE_ON_SIZES = {"stablehlo.case", "stablehlo.set_dimension_size"}
_LARGEST = (1 << 31) - 1
_TRIES, _EVALUATIONS = 400, 100_000
_NUMBER = re.compile(r"\d{1,19}")
# A string, with the position that follows a file's name in a location.
_SKIPPED = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"(?::\d+(?::\d+)?(?: to \d*:\d+)?)?'
# The `x` before a size in a type is the one letter that may come before a number that is no part of a name.
_NAME_CHARACTER = r"[-%#^@_$.0-9a-wyzA-Z]"


def _on_sizes_alone(formula: Expr | Cond) -> bool:
    return all(symbol.kind <= SymbolKind.DIMENSION for symbol in formula.symbols)


def _written(value: AbstractValue) -> Iterator[Expr]:
    """The formulas that a refinement may write. StableHLO's never folds a float."""
    yield from value.dims or ()
    if value.denominators is None:
        yield from value.contents or ()
    for part in value.parts:
        yield from _written(part)


def _never_entered(frame: Frame) -> set[object]:
    return {block for block, runs in frame.runs.items() if runs.guard is FALSE}


def _is_in_a_region(frame: Frame, op: Operation) -> bool:
    if op not in frame.function.body[0].ops:
        return True
    return frame.caller is not None and frame.call is not None and _is_in_a_region(frame.caller, frame.call)


class Probe(NamedTuple):
    sizes: dict[Symbol, int]
    blanks: dict[int, Expr]


class Formulas:
    """All that a refinement can read from a symbolic analysis."""

    def __init__(self, module: Module, base: Solution) -> None:
        self._module, self._base = module, base
        values = set(map(self._base.normal, walk.distinct(base.frame)))
        self._sizes = {size for value in values for size in value.sizes()}
        self.formulas = {leaf for value in values for leaf in _written(value) if _on_sizes_alone(leaf)}
        self._conditions = {fact.condition for fact in self._base.store.log} | self._base.scoped_facts

    @property
    def suit_a_template(self) -> bool:
        settled = not self._base.unknown_ops and all(s is not None and _on_sizes_alone(s) for s in self._sizes)
        deciding = any(op_key.name in _DECIDE_ON_SIZES for op_key in self._module.op_keys)
        # A check such as `d % 7 < n` goes at large sizes. The formulas cannot show that, as they take it to pass.
        checks = (condition for condition, origin in self._base.store.log if origin and origin.kind is Kind.CHECK)
        settled = settled and all(map(_on_sizes_alone, checks))
        return settled and not (deciding and any(map(self._decides_on_sizes, walk.frames(self._base.frame))))

    def _decides_on_sizes(self, frame: Frame) -> bool:
        ops = [op for op in frame.function.positions if op.name in _DECIDE_ON_SIZES]
        read = [frame.values[name] for op in ops for name in op.operands if name in frame.values]
        return any(s.kind != SymbolKind.DATA for value in read for leaf in value.leaves() for s in leaf.symbols)

    def values(self, store: Prover) -> dict[Expr, int] | None:
        """Under the facts in force. None unless they settle all, to sizes at which nothing is special or wrong."""
        for condition in self._conditions:
            verdict = store.simplify_cond(condition)
            if verdict is FALSE or (verdict is not TRUE and _on_sizes_alone(condition)):
                return None
        found = {formula: value for formula in self.formulas if (value := store.simplify(formula).value) is not None}
        return found if len(found) == len(self.formulas) and self._are_ordinary(found) else None

    def _are_ordinary(self, values: Mapping[Expr, int]) -> bool:
        # A size that depends on more than the arguments' sizes has no value here.
        empty = any(size is not None and size.symbols and values.get(size, 0) < 1 for size in self._sizes)
        return not empty and all(abs(value) <= _LARGEST for formula, value in values.items() if formula.symbols)

    def probes(self, wanted: Sequence[Mapping[Expr, int]]) -> list[Probe]:
        """Legal sizes whose templates would fit the last of the wanted values, the most telling first."""
        store, rng, taken = self._base.store, Random(0), self._numbers_in_use()
        inputs = {
            s: store.simplify(s.expr)
            for s in self._base.problem.inputs.symbols.values()
            if s.kind == SymbolKind.DIMENSION
        }
        free = sorted({symbol for formula in inputs.values() for symbol in formula.symbols}, key=lambda s: s.key)
        ends = {symbol: store.bounds(symbol.expr) for symbol in free}
        conditions = [c for c in map(store.simplify_cond, self._conditions) if _on_sizes_alone(c)] + store.conditions()
        varying = [formula for formula in self.formulas if formula.symbols]
        # Where no probe tells all apart, as with the parity of an image's height, one may still vary the batch.
        steady = {s: wanted[0][s.expr] for s in free if s.expr in wanted[0] and len({w[s.expr] for w in wanted}) == 1}
        found = []
        for attempt in range(min(_TRIES, _EVALUATIONS // (len(self.formulas) + 1))):
            reach = 30_000 >> attempt % 11
            point = {
                s: rng.randint(low or 0, min((low or 0) + reach, high or _LARGEST)) for s, (low, high) in ends.items()
            }
            point |= steady if attempt % 2 else {}
            if not all(holds(c, point) for c in conditions if c.symbols <= point.keys()):
                continue
            values = {formula: evaluate(formula, point) for formula in varying}
            uses = Counter(values.values())
            blanks = {n: formula for formula, n in values.items() if uses[n] == 1 and abs(n) not in taken}
            if self._are_ordinary(values) and all(n in blanks or wanted[-1][f] == n for f, n in values.items()):
                # The analysis follows the elements of short vectors, which the formulas do not account for.
                long = all(n > MAX_CONTENTS for n, formula in blanks.items() if formula in self._sizes)
                found.append((len(blanks), long, Probe({s: evaluate(f, point) for s, f in inputs.items()}, blanks)))
                if sum(entry[:2] == (len(varying), True) for entry in found) == 2:
                    break
        return [probe for *_, probe in sorted(found, key=lambda entry: entry[:2], reverse=True)]

    def _numbers_in_use(self) -> set[int]:
        op_keys = self._module.op_keys
        types = {declared for op_key in op_keys for declared in op_key.operand_types + op_key.result_types}
        texts = [
            *(declared.text for declared in types),
            *(text for f in op_keys for text in (f.properties, f.attributes)),
        ]
        numbers = set(map(int, set(_NUMBER.findall(" ".join(texts)))))
        numbers.update(len(op_key.result_types) for op_key in op_keys)
        numbers.update(abs(formula.offset) for formula in self.formulas if not formula.symbols)
        return numbers.union(range(2 + max((len(declared.shape or ()) for declared in types), default=0)))

    def account_for(self, probe: Solution, values: Mapping[Expr, int]) -> bool:
        """Whether every constant that the analysis at the probe's sizes found is the value of a formula."""
        pairs: set[tuple[AbstractValue, AbstractValue]] = set()
        for symbolic, concrete in walk.side_by_side(self._base.frame, probe.frame):
            if symbolic.values.keys() != concrete.values.keys() or symbolic.callees.keys() != concrete.callees.keys():
                return False
            if not _never_entered(concrete) <= _never_entered(symbolic):
                return False  # The refinement leaves out a body that other sizes may run.
            if any(check.proved and _is_in_a_region(concrete, op) for op, check in concrete.checks.items()):
                return False  # It may test a loop's index, or data, against a size.
            pairs.update(zip(symbolic.values.values(), map(concrete.values.__getitem__, symbolic.values), strict=True))
        for general, special in pairs:
            formulas, leaves = list(_written(self._base.normal(general))), list(_written(special))
            if [values.get(formula) for formula in formulas] != [leaf.value for leaf in leaves]:
                return False
        return True


@dataclass(frozen=True)
class Template:
    """`pieces` has one more entry than `blanks`, which stand between them."""

    pieces: list[str]
    blanks: list[Expr]
    pinned: dict[Expr, int]

    @classmethod
    def cut(cls, text: str, values: Mapping[Expr, int], blanks: Mapping[int, Expr]) -> Template:
        numbers = "".join(rf"|{n}(?<!{_NAME_CHARACTER}{n})(?![\d.])" for n in blanks)
        pieces, formulas, start = [], [], 0
        by_text = {str(number): formula for number, formula in blanks.items()}
        for found in re.finditer(_SKIPPED + numbers, text):
            if (formula := by_text.get(found[0])) is not None:
                pieces.append(text[start : found.start()])
                formulas.append(formula)
                start = found.end()
        told_apart = set(blanks.values())
        return cls([*pieces, text[start:]], formulas, {f: v for f, v in values.items() if f not in told_apart})

    def fits(self, values: Mapping[Expr, int]) -> bool:
        return all(values[formula] == value for formula, value in self.pinned.items())

    def fill(self, values: Mapping[Expr, int]) -> str:
        texts = {formula: str(value) for formula, value in values.items()}
        parts = [""] * (2 * len(self.pieces) - 1)
        parts[::2], parts[1::2] = self.pieces, map(texts.__getitem__, self.blanks)
        return "".join(parts)


def may_have_template(module: Module) -> bool:
    """Weights stay out, since they must not travel through Python's strings."""
    return all(
        op_key.name.partition(".")[0] in _DIALECTS and "dense_resource<" not in op_key.properties + op_key.attributes
        for op_key in module.op_keys
    )
