"""A `!hal.buffer_view` is a tensor whose type says nothing of its shape. The other handles have no shape."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.ir.functions import Function, interfaces
from dimwise.ir.graph import Operation
from dimwise.ir.syntax import group_end, split_commas
from dimwise.ir.types import SHAPELESS, STORAGE, Decoded, FunctionType, Type, TypeModel, parse_type, type_models

VIEW = "!hal.buffer_view"
_HANDLES = "allocator channel command_buffer device event executable fence file semaphore"
_PARAMETER = re.compile(r"%[^:]*: (tensor<.*?>)(?: \{.*\})?")


class _BufferView(TypeModel):
    def read(self, text: str) -> Decoded | None:
        return Decoded("tensor", None)


type_models(VIEW[1:])(_BufferView())
type_models(*(f"hal.{name}" for name in _HANDLES.split()))(SHAPELESS)
type_models("hal.buffer")(STORAGE)


@interfaces(VIEW[1:])
def imported_and_exported(function: Function) -> FunctionType:
    """The tensor types at which the views are imported and exported."""
    inputs, results = _held(function.op, function.scope, follow_calls=True)
    # An import goes if its tensor is unused, or is only measured or handed back. The ABI's declaration stays.
    declared_inputs, declared_results = _declared(function)
    return FunctionType(
        _in_place_of(function.type.inputs, declared_inputs | inputs),
        _in_place_of(function.type.results, declared_results | results),
    )


def _declared(function: Function) -> list[dict[int, Type]]:
    """The tensors in `sync func @main(%input0: tensor<?xf32>, %input1: i32) -> (%output0: tensor<?xf32>)`."""
    text, sides = str(function.op.key.get("iree.reflection", {}).get("iree.abi.declaration")), list[dict[int, Type]]()
    while (start := text.find("(")) >= 0 and (end := group_end(text, start)) > 0:
        parameters = map(_PARAMETER.fullmatch, split_commas(text[start + 1 : end - 1]))
        types = {i: parse_type(found[1]) for i, found in enumerate(parameters) if found}
        text, sides = text[end:], [*sides, {i: declared for i, declared in types.items() if declared.kind == "tensor"}]
    return sides if len(sides) == 2 else [{}, {}]


def _in_place_of(types: Sequence[Type], held: dict[int, Type]) -> tuple[Type, ...]:
    return tuple(held.get(i, declared) if declared.text == VIEW else declared for i, declared in enumerate(types))


def _held(function: Operation, scope: Operation, follow_calls: bool) -> tuple[dict[int, Type], dict[int, Type]]:
    """By position. Only the first block is sure to run. For a model from PyTorch, `@main` calls `@main$async`."""
    body = function.regions[0] if function.regions else []
    held: dict[str, Type] = {}
    for op in (op for block in body for op in block.ops):
        if op.name == "hal.tensor.import" and op in body[0].ops:
            held.setdefault(op.operands[0], op.key.get("target_encoding"))
        elif op.name == "hal.tensor.export":
            held[op.results[0]] = op.key.get("source_encoding")
        elif follow_calls and op.name in ("util.call", "func.call") and op in body[0].ops:
            callee = op.key.get("callee").path[0]
            for member in (member for member in scope.regions[0][0].ops if member.key.get("sym_name") == callee):
                for names, types in zip((op.operands, op.results), _held(member, scope, False), strict=True):
                    held = {names[i]: declared for i, declared in types.items()} | held
    exits = [block.ops[-1] for block in body if block.ops and not block.ops[-1].successors]
    sides = body[0].arguments if body else (), exits[0].operands if len(exits) == 1 else ()
    inputs, results = ({i: held[name] for i, name in enumerate(names) if name in held} for names in sides)
    return inputs, results
