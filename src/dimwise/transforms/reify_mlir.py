"""Shape functions as MLIR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol

from dimwise.algebra import TRUE
from dimwise.errors import InputError
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Module, Operation
from dimwise.rules.values import value_range
from dimwise.transforms.building import INDEX, Builder, OpBuilder, Slot
from dimwise.transforms.linking import replace_ops
from dimwise.transforms.reify import Assertion, ShapeFunction, sizes_of
from dimwise.transforms.sizes import SizeBuilder


class Reifier(Protocol):
    """The ops that reification needs beside those of a materializer.

    Attributes:
        empty_op: makes a tensor from its dynamic sizes.
        pack_op: cuts a tensor into tiles.
    """

    empty_op: str
    pack_op: str

    def element(self, builder: Builder, value: Slot, position: int) -> Slot:
        """An integer, or the element of a static tensor of them at this row-major position, as an `index`."""

    def check(self, builder: Builder, condition: Slot, message: str) -> None:
        """Stops the program unless the condition holds."""

    def function(self, builder: OpBuilder, name: str, arguments: Sequence[Slot], results: Sequence[Slot]) -> Operation:
        """A function whose body is the builder's ops."""


reifiers = Hook[Reifier]("reify")


def reifier() -> Reifier:
    """That of the builtin types, which are the ones that reified sizes have."""
    found = reifiers.find("builtin")
    assert found is not None
    return found


def with_shape_functions(module: Module, functions: Sequence[ShapeFunction]) -> Module:
    """The module with `@ENTRY_shape` after each entry."""
    added = {shapes.function.op: [shapes.function.op, _function(shapes)] for shapes in functions}
    op_keys = {op.key for _, function in added.values() for op in function.walk()}
    return Module(replace_ops(module.root, added), module.locations, module.op_keys | op_keys)


def _function(shapes: ShapeFunction) -> Operation:
    entry = shapes.function
    name = f"{entry.op.key.get('sym_name')}_shape"
    if any(op.key.get("sym_name") == name for block in entry.scope.blocks for op in block.ops):
        raise InputError(f"the module has a symbol @{name} already; remove or rename it")
    builder: SizeBuilder = SizeBuilder(lambda s: arguments.get(s) or builder.value(shapes.definitions[s]))
    arguments = {s: builder.use(f"%arg{i}", INDEX) for i, s in enumerate([*shapes.given, *shapes.scalars.values()])}
    for assertion in [*_ranges(shapes), *shapes.assertions]:
        reifier().check(builder, builder.test(assertion.condition), assertion.message)
    returned = []
    for position, (value, declared) in enumerate(zip(shapes.results, entry.interface.results, strict=True)):
        if any(size is None for size in value.sizes()):
            raise shapes.unknown_rank((position,))
        returned += [builder.value(size.formula) for size in sizes_of(value, declared, (position,)) if size.dynamic]
    return reifier().function(builder, name, list(arguments.values()), returned)


def _ranges(shapes: ShapeFunction) -> Iterator[Assertion]:
    """What the entry's types guarantee and an `index` does not, unless a requirement says as much."""
    signature, told = shapes.signature, {TRUE}
    at_hand = {*shapes.given, *shapes.definitions, *shapes.scalars.values()}
    for symbol, size in shapes.given.items():
        formula = signature.formula(symbol.expr)
        if not formula.symbols <= at_hand:
            formula = symbol.expr
        condition = formula >= 0
        if condition not in told and not any((condition & other) is other for other in signature.requires):
            yield Assertion(condition, f"{shapes.label(*size.path)}, dimension {size.axis} cannot be negative")
        told.add(condition)
    for position, symbol in shapes.scalars.items():
        declared = shapes.function.interface.inputs[position]
        low, high = value_range(declared)
        condition = (symbol.expr >= low if low > -(1 << 63) else TRUE) & (declared.width >= 64 or symbol.expr <= high)
        if condition is not TRUE:
            yield Assertion(condition, f"{shapes.label(position)} must fit in {declared.element}")
