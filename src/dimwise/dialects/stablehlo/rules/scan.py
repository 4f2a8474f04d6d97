"""The scan of CHLO and mhlo: a body runs on each slice of the inputs, and passes carried values along."""

from __future__ import annotations

from dimwise.algebra import lift
from dimwise.dialects.stablehlo.rules.common import axis_of
from dimwise.ir.graph import Region
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, Value
from dimwise.rules.values import known


def _calls(body: Region) -> bool:
    return any(inner.name.endswith(("call", "composite")) for block in body for op in block.ops for inner in op.walk())


def scan(op: Op, facts: Facts, flow: Flow) -> None:
    (inputs, initial), body, axis = op.segments(), op.regions[0], op.int("dimension")
    split = len(op.results) - len(initial)
    outputs, carried = op.results[:split], op.results[split:]
    lengths = [value[axis_of(op, facts, "dimension", value)] for value in inputs]
    if op.has("scan_dim_size"):
        lengths.insert(0, lift(op.int("scan_dim_size")))
    length = lengths[0] if lengths else facts.unknown("nothing says how many steps the scan takes")
    for other in lengths:
        facts.equal(other, length, "the inputs must have one size along the scanned dimension")
    for result, start in zip(carried, initial, strict=True):
        facts.equal(result, start, "a carried value keeps its shape")
    for output, declared in zip(outputs, body[0].ops[-1].key.operand_types, strict=False):
        if not output.ranked and declared.shape is not None:
            facts.rank(output, len(declared.shape) + 1)
        facts.equal(output[axis], length, "an output has a slice for each step")
    arguments = [known(value.without(axis)) for value in inputs] + [known(value.shape) for value in initial]
    if _calls(body):
        # A call may hold run-time checks, which a scan of no steps never makes.
        flow.repeat(body, None, lambda indices: arguments)
        return
    # Every step sees the same shapes, and the body must be well typed even if there is none.
    yielded = [Value(None, value) for value in flow.run(body, arguments)]
    for output, piece in zip(outputs, yielded, strict=False):
        facts.equal(output.without(axis), piece, "an output stacks what the body gives")
    for start, piece in zip(initial, yielded[split:], strict=True):
        facts.equal(start, piece, "a carried value keeps its shape")
