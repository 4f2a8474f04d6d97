"""Makes a failing program small, by edits through MLIR's bindings that keep its arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from iree.compiler import ir

from fuzz.executor.reading import parse

_STAND_INS = 3
_FIXED_BODIES = ("stablehlo.reduce", "stablehlo.scatter", "stablehlo.select_and_scatter", "stablehlo.sort", "linalg.")


def shrink(text: str, fails: Callable[[str], bool]) -> str:
    """`fails` is asked only about valid programs."""
    while True:
        before = text
        for position in reversed(range(len(_ops(parse(text).operation)))):
            text = next((edited for edited in _edits(text, position) if fails(edited)), text)
        if text == before:
            return text


def _ops(op: Any) -> list[Any]:
    # The executor knows a reducer by its one op, and a named linalg op's body is not the program's to change.
    reducer = op.name == "func.func" and op.attributes["sym_name"].value.startswith("sum")
    if reducer or (op.name.startswith(_FIXED_BODIES) and op.name != "linalg.generic"):
        return []
    children = [child.operation for region in op.regions for block in region.blocks for child in block.operations]
    return [found for child in children for found in (child, *_ops(child))]


def _edits(text: str, position: int) -> Iterator[str]:
    for choice in range(_STAND_INS):
        module = parse(text)
        ops = _ops(module.operation)
        if position >= len(ops):
            return
        op = ops[position]
        if not (_drop_result(op, choice) if op.name == "func.return" else _remove(op, choice, ops[:position])):
            return
        try:
            module.operation.verify()
        except ir.MLIRError:
            continue
        yield str(module)


def _drop_result(op: Any, choice: int) -> bool:
    function, kept = op.parent, [value for i, value in enumerate(op.operands) if i != choice]
    if choice >= len(op.operands) or function.attributes["sym_name"].value != "main":
        return False
    with op.context, op.location:
        inputs = function.attributes["function_type"].value.inputs
        function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, [v.type for v in kept]))
        ir.Operation.create("func.return", operands=kept, ip=ir.InsertionPoint(op))
    op.erase()
    return True


def _remove(op: Any, choice: int, earlier: list[Any]) -> bool:
    """Its uses go to an operand, an earlier value or an argument of the same type."""
    if op.name == "opaque.yield" or (op.name == "func.func" and op.attributes["sym_name"].value == "main"):
        return False
    used = [result for result in op.results if any(True for _ in result.uses)]
    if choice and not used:
        return False
    around = [result for other in reversed(earlier) if other.block == op.block for result in other.results]
    for result in used:
        options = [value for value in (*op.operands, *op.block.arguments, *around) if value.type == result.type]
        if choice >= len(options):
            return False
        result.replace_all_uses_with(options[choice])
    op.erase()
    return True
