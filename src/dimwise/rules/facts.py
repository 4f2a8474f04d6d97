"""The means by which a rule states facts, and asks what is known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import inf
from typing import NamedTuple, NoReturn, Protocol

from dimwise.algebra import (
    FALSE,
    ONE,
    TRUE,
    Cond,
    Expr,
    Store,
    Symbol,
    broadcast,
    broadcastable,
    choice,
    lift,
    lift_cond,
    substitute,
)
from dimwise.algebra.atoms import Broadcast, Choice
from dimwise.algebra.collapse import collapse
from dimwise.ir.functions import SymbolTable
from dimwise.ir.types import MAX_RANK, Type, parse_type
from dimwise.rules.bounded import bounded
from dimwise.rules.demands import Demands
from dimwise.rules.op import RankUnknown, Remainder, Value, hole
from dimwise.rules.values import MAX_CONTENTS, AbstractValue, UnknownRank, value_range

Size = Expr | int
Shape = Value | Sequence[Size]

STRICT_BROADCAST = "the sizes must be equal, as the program assumes that a dynamic size is never broadcast"
MAX_BROADCAST = 32  # Each further size is compared with all before it, which would take quadratic time.
MANY_BROADCASTS = f"it is the broadcast of more than {MAX_BROADCAST} different sizes"
USE_FORMULAS = "use dimwise.maximum, dimwise.minimum and dimwise.choice in place of Python's max, min and if"
DIVIDED_BY_ZERO = "it comes of a division by zero"  # why a size is unknown, where no data decides it either


class Kind(Enum):
    PRECONDITION = "need"  # The op is undefined without it. Nothing tests it when the program runs.
    CHECK = "check"  # The program tests it, and stops if it is false.
    CONSTRAINT = "constraint"  # A check that proves nothing for later code, except through its witness.
    GIVEN = "given"  # It holds by construction: an assumption, a type, the meaning of a new symbol.


class Statement(NamedTuple):
    kind: Kind
    condition: Cond
    reason: str
    sides: tuple[Expr, Expr] | None = None


@dataclass(frozen=True)
class Options:
    strict: bool = False
    strict_scalars: bool = False
    audited: bool = False  # The question is whether inputs surely run, so `Facts.may_need` counts.
    exhaustive: bool = False  # The formulas must cover every input, however long they get: see `Facts.presumes`.


class Context(Protocol):
    """What the engine lends to one run of a rule."""

    store: Store
    options: Options
    program: SymbolTable
    wraps: dict[Symbol, tuple[Expr, int]]  # for a symbol, a formula that it agrees with in so many low bits

    @property
    def assumes_preconditions(self) -> bool: ...

    @property
    def indices(self) -> Sequence[Expr]: ...

    def fresh(self, slot: object, why: str, low: float, high: float) -> Expr: ...

    def fresh_rank(self, slot: object, why: str) -> UnknownRank: ...

    def learn_rank(self, unranked: UnknownRank, rank: int) -> tuple[Expr, ...]: ...

    def name_size(self, name: str, size: Expr) -> None: ...

    def wrapped(self, value: int, width: int) -> None: ...

    def assume_no_overflow(self, value: Expr, within: tuple[int, int]) -> None: ...


class Facts:
    """Collects what one rule says of one op. Every statement must hold on each run in which the op completes."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.options = context.options
        self.statements: list[Statement] = []
        self.bound: dict[Symbol, Expr] = {}
        self.stuck = False
        self.undecided = False  # The rule stopped at Python's truth value of a formula.
        self.unknown_op: str | None = None
        self.presumed: str | None = None
        self.unportable: str | None = None  # why some implementation is sure to refuse the op, though it has a meaning
        self.unknowns = 0
        self.strict_broadcasts = False  # A rule sets this where only a size that is known to be 1 may be stretched.

    # Stating

    def equal(self, left: Size | Shape, right: Size | Shape, reason: str = "") -> None:
        """Two sizes, or two shapes, are equal. A value stands for its shape. This is how results get theirs."""
        if isinstance(left, (Expr, int)) or isinstance(right, (Expr, int)):  # A tuple is faster than a union.
            if not isinstance(left, (Expr, int)) or not isinstance(right, (Expr, int)):
                raise TypeError("a size cannot equal a shape")
            return self._equal_sizes(left, right, reason)
        ours, theirs = left.dims if isinstance(left, Value) else left, right.dims if isinstance(right, Value) else right
        if type(ours) is not tuple or type(theirs) is not tuple:
            if (ranked := self._with_ranks(left, right)) is None:
                return None
            ours, theirs = ranked
        if len(ours) != len(theirs):
            self.fail(f"{reason or 'the shapes must match'}, but the ranks are {len(ours)} and {len(theirs)}")
        for a, b in zip(ours, theirs, strict=True):
            if a is not b:
                self._equal_sizes(a, b, reason)
        return None

    def _with_ranks(self, left: Shape, right: Shape) -> tuple[Sequence[Size], Sequence[Size]] | None:
        """The sizes of two equal shapes, of which one may get its rank from the other. None if neither has one."""
        for rest, other in ((left, right), (right, left)):
            if isinstance(rest, Remainder) and not rest.value.ranked:
                self.rank(rest.value, len(tuple(other)) + len(set(rest.axes)))
        if isinstance(left, Value) and not left.ranked:
            left, right = right, left
        if isinstance(right, Value) and not right.ranked:
            if isinstance(left, Value) and not left.ranked:
                self._equal_unranked(left, right)
                return None
            self.rank(right, left.rank if isinstance(left, Value) else len(left))
        return tuple(left), tuple(right)

    def _equal_sizes(self, left: Size, right: Size, reason: str) -> None:
        a, b = self.resolve(left), self.resolve(right)
        if a is b:
            return
        for open_, value in ((a, b), (b, a)):
            if isinstance(symbol := open_.atom, Symbol) and symbol.source is hole and symbol not in value.symbols:
                self.bound[symbol] = value
                return
        self.statements.append(Statement(Kind.PRECONDITION, a == b, reason or "the sizes must match", (a, b)))
        for stated, value in ((left, b), (right, a)):
            if isinstance(symbol := lift(stated).atom, Symbol) and symbol.source is hole and value.value is not None:
                self.bound[symbol] = value

    def _equal_unranked(self, left: Value, right: Value) -> None:
        for result, other in ((left, right), (right, left)):
            if result.unranked is None:
                result.unranked = other.unranked
        self.stuck |= left.unranked is None or left.unranked is not right.unranked

    def rank(self, value: Value, rank: int, reason: str = "") -> None:
        """The value has this rank."""
        if value.dims is not None:
            if len(value.dims) != rank:
                self.fail(f"{reason or 'a value has the wrong rank'}: it is {len(value.dims)} and must be {rank}")
        elif rank < 0:
            self.fail(reason or "a rank cannot be negative")
        elif rank > MAX_RANK:
            raise RankUnknown
        elif value.unranked is None:
            value.dims = tuple(hole(value.path, axis) for axis in range(rank))
        else:
            value.dims, value.unranked = self.context.learn_rank(value.unranked, rank), None

    def fits(self, value: Value, shape: Sequence[int | None] | None, reason: str) -> None:
        """The value has the rank and the sizes that a type's shape fixes."""
        if shape is not None:
            self.rank(value, len(shape), reason)
            self.equal(value, [size if n is None else n for size, n in zip(value, shape, strict=True)], reason)

    def single(self, value: Value, element: Value | str | None) -> None:
        """The value is one element of this type."""
        self.element(value, element)
        self.rank(value, 0, "the value must be a scalar")

    def alike(self, value: Value, other: Value, reason: str) -> None:
        """The two have one shape and one element type."""
        self.equal(value, other, reason)
        self.element(value, other)

    def same_rank(self, *values: Value) -> int:
        """The values have one rank, which is returned."""
        rank = next((value.rank for value in values if value.ranked), None)
        if rank is None:
            raise RankUnknown
        for value in values:
            self.rank(value, rank, "the ranks must match")
        return rank

    def require(self, condition: Cond | bool, reason: str) -> None:
        """The op is defined only where this holds."""
        if condition is not TRUE and condition is not True:
            self.statements.append(Statement(Kind.PRECONDITION, lift_cond(condition), reason))

    def may_need(self, condition: Cond | bool, reason: str) -> None:
        """The op is sure to run only where this holds, but no input is refused for it. `diff` must prove it."""
        if self.options.audited:
            self.require(condition, reason)

    def presumes(self, usual: Cond, assumption: str) -> bool:
        """Whether the rule may leave out a rare case, in which `usual` is false, to keep every later formula short.

        The answer then lists `assumption`. Where the sizes are known to be such a case, the rule must cover it.
        """
        known = self.context.store.decide(self.resolve_cond(usual))
        if known is None and not self.options.exhaustive:
            self.presumed, known = assumption, True
        return bool(known)

    def check(self, condition: Cond | bool, message: str) -> None:
        """The op tests this when the program runs, and stops it if false."""
        self.statements.append(Statement(Kind.CHECK, lift_cond(condition), message))

    def constrain(self, condition: Cond, message: str) -> None:
        """As `check`, for an op that gives the outcome as a witness, which must not be settled on its own word."""
        self.statements.append(Statement(Kind.CONSTRAINT, condition, message))

    def given(self, condition: Cond | bool, reason: str) -> None:
        """This holds by construction, and so rules out no input: a bound on a symbol from `unknown`, say."""
        self.statements.append(Statement(Kind.GIVEN, lift_cond(condition), reason))

    def fail(self, reason: str) -> NoReturn:
        """The op cannot run. This ends the rule."""
        self.require(FALSE, reason)
        raise Refused

    def broadcast(self, a: Size, b: Size, reason: str = "the sizes must be equal, or one of them 1") -> Expr:
        """The two sizes are broadcastable. Returns their common size."""
        a, b = self.resolve(a), self.resolve(b)
        if self.strict_broadcasts and a is not ONE and b is not ONE:
            self.equal(a, b, STRICT_BROADCAST)
            return a if b.value is None else b
        compatible = broadcastable(a, b)
        if compatible is not TRUE:
            self.statements.append(Statement(Kind.PRECONDITION, compatible, reason, (a, b)))
            if not self.context.assumes_preconditions and not self.context.store.proves(compatible):
                return choice(a == 1, b, a)
            # A size that went through a float is unknown only where it is large, and so is 1 where its source is.
            for size, other in ((a, b), (b, a)):
                if isinstance(other.atom, Choice) and self.context.store.proves((size != 1) | (other == 1)):
                    return size
        common = broadcast(a, b)
        if isinstance(common.atom, Broadcast) and len(common.atom.operands) > MAX_BROADCAST:
            return self.context.fresh(common, MANY_BROADCASTS, 0, inf)
        return common

    def broadcast_shapes(self, *shapes: Iterable[Size]) -> tuple[Expr, ...]:
        """NumPy's broadcasting: the shapes are aligned at their ends."""
        common: list[Expr] = []
        for shape in shapes:
            for axis, size in enumerate(reversed(tuple(shape))):
                common += [ONE] * (axis == len(common))
                common[axis] = self.broadcast(common[axis], size)
        return tuple(reversed(common))

    def contents(self, result: Value, elements: Iterable[Size] | None) -> None:
        """The elements of a result, in row-major order. None says nothing."""
        values = None if elements is None else tuple(map(lift, elements))
        if values is not None and len(values) <= MAX_CONTENTS:
            result.contents = tuple(collapse(self.context.store, value) for value in values)

    def copy(self, result: Value, source: Value | AbstractValue, reason: str = "") -> None:
        """The result is the same value: shape, contents and members."""
        if isinstance(source, AbstractValue):
            source = Value(result.type, source)
        self.equal(result, source, reason)
        result.contents, result.fractions = source.contents, source.fractions
        result.items, result.text = source.items, source.text
        if result.type is None:
            result.parts = [Value(None, None, (*result.path, i)) for i in range(len(source.parts))]
        if result.element is None:
            result.element, result.encoding = source.element, source.encoding
        for part, original in zip(result.parts, source.parts, strict=False):
            self.copy(part, original, reason)

    def element(self, value: Value, element: Value | str | None, reason: str = "the element types must match") -> None:
        """The value has this element type, or that of another value."""
        text = element.element if isinstance(element, Value) else element
        if value.element is None:
            value.element = text
        elif text is not None and value.element != text and not _hides_element(value) and not _hides_element(element):
            self.fail(f"{reason}, but they are {value.element} and {text}")

    @cached_property
    def demands(self) -> Demands:
        """For values whose types carry index bounds: where they are needed, and how that need is passed on."""
        return Demands(self.constant, bounded)

    def no_rule(self, label: str) -> None:
        """Lists the op as unknown under this label. For rules that know only some uses of their op."""
        self.unknown_op = label

    # Asking

    def resolve(self, size: Size) -> Expr:
        """The size with the results' stand-ins replaced, as far as they are bound."""
        size, bound = size if isinstance(size, Expr) else lift(size), self.bound
        while size.symbols and bound and not bound.keys().isdisjoint(size.symbols):
            size = bound[size.atom] if isinstance(size.atom, Symbol) else substitute(size, bound)
        return size

    def resolve_cond(self, condition: Cond) -> Cond:
        while not self.bound.keys().isdisjoint(condition.symbols):
            condition = substitute(condition, self.bound)
        return condition

    def constant(self, size: Size) -> int | None:
        """Its value, if that is settled. If not, the rule is run again once more is known."""
        value = self.context.store.simplify(self.resolve(size)).value
        self.stuck |= value is None
        return value

    def decide(self, condition: Cond) -> bool | None:
        """Its truth, if that is settled. If not, the rule is run again once more is known."""
        answer = self.context.store.decide(self.resolve_cond(condition))
        self.stuck |= answer is None
        return answer

    def surely(self, condition: Cond) -> bool:
        """Whether it is known to hold. For choosing between answers that are both exact."""
        return self.context.store.decide(self.resolve_cond(condition)) is True

    def unknown(self, why: str, low: float = 0, high: float = inf) -> Expr:
        """A new symbol. `why` completes "it is unknown because ..."."""
        self.unknowns += 1
        return self.context.fresh(("unknown", self.unknowns), why, low, high)

    def elements(self, value: Value, count: int | None = None) -> tuple[Expr, ...]:
        """The elements of an integer operand, with new symbols where they are unknown.

        `count` states how many there are. Without it the count must be known, or the rule waits.
        """
        if count is not None and value.shaped and value.ranked and value.rank == 1:
            self.equal(value[0], count, "a shape operand must have one element for each dimension")
        if value.contents is not None:
            if count is not None and len(value.contents) != count:
                self.fail(f"an operand has {len(value.contents)} elements and must have {count}")
            return value.contents
        if count is None:
            if value.type is not None and not value.shaped and not value.type.width:
                raise RankUnknown
            count = 1
            for size in value.shape:
                if (length := self.constant(size)) is None or length * count > 16 * MAX_CONTENTS:
                    raise RankUnknown
                count *= length
        declared = value.type if value.type is not None and value.type.width else _INDEX
        return tuple(self.unknown("it is read from run-time data", *value_range(declared)) for _ in range(count))

    def scalar(self, value: Value) -> Expr:
        """The one element of an integer or boolean operand."""
        return self.elements(value, 1)[0]

    @property
    def indices(self) -> Sequence[Expr]:
        """The indices of the innermost body that `Flow.repeat` runs."""
        return self.context.indices


def _hides_element(value: Value | str | None) -> bool:
    return isinstance(value, Value) and value.type is not None and not value.type.has_element


class Refused(Exception):
    """Ends a rule that has found its op impossible."""


_INDEX: Type = parse_type("index")
