"""Builds a size from a function's arguments, without the tensor that it was read from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from dimwise.algebra import Cond, Expr, Symbol, lift, unfold_quotients
from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.cond import AND, OR
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Operation
from dimwise.rules.values import AbstractValue, columns, scalar
from dimwise.transforms.building import Slot, dialect_for
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.sizes import CannotBuild, SizeBuilder

_MAX_FORMULA = 24  # atoms; a longer formula costs more than asking the tensor
_MAX_FACTOR = 16

Sizes = tuple[Expr, ...]  # one size, as each view of the function has it


class Arguments:
    """Finds the argument of a function that has a given size or shape."""

    def __init__(self, body: Body) -> None:
        self._sizes: dict[object, tuple[str, int]] = {}
        self._shapes: dict[object, str] = {}
        entry, (observer, frame) = body.function.body[0], body.views[0]
        self.names = set(entry.arguments)
        for position, (name, declared) in enumerate(zip(entry.arguments, entry.types, strict=True)):
            if (values := body.known(name)) is not None and declared.kind in ("tensor", "memref"):
                self._add(name, values)
                if frame.caller is None:
                    # An assumption may have put this argument's own symbols in terms of others.
                    self._add(name, (observer.problem.inputs.arguments[position],))

    def _add(self, name: str, values: Sequence[AbstractValue]) -> None:
        self._shapes.setdefault(_shape_key(values), name)
        for axis, sizes in enumerate(columns([value.dims for value in values]) or ()):
            self._sizes.setdefault(_key(sizes), (name, axis))

    def with_size(self, sizes: Sizes) -> tuple[str, int] | None:
        """An argument and its axis."""
        return self._sizes.get(_key(sizes))

    def with_shape(self, values: Sequence[AbstractValue]) -> str | None:
        return self._shapes.get(_shape_key(values))


class QueryBuilder(SizeBuilder):
    """Builds what one size query gives. Its methods raise CannotBuild.

    Each part of a formula is taken from an earlier value or from an argument's size, where there is one. `earlier`
    has the values that may be used at the query, by their type and their contents in each view.
    """

    def __init__(self, body: Body, arguments: Arguments, earlier: Mapping[object, str], query: Operation) -> None:
        super().__init__(_out_of_reach, dialect_for(query.name, "builtin"), body.new_prefix(), query.location)
        self.body, self.arguments, self.query, self._earlier = body, arguments, query, earlier

    def size(self) -> Slot:
        """The query's one result, in the type that its dialect computes sizes in."""
        found = columns([value.contents for value in self.body.known(self.query.results[0]) or ()])
        if found is None or len(found) != 1:
            raise CannotBuild
        return self.of(found[0])

    def of(self, sizes: Sizes) -> Slot:
        """Where the views disagree on the formula, only a ready-made value will do."""
        found = self._find(sizes)
        if found is None and (any(size is not sizes[0] for size in sizes) or sizes[0].size > _MAX_FORMULA):
            raise CannotBuild
        return found or self.value(unfold_quotients(sizes[0]))

    def value(self, formula: Expr | int) -> Slot:
        formula = lift(formula)
        if (found := self._find((formula,) * len(self.body.views))) is not None:
            return found
        # In 32 bits, a sum or product that fits comes out right even if its parts wrap. A quotient or maximum does not.
        if self.dialect.size_type.width < 64 and any(map(_may_outgrow_a_size, _compared(formula))):
            raise CannotBuild
        return super().value(formula)

    def _find(self, sizes: Sizes) -> Slot | None:
        declared = self.dialect.size_type
        if (name := self._earlier.get((declared, tuple(map(scalar, sizes))))) is not None:
            return self.use(name, declared)
        if sizes[0].value is not None and all(size is sizes[0] for size in sizes):
            return super().value(sizes[0])
        if (source := self.arguments.with_size(sizes)) is None:
            return None
        return self.dialect.size(self, self.use(source[0], self.body.types[source[0]]), source[1])


# For a size query that gives something else than one size in its dialect's `size_type`.
query_builders = Hook[Callable[[QueryBuilder], Slot]]("simplify")


def _key(sizes: Sizes) -> tuple[AbstractValue, ...]:
    return tuple(scalar(unfold_quotients(size)) for size in sizes)


def _shape_key(values: Sequence[AbstractValue]) -> tuple[object, ...]:
    return tuple(value.unranked if value.dims is None else _key(value.dims) for value in values)


def _compared(formula: Expr | Cond) -> Iterator[Expr]:
    """The formulas that it compares or divides, so that their whole value matters."""
    if isinstance(formula, Cond) and formula.kind in (AND, OR):
        yield from (compared for part in formula.parts for compared in _compared(part))
    elif isinstance(formula, Cond):
        yield formula.expr
    elif isinstance(formula.atom, Compound):
        yield from _compared(formula.atom.test) if isinstance(formula.atom, Choice) else formula.atom.operands


def _may_outgrow_a_size(formula: Expr) -> bool:
    """A count of elements passes 2**31 long before any one size does."""
    return any(len(monomial) > 1 or abs(times) > _MAX_FACTOR for monomial, times in formula.terms)


def _out_of_reach(symbol: Symbol) -> Slot:
    raise CannotBuild
