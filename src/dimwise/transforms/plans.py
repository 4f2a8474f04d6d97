"""Decides what becomes of one op, once for all ops with the same key and the same facts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dimwise.ir.attributes import SymbolRef
from dimwise.ir.dialects import Hook
from dimwise.ir.functions import Function
from dimwise.ir.graph import OpKey, make_op_key
from dimwise.ir.types import Type, element_count
from dimwise.rules.registry import BUILT_IN, Registry
from dimwise.rules.values import AbstractValue
from dimwise.transforms.building import Builder, Slot, Step
from dimwise.transforms.dce import Purity
from dimwise.transforms.retyping import UpperBound, refined_type
from dimwise.transforms.rewriter import OpRewriter, RegionRewriter, find_refiner
from dimwise.transforms.traits import TAKES_ANY_SIZES

# By the name of an attribute that any op may carry: what becomes of it, given the op's new ops and its results.
attribute_refiners = Hook[Callable[[OpRewriter, Sequence[Slot]], None]]("refine")


@dataclass(eq=False, slots=True)
class Typed:
    """A value's type in the new program, and what is known of it. Interned by its planner."""

    type: Type
    known: AbstractValue | None
    has_constants: bool  # whether there is an op that gives a constant of this type


@dataclass(slots=True)
class Plan:
    """`single` is set where the op just becomes one op, with the same results and some of its operands.

    `leading` counts those operands if they are the first ones, in order.
    """

    steps: list[Step]
    results: list[int]
    typed: list[Typed]
    single: Step | None = None
    inlined: int | None = None
    leading: int | None = None

    def __post_init__(self) -> None:
        if self.single is not None and self.single.operands == tuple(range(len(self.single.operands))):
            self.leading = len(self.single.operands)


class Planner:
    """`settle` gives the final form of a value in a frame, and `bound` the greatest value of a size."""

    def __init__(
        self,
        registry: Registry,
        purity: Purity,
        native: str,
        settle: Callable[[AbstractValue], AbstractValue] = lambda value: value,
        bound: UpperBound | None = None,
    ) -> None:
        self.registry, self.purity, self.native, self._settle, self._bound = registry, purity, native, settle, bound
        self.function: Callable[[SymbolRef], Function | None] = lambda symbol: None
        self.plans: dict[tuple[object, ...], Plan | None] = {}
        self._typed: dict[tuple[Type, AbstractValue | None], Typed] = {}
        self._refined: dict[tuple[Type, AbstractValue | None], Typed] = {}

    def typed(self, declared: Type, value: AbstractValue | None) -> Typed:
        found = self._typed.get((declared, value))
        if found is None:
            found = self._typed[declared, value] = Typed(declared, value, self._has_constant(declared, value))
        return found

    def _has_constant(self, declared: Type, value: AbstractValue | None) -> bool:
        elements = value.constant if value else None
        if elements is None or len(elements) != element_count(declared.shape) or not declared.width:
            return False
        return Builder(0, self.native).try_constant(elements, declared) is not None

    def refined(self, declared: Type, value: AbstractValue | None) -> Typed:
        found = self._refined.get((declared, value))
        if found is None:
            settled = value and self._settle(value)
            found = self.typed(refined_type(declared, settled, self._bound, self.native), settled)
            self._refined[declared, value] = found
        return found

    def plan(
        self,
        op_key: OpKey,
        operands: Sequence[Typed],
        results: Sequence[AbstractValue | None],
        regions: list[RegionRewriter],
        analysed: bool,
        adjust: Callable[[OpRewriter], None] | None = None,
    ) -> Plan:
        """`adjust` takes the place of the op's refiner."""
        typed = [self.refined(*pair) for pair in zip(op_key.result_types, results, strict=True)]
        slots = [Slot(i, operand.type, operand.known) for i, operand in enumerate(operands)]
        rewriter = OpRewriter(op_key, slots, [t.known for t in typed], [t.type for t in typed], regions, self.native)
        folded = [
            foldable(t, of) if t.has_constants else None for t, of in zip(typed, op_key.result_types, strict=True)
        ]
        computes = bool(operands or regions or adjust)
        if computes and folded and None not in folded and not regions and self.purity.of_key(op_key):
            rewriter.replace([rewriter.constant(values or [], t.type) for values, t in zip(folded, typed, strict=True)])
        elif adjust is not None:
            adjust(rewriter)
        else:
            self._refine(rewriter, analysed)
        if rewriter.inlined is not None:
            return Plan([], [], typed, inlined=rewriter.inlined)
        kept = rewriter.replacement is None
        final = rewriter.finish()
        if kept and computes and folded.count(None) < len(folded):
            final = [
                slot if v is None else rewriter.constant(v, slot.type) for slot, v in zip(final, folded, strict=True)
            ]
        for refine in filter(None, map(attribute_refiners.find, op_key.table.entries[1] if op_key.attributes else ())):
            refine(rewriter, final)
        positions = [slot.position for slot in final]
        own = list(range(len(operands), len(operands) + len(final)))
        single = len(rewriter.steps) == 1 and positions == own and len(rewriter.steps[0].key.result_types) == len(own)
        single = single and not rewriter.steps[0].reversible
        return Plan(rewriter.steps, positions, typed, rewriter.steps[0] if single else None)

    def retyping(self, op_key: OpKey, operands: Sequence[Typed], result: AbstractValue | None) -> Plan | None:
        """For an analysed op with one result and no region, if it needs nothing but new types, as most do."""
        typed = self.refined(op_key.result_types[0], result)
        if op_key.attributes or typed.has_constants or find_refiner(op_key):
            return None
        if (rule := self.registry.lookup(op_key)) is None or rule.flow is not None:
            return None
        new = make_op_key(op_key.name, [operand.type for operand in operands], (typed.type,), op_key.properties)
        step = Step(new, tuple(range(len(operands))), None)
        return Plan([step], [len(operands)], [typed], step)

    def _refine(self, rewriter: OpRewriter, analysed: bool) -> None:
        rule = self.registry.lookup(rewriter.key)
        rewriter.rule, rewriter.function = rule, self.function
        # An op that takes and gives nothing needs no facts, and may hold a region that allows no casts.
        analysed = analysed or not (rewriter.key.operand_types or rewriter.key.result_types)
        analysed = analysed or rewriter.key in TAKES_ANY_SIZES
        # A user's rule does not say how the op's regions depend on its types.
        analysed = analysed and not (rule and rule.source != BUILT_IN and rewriter.regions)
        refine = find_refiner(rewriter.key) if rule and analysed else None
        if refine is not None:
            refine(rewriter)
        elif rule is None or rule.flow is not None or not analysed:
            rewriter.keep_declared()

    def conversion(self, value: Typed, wanted: Type) -> Plan:
        builder = Builder(1, self.native)
        result = builder.cast(Slot(0, value.type), wanted)
        return Plan(builder.steps, [result.position], [self.typed(wanted, value.known)])

    def constant(self, value: Typed, elements: Sequence[int]) -> Plan:
        builder = Builder(0, self.native)
        result = builder.constant(elements, value.type)
        return Plan(builder.steps, [result.position], [value])


def foldable(value: Typed, declared: Type) -> list[int] | None:
    """The elements, if this is settled shape arithmetic. Tensors of data are left for a compiler to fold."""
    new = value.type
    if not value.has_constants or value.known is None or new.kind not in ("scalar", "tensor") or new.encoding:
        return None
    if len(new.shape or ()) > 1 or (declared.dynamic and new.element != "index"):
        return None
    elements = value.known.constant
    return elements if elements is not None and len(elements) == element_count(new.shape) else None
