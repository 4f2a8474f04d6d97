"""Builds a size or a shape from a function's arguments, without the tensor that it was read from."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from dimwise.algebra import Expr, Symbol, lift, unfold_quotients
from dimwise.algebra.atoms import Choice, Compound
from dimwise.algebra.cond import AND, OR
from dimwise.dialects.shape.encoding import SHAPE, SIZE
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type, parse_type, shaped_type
from dimwise.rules.values import AbstractValue, scalar
from dimwise.transforms.keys import literal
from dimwise.transforms.simplify.body import Body
from dimwise.transforms.sizes import BOOL, INDEX, SizeBuilder

_MAX_FORMULA = 24  # atoms; a longer formula costs more than asking the tensor
_MAX_FACTOR = 16
_SHAPE_OF = "shape.shape_of"
QUERIES = frozenset(
    {"tensor.dim", "memref.dim", "shape.dim", _SHAPE_OF, "stablehlo.get_dimension_size", "mhlo.get_dimension_size"}
)
_I32, _HLO_BOOL = parse_type("tensor<i32>"), parse_type("tensor<i1>")
_HLO_ELEMENT = re.compile(r"i1|u?i(?:2|4|8|16|32|64)|b?f16|f32|f64|f[468]E\w+|complex<f(?:32|64)>|!quant\.uniform<.*")
_HLO_NAMES = {
    **{"addi": "add", "subi": "subtract", "muli": "multiply", "minsi": "minimum", "maxsi": "maximum"},
    **{"andi": "and", "ori": "or", "select": "select"},
}
_DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")  # by the number in arith.cmpi

Sizes = tuple[Expr, ...]  # one size, as each view has it
Available = Callable[[Type, tuple[AbstractValue, ...]], str | None]


class _NoSource(Exception):
    """A formula needs something that the arguments do not give."""


class Sources:
    """The sizes of one function's arguments."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._sizes: dict[tuple[AbstractValue, ...], tuple[str, Type, int]] = {}
        self._shapes: dict[tuple[object, ...], tuple[str, Type]] = {}
        entry, (observer, frame) = body.function.body[0], body.views[0]
        self.arguments = set(entry.arguments)
        for position, (name, declared) in enumerate(zip(entry.arguments, entry.types, strict=True)):
            values = body.known(name)
            if values is None or declared.kind not in ("tensor", "memref"):
                continue
            self._add(name, declared, values)
            if frame.caller is None:
                # An assumption may have put this argument's own symbols in terms of others.
                self._add(name, declared, (observer.solution.problem.inputs.arguments[position],))

    def _add(self, name: str, declared: Type, values: Sequence[AbstractValue]) -> None:
        self._shapes.setdefault(_shape_key(values), (name, declared))
        for axis, sizes in enumerate(_columns([value.dims for value in values]) or ()):
            self._sizes.setdefault(_key(sizes), (name, declared, axis))

    def size(self, sizes: Sizes) -> tuple[str, Type, int] | None:
        """An argument and its axis."""
        return self._sizes.get(_key(sizes))

    def build(self, query: Operation, available: Available) -> tuple[list[Operation], str] | None:
        """Ops that give what the query gives, and the name of that."""
        body, wanted = self._body, query.key.result_types[0]
        dialect = query.name.partition(".")[0]
        kind = _HloSizes if dialect.endswith("hlo") else _IndexSizes
        builder = kind(self, available, len(body.views), body.new_prefix(), query)
        try:
            if query.name == _SHAPE_OF:
                result = self._shape(builder, query, wanted)
            else:
                columns = _columns([value.contents for value in body.known(query.results[0]) or ()])
                if not columns or wanted not in (INDEX, _I32, parse_type(SIZE)):
                    return None
                result = builder.of(columns[0])
                if wanted.text == SIZE:
                    result = builder.emit("shape.index_to_size", [(result, INDEX)], wanted)
        except _NoSource:
            return None
        return builder.take(), result

    def _shape(self, builder: _IndexSizes, query: Operation, wanted: Type) -> str:
        values = self._body.known(query.operands[0])
        if values is None or not query.key.operand_types[0].shaped:
            raise _NoSource
        twin = self._shapes.get(_shape_key(values))
        if twin is not None and (twin[1].shape is not None or wanted.dynamic or not wanted.shaped):
            return builder.emit(_SHAPE_OF, [twin], wanted)
        columns = _columns([value.dims for value in values])
        if not columns:
            raise _NoSource
        extents = [(builder.of(sizes), INDEX) for sizes in columns]
        if wanted.text == SHAPE:
            return builder.emit("shape.from_extents", extents, wanted)
        exact = shaped_type([len(extents)], "index")
        result = builder.emit("tensor.from_elements", extents, exact)
        return result if wanted is exact else builder.emit("tensor.cast", [(result, exact)], wanted)


