"""A step that is not positive is undefined only if its loop runs, but as a constant it does not verify:

    scf.if %c { scf.parallel (%i) = (%c0) to (%c8) step (%n) { ... } }     // legal at %n == 0 while %c is false

So where a rewrite has folded a step to such a constant, the step becomes 1.
"""

from __future__ import annotations

from dataclasses import replace

from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Module, Operation
from dimwise.transforms.building import INDEX, OpBuilder
from dimwise.transforms.linking import replace_ops

_CONSTANTS = "arith.constant", "index.constant"


def with_positive_steps(module: Module) -> Module:
    """One loop at a time, since `replace_ops` does not look inside an op that it replaces."""
    while found := _loop_with_bad_steps(module):
        loop, bad, prefix = found
        builder = OpBuilder("builtin", prefix, loop.location)
        one = builder.name_of(builder.constant([1], INDEX))
        mended = replace(loop, operands=[one if i in bad else name for i, name in enumerate(loop.operands)])
        op_keys = module.op_keys | {op.key for op in builder.ops}
        module = Module(replace_ops(module.root, {loop: [*builder.ops, mended]}), module.locations, op_keys)
    return module


def _loop_with_bad_steps(module: Module) -> tuple[Operation, list[int], str] | None:
    """Also gives the positions of those operands, and a prefix for new names."""
    for function in SymbolTable(module).functions.values():
        for loop in (op for op in function.positions if op.name == "scf.parallel"):
            rank = len(variables := loop.regions[0][0].arguments)
            makers = {i: function.makers.get(loop.operands[i]) for i in range(2 * rank, 3 * rank)}
            if bad := [i for i, op in makers.items() if op and op.name in _CONSTANTS and op.key.get("value") < 1]:
                return loop, bad, f"{variables[bad[0] - 2 * rank]}.step."
    return None
