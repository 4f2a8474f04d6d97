"""Shape functions as MLIR: `func`, `arith` and `cf.assert`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from dimwise.algebra import TRUE, Symbol
from dimwise.errors import InputError
from dimwise.ir.attributes import join_dictionary, quote
from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.types import FunctionType
from dimwise.rules.values import AbstractValue, value_range
from dimwise.transforms.reify import Assertion, ShapeFunction, place, sizes_of
from dimwise.transforms.sizes import BOOL, INDEX, SizeBuilder


def with_shape_functions(module: Module, functions: Sequence[ShapeFunction]) -> Module:
    """The module with `@ENTRY_shape` after each entry."""
    added = {shapes.function.op: _function(shapes) for shapes in functions}
    op_keys = {op.key for function in added.values() for op in function.walk()}
    return Module(_inserted(module.root, added), module.locations, module.op_keys | op_keys)


def _function(shapes: ShapeFunction) -> Operation:
    entry = shapes.function
    name = f"{entry.op.key.get('sym_name')}_shape"
    if any(op.key.get("sym_name") == name for region in entry.scope.regions for b in region for op in b.ops):
        raise InputError(f"the module has a symbol @{name} already; remove or rename it")
    parameters = {symbol: f"%arg{i}" for i, symbol in enumerate([*shapes.given, *shapes.scalars.values()])}

    def value_of(symbol: Symbol) -> str:
        return parameters.get(symbol) or builder.value(shapes.definitions[symbol])

    builder = SizeBuilder(value_of)
    for assertion in [*_ranges(shapes), *shapes.assertions]:
        test = builder.test(assertion.condition)
        op_key = make_op_key("cf.assert", [BOOL], (), join_dictionary({"msg": quote(assertion.message)}))
        builder.ops.append(Operation(op_key, [test]))
    returned = []
    for position, (value, declared) in enumerate(zip(shapes.results, entry.type.results, strict=True)):
        if _unranked(value):
            raise shapes.unknown_rank((position,))
        returned += [builder.value(size.formula) for size in sizes_of(value, declared, (position,)) if size.dynamic]
    signature = FunctionType((INDEX,) * len(parameters), (INDEX,) * len(returned))
    ops = [*builder.take(), Operation(make_op_key("func.return", signature.results), returned)]
    properties = join_dictionary({"function_type": signature.text, "sym_name": quote(name)})
    body = Block("^bb0", list(parameters.values()), signature.inputs, ops)
    return Operation(make_op_key("func.func", properties=properties), regions=[[body]])


def _unranked(value: AbstractValue) -> bool:
    return value.dims is None or any(map(_unranked, value.parts))


def _ranges(shapes: ShapeFunction) -> Iterator[Assertion]:
    """What the entry's types guarantee and an `index` does not, unless a requirement says as much."""
    signature, told = shapes.signature, {TRUE}
    for symbol, size in shapes.given.items():
        formula = signature.formula(symbol.expr)
        if not all(
            s in shapes.given or s in shapes.definitions or s in shapes.scalars.values() for s in formula.symbols
        ):
            formula = symbol.expr
        condition = formula >= 0
        if condition not in told and not any((condition & other) is other for other in signature.requires):
            yield Assertion(condition, f"{place('argument', size.path)}, dimension {size.axis} cannot be negative")
        told.add(condition)
    for position, symbol in shapes.scalars.items():
        declared = shapes.function.type.inputs[position]
        low, high = value_range(declared)
        condition = (symbol.expr >= low if low > -(1 << 63) else TRUE) & (declared.width >= 64 or symbol.expr <= high)
        if condition is not TRUE:
            yield Assertion(condition, f"argument {position} must fit in {declared.element}")


def _inserted(op: Operation, added: Mapping[Operation, Operation]) -> Operation:
    if not op.regions or op.key.get("function_type") is not None:
        return op

    def members(block: Block) -> list[Operation]:
        return [new for old in block.ops for new in ((old, added[old]) if old in added else (_inserted(old, added),))]

    regions = [[Block(b.label, b.arguments, b.types, members(b), b.locations) for b in region] for region in op.regions]
    return Operation(op.key, op.operands, op.results, op.location, regions, op.successors)
