"""Writes inferred bounds into types. Nothing else changes, and ops that have no new type are shared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dimwise.ir.functions import Function
from dimwise.ir.graph import Block, Module, Operation, Region, make_form
from dimwise.ir.types import FunctionType, Type
from dimwise.rewrite.forms import edited
from dimwise.rewrite.linking import replace_ops

NewTypes = Mapping[str, Type]


def write_bounds(module: Module, functions: Mapping[Function, NewTypes]) -> Module:
    replacements = {}
    for function, types in functions.items():
        op, body = function.op, with_types(function.body, types)
        signature = FunctionType(tuple(body[0].types), tuple(returned_types(body, types, function.type.results)))
        form = op.form if signature == function.type else edited(op.form, {"function_type": signature.text})
        replacements[op] = [Operation(form, op.operands, op.results, op.location, [body, *op.regions[1:]])]
    return Module(replace_ops(module.root, replacements), module.locations, module.forms)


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
    untouched, form = types.keys().isdisjoint, op.form
    if not (untouched(op.operands) and untouched(op.results)):
        operands, results = _new(op.operands, form.operand_types, types), _new(op.results, form.result_types, types)
        form = make_form(form.name, operands, results, form.properties, form.attributes)
    elif not op.regions:
        return op
    regions = [with_types(region, types) for region in op.regions]
    return Operation(form, op.operands, op.results, op.location, regions, op.successors)
