"""Holds what `infer --json` says against what a run saw."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import CodeType, SimpleNamespace
from typing import Any

from fuzz.executor import Module
from fuzz.inputs import Input, Trial

_BUILTINS = {"__builtins__": {"min": min, "max": max, "int": int}}
_GUESSES = range(-2, 40)

Shape = list[str] | None


class Fault(Exception):
    """dimwise is wrong. Shrinking keeps the `kind`."""

    def __init__(self, kind: str, detail: str, inputs: Sequence[Input] | None = None) -> None:
        super().__init__(kind, detail, inputs)
        self.kind, self.detail, self.inputs = kind, detail, inputs

    def __str__(self) -> str:
        return f"{self.kind}{'' if self.inputs is None else f' at {list(self.inputs)}'}: {self.detail}"


class _Argument(SimpleNamespace):
    def __int__(self) -> int:
        return int(self.value)


@lru_cache(maxsize=4096)
def _compiled(formula: str) -> CodeType:
    return compile(formula, "<formula>", "eval")


def _value(formula: str, names: Mapping[str, Any]) -> Any:
    return eval(_compiled(formula), _BUILTINS, names)


class Claims:
    """One function of `to_dict()`. A value is known by its line and its place among its op's results."""

    def __init__(self, described: dict[str, Any], text: str) -> None:
        self.described = described
        self._open = {name for name, definition in described["symbols"].items() if definition is None}
        self._shapes: dict[tuple[int, int], list[Shape]] = {}
        lines = text.splitlines()
        for row in described["values"]:
            if "%implicit" not in row["name"]:
                line = int(row["location"].rpartition(":")[2])
                name, _, member = row["name"].rpartition(":")[2].partition("#")
                position = int(member or re.findall(r"%[\w-]+", lines[line - 1]).index(name))
                self._shapes.setdefault((line, position), []).append(row["shape"])

    def symbols_at(self, inputs: Sequence[Input]) -> dict[str, int]:
        arguments = {
            f"arg{i}": _Argument(shape=(), value=given) if isinstance(given, int) else _Argument(shape=given)
            for i, given in enumerate(inputs)
        }
        return {name: _value(text, arguments) for name, text in self.described["symbols"].items() if text is not None}

    def closed_sizes(self, module: Module) -> tuple[int, int]:
        """Of the `?` in the types of ops' results: how many have a formula over the inputs, and how many there are."""
        closed = count = 0
        for node in (node for function in module.values() for node in function.walk()):
            for position, declared in enumerate(node.types):
                shapes = self._shapes.get((node.line, position))
                for axis, size in enumerate(declared.shape or ()) if shapes and declared.is_tensor else ():
                    count += size is None
                    closed += size is None and all(s is not None and not self._unknowns(s[axis]) for s in shapes or ())
        return closed, count

    def is_closed(self, formula: str) -> bool:
        """Whether it has only symbols that the inputs define."""
        defined = self.described["symbols"].keys() - self._open
        return set(_compiled(formula).co_names).issubset([*defined, *_BUILTINS["__builtins__"]])

    def size_at(self, formula: str, inputs: Sequence[Input]) -> int | None:
        """None if it depends on data at these inputs."""
        try:
            return int(_value(formula, self.symbols_at(inputs)))
        except NameError:
            return None

    def _unknowns(self, formula: str) -> set[str]:
        return self._open.intersection(_compiled(formula).co_names)

    def admits(self, inputs: Sequence[Input]) -> bool:
        try:
            names = self.symbols_at(inputs)
            conditions = [*self._signature("arguments", _shapes(inputs)), *self.described["requires"]]
            return all(_value(condition, names) for condition in conditions if not self._unknowns(condition))
        except (IndexError, ZeroDivisionError):
            return False

    def _signature(self, side: str, shapes: Iterable[tuple[int, ...]]) -> list[str]:
        pairs = zip(self.described[side], shapes, strict=True)
        return [equation for claimed, shape in pairs for equation in _equations(claimed, shape)]

    def verify(self, module: Module, trial: Trial) -> bool:
        """For a run that completed. Returns whether there was a verdict on every size."""
        inputs, run = trial.inputs, trial.run
        if not self.admits(inputs):
            raise Fault("refused", f"{self.described['arguments']} and {self.described['requires']}", inputs)
        names = self.symbols_at(inputs)
        always = self._signature("arguments", _shapes(inputs)) + self.described["data_facts"]
        ends = self._signature("results", (result.shape for result in run.results))
        dynamic = {
            (node.line, position)
            for function in module.values()
            for node in function.walk()
            for position, declared in enumerate(node.types)
            if declared.shape is None or None in declared.shape
        }
        groups = {frozenset(ends)}
        for view in run.views:
            conditions = set()
            for line, position, shape in view:
                if (line, position) not in dynamic:
                    continue
                # A function that is called at several shapes is listed once for each.
                options = [_equations(claimed, shape) for claimed in self._shapes.get((line, position), ())]
                if not options:
                    raise Fault("wrong size", f"line {line} ran, but is not listed", inputs)
                either = " or ".join(f"({' and '.join(option) or True})" for option in options)
                conditions.update(options[0] if len(options) == 1 else [either])
            groups.add(frozenset(conditions))
        verdicts = [self._consistent(sorted({*group, *always}), names, inputs) for group in groups]
        return all(verdicts)

    def _consistent(self, conditions: list[str], known: dict[str, int], inputs: Sequence[Input]) -> bool:
        names = dict(known)
        for condition in conditions:
            name, _, size = condition.partition(" == ")
            if name.strip("()") in self._open and size.isdecimal():
                names.setdefault(name.strip("()"), int(size))
        pending = [condition for condition in conditions if self._unknowns(condition) - names.keys()]
        for condition in conditions:
            if condition not in pending and not _holds(condition, names):
                raise Fault("wrong size", f"{condition} is false with {names}", inputs)
        if not pending or self._guess(pending, names):
            return True
        from fuzz.smt import satisfiable

        verdict = satisfiable([*pending, *(f"{name} == {value}" for name, value in names.items())])
        if verdict is False:
            raise Fault("wrong size", f"nothing satisfies {pending} with {names}", inputs)
        return verdict is not None

    def _guess(self, conditions: list[str], known: dict[str, int]) -> bool:
        """A greedy search, which saves most calls of z3."""
        names = dict(known)
        for name in sorted(set().union(*map(self._unknowns, conditions)) - names.keys()):
            ready = [c for c in conditions if self._unknowns(c) - names.keys() == {name}]
            names[name] = next((n for n in _GUESSES if all(_holds(c, names | {name: n}) for c in ready)), 0)
        return all(_holds(condition, names) for condition in conditions)


def _holds(condition: str, names: Mapping[str, int]) -> bool:
    try:
        return bool(_value(condition, names))
    except ZeroDivisionError:
        return False


def _shapes(inputs: Sequence[Input]) -> list[tuple[int, ...]]:
    return [() if isinstance(given, int) else given for given in inputs]


def _equations(claimed: Shape, shape: tuple[int, ...]) -> list[str]:
    if claimed is not None and len(claimed) != len(shape):
        return ["False"]
    return [f"({formula}) == {size}" for formula, size in zip(claimed or (), shape, strict=False)]
