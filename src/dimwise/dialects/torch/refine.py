"""Refining the torch dialect. Most of its ops take tensors of any type, and so need nothing here."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from dimwise.dialects.scf.refine import branch, carry
from dimwise.dialects.torch.rules.schemas import qualified, spellings
from dimwise.dialects.torch.rules.symbols import BIND, MAP, SYMBOL
from dimwise.ir.types import Type, parse_type, shaped_type
from dimwise.transforms.building import Builder, Materializer, Slot, materializers
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import CONSTANT

INT, BOOL = parse_type("!torch.int"), parse_type("!torch.bool")

_OPERATORS = {
    **{"+": "aten.add.int", "-": "aten.sub.int", "*": "aten.mul.int", "//": "aten.floordiv.int"},
    **{"min": "prim.min.int", "max": "prim.max.int"},
}
_TESTS = {
    **{"==": "aten.eq.int", "!=": "aten.ne.int", "<=": "aten.le.int", ">=": "aten.ge.int"},
    **{"and": "aten.__and__.bool", "or": "aten.__or__.bool"},
}


class _TorchOps(Materializer):
    size_type = INT

    def cast(self, builder: Builder, value: Slot, wanted: Type) -> Slot | None:
        if wanted.kind == value.type.kind == "tensor":
            return builder.emit("torch.tensor_static_info_cast", [value], [wanted])[0]
        if wanted.kind == value.type.kind == "tuple":
            members = builder.emit("torch.prim.TupleUnpack", [value], value.type.parts)
            return builder.emit("torch.prim.TupleConstruct", [*map(builder.cast, members, wanted.parts)], [wanted])[0]
        return None

    def constant(self, builder: Builder, elements: Sequence[int], declared: Type) -> Slot | None:
        if declared.element == "i1":
            texts = ["true" if element else "false" for element in elements]
        else:
            texts = list(map(str, elements))
        if declared is INT:
            return builder.emit("torch.constant.int", [], [INT], {"value": f"{texts[0]} : i64"})[0]
        if declared is BOOL:
            return builder.emit("torch.constant.bool", [], [BOOL], {"value": texts[0]})[0]
        # A tensor of narrower integers is data, and some tools would read its literal with another sign.
        if (
            declared.kind != "tensor"
            or declared.width not in (1, 32, 64)
            or declared.dynamic
            or len(declared.shape or ()) > 1
        ):
            return None
        listed = f"[{', '.join(texts)}]" if declared.shape and texts else "".join(texts)
        value = f"dense<{listed}> : {shaped_type(declared.shape, declared.element)}"
        return builder.emit("torch.vtensor.literal", [], [declared], {"value": value})[0]

    def size(self, builder: Builder, value: Slot, axis: int) -> Slot | None:
        return builder.emit("torch.aten.size.int", [value, builder.constant([axis], INT)], [INT])[0]

    def compute(self, builder: Builder, operator: str, *operands: Slot) -> Slot | None:
        if operator == "select":
            test, then, otherwise = operands
            (flag,) = builder.emit("torch.aten.Int.bool", [test], [INT])
            (gap,) = builder.emit("torch.aten.sub.int", [then, otherwise], [INT])
            operator, operands = "+", (otherwise, *builder.emit("torch.aten.mul.int", [flag, gap], [INT]))
        name = _OPERATORS.get(operator) or _TESTS[operator]
        return builder.emit(f"torch.{name}", operands, [BOOL if operator in _TESTS else INT])[0]


materializers("torch.*")(_TorchOps())
CONSTANT.declare("torch.constant.int", "torch.constant.bool", "torch.vtensor.literal")


@refiner("torch.tensor_static_info_cast")
def cast(rewriter: OpRewriter) -> None:
    rewriter.replace(rewriter.operands)


@refiner("torch.copy.to_tensor", "torch.copy.to_vtensor", "torch.overwrite.tensor.contents")
def same_sizes(rewriter: OpRewriter) -> None:
    """The types on its two sides must state the same sizes, and less may be known of the mutable one."""
    if len({declared.shape for declared in (*rewriter.types, *(slot.type for slot in rewriter.operands))}) > 1:
        rewriter.keep_declared()


@refiner(*qualified("::derefine prim::unchecked_cast prim::DictConstruct ::global_slot.get ::global_slot.set"))
@refiner(*qualified("prim::GetAttr prim::SetAttr append.t insert.t _set_item.t _set_item.str"))
def keep_declared(rewriter: OpRewriter) -> None:
    """A container or a slot states the type of what it holds."""
    rewriter.keep_declared()


@refiner("torch.prim.ListConstruct")
def construct_list(rewriter: OpRewriter) -> None:
    if "[" in rewriter.types[0].text or "tuple" in rewriter.types[0].text:
        rewriter.keep_declared()


@refiner("torch.prim.TupleConstruct")
def construct_tuple(rewriter: OpRewriter) -> None:
    for index, (slot, member) in enumerate(zip(rewriter.operands, rewriter.types[0].parts, strict=False)):
        rewriter.retype(index, member if member.kind == slot.type.kind else rewriter.key.operand_types[index])


@refiner("torch.prim.If")
def if_(rewriter: OpRewriter) -> None:
    test = rewriter.operands[0].constant
    branch(rewriter, None if test is None else 1 - test[0])


@refiner("torch.prim.Loop")
def loop(rewriter: OpRewriter) -> None:
    most, enters = (slot.constant for slot in rewriter.operands[:2])
    carry(rewriter, never_runs=enters == [0] or (most is not None and most[0] <= 0))


@refiner("torch.shape.calculate", "torch.dtype.calculate")
def calculate(rewriter: OpRewriter) -> None:
    rewriter.inline(0)


@refiner(*spellings("as_strided as_strided_copy as_strided_scatter"), SYMBOL)
def retyped(rewriter: OpRewriter) -> None:
    """By default an op whose rule is given a `Flow` would keep its types."""


@refiner("torch.aten.__and__.Tensor")
def bitwise_and(rewriter: OpRewriter) -> None:
    """IREE lowers this op only under its other name, and Hugging Face's models build their masks with it."""
    rewriter.rename("aten.bitwise_and.Tensor")


