"""All the costs of one entry function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from dimwise.costs.deployed import Deployment
from dimwise.costs.devices import Propagation, Resharded, device_counts
from dimwise.costs.flops import Flops
from dimwise.costs.hooks import Role, role_of
from dimwise.costs.lifetimes import Lifetimes, refuse_if_too_large
from dimwise.costs.peak import Peak, peaks
from dimwise.costs.quantities import Quantity, add, greatest, multiply
from dimwise.costs.sizing import Gap, Sizing
from dimwise.ir.types import Type
from dimwise.results import walk
from dimwise.results.signature import Signature
from dimwise.results.solution import Solution
from dimwise.rules.registry import BUILT_IN
from dimwise.rules.values import AbstractValue
from dimwise.runtime import room_to_work


class CostModel:
    """The formulas hold on legal inputs. `sizing.gaps` says where they are not exact, and `unknown_totals` which
    of the `totals` leave out a value, and so are only lower bounds.

    For all devices together, the figures as written count each value and op once, at its whole size. Deployed memory
    counts each device's copy of a value that is replicated.
    """

    def __init__(self, signature: Signature, per_device: bool = False) -> None:
        self.signature, self.sizing, self.per_device = signature, Sizing(signature), per_device
        solution = signature.solution
        function = solution.frame.function
        self._partitions, replicas = device_counts(solution.problem.table, function)
        self.devices = self._partitions * replicas
        self._replicas = 1 if per_device else replicas
        with room_to_work():
            refuse_if_too_large(solution.frame)
            self._piece, self._resharded = solution.frame, Resharded()
            if self._partitions > 1:
                propagation = Propagation(self.sizing, self._partitions)
                self._piece, self._resharded = propagation.frame, propagation.resharded
            frame = self.frame = self._piece if per_device else solution.frame
            self.lifetimes = Lifetimes(self.sizing, frame, self._resharded, whole=not per_device)
            self.flops = multiply(
                [Flops(self.sizing, frame, self._resharded, whole=not per_device).total, self._replicas]
            )
        given = zip(function.body[0].arguments, signature.arguments, strict=True)
        arguments = [frame.values.get(name, value) for name, value in given]
        self.unknown_totals = {"flops"} if _computes_on_unread(solution) else set()
        self.argument_bytes = self._bytes("argument_bytes", arguments, function.interface.inputs)
        self.result_bytes = self._bytes("result_bytes", frame.results, function.interface.results)
        if Gap.UNSIZED in self.sizing.gaps:
            self.unknown_totals |= {"deployed_bytes", "peak_bytes"}
        for op in solution.unknown_ops.values():
            self.sizing.note(Gap.OPAQUE, op)
        for frame in walk.frames(solution.frame):
            for op in frame.deeper:
                if role_of(op) is not Role.KERNEL:
                    self.sizing.note(Gap.OPAQUE, op)

    def _bytes(self, total: str, values: Sequence[AbstractValue], types: Sequence[Type]) -> Quantity:
        sizes = [self.sizing.bytes_of(*pair) for pair in zip(values, types, strict=True)]
        if any(size is None for size in sizes):
            self.unknown_totals.add(total)
        return multiply([add(size for size in sizes if size is not None), self._replicas])

    @cached_property
    def peak_bytes(self) -> Quantity:
        """As written."""
        with room_to_work():
            found = peaks(self.lifetimes, self.signature.solution.store)
        return greatest(multiply([peak.bytes, self._replicas]) for peak in found)

    @cached_property
    def deployment(self) -> Deployment:
        """On one device."""
        with room_to_work():
            return Deployment(self.sizing, self._piece, self._resharded)

    @cached_property
    def deployed_peaks(self) -> list[Peak]:
        with room_to_work():
            found = peaks(self.deployment, self.signature.solution.store)
        return [peak._replace(bytes=self._on_devices(peak.bytes)) for peak in found]

    @cached_property
    def deployed_bytes(self) -> Quantity:
        return greatest(peak.bytes for peak in self.deployed_peaks)

    @cached_property
    def weight_bytes(self) -> Quantity:
        return self._on_devices(self.deployment.weight_bytes)

    def _on_devices(self, quantity: Quantity) -> Quantity:
        return quantity if self.per_device or self.devices == 1 else multiply([quantity, self.devices])

    @property
    def totals(self) -> dict[str, Quantity]:
        return {
            "argument_bytes": self.argument_bytes,
            "result_bytes": self.result_bytes,
            "weight_bytes": self.weight_bytes,
            "deployed_bytes": self.deployed_bytes,
            "peak_bytes": self.peak_bytes,
            "flops": self.flops,
        }


def _computes_on_unread(solution: Solution) -> bool:
    """Our own dialects know what their handles stand for."""
    op_keys = {op.key for frame in walk.frames(solution.frame) for op in frame.function.op.walk()}
    foreign = (key for key in op_keys if (rule := solution.rule(key)) is None or rule.source != BUILT_IN)
    types = (declared for key in foreign for declared in key.operand_types + key.result_types)
    return any(leaf.kind == "opaque" for declared in types for leaf in declared.leaves)
