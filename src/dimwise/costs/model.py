"""All the costs of one entry function."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.costs.flops import Flops
from dimwise.costs.lifetimes import Lifetimes
from dimwise.costs.peak import peak_bytes
from dimwise.costs.quantities import Quantity, add
from dimwise.costs.sizing import Gap, Sizing
from dimwise.ir.types import Type
from dimwise.results import walk
from dimwise.results.signature import Signature
from dimwise.rules.values import AbstractValue
from dimwise.runtime import room_to_work


class CostModel:
    """The formulas hold on legal inputs. `sizing.gaps` says where they are not exact."""

    def __init__(self, signature: Signature) -> None:
        self.signature, self.sizing = signature, Sizing(signature)
        declared = signature.solution.frame.function.type
        with room_to_work():
            self.lifetimes = Lifetimes(self.sizing)
            self.peak_bytes = peak_bytes(self.lifetimes, signature.solution.store)
            self.flops = Flops(self.sizing).total
        self.argument_bytes = self._bytes(signature.arguments, declared.inputs)
        self.result_bytes = self._bytes(signature.results, declared.results)
        for op in signature.solution.unknown_ops.values():
            self.sizing.note(Gap.OPAQUE, op)
        for frame in walk.frames(signature.solution.frame):
            for op in frame.deeper:
                self.sizing.note(Gap.OPAQUE, op)

    def _bytes(self, values: Sequence[AbstractValue], types: Sequence[Type]) -> Quantity:
        sizes = (self.sizing.bytes_of(*pair) for pair in zip(values, types, strict=True))
        return add(size for size in sizes if size is not None)

    @property
    def totals(self) -> dict[str, Quantity]:
        return {
            "argument_bytes": self.argument_bytes,
            "result_bytes": self.result_bytes,
            "peak_bytes": self.peak_bytes,
            "flops": self.flops,
        }
