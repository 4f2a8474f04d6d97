"""The upstream ops that reification builds beside size arithmetic. See `transforms.reify_mlir.Reifier`."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.ir.attributes import join_dictionary, quote
from dimwise.ir.graph import Block, Operation, make_op_key
from dimwise.ir.types import FunctionType, parse_type, shaped_type
from dimwise.transforms.building import INDEX, Builder, OpBuilder, Slot
from dimwise.transforms.reify_mlir import reifiers


class _UpstreamReifier:
    def element(self, builder: Builder, value: Slot, position: int) -> Slot:
        of = value.type
        element = INDEX if of.element == "index" else parse_type(f"i{of.width}")
        if of.shaped:
            indices: list[Slot] = []
            for size in reversed(of.shape or ()):
                position, index = divmod(position, size or 1)
                indices.insert(0, builder.constant([index], INDEX))
            if (signless := shaped_type(of.shape, element.text, of.encoding)) is not of:
                (value,) = builder.emit("tensor.bitcast", [value], [signless])
            (value,) = builder.emit("tensor.extract", [value, *indices], [element])
        elif element is not of:
            return builder.emit("index.castu" if of.unsigned else "index.casts", [value], [INDEX])[0]
        cast = "arith.index_castui" if of.unsigned else "arith.index_cast"
        return value if element is INDEX else builder.emit(cast, [value], [INDEX])[0]

    def check(self, builder: Builder, condition: Slot, message: str) -> None:
        builder.emit("cf.assert", [condition], [], {"msg": quote(message)})

    def function(self, builder: OpBuilder, name: str, arguments: Sequence[Slot], results: Sequence[Slot]) -> Operation:
        builder.emit("func.return", results, [])
        signature = FunctionType(tuple(slot.type for slot in arguments), tuple(slot.type for slot in results))
        body = Block("^bb0", list(map(builder.name_of, arguments)), signature.inputs, builder.ops)
        properties = join_dictionary({"function_type": signature.text, "sym_name": quote(name)})
        return Operation(make_op_key("func.func", properties=properties), regions=[[body]])

    empty_op, pack_op = "tensor.empty", "linalg.pack"


reifiers("builtin.*")(_UpstreamReifier())
