"""The bytes of values, and what had to be bounded or left out to get them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache

from dimwise.algebra import ZERO, Cond, Expr, Symbol, TooLarge, ceildiv, map_exprs, maximum
from dimwise.costs.quantities import Quantity, add, multiply
from dimwise.ir.graph import Operation
from dimwise.ir.types import STORAGE, Type, element_count, parse_type
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.results.signature import Signature
from dimwise.results.upper_bounds import UpperBounds
from dimwise.rules.op import Op, Value
from dimwise.rules.values import AbstractValue

_NUMBER = re.compile(r"(?:[su]?i|u|b?f)(\d{1,8})(?:E\dM\d\w*)?")
_QUANTIZED = re.compile(r"!quant\.(?:uniform|any)<\s*(\w+)")


class Gap(Enum):
    """Ways in which a cost is not exact."""

    BOUNDED = "sizes that data or a loop's iteration decides are counted at their upper bound"
    UNBOUNDED = "sizes that data decides have no known bound, so they stay in the formulas as symbols"
    UNSIZED = "values of unknown rank, or of a type of unknown size, are not counted"
    ITERATIONS = "the number of iterations of a loop is not known, so the FLOPs in it are counted once"
    ITERATIONS_BOUNDED = "data decides the number of iterations of a loop, so it is counted at its upper bound"
    BRANCH = "data picks a branch, so FLOPs are those of the costliest"
    BLOCKS = "a region has several blocks, and the FLOPs of each are counted once"
    OPAQUE = "what happens inside an op without a rule, or a call that is not followed, is not counted"
    UNCOUNTED = "the FLOPs of library calls, transforms, factorisations and scalar loops are not counted"
    PROPAGATED = (
        "a value without a sharding is cut only as follows from its op's operands, and is otherwise counted whole, so"
        " what a device needs is an upper bound"
    )


@lru_cache(maxsize=256)
def element_bits(element: str) -> int | None:
    """As stored: 2 and 4 bits are packed, and other widths are rounded up to a power of two, at least a byte."""
    if element in ("index", "tf32"):
        return 64 if element == "index" else 32
    if element.startswith("complex<"):
        return 2 * (element_bits(element[8:-1]) or 0) or None
    if element.startswith("vector<"):
        vector = parse_type(element)
        bits = (element_count(vector.shape) or 0) * (element_bits(vector.element) or 0) if vector.shaped else 0
        return -(-bits // 8) * 8 or None  # Each vector starts at a byte.
    number = _NUMBER.fullmatch(stored[1] if (stored := _QUANTIZED.match(element)) else element)
    if number is None:
        return None
    bits = int(number[1])
    return bits if bits in (2, 4) else max(8, 1 << (bits - 1).bit_length())


class Sizing:
    """`gaps` holds the first op at which each kind was met."""

    def __init__(self, signature: Signature) -> None:
        self.signature, self.upper_bounds = signature, UpperBounds(signature)
        self.gaps: dict[Gap, Operation | None] = {}
        self._bytes: dict[tuple[AbstractValue, Type, bool], Quantity | None] = {}
        for frame in walk.frames(signature.solution.frame, deeper=True):
            for symbol, bound in frame.most_iterations.items():
                self.upper_bounds.at_most(symbol, signature.formula(bound))
            for runs in frame.runs.values():
                for index, count in zip(runs.indices, runs.counts, strict=True):
                    if isinstance(index.atom, Symbol):
                        self.upper_bounds.count_to(index.atom, signature.formula(count))

    def note(self, gap: Gap, op: Operation | None) -> None:
        self.gaps.setdefault(gap, op)

    def view(self, frame: Frame, op: Operation, taken: Mapping[int, AbstractValue] | None = None) -> Op | None:
        """The op with the final shapes of its values. None if it never runs. `taken` replaces some operands."""
        values: list[Value] = []
        for name, declared in zip([*op.operands, *op.results], op.key.operand_types + op.key.result_types, strict=True):
            if (value := walk.value_of(frame, name, declared)) is None:
                return None
            values.append(Value(declared, self.signature.settle((taken or {}).get(len(values), value))))
        return Op(op.key, values[: len(op.operands)], values[len(op.operands) :], op.regions)

    def condition(self, condition: Cond) -> Cond:
        return map_exprs(self.signature.solution.store.simplify_cond(condition), self.signature.formula)

    def bounded(self, formula: Expr, op: Operation | None) -> Expr:
        bound = self.upper_bounds.above(formula)
        if bound is not formula:
            self.note(Gap.UNBOUNDED if bound is None else Gap.BOUNDED, op)
        return formula if bound is None else bound

    def not_negative(self, formula: Expr) -> Expr:
        """In code that may not run, a size can be negative on legal inputs: those that never get there."""
        try:
            return formula if self.signature.solution.store.decide(formula >= 0) else maximum(formula, 0)
        except TooLarge:
            return formula

    def bytes_of(
        self, value: AbstractValue, declared: Type, op: Operation | None = None, sure: bool = True
    ) -> Quantity | None:
        """None where the rank or the element's size is not known. A value that has no shape takes no memory.

        `sure` says that the value exists on every run.
        """
        key = value, declared, sure
        if key not in self._bytes:
            self._bytes[key] = self._measure(self.signature.settle(value), declared, op, sure)
        return self._bytes[key]

    def _measure(self, value: AbstractValue, declared: Type, op: Operation | None, sure: bool) -> Quantity | None:
        has_own_bytes = declared.shaped or declared.model is STORAGE
        if not has_own_bytes and (value.items is not None or not (declared.item and declared.item.shaped)):
            members = [*zip(declared.parts, value.parts, strict=False), *(value.items or ())]
            parts = [self.bytes_of(member, of, op, sure) for of, member in members]
            known = [part for part in parts if part is not None]
            return add(known) if len(known) == len(parts) else None
        bits = element_bits(declared.element)
        if value.dims is None or bits is None:
            self.note(Gap.UNSIZED, op)
            return None
        sizes = [self.bounded(size, op) for size in value.dims]
        count = multiply(sizes if sure else map(self.not_negative, sizes))
        if bits >= 8 or count is ZERO:
            return multiply([count, bits // 8])
        try:
            return ceildiv(count, 8 // bits) if isinstance(count, Expr) else count
        except TooLarge:
            return count
