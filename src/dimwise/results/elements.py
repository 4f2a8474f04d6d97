"""The elements that checks and lookups are about, where no formula gives them: those of arguments and of weights."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain

from dimwise.algebra import Contradiction, Expr, Prover, Symbol, SymbolKind, TooLarge, all_of, lift
from dimwise.algebra.search import follows
from dimwise.ir.dense import Dense
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.results import provenance
from dimwise.results.provenance import ValueRef
from dimwise.results.records import Frame, Unknown
from dimwise.rules.arithmetic.lookups import LookupRule
from dimwise.rules.arithmetic.positions import Budget, NotCounted, Point, Tracer, is_wide
from dimwise.rules.op import RankUnknown
from dimwise.rules.values import value_range

_MAX_TRACED = 200  # ops looked at for one element


def if_filled(element: Symbol, filler: int) -> Expr | None:
    """Its value if each integer in the arguments' tensors and the weights is `filler`. None if that is not known."""
    if not isinstance(element.source, Unknown):
        return None
    if element.source.op is None:
        return lift(filler)
    if (found := _holder(element)) is None or found.definition.type.shape != ():
        return None
    return _FilledTracer(found.frame, lift(filler)).find(found.name, found.definition.type, ())


def is_of_weights_alone(element: Symbol) -> bool:
    """Whether it is computed from weights in the same way for every input, as a batch norm's divisor is."""
    pending = list(filter(None, [_holder(element)]))
    seen, weighted = set(pending), False
    while pending:
        value = pending.pop()
        varies = value.definition.type.dynamic or _is_argument(value)
        if varies or len(seen) > _MAX_TRACED:
            return False
        weighted |= _is_weight(value.definition.op)
        pending += (earlier := set(provenance.sources(value)) - seen)
        seen |= earlier
    return weighted


def lookups_stay_inside(store: Prover, frame: Frame, op: Operation, rule: LookupRule, filler: int) -> bool:
    """Whether each position that the op looks up is proved to lie in its table, if tensors are filled as above."""
    tracer = _PositionTracer(frame, lift(filler))
    try:
        for lookup in rule.lookups(tracer.view(op)):
            user, place = (op, lookup.operand)
            if lookup.item is not None:
                user, place = tracer.list_maker(op, lookup.operand), lookup.item
            positions = tracer.view(user).operands[place]
            point = _anywhere(positions.rank)
            if lookup.column is not None:
                point[lookup.column[0]] = lift(lookup.column[1])
            start = tracer.element(user.operands[place], user.key.operand_types[place], point)
            # A negative constant counts from the end, or else the op's rule has refused it.
            least = -lookup.rows if start.value is not None else 0
            exists = all_of(index < size for index, size in zip(point, positions, strict=True))
            with suppress(Contradiction), store.supposing(exists):
                if not follows(store, (start >= least) & (start + lookup.width <= lookup.rows)):
                    return False
    except (NotCounted, RankUnknown, TooLarge):
        return False
    return True


def _anywhere(rank: int) -> list[Expr]:
    return [Symbol("index", SymbolKind.DATA, low=0).expr for _ in range(rank)]


def _literal(op: Operation) -> Dense | None:
    attributes = () if op.operands or op.regions else map(op.key.get, op.key.texts)
    return next((attribute for attribute in attributes if isinstance(attribute, Dense)), None)


def _is_weight(op: Operation) -> bool:
    return _literal(op) is not None and any(text.startswith("dense_resource<") for text in op.key.texts.values())


def _holder(element: Symbol) -> ValueRef | None:
    """The result of an op, or the argument of one of its regions, that the symbol was made for."""
    source = element.source
    if not isinstance(source, Unknown) or source.op is None or source.frame is None:
        return None
    for name in chain(source.op.results, *(block.arguments for region in source.op.regions for block in region)):
        known = source.frame.values.get(name)
        if known is not None and any(other.atom is element for other in known.contents or ()):
            return ValueRef(source.frame, name)
    return None


class _FilledTracer(Tracer):
    def __init__(self, frame: Frame, filler: Expr) -> None:
        makers = frame.function.makers
        super().__init__(lambda name: (frame.values.get(name), makers.get(name)), _fit, Budget(_MAX_TRACED))
        self._frame, self._filler = frame, filler

    def computed(self, name: str, declared: Type, point: Point) -> Expr:
        if name not in self._frame.function.definitions:
            raise NotCounted
        value = ValueRef(self._frame, name)
        op, block, position, _ = value.definition
        if _is_weight(op) or _is_argument(value):
            return self._filler
        if block is None:
            if declared.shape and (literal := _literal(op)) is not None:
                with suppress(LookupError, ValueError):
                    values = literal.elements() if literal.splat is None else [literal.splat]
                    low, high = int(min(values)), int(max(values))
                    return lift(low) if low == high else Symbol("element", SymbolKind.DATA, (), low, high).expr
            return super().computed(name, declared, point)
        # In a body on scalars, as of linalg.generic, it is some element of an input. An output may have been written.
        is_input = len(block.arguments) == len(op.operands) and position < len(op.operands) - len(op.results)
        whole = op.key.operand_types[position] if is_input and op.results else None
        if whole is None or whole.kind != "tensor" or whole.shape is None or declared.shaped:
            raise NotCounted
        return self.element(op.operands[position], whole, _anywhere(len(whole.shape)))


class _PositionTracer(_FilledTracer):
    """An integer that cannot be traced, such as a rounded float, is any. A clamp may yet keep it inside the table."""

    def element(self, name: str, declared: Type, point: Point) -> Expr:
        try:
            return super().element(name, declared, point)
        except NotCounted:
            if not is_wide(declared):
                raise
            return Symbol("element", SymbolKind.DATA).expr


def _is_argument(value: ValueRef) -> bool:
    """One of the entry function, or the whole tensor in one whose type says nothing of it, such as a buffer view."""
    op, block, _, declared = value.definition
    wrapper = op.key.operand_types[0] if block is None and op.operands and declared.shape else None
    if (
        wrapper is not None
        and wrapper.shape is None
        and "<" not in wrapper.text
        and wrapper.dialect != declared.dialect
    ):
        value = ValueRef(value.frame, op.operands[0])
    return value.is_parameter and value.frame.caller is None


def _fit(value: Expr, declared: Type) -> Expr | None:
    low, high = value_range(declared)
    return value if low <= value.offset <= high else None
