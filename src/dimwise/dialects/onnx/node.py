"""One view of the three ways in which an ONNX node is written.

    "onnx.Conv"(%x, %w, %none) {group = 1}                             by the ONNX host, and by onnx-mlir
    torch.operator "onnx.Conv"(%x, %w, %none) {torch.onnx.group = 1}   by iree-import-onnx

An input or output that is left out is a value of type `none`, or is missing at the end of the list.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from dimwise.algebra import Cond, Expr, all_of, lift, truncdiv
from dimwise.rules.facts import Facts, Shape, Size
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import rule

MICROSOFT = "com.microsoft"
OLDEST_OPSET, NEWEST_OPSET = 7, 29

_TORCH_PREFIX = "torch.onnx."
_OPSET_ATTRIBUTES = ("onnx.opset", "torch.onnx_meta.opset_version")
_NONE = ("none", "!torch.none")
# Before opset 7 these broadcast in another way, or take their operands as attributes.
_REDEFINED = "Add Sub Mul Div Pow And Or Xor Equal Greater Less Gemm PRelu Upsample GRU LSTM RNN Tile Pad Split Concat"
# onnx-mlir's names for older versions of an op, and for special cases.
_ONNX_MLIR = {
    "BatchNormalization": "BatchNormalizationInferenceMode BatchNormalizationV9",
    "Clip": "ClipV6 ClipV11 ClipV12",
    "DFT": "DFTV17",
    "GridSample": "GridSampleV16",
    "GroupNormalization": "GroupNormalizationV18",
    "MaxPool": "MaxPoolSingleOut",
    "Pad": "PadV2 PadV11 PadV13 PadV18",
    "RMSNormalization": "RMSLayerNormalization",
    "ReduceSum": "ReduceSumV11",
    "Resize": "ResizeV10 ResizeV11 ResizeV13 ResizeV18",
    "Softmax": "SoftmaxV11",
    "Split": "SplitV11 SplitV13",
    "Squeeze": "SqueezeV11",
    "Unsqueeze": "UnsqueezeV11",
    "Upsample": "UpsampleV7",
    **{f"Reduce{kind}": f"Reduce{kind}V13 Reduce{kind}V18" for kind in ("Max", "Min")},
    **{
        f"Reduce{kind}": f"Reduce{kind}V13" for kind in ("L1", "L2", "LogSum", "LogSumExp", "Mean", "Prod", "SumSquare")
    },
}


def spellings(op_types: str, domain: str = "onnx") -> list[str]:
    """The keys under which hooks find these ops. iree-import-onnx writes `onnx.` whatever the domain is."""
    names = op_types.split()
    variants = [variant for name in names for variant in _ONNX_MLIR.get(name, "").split() if domain == "onnx"]
    return [*(f"{domain}.{name}" for name in names + variants), *(f"@onnx.{name}" for name in names)]


def is_given(value: Value) -> bool:
    return value.type is None or value.type.text not in _NONE


class Node(Op):
    """An op, with ONNX's conventions for attributes and optional values."""

    def __init__(self, op: Op) -> None:
        super().__init__(op.key, op.operands, op.results, op.regions)
        self.in_torch = op.name == "torch.operator"
        self._prefix = _TORCH_PREFIX if self.in_torch else ""

    @property
    def op_type(self) -> str:
        return str(self.key.get("name") if self.in_torch else self.name).rpartition(".")[2]

    def has(self, name: str) -> bool:
        return self._prefix + name in self.key.texts

    def attr(self, name: str, default: Any = ...) -> Any:
        if self.has(name):
            return self.key.get(self._prefix + name)
        if default is ...:
            raise LookupError(f"it has no attribute {name!r}")
        return default

    def int(self, name: str, default: Any = ...) -> builtins.int:
        return super().int(name, default)

    def ints(self, name: str, default: Any = ...) -> list[builtins.int]:
        return super().ints(name, default)

    def input(self, position: builtins.int) -> Value | None:
        """None if it is left out."""
        return self.operands[position] if position < len(self.operands) and is_given(self.operands[position]) else None

    def inputs(self, *positions: builtins.int) -> list[Value]:
        """Those that are not left out."""
        return [value for value in map(self.input, positions) if value is not None]

    def give(self, facts: Facts, *shapes: Shape) -> None:
        """The shapes of the outputs, of which the node may leave out some."""
        for result, shape in zip(self.results, shapes, strict=False):
            if is_given(result):
                facts.equal(result, shape, "an output must fit its declared type")

    def integers(self, facts: Facts, name: str, position: builtins.int) -> Sequence[Expr] | None:
        """A list that is an attribute in older opsets and an input in newer ones. None if it is left out."""
        if self.has(name):
            return [*map(lift, self.ints(name))]
        value = self.input(position)
        return None if value is None else facts.elements(value)

    def axis(self, facts: Facts, rank: builtins.int, default: Any = ..., name: str = "axis") -> builtins.int:
        return axis_in(facts, self.int(name, default), rank)


