"""Writes inferred bounds into types. Nothing else changes, and ops that have no new type are shared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Module, Operation, Region, make_op_key
from dimwise.ir.types import FunctionType, Type
from dimwise.transforms.keys import edited
from dimwise.transforms.linking import replace_ops

NewTypes = Mapping[str, Type]


def write_bounds(module: Module, functions: Mapping[Function, NewTypes]) -> Module:
    replacements = {}
    for function, types in functions.items():
        op, body = function.op, with_types(function.body, types)
        signature = FunctionType(tuple(body[0].types), tuple(returned_types(body, types, function.type.results)))
        op_key = op.key if signature == function.type else edited(op.key, {"function_type": signature.text})
        replacements[op] = [Operation(op_key, op.operands, op.results, op.location, [body, *op.regions[1:]])]
    return Module(replace_ops(module.root, replacements), module.locations, module.op_keys)


def with_types(region: Region, types: NewTypes) -> Region:
    return [
        Block(b.label, b.arguments, _new(b.arguments, b.types, types), [_op(op, types) for op in b.ops], b.locations)
        for b in region
    ]


def returned_types(body: Region, types: NewTypes, declared: Sequence[Type]) -> list[Type]:
    for block in body:
        for last in block.ops[-1:]:
            if not last.successors and len(last.operands) == len(declared):
                return _new(last.operands, declared, types)
    return list(declared)


def _new(names: Sequence[str], declared: Sequence[Type], types: NewTypes) -> list[Type]:
    return list(map(types.get, names, declared))


def _op(op: Operation, types: NewTypes) -> Operation:
    untouched, op_key = types.keys().isdisjoint, op.key
    if not (untouched(op.operands) and untouched(op.results)):
        operands, results = _new(op.operands, op_key.operand_types, types), _new(op.results, op_key.result_types, types)
        op_key = make_op_key(op_key.name, operands, results, op_key.properties, op_key.attributes)
    elif not op.regions:
        return op
    regions = [with_types(region, types) for region in op.regions]
    return Operation(op_key, op.operands, op.results, op.location, regions, op.successors)