def _dropped_if(names: str, holds: Callable[..., bool]) -> None:
    """`holds` takes the value of each operand: a list of one integer, an empty one for None, or None if not known."""

    @refiner(*spellings(names))
    def drop(rewriter: OpRewriter) -> None:
        if holds(*([] if slot.type.text == "!torch.none" else slot.constant for slot in rewriter.operands)):
            rewriter.replace([])


def _within(value: list[int] | None, low: list[int] | None, high: list[int] | None) -> bool:
    return value is not None and low is not None and high is not None and low <= value <= (high or value)


_dropped_if("::runtime.assert _assert_scalar", lambda test, *_: bool(test and test[0]))
_dropped_if("sym_constrain_range", _within)
_dropped_if("sym_constrain_range_for_size", lambda value, low, high: _within(value, [0] if low == [] else low, high))


@refiner(BIND)
def bind(rewriter: OpRewriter) -> None:
    """Symbols that are now constants go into the map, since no size may be left from which to read them."""
    tensor, *symbols = rewriter.operands
    if not tensor.type.dynamic or all(symbol.constant for symbol in symbols):
        rewriter.replace([])
        return
    kept = [symbol for symbol in symbols if not symbol.constant]
    texts = [f"({symbol.constant[0]})" if symbol.constant else f"s{kept.index(symbol)}" for symbol in symbols]
    sizes = re.sub(r"\bs(\d+)\b", lambda found: texts[int(found[1])], rewriter.key.texts[MAP].partition("->")[2])
    rewriter.set(MAP, f"affine_map<()[{', '.join(f's{i}' for i in range(len(kept)))}] ->{sizes}")
    rewriter.operands = [tensor, *kept]