NodeRule = Callable[[Node, Facts], None]


def onnx_rule(op_types: str, domain: str = "onnx") -> Callable[[NodeRule], NodeRule]:
    def register(shapes: NodeRule) -> NodeRule:
        def on_op(op: Op, facts: Facts) -> None:
            node = Node(op)
            if redefined and node.op_type in redefined and opset(facts) < OLDEST_OPSET:
                facts.no_rule(f"onnx.{node.op_type} before opset {OLDEST_OPSET}")
            else:
                shapes(node, facts)

        redefined = set(op_types.split()).intersection(_REDEFINED.split())
        rule(*spellings(op_types, domain))(on_op)
        return shapes

    return register


def opset(facts: Facts) -> int:
    """The version of the default domain. onnx-mlir does not record it, and puts older versions in its ops' names."""
    functions = facts.context.program.functions.values()
    versions = (function.op.key.get(name) for function in functions for name in _OPSET_ATTRIBUTES)
    return next((version for version in versions if isinstance(version, int)), NEWEST_OPSET)


def axis_in(facts: Facts, axis: int, rank: int) -> int:
    """The axis, with a negative one counted from the end."""
    if not -rank <= axis < rank:
        facts.fail(f"there is no axis {axis} at rank {rank}")
    return axis % rank


def settled(facts: Facts, formulas: Iterable[Expr]) -> list[int]:
    """Their values. The rule waits until all are known."""
    values = [facts.constant(formula) for formula in formulas]
    if None in values:
        raise RankUnknown
    return [value or 0 for value in values]


def axes_in(facts: Facts, axes: Iterable[Expr], rank: int) -> list[int]:
    return [axis_in(facts, axis, rank) for axis in settled(facts, axes)]


def distinct_axes(facts: Facts, axes: Iterable[Expr], rank: int) -> list[int]:
    found = axes_in(facts, axes, rank)
    if len(set(found)) < len(found):
        facts.fail("an axis cannot be listed twice")
    return found


def ratios(value: Value) -> list[tuple[Expr, int]] | None:
    """The elements of a tensor of any type, as numerators and denominators. None unless they are known exactly."""
    if value.fractions is None:
        return None if value.contents is None else [(element, 1) for element in value.contents]
    found = [(above, below.value or 0) for above, below in zip(*value.fractions, strict=True)]
    return found if all(below > 0 and below.bit_count() == 1 for _, below in found) else None


def numbers(value: Value) -> list[Fraction] | None:
    """The same, if they are constants."""
    found = ratios(value)
    if found is None or any(above.value is None for above, _ in found):
        return None
    return [Fraction(above.value or 0, below) for above, below in found]


def whole(facts: Facts, value: Value) -> Expr:
    """The one element of a tensor of any type, as an integer."""
    if value.fractions and (found := ratios(value)) and len(found) == 1:
        return truncdiv(found[0][0], lift(found[0][1]))
    return facts.scalar(value)


def replaced(shape: Iterable[Expr], changes: dict[int, Expr]) -> list[Expr]:
    return [changes.get(axis, size) for axis, size in enumerate(shape)]


def has_elements(shape: Iterable[Expr]) -> Cond:
    return all_of(size >= 1 for size in shape)


def alike(first: Iterable[Expr], second: Iterable[Size]) -> Cond:
    return all_of(a == b for a, b in zip(first, second, strict=True))


def is_tested(node: Node, facts: Facts, fitting: Cond, value: Value) -> bool:
    """Whether to require `fitting`, which onnxruntime does not test where the value is empty."""
    return facts.presumes(fitting | has_elements(value), f"the inputs of {node.op_type} fit even where they are empty")


def divided(facts: Facts, size: Expr, parts: Expr | int, reason: str) -> Expr:
    """The size of each of so many equal parts."""
    facts.require(lift(parts) >= 1, reason)
    if lift(parts).value == 0:
        facts.fail(reason)
    facts.require(size % parts == 0, reason)
    return size // parts
