"""Calls of ATen's ops, as eager PyTorch runs them and as the torch dialect spells them."""

from __future__ import annotations

import struct
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from iree.compiler import ir

Shape = tuple[int, ...]
REFUSALS = RuntimeError, IndexError, ValueError, AssertionError, TypeError, ZeroDivisionError
ELEMENTS = {
    **{torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64", torch.bool: "i1"},
    **{torch.uint8: "ui8", torch.int8: "si8", torch.int16: "si16", torch.int32: "si32", torch.int64: "si64"},
    **{torch.complex64: "complex<f32>", torch.complex128: "complex<f64>"},
}
_DTYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
_ENUMS: dict[object, int] = {
    **{getattr(torch, name): code for code, name in enumerate(_DTYPES.split())},
    **{torch.bfloat16: 15, torch.strided: 0, torch.contiguous_format: 0, torch.preserve_format: 1},
    **{torch.channels_last: 2, torch.channels_last_3d: 3},
}
_ITEMS = {"Tensor": "vtensor", "Optional[Tensor]": "optional<vtensor>", "float": "float", "bool": "bool"}


class Spec(NamedTuple):
    """A tensor argument."""

    shape: Shape
    dtype: torch.dtype = torch.float32

    def tensor(self) -> torch.Tensor:
        """Integers are 0, which is an index into whatever is not empty. Floats are probabilities."""
        plain = not (self.dtype.is_floating_point or self.dtype.is_complex)
        return torch.full(self.shape, self.dtype == torch.bool if plain else 0.5, dtype=self.dtype)


class Name(NamedTuple):
    """A value in the text."""

    name: str
    type: str


def op_named(name: str) -> Any:
    """`view` or `add.Tensor` of ATen, or `prims::sum`."""
    namespace, _, rest = name.rpartition("::")
    base, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace or "aten"), base), overload or "default")


def dialect_name(op: Any) -> str:
    return "torch." + str(op.name()).replace("::", ".")


def call(op: Any, arguments: Sequence[Any]) -> Any:
    """`arguments` follow the schema, and may leave out the last ones."""
    if op is torch.ops.aten.remainder.int:
        return arguments[0] % arguments[1]  # PyTorch's would crash on 0.
    pairs = list(zip(op._schema.arguments, arguments, strict=False))
    # oneDNN takes a few calls that PyTorch's own kernels refuse, and hangs on others.
    with warnings.catch_warnings(), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
        warnings.simplefilter("ignore")
        return op(*(a for p, a in pairs if not p.kwarg_only), **{p.name: a for p, a in pairs if p.kwarg_only})


def flat(results: Any) -> list[Any]:
    return [item for part in results for item in flat(part)] if isinstance(results, list | tuple) else [results]


def type_of(value: Any) -> str:
    """That of a tensor has no sizes but `?`."""
    if isinstance(value, torch.Tensor | Spec):
        return f"!torch.vtensor<[{','.join('?' * len(value.shape))}],{ELEMENTS[value.dtype]}>"
    return "!torch.none" if value is None else f"!torch.{type(value).__name__}"


@cache
def _context() -> Any:
    context = ir.Context()
    ir.Type.parse("!torch.int", context)  # This loads the dialect.
    return context


class Writer:
    """Writes one function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.arguments: list[Name] = []
        self._count = 0

    def fresh(self, declared: str) -> Name:
        self._count += 1
        return Name(f"%v{self._count}", declared)

    def argument(self, declared: str) -> Name:
        self.arguments.append(self.fresh(declared))
        return self.arguments[-1]

    def op(self, name: str, operands: Sequence[Name], types: Sequence[str], attributes: str = "") -> list[Name]:
        results = list(map(self.fresh, types))
        if not _context().is_registered_operation(name):
            name, attributes = "torch.operator", f'name = "{name}"'
        self.lines.append(
            f'{names(results)}{" = " * bool(results)}"{name}"({names(operands)}) {{{attributes}}} '
            f": ({types_of(operands)}) -> ({types_of(results)})"
        )
        return results

    def operand(self, value: Any, expected: str = "") -> Name:
        """A `Spec` becomes an argument. `expected` is the type in the op's schema."""
        if isinstance(value, Name):
            return value
        if isinstance(value, Spec):
            return self.argument(type_of(value))
        if isinstance(value, list):
            item = expected.removeprefix("Optional[").removeprefix("List[")
            item = next((spelt for start, spelt in _ITEMS.items() if item.startswith(start)), "int")
            items = [self.operand(element, item) for element in value]
            return self.op("torch.prim.ListConstruct", items, [f"!torch.list<{item}>"])[0]
        if expected == "Tensor":
            return self.op("torch.prim.NumToTensor.Scalar", [self.operand(value)], [type_of(torch.tensor(value))])[0]
        if isinstance(value, torch.device):
            return self.op("torch.constant.device", [], ["!torch.Device"], 'value = "cpu"')[0]
        value = _ENUMS[value] if isinstance(value, torch.dtype | torch.layout | torch.memory_format) else value
        if isinstance(value, int) and expected in ("float", "Optional[float]"):
            value = float(value)
        elif isinstance(value, bool) and "bool" not in (expected or "bool"):
            value = int(value)
        if isinstance(value, float):
            text = f"0x{struct.pack('>d', value).hex()} : f64"
        else:
            text = f'"{value}"' if isinstance(value, str) else str(value).lower()
        attribute = "" if value is None else f"value = {text}"
        return self.op(type_of(value).replace("!torch", "torch.constant"), [], [type_of(value)], attribute)[0]

    def call(self, op: Any, arguments: Sequence[Any], results: Any) -> list[Name]:
        """`results` are those of one eager call, and give the ranks and the types. A list of them is unpacked."""
        parameters = op._schema.arguments
        given = [*arguments, *(parameter.default_value for parameter in parameters[len(arguments) :])]
        operands = [self.operand(value, str(p.type)) for p, value in zip(parameters, given, strict=True)]
        types = list(map(type_of, flat(results))) if op._schema.returns else []
        if [str(result.type) for result in op._schema.returns] == ["List[Tensor]"]:
            listed = self.op(dialect_name(op), operands, ["!torch.list<vtensor>"])
            return self.op("torch.prim.ListUnpack", listed, types)
        return self.op(dialect_name(op), operands, types)

    def function(self, name: str, results: Sequence[Name]) -> str:
        arguments = ", ".join(f"{argument.name}: {argument.type}" for argument in self.arguments)
        end = f'"func.return"({names(results)}) : ({types_of(results)}) -> ()'
        return "\n".join([f"func.func @{name}({arguments}) -> ({types_of(results)}) {{", *self.lines, end, "}\n"])


def names(values: Sequence[Name]) -> str:
    return ", ".join(value.name for value in values)


def types_of(values: Sequence[Name]) -> str:
    return ", ".join(value.type for value in values)
