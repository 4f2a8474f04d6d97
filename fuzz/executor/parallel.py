"""Parallel loops, run in order, and the rest of the affine dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import Any

from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.tensor import insert_slice, mixed
from fuzz.executor.values import need, sized

# By the number of MLIR's AtomicRMWKind: what a loop without trips gives, and how two values combine.
_REDUCTIONS: dict[int, tuple[int, Any]] = {1: (0, lambda a, b: a + b), 13: (1, lambda a, b: a * b)}


def _points(starts: Sequence[Any], ends: Sequence[Any], steps: Sequence[Any]) -> Iterator[tuple[int, ...]]:
    need(min(steps) > 0, "has a step that is not positive")
    bounds = [tuple(map(int, each)) for each in zip(starts, ends, steps, strict=True)]
    sized(max(-((start - end) // step), 0) or 1 for start, end, step in bounds)
    return product(*(range(*each) for each in bounds))


@op("scf.forall")
def forall(run: Run, node: Node, *operands: Array) -> Any:
    bounds = mixed(node, operands, "staticLowerBound", "staticUpperBound", "staticStep")
    (body,) = node.regions[0]
    shared = dict(zip(body.arguments[len(bounds[0]) :], operands[len(operands) - len(node.results) :], strict=True))
    for point in _points(*bounds):
        run.region([body], [*point, *shared.values()])
        for insertion in body.ops[-1].regions[0][0].ops:
            part, _, *where = run.operands(insertion)
            target = insertion.operands[1]
            shared[target] = insert_slice(run, insertion, part, shared[target], *where)
    return list(shared.values())


@op("scf.parallel")
def parallel(run: Run, node: Node, *operands: Array) -> Any:
    rest = iter(operands)
    *bounds, totals = (list(islice(rest, count)) for count in node["operandSegmentSizes"])
    reducers = node.regions[0][0].ops[-1].regions
    for point in _points(*bounds):
        triples = zip(reducers, totals, run.region(node.regions[0], point), strict=True)
        totals = [run.region(reducer, [total, value])[0] for reducer, total, value in triples]
    return totals


@op("affine.parallel")
def affine_parallel(run: Run, node: Node, *operands: Array) -> Any:
    given, bounds = list(map(int, operands)), []
    for side, pick in (("lower", max), ("upper", min)):
        mapping = node[f"{side}BoundsMap"]
        values = iter([result(given) for result in mapping.results])
        bounds.append([pick(islice(values, count)) for count in node[f"{side}BoundsGroups"]])
        given = given[mapping.inputs :]
    kinds = [_REDUCTIONS[kind] for kind in node["reductions"]]
    totals = [identity for identity, _ in kinds]
    for point in _points(bounds[0], bounds[1], node["steps"]):
        triples = zip(kinds, totals, run.region(node.regions[0], point), strict=True)
        totals = [run.wrap(combine(total, int(value)), node.type) for (_, combine), total, value in triples]
    return totals


@op("affine.if")
def affine_if(run: Run, node: Node, *operands: Array) -> Any:
    region = node.regions[0 if node["condition"](list(map(int, operands))) else 1]
    return run.region(region) if region else []


@op("affine.delinearize_index")
def delinearize_index(run: Run, node: Node, linear: Array, *operands: Array) -> Any:
    (basis,) = mixed(node, operands, "static_basis")
    need(min(basis, default=1) > 0, "has a basis that is not positive")
    need(len(basis) < len(node.results) or 0 <= linear < prod(basis), "is outside its outer bound")
    rest, digits = int(linear), list[int]()
    for size in reversed(basis[len(basis) + 1 - len(node.results) :]):
        rest, digit = divmod(rest, size)
        digits.insert(0, digit)
    return [rest, *digits]


@op("affine.linearize_index")
def linearize_index(run: Run, node: Node, *operands: Array) -> Any:
    count = node["operandSegmentSizes"][0]
    (basis,) = mixed(node, operands[count:], "static_basis")
    total = int(operands[0])
    for digit, size in zip(operands[1:count], basis[len(basis) + 1 - count :], strict=True):
        total = total * size + int(digit)
    return run.wrap(total, node.type)
