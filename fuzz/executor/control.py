"""Calls, branches, loops and assertions."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from fuzz.executor import foreign
from fuzz.executor.machine import Run, op
from fuzz.executor.reading import Array, Node
from fuzz.executor.values import check, need


@op("func.call")
def call(run: Run, node: Node, *operands: Array) -> Any:
    name = node["callee"]
    return run.call(name, operands) if run.module[name].regions[0] else foreign.outside(run, node, name, operands)


@op("func.constant")
def function(run: Run, node: Node) -> Any:
    return node["value"]


@op("func.call_indirect")
def call_indirect(run: Run, node: Node, callee: Array, *operands: Array) -> Any:
    with run.unseen():
        return run.call(callee.item(), operands)


@op("cf.assert")
def assertion(run: Run, node: Node, test: Array) -> Any:
    check(test.all())
    return []


@op("cf.br")
def jump(run: Run, node: Node, *operands: Array) -> Any:
    return 0, operands


@op("cf.cond_br")
def conditional_jump(run: Run, node: Node, test: Array, *operands: Array) -> Any:
    count = node["operandSegmentSizes"][1]
    return (0, operands[:count]) if test else (1, operands[count:])


@op("cf.switch")
def switch(run: Run, node: Node, flag: Array, *operands: Array) -> Any:
    cases = list(node.attributes.get("case_values", ()))
    taken = cases.index(flag) + 1 if flag in cases else 0
    ends = list(accumulate([0, node["operandSegmentSizes"][1], *node["case_operand_segments"]]))
    return taken, operands[ends[taken] : ends[taken + 1]]


@op("scf.if stablehlo.if")
def if_(run: Run, node: Node, test: Array) -> Any:
    region = node.regions[0 if test else 1]
    return run.region(region) if region else []


@op("stablehlo.case")
def case(run: Run, node: Node, index: Array) -> Any:
    return run.region(node.regions[int(index) if 0 <= index < len(node.regions) else -1])


@op("scf.index_switch")
def index_switch(run: Run, node: Node, index: Array) -> Any:
    return run.region(node.regions[node["cases"].index(index) + 1 if index in node["cases"] else 0])


@op("scf.execute_region memref.alloca_scope")
def execute_region(run: Run, node: Node) -> Any:
    return run.region(node.regions[0])


@op("scf.for")
def for_(run: Run, node: Node, start: Array, end: Array, step: Array, *initial: Array) -> Any:
    width = node.regions[0][0].types[0].width
    low = 0 if "unsignedCmp" in node.attributes else -1 << width - 1
    start, end, step = ((bound - low) % (1 << width) + low for bound in (start, end, step))
    need(step > 0, "has a step that is not positive")
    need(start >= end or end + (start - end) % step < low + (1 << width), "has a variable that overflows")
    carried = list(initial)
    for index in range(int(start), int(end), int(step)):
        carried = run.region(node.regions[0], [index - (index >> width - 1 == 1) * (1 << width), *carried])
    return carried


@op("affine.for")
def affine_for(run: Run, node: Node, *operands: Array) -> Any:
    lower, upper, _ = accumulate(node["operandSegmentSizes"])
    start = max(result(operands[:lower]) for result in node["lowerBoundMap"].results)
    end = min(result(operands[lower:upper]) for result in node["upperBoundMap"].results)
    return for_(run, node, start, end, node["step"], *operands[upper:])


@op("scf.while")
def while_(run: Run, node: Node, *initial: Array) -> Any:
    carried = list(initial)
    while (tested := run.region(node.regions[0], carried))[0]:
        carried = run.region(node.regions[1], tested[1:])
    return tested[1:]


@op("stablehlo.while")
def hlo_while(run: Run, node: Node, *initial: Array) -> Any:
    carried = list(initial)
    while run.region(node.regions[0], carried)[0]:
        carried = run.region(node.regions[1], carried)
    return carried
