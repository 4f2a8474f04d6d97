"""A recipe of ops that takes the place of one op. It names no SSA value, so equal ops can share it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dimwise.ir.attributes import join_dictionary
from dimwise.ir.graph import Module, OpKey, Region, make_op_key
from dimwise.ir.types import Type
from dimwise.rules.values import AbstractValue
from dimwise.transforms.keys import literal
from dimwise.transforms.retyping import join


@dataclass(frozen=True, slots=True)
class Slot:
    """A value in a recipe. The op's operands come first, then the results of the steps."""

    position: int
    type: Type
    known: AbstractValue | None = None

    @property
    def constant(self) -> list[int] | None:
        """Its elements, if they are all settled."""
        return None if self.known is None else self.known.constant


class Step(NamedTuple):
    """`regions` are used as they are. None stands for the regions of the op that is being rewritten.

    A `reversible` step is treated as a cast of its first operand: another that leads back gives that operand.
    """

    key: OpKey
    operands: tuple[int, ...]
    regions: Sequence[Region] | None = ()
    reversible: bool = False


def tensor_dialect(module: Module) -> str | None:
    """The HLO dialect that the module speaks, if any. New casts and constants are then written in it."""
    dialects = {op_key.name.partition(".")[0] for op_key in module.op_keys}
    return next((dialect for dialect in ("stablehlo", "mhlo") if dialect in dialects), None)


def _clash(a: Type, b: Type) -> bool:
    if a.shape is None or b.shape is None or not (a.shaped and b.shaped):
        return False
    return len(a.shape) != len(b.shape) or any(
        m != n and None not in (m, n) for m, n in zip(a.shape, b.shape, strict=True)
    )


class Builder:
    def __init__(self, operand_count: int, hlo: str | None) -> None:
        self.hlo = hlo
        self.steps: list[Step] = []
        self._count = operand_count

    def add(self, op_key: OpKey, operands: Sequence[Slot], regions: Sequence[Region] | None = ()) -> list[Slot]:
        self.steps.append(Step(op_key, tuple(slot.position for slot in operands), regions))
        start, self._count = self._count, self._count + len(op_key.result_types)
        return [Slot(start + i, declared) for i, declared in enumerate(op_key.result_types)]

    def emit(
        self,
        name: str,
        operands: Sequence[Slot],
        result_types: Sequence[Type],
        properties: Mapping[str, str] | None = None,
        regions: Sequence[Region] = (),
    ) -> list[Slot]:
        """Adds an op. Values inside `regions` need names that no function uses, such as `%pad.0`."""
        op_key = make_op_key(name, [slot.type for slot in operands], result_types, join_dictionary(properties or {}))
        return self.add(op_key, operands, regions)

    def mark_reversible(self) -> None:
        """Says so of the last step."""
        self.steps[-1] = self.steps[-1]._replace(reversible=True)

    def cast(self, slot: Slot, wanted: Type) -> Slot:
        """The value with a compatible type. Adds nothing if it has that type."""
        if slot.type is wanted:
            return slot
        if _clash(slot.type, wanted):
            # Only code that never runs asks for this, but it must still verify.
            slot = self.cast(slot, join(slot.type, wanted))
        if wanted.kind == "tuple":
            hlo, parts = self.hlo or "stablehlo", []
            for i, (member, target) in enumerate(zip(slot.type.parts, wanted.parts, strict=True)):
                (part,) = self.emit(f"{hlo}.get_tuple_element", [slot], [member], {"index": f"{i} : i32"})
                parts.append(self.cast(part, target))
            (result,) = self.emit(f"{hlo}.tuple", parts, [wanted])
        elif wanted.parts:  # StableHLO has no cast for a future
            (result,) = self.emit("builtin.unrealized_conversion_cast", [slot], [wanted])
        elif self.is_hlo(wanted) and self.is_hlo(slot.type):
            (result,) = self.emit(f"{self.hlo}.convert", [slot], [wanted])
        else:
            (result,) = self.emit(f"{wanted.kind}.cast", [slot], [wanted])
        return Slot(result.position, wanted, slot.known)

    def constant(self, values: Sequence[int], declared: Type) -> Slot:
        """An integer scalar or static tensor."""
        name = f"{self.hlo}.constant" if self.is_hlo(declared) else "arith.constant"
        return self.emit(name, [], [declared], {"value": literal(values, declared)})[0]

    def is_hlo(self, declared: Type) -> bool:
        plain = declared.element != "index" and not declared.element.startswith("!")
        sized = declared.width in (0, 1, 2, 4, 8, 16, 32, 64)
        return self.hlo is not None and declared.kind == "tensor" and declared.shape is not None and plain and sized
