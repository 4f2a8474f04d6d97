"""Everything that is asked of dimwise for one program."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Any
from unittest.mock import patch

import numpy as np

import dimwise
from dimwise.api import entry, shortcuts
from dimwise.engine.run import solve
from fuzz import diffs
from fuzz.executor import Invalid, Module, Outcome, Run, Type, execute, leaves, read
from fuzz.formulas import Claims, Fault
from fuzz.inputs import Trial
from fuzz.rules import rules_for

Tally = Counter[str]


class Examination:
    """Each check raises Fault. They draw from generators of their own, so that shrinking can repeat just one."""

    def __init__(self, text: str, module: Module, trials: Sequence[Trial], seed: int) -> None:
        self._text, self._module, self._seed = text, module, seed
        self.tally = Tally()
        # dimwise promises nothing of a run in which size arithmetic overflows.
        self._trials = [trial for trial in trials if not trial.run.overflowed]
        self._legal = [trial for trial in self._trials if trial.run.outcome is Outcome.COMPLETED]
        self._failing = [trial for trial in self._trials if trial.run.outcome is Outcome.CHECK_FAILED]

    def run(self, checks: Sequence[str]) -> None:
        self._guarded("infer", self._infer)
        for name in checks if self.tally["analysed"] else ():
            self._guarded(name, partial(getattr(self, f"_{name}"), Random(self._seed)))

    def _guarded(self, name: str, check: Callable[[], None]) -> None:
        try:
            check()
        except Fault as fault:
            raise Fault(f"{name}: {fault.kind}", fault.detail, fault.inputs) from None
        except Invalid as error:
            raise Fault(f"{name}: invalid output", str(error)) from None
        except Exception as error:
            raise Fault(f"{name}: crash with {type(error).__name__}", traceback.format_exc(-4)) from None

    def _infer(self) -> None:
        self._analyse = partial(dimwise.load(self._text).infer, rules=rules_for(self._text))
        try:
            self._analysis = self._analyse()
        except dimwise.ShapeError as error:
            _refuse(self._legal, error)
            self.tally["conflicts"] += 1
            return
        self._claims = _claims(self._analysis, self._text)
        self.tally["analysed"] += 1

    def _formulas(self, rng: Random) -> None:
        self._verify(self._claims, self._legal)
        if rng.random() < 0.2:
            # Nothing says what these should be, but they must not crash.
            str(self._analysis), self._analysis.annotate(), self._analysis.warnings, self._analysis.report()
            self._analysis.costs()
        self.tally["programs that ran"] += bool(self._legal)
        if self._legal:
            closed, count = self._claims.closed_sizes(self._module)
            self.tally.update({"closed sizes": closed, "sizes": count})
        for trial in self._trials:
            if trial.run.outcome in (Outcome.CHECK_FAILED, Outcome.UNDEFINED):
                self.tally["illegal runs"] += 1
                self.tally["illegal runs refused"] += not self._claims.admits(trial.inputs)

    def _verify(self, claims: Claims, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self.tally["legal runs" if claims.verify(self._module, trial) else "runs without a verdict"] += 1

    def _compare(self, rewrite: Callable[[], object], trials: Sequence[Trial]) -> None:
        """The rewritten program must do what the original did on each trial, all of which keep its promises."""
        try:
            text = str(rewrite())
        except dimwise.ShapeError as error:
            _refuse(trials, error)
            return
        module = read(text)
        for trial in trials:
            before = trial.run
            if before.outcome not in (Outcome.COMPLETED, Outcome.CHECK_FAILED):
                continue
            after = execute(module, trial.arguments, patience=4)  # A rewrite may add casts and constants to a loop.
            self.tally["rewritten runs"] += 1
            if before.outcome is Outcome.CHECK_FAILED:
                if after.outcome not in (Outcome.CHECK_FAILED, Outcome.REJECTED):
                    detail = f"{before.why}failed, but this {after.outcome.value} {after.why}\n{text}"
                    raise Fault("lost a check", detail, trial.inputs)
            elif after.outcome is not Outcome.COMPLETED:
                raise Fault("broke a run", f"this {after.outcome.value} {after.why}\n{text}", trial.inputs)
            elif not same_values(leaves(before.results), leaves(after.results)):
                raise Fault("changed a result", f"{before.results} became {after.results} in\n{text}", trial.inputs)
            elif not same_effects(before, after):
                raise Fault("changed an effect", f"{before.effects} became {after.effects} in\n{text}", trial.inputs)

    def _at(self, trial: Trial, args: dict[int, Any], sizes: dict[str, int] | None = None) -> None:
        def keeps_promises(other: Trial) -> bool:
            return all(_fits(other.inputs[position], shape) for position, shape in args.items()) and all(
                other.inputs[int(name[1:])] == value for name, value in (sizes or {}).items()
            )

        self._compare(lambda: self._analysis.refine(args, sizes), list(filter(keeps_promises, self._trials)))

    def _refine(self, rng: Random) -> None:
        for trials in (self._legal, self._failing):
            for trial in rng.sample(trials, min(len(trials), 1)):
                values = {f"n{i}": given for i, given in enumerate(trial.inputs) if isinstance(given, int)}
                given = {name: values[name] for name in self._claims.described["symbols"] if name in values}
                self._at(trial, _shapes(trial), given if rng.random() < 0.7 else {})

    def _refine_partly(self, rng: Random) -> None:
        for trial in rng.sample(self._legal + self._failing, min(len(self._legal + self._failing), 1)):
            share = rng.choice([0, 0.3, 0.6])
            shapes = {i: shape for i, shape in _shapes(trial).items() if rng.random() < 2 * share}
            self._at(trial, {i: [n if rng.random() < share else None for n in shape] for i, shape in shapes.items()})

    def _fixed_sizes(self, rng: Random) -> None:
        """Fixing sizes, all of them or some, must lose no requirement of the symbolic answer."""
        refused = [trial for trial in self._trials if not self._claims.admits(trial.inputs)]
        for trial, share in zip(rng.sample(refused, min(len(refused), 2)), (1, 0.5), strict=False):
            args = {i: [n if rng.random() < share else None for n in shape] for i, shape in _shapes(trial).items()}
            values = {f"n{i}": given for i, given in enumerate(trial.inputs) if isinstance(given, int)}
            sizes = {name: values[name] for name in self._claims.described["symbols"] if name in values}
            self.tally["refused inputs fixed"] += 1
            try:
                claims = _claims(self._analyse(args=args, sizes=sizes), self._text)
            except dimwise.ShapeError:
                continue
            if claims.admits(trial.inputs):
                detail = f"{self._claims.described['arguments']} and {self._claims.described['requires']} at {args}"
                raise Fault("lost a requirement", detail, trial.inputs)

    def _simplify(self, rng: Random) -> None:
        self._compare(partial(self._analysis.simplify, explain=rng.random() < 0.25), self._trials)

    def _promises(self, rng: Random) -> None:
        """Names the sizes, promises something that a legal input keeps, and asks for formulas and a rewrite again."""
        if not self._legal:
            return
        trial = rng.choice(self._legal)
        args = {i: [f"x{i}_{axis}" for axis in range(len(shape))] for i, shape in _shapes(trial).items()}
        if not (names := [name for shape in args.values() for name in shape]):
            return

        def keeps(other: Trial, promise: str) -> bool:
            sizes = {f"x{i}_{axis}": n for i, shape in _shapes(other).items() for axis, n in enumerate(shape)}
            return list(sizes) == names and bool(eval(promise, {}, sizes))

        a, b, n = rng.choice(names), rng.choice(names), rng.randint(2, 4)
        options = [f"{a} == {b}", f"{a} >= {n - 1}", f"{a} <= {n}", f"{a} % {n} == 0", f"{a} <= {b}", f"{a} != 1"]
        promise = rng.choice([option for option in [*options, f"{a} <= 9"] if keeps(trial, option)])
        kept = [other for other in self._trials if keeps(other, promise)]
        try:
            analysis = self._analyse(args=args, assume=[promise])
        except dimwise.ShapeError as error:
            return _refuse(kept, error)
        self._verify(_claims(analysis, self._text), [other for other in kept if other.run.outcome is Outcome.COMPLETED])
        return self._compare(analysis.simplify if rng.random() < 0.5 else analysis.refine, kept)

    def _again(self, rng: Random) -> None:
        """Rewrites what a rewrite gave."""
        for trial in rng.sample(self._legal + self._failing, min(len(self._legal + self._failing), 1)):
            shapes = {i: [n if rng.random() < 0.5 else None for n in shape] for i, shape in _shapes(trial).items()}
            kept = [t for t in self._trials if all(_fits(t.inputs[i], shape) for i, shape in shapes.items())]
            self._compare(partial(self._twice, shapes, rng.random() < 0.5), kept)

    def _twice(self, shapes: dict[int, Any], refine_first: bool) -> dimwise.Program:
        first = self._analysis.refine(shapes) if refine_first else self._analysis.simplify()
        analysis = first.infer(rules=rules_for(str(first)))
        return analysis.simplify() if refine_first else analysis.refine(shapes)

    def _reify(self, rng: Random) -> None:
        try:
            function, bounded = self._analysis.shape_function(), False
        except dimwise.InputError:
            try:
                function, bounded = self._analysis.shape_function(upper_bounds=True), True
            except dimwise.InputError:
                return
        types = self._module["main"].regions[0][0].types
        for trial in self._legal:
            actual = [result.shape for result in leaves(trial.run.results)]
            try:
                claimed = function(*trial.inputs)
            except ValueError as error:
                raise Fault("refused", str(error), trial.inputs) from None
            if not _agree(_flat(claimed), _flat(actual), bounded):
                raise Fault("wrong size", f"{claimed} for {actual}", trial.inputs)
            self.tally["reified runs"] += 1
        if self._legal and rng.random() < 0.25 and all(declared.shape is not None for declared in types):
            self._reify_to_mlir(bounded)

    def _reify_to_mlir(self, bounded: bool) -> None:
        try:
            module, main = read(str(self._analysis.reify(upper_bounds=bounded))), self._module["main"]
        except dimwise.InputError as error:
            # A negative integer that is read without a sign brings 2**64 into a formula, which MLIR cannot hold.
            if "does not fit in an index" in str(error):
                return
            raise
        for trial in self._legal:
            given = _dynamic(main.regions[0][0].types, [np.shape(argument) for argument in trial.arguments])
            scalars = [value for value in trial.inputs if isinstance(value, int)]
            # It takes only the integers that matter, and nothing published says which those are.
            if len(module["main_shape"].regions[0][0].types) not in (len(given), len(given) + len(scalars)):
                return
            run = execute(module, (given + scalars)[: len(module["main_shape"].regions[0][0].types)], "main_shape")
            actual = _dynamic(main["function_type"], [result.shape for result in leaves(trial.run.results)])
            if run.outcome is not Outcome.COMPLETED or not _agree(run.results, actual, bounded):
                raise Fault(
                    "wrong in MLIR", f"it {run.outcome.value} {run.why}: {run.results} for {actual}", trial.inputs
                )

    def _diff(self, rng: Random) -> None:
        failed = [trial.inputs for trial in self._trials if trial.run.outcome is not Outcome.COMPLETED]
        diffs.examine_audit(self._analysis, self._module, list(filter(self._claims.admits, failed)))
        diffs.examine(self._text, self._module, [trial.inputs for trial in self._trials], rng, self.tally)

    def _shuffle(self, rng: Random) -> None:
        with patch.object(entry, "solve", partial(solve, shuffle=rng)):
            try:
                claims = _claims(self._analyse(), self._text)
            except dimwise.ShapeError as error:
                return _refuse(self._legal, error)
        self.tally["shuffled"] += 1
        if claims.described == self._claims.described:
            self.tally["shuffled to the letter"] += 1
            return None
        return self._verify(claims, self._legal)

    def _many_sizes(self, rng: Random) -> None:
        """With the shortcuts that large programs get, which must change no letter of the text."""
        if len(self._legal) < 3:
            return
        analysis = self._analyse()
        for trial in rng.sample(self._legal, 3) + self._failing[:1]:
            with patch.object(shortcuts, "MIN_OPS", 0):
                self._compare(partial(analysis.refine, _shapes(trial)), [trial])
            if trial.run.outcome is Outcome.COMPLETED:
                short, whole = (str(each.refine(_shapes(trial))) for each in (analysis, self._analysis))
                if short != whole:
                    raise Fault("took a wrong shortcut", f"{whole}\nbecame\n{short}", trial.inputs)


# The first six are asked of every program. Each of the others costs further analyses, so they take turns.
ALWAYS = ("formulas", "refine", "refine_partly", "simplify", "reify", "fixed_sizes")
IN_TURN = ("shuffle", "promises", "again", "many_sizes", "diff")


def _claims(analysis: dimwise.Analysis, text: str) -> Claims:
    return Claims(analysis.to_dict()["functions"]["main"], text)


def _refuse(trials: Sequence[Trial], error: Exception) -> None:
    for trial in trials:
        if trial.run.outcome is Outcome.COMPLETED:
            raise Fault("refused", str(error), trial.inputs)


def _shapes(trial: Trial) -> dict[int, Any]:
    return {position: given for position, given in enumerate(trial.inputs) if isinstance(given, tuple)}


def _fits(given: Any, shape: Sequence[int | None]) -> bool:
    return len(given) == len(shape) and all(size in (None, actual) for size, actual in zip(shape, given, strict=True))


def same_values(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
    return len(ours) == len(theirs) and all(
        a.shape == b.shape and np.all((a == b) | ((a != a) & (b != b))) for a, b in zip(ours, theirs, strict=True)
    )


def same_effects(ours: Run, theirs: Run) -> bool:
    pairs = zip(ours.effects, theirs.effects, strict=True)
    return len(ours.effects) == len(theirs.effects) and all(a == b and same_values(x, y) for (a, x), (b, y) in pairs)


def _flat(shapes: Any) -> list[int]:
    return [size for part in shapes for size in _flat(part)] if isinstance(shapes, Sequence) else [shapes]


def _members(types: Sequence[Type]) -> list[Type]:
    return [found for declared in types for found in _members(declared.members) or [declared]]


def _dynamic(types: Sequence[Any], shapes: Sequence[Sequence[int]]) -> list[int]:
    pairs = zip(_members(types), shapes, strict=True)
    return [n for declared, shape in pairs for size, n in zip(declared.shape or (), shape, strict=True) if size is None]


def _agree(claimed: Sequence[Any], actual: Sequence[int], bounded: bool) -> bool:
    return len(claimed) == len(actual) and all(
        a >= b if bounded else a == b for a, b in zip(claimed, actual, strict=True)
    )