def _columns(rows: Sequence[Sizes | None]) -> list[Sizes] | None:
    present = [row for row in rows if row is not None]
    alike = len(present) == len(rows) and len(set(map(len, present))) == 1
    return list(zip(*present, strict=True)) if alike else None


def _key(sizes: Sizes) -> tuple[AbstractValue, ...]:
    return tuple(scalar(unfold_quotients(size)) for size in sizes)


def _shape_key(values: Sequence[AbstractValue]) -> tuple[object, ...]:
    return tuple(value.unranked if value.dims is None else _key(value.dims) for value in values)


def _compared(atom: Compound) -> list[Expr]:
    """The formulas whose whole value matters to it."""
    if not isinstance(atom, Choice):
        return list(atom.operands)
    pending, found = [atom.test], []
    while pending:
        test = pending.pop()
        if test.kind in (AND, OR):
            pending += test.parts
        else:
            found.append(test.expr)
    return found


def _may_outgrow_a_size(formula: Expr) -> bool:
    """A count of elements passes 2**31 long before any one size does."""
    return any(len(monomial) > 1 or abs(times) > _MAX_FACTOR for monomial, times in formula.terms)


def _no_source(symbol: Symbol) -> str:
    raise _NoSource


class _IndexSizes(SizeBuilder):
    """Takes each part of a formula from an earlier value or an argument's size, where there is one."""

    type = INDEX

    def __init__(self, sources: Sources, available: Available, views: int, prefix: str, query: Operation) -> None:
        super().__init__(_no_source, prefix, query.location)
        self._sources, self._available, self._views = sources, available, views
        self._dialect = query.name.partition(".")[0]

    def of(self, sizes: Sizes) -> str:
        """Where the views disagree on the formula, only a ready-made value will do."""
        found = self._find(sizes)
        if found is None and (any(size is not sizes[0] for size in sizes) or sizes[0].size > _MAX_FORMULA):
            raise _NoSource
        return found or self.value(unfold_quotients(sizes[0]))

    def value(self, formula: Expr | int) -> str:
        return self._find((lift(formula),) * self._views) or super().value(formula)

    def _find(self, sizes: Sizes) -> str | None:
        if (name := self._available(self.type, tuple(map(scalar, sizes)))) is not None:
            return name
        if sizes[0].value is not None and all(size is sizes[0] for size in sizes):
            if abs(sizes[0].value) >= 1 << (self.type.width - 1):
                raise _NoSource
            return super().value(sizes[0])
        source = self._sources.size(sizes)
        return None if source is None else self._query(*source)

    def _query(self, argument: str, declared: Type, axis: int) -> str:
        return self.emit(f"{declared.kind}.dim", [(argument, declared), (self.value(axis), INDEX)], INDEX)


class _HloSizes(_IndexSizes):
    """The same in StableHLO, on `tensor<i32>`."""

    type = _I32

    def value(self, formula: Expr | int) -> str:
        """A sum or product that fits in 32 bits comes out right even if its parts wrap. A quotient does not."""
        atom = lift(formula).atom
        if isinstance(atom, Compound) and any(map(_may_outgrow_a_size, _compared(atom))):
            if (name := self._find((atom.expr,) * self._views)) is None:
                raise _NoSource
            return name
        return super().value(formula)

    def _query(self, argument: str, declared: Type, axis: int) -> str:
        if declared.kind != "tensor" or declared.shape is None or not _HLO_ELEMENT.fullmatch(declared.element):
            raise _NoSource
        properties = {"dimension": f"{axis} : i64"}
        return super().emit(f"{self._dialect}.get_dimension_size", [(argument, declared)], _I32, properties)

    def emit(
        self, name: str, operands: Sequence[tuple[str, Type]], result: Type, properties: Mapping[str, str] | None = None
    ) -> str:
        short, names = name.removeprefix("arith."), [operand for operand, _ in operands]
        first = next(iter((properties or {}).values()), "").partition(" ")[0]
        if short == "floordivsi":
            return self._divide_down(*names)
        if short == "constant":
            properties = {"value": literal([int(first)], _I32)}
        elif short == "cmpi":
            direction = f"#{self._dialect}<comparison_direction {_DIRECTIONS[int(first)]}>"
            short, properties = "compare", {"comparison_direction": direction}
        held = {INDEX: _I32, BOOL: _HLO_BOOL}
        typed = [(operand, held[declared]) for operand, declared in operands]
        return super().emit(f"{self._dialect}.{_HLO_NAMES.get(short, short)}", typed, held[result], properties)

    def _divide_down(self, above: str, below: str) -> str:
        """`divide` truncates, which gives one too many where there is a remainder and its sign is not the divisor's."""

        def apply(name: str, *operands: str) -> str:
            return self.emit(name, [(operand, INDEX) for operand in operands], INDEX)

        signs = apply("multiply", apply("sign", apply("remainder", above, below)), apply("sign", below))
        return apply("add", apply("divide", above, below), apply("minimum", signs, self.value(0)))
