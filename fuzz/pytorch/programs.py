"""Random programs that eager PyTorch can run, and the same in the torch dialect."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import torch

from fuzz.pytorch.calls import REFUSALS, Name, Shape, Spec, Writer, call, flat, names, op_named, type_of, types_of
from fuzz.pytorch.draws import DRAWS, SIZES, Draw

_MOST_ELEMENTS = 4000
_SCALAR_OPS = {
    **{"add.int": operator.add, "sub.int": operator.sub, "mul.int": operator.mul, "floordiv.int": operator.floordiv},
    **{"remainder.int": operator.mod, "prim::max.int": max, "prim::min.int": min},
}
_KEEP_RANK = "slice.Tensor", "constant_pad_nd", "narrow", "permute", "glu", "topk", "index_select", "cat"


@dataclass(frozen=True)
class Ref:
    """A value of the program, by its number."""

    number: int


class Call(NamedTuple):
    op: Any
    arguments: list[Any]
    results: list[Ref]


class Branch(NamedTuple):
    """Each arm ends in the call whose first result it yields."""

    test: Ref
    arms: tuple[list[Step], list[Step]]
    results: list[Ref]


class Loop(NamedTuple):
    trips: Ref
    initial: Ref
    carried: Ref
    body: list[Step]
    results: list[Ref]


Step = Call | Branch | Loop


class OtherProgram(Exception):
    """At these sizes a value has another rank than its type says, or grows too large to compute."""


def _filled_in(arguments: Sequence[Any], values: dict[Ref, Any]) -> list[Any]:
    return [values[a] if isinstance(a, Ref) else _filled_in(a, values) if isinstance(a, list) else a for a in arguments]


def _called(op: Any, arguments: Sequence[Any]) -> list[Any]:
    if any(isinstance(n, int) and _MOST_ELEMENTS < abs(n) < 1 << 62 for n in flat(arguments)):
        raise OtherProgram
    return flat(call(op, arguments))


class Program:
    """`examples` holds each value at the sizes for which the program was drawn."""

    def __init__(self, rng: Random, steps: int) -> None:
        self.rng, self.examples = rng, dict[Ref, Any]()
        self.arguments: list[Ref] = []
        self.steps: list[Step] = []
        self._tensors = [self.argument(Spec(tuple(rng.choice(SIZES[3:]) for _ in range(rng.randint(1, 4)))))]
        for _ in range(steps):
            rng.choices([self._operation, self._branch, self._loop], [10, 1, 1])[0]()
        self.results = self._tensors[-3:]

    # Drawing

    def _new(self, example: Any) -> Ref:
        self.examples[ref := Ref(len(self.examples))] = example
        return ref

    def argument(self, spec: Spec) -> Ref:
        self.arguments.append(self._new(spec.tensor()))
        return self.arguments[-1]

    def _call(self, name: str, *arguments: Any) -> list[Ref]:
        op = op_named(name)
        results = _called(op, _filled_in(arguments, self.examples))
        if not results or any(
            isinstance(r, torch.Tensor) and (r.numel() > _MOST_ELEMENTS or r.dim() > 5) for r in results
        ):
            raise OtherProgram
        self.steps.append(Call(op, list(arguments), [*map(self._new, results)]))
        return self.steps[-1].results

    def tensor(self, spec: Spec) -> Ref:
        alike = [t for t in self._tensors if (self.examples[t].shape, self.examples[t].dtype) == spec]
        return self.rng.choice(alike) if alike and self.rng.random() < 0.7 else self.argument(spec)

    def size(self, value: int) -> Ref | int:
        """A constant, or arithmetic on sizes that comes to this value."""
        rng, places = self.rng, [(t, axis) for t in self._tensors for axis in range(self.examples[t].dim())]
        if not places or rng.random() < 0.35:
            return value
        equal = [(t, axis) for t, axis in places if self.examples[t].shape[axis] == value]
        (found,) = self._call("size.int", *rng.choice(equal or places))
        if not equal and rng.random() < 0.6:
            other = self._call("size.int", *rng.choice(places))[0]
            other_or_constant = other if self.examples[other] and rng.random() < 0.5 else rng.randint(2, 3)
            (found,) = self._call(rng.choice(list(_SCALAR_OPS)), found, other_or_constant)
        gap = value - self.examples[found]
        return self._call("add.int", found, gap)[0] if gap else found

    def _drawn(self, x: Ref, among: Sequence[str]) -> list[Ref]:
        """The results of some op on `x`. Empty if none was found that runs."""
        shape = tuple(self.examples[x].shape)
        fitting = [name for name in among if DRAWS[name][0] <= len(shape) <= DRAWS[name][1]]
        for name in self.rng.sample(fitting, min(len(fitting), 6)):
            steps, arguments = len(self.steps), len(self.arguments)
            try:
                return self._call(name, *DRAWS[name][2](_ProgramDraw(self, x, shape)))
            except (*REFUSALS, OtherProgram):
                del self.steps[steps:], self.arguments[arguments:]
        return []

    def _floats(self) -> Ref:
        return self.rng.choice([t for t in self._tensors if self.examples[t].dtype == torch.float32][-3:])

    def _operation(self) -> None:
        self._tensors += self._drawn(self._floats(), list(DRAWS))[-3:]

    def _body(self, x: Ref) -> list[Step]:
        outer, self.steps = self.steps, []
        self._tensors.append(x)
        if not self._drawn(x, _KEEP_RANK):
            self._call("relu", x)
        self._tensors.pop()
        body, self.steps = self.steps, outer
        return body

    def _branch(self) -> None:
        x = self._floats()
        comparison = self.rng.choice(["lt.int", "eq.int", "ge.int"])
        (test,) = self._call(comparison, self.size(self.rng.randint(1, 4)), self.size(self.rng.randint(1, 4)))
        arms = self._body(x), self._body(x)
        self._tensors.append(self._new(self.examples[arms[not self.examples[test]][-1].results[0]]))
        self.steps.append(Branch(test, arms, self._tensors[-1:]))

    def _loop(self) -> None:
        """The example has one iteration."""
        x, (trips,) = self._floats(), self._call("add.int", self.size(1), 0)
        body = self._body(carried := self._new(self.examples[x]))
        self._tensors.append(self._new(self.examples[body[-1].results[0]]))
        self.steps.append(Loop(trips, x, carried, body, self._tensors[-1:]))

    # Running

    @property
    def shapes(self) -> list[Shape]:
        return [tuple(self.examples[argument].shape) for argument in self.arguments]

    def run(self, shapes: Sequence[Shape]) -> list[list[int]]:
        """The results' shapes. Raises one of REFUSALS, or OtherProgram."""
        pairs = zip(self.arguments, shapes, strict=True)
        values = {ref: Spec(shape, self.examples[ref].dtype).tensor() for ref, shape in pairs}
        self._run(self.steps, values)
        return [list(values[result].shape) for result in self.results]

    def _run(self, steps: Sequence[Step], values: dict[Ref, Any]) -> Any:
        for step in steps:
            if isinstance(step, Call):
                results = _called(step.op, _filled_in(step.arguments, values))
                if len(results) < len(step.results):
                    raise IndexError("there are too few pieces")
            elif isinstance(step, Branch):
                results = [self._run(step.arms[not values[step.test]], values)]
            else:
                values[step.carried] = values[step.initial]
                for _ in range(values[step.trips]):
                    values[step.carried] = self._run(step.body, values)
                results = [values[step.carried]]
            for ref, value in zip(step.results, results, strict=False):
                values[ref] = value
                if (
                    type_of(value) != type_of(self.examples[ref])
                    or torch.as_tensor(value).numel() > 50 * _MOST_ELEMENTS
                ):
                    raise OtherProgram
        return values[steps[-1].results[0]] if steps else None

    # Writing

    def text(self) -> str:
        writer = Writer()
        named: dict[Ref, Any] = {ref: writer.argument(type_of(self.examples[ref])) for ref in self.arguments}
        self._write(self.steps, writer, named)
        return writer.function("main", [named[result] for result in self.results])

    def _write(self, steps: Sequence[Step], writer: Writer, named: dict[Ref, Name]) -> None:
        def region(body: Sequence[Step], end: str, *leading: Name) -> None:
            self._write(body, writer, named)
            yielded = [*leading, named[body[-1].results[0]]]
            writer.lines.append(f'"torch.prim.{end}"({names(yielded)}) : ({types_of(yielded)}) -> ()')

        for step in steps:
            if isinstance(step, Call):
                examples = [self.examples[result] for result in step.results]
                results = writer.call(step.op, _filled_in(step.arguments, named), examples)
                named.update(zip(step.results, results, strict=True))
                continue
            named[step.results[0]] = result = writer.fresh(type_of(self.examples[step.results[0]]))
            if isinstance(step, Branch):
                operands = [named[step.test]]
                writer.lines.append(f'{result.name} = "torch.prim.If"({names(operands)}) ({{')
                region(step.arms[0], "If.yield")
                writer.lines.append("}, {")
                region(step.arms[1], "If.yield")
            else:
                operands = [named[step.trips], writer.operand(True), named[step.initial]]
                named[step.carried] = carried = writer.fresh(result.type)
                writer.lines.append(f'{result.name} = "torch.prim.Loop"({names(operands)}) ({{')
                writer.lines.append(f"^bb0({writer.fresh('').name}: !torch.int, {carried.name}: {carried.type}):")
                region(step.body, "Loop.condition", operands[1])
            writer.lines.append(f"}}) : ({types_of(operands)}) -> {result.type}")


class _ProgramDraw(Draw):
    def __init__(self, program: Program, x: Ref, shape: Shape) -> None:
        super().__init__(program.rng, x, shape)
        self._program = program

    def tensor(self, *shape: int, dtype: torch.dtype = torch.float32) -> Ref:
        return self._program.tensor(Spec(shape, dtype))

    def size(self, value: int) -> Ref | int:
        return self._program.size(value)
