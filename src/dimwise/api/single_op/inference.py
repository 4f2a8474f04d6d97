"""`dimwise.infer_op`"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, map_exprs, show, unfold_quotients
from dimwise.api.single_op.attributes import Attributes
from dimwise.api.single_op.call import OPEN, Call
from dimwise.api.single_op.described import Components, Described, Reader, Size, listed
from dimwise.errors import InputError
from dimwise.ir.types import Type, shaped_type
from dimwise.results.requirements import minimise
from dimwise.results.signature import solved
from dimwise.results.solution import Solution
from dimwise.rules.facts import Options
from dimwise.rules.op import Value
from dimwise.rules.registry import bounds_of
from dimwise.rules.users.gathering import Rules
from dimwise.rules.values import AbstractValue
from dimwise.transforms.retyping import refined_type


def infer_op(
    name: str,
    operands: Sequence[Described] = (),
    attributes: Attributes = None,
    *,
    contents: Mapping[int, object] | None = None,
    results: Sequence[Described] | int | None = None,
    regions: Sequence[str] = (),
    rules: Rules = (),
    strict_scalars: bool = False,
) -> list[Components]:
    """What an op's rule says of its results. Needs no module and no MLIR.

    Args:
        operands: each a type such as "tensor<?x4xf32>", a shape such as ("n + 1", 4, None), or `Components`.
        attributes: Python values or MLIR texts by name, or one text for all of them.
        contents: by position, the elements of integer operands, as in {1: ["b", None, 4]}.
        results: their number, or what is declared of each. It is checked, and completes the answer.
        regions: each in MLIR's generic form, with one op to a line.
        rules: as for `Program.infer`.

    Raises ShapeError if the op cannot run, and InputError if the call is malformed.
    """
    reader, described = Reader(), listed(operands, "operands")
    contents = {} if contents is None else contents
    if not isinstance(contents, Mapping) or not all(key in range(len(described)) for key in contents):
        raise InputError("contents maps the position of an operand to its elements, as in {1: ['b', 4]}")
    values = [reader.operand(operand, f"operand {i}", contents.get(i)) for i, operand in enumerate(described)]
    declared, options = reader.results(results), Options(strict_scalars=strict_scalars)
    answer = Call(name, values, attributes, declared, regions, rules, options, reader.given).solve()
    conditions = filter(_is_named, _conditions(answer.solution, reader.names.values()))
    needed = minimise(conditions, [fact for fact, _ in reader.given if _is_named(fact)])
    requires = tuple(_text(answer.solution, condition) for condition in needed)
    bounded = bounds_dialect(declared for declared, _ in values)
    return [
        _components(answer.solution, value, result, bounded, requires)
        for value, result in zip(answer.values, answer.stated[-1], strict=True)
    ]


def _conditions(solution: Solution, names: Iterable[Symbol]) -> Iterator[Cond]:
    for condition in solution.store.conditions():
        yield map_exprs(condition, unfold_quotients)
    for symbol in names:
        yield from solved(symbol, solution.store.simplify(symbol.expr), unfold_quotients)


def _text(solution: Solution, formula: Expr | Cond) -> str:
    """Python can evaluate it wherever the op can run."""
    return show(formula, nonzero=solution.store.proves_nonzero)


def _is_named(formula: Expr | Cond) -> bool:
    return all(symbol.kind == SymbolKind.NAMED for symbol in formula.symbols)


def _components(
    solution: Solution, value: Value, stated: AbstractValue, bounded: str, requires: tuple[str, ...] = ()
) -> Components:
    def spelt(formula: Expr) -> Size:
        formula = unfold_quotients(formula)
        return formula.value if formula.value is not None else _text(solution, formula) if _is_named(formula) else None

    if stated.parts:
        parts = tuple(_components(solution, *pair, bounded) for pair in zip(value.parts, stated.parts, strict=True))
        return Components((), parts=parts, requires=requires)
    result = solution.normal(stated)
    shape = None if result.dims is None else tuple(map(spelt, result.dims))
    elements = tuple(map(spelt, result.contents or ())) if result.denominators is None else ()
    contents = elements if any(element is not None for element in elements) else None
    return Components(shape, value.element, encoding_of(solution, value, result, bounded), contents, (), requires)


def bounds_dialect(types: Iterable[Type]) -> str:
    """The dialect in which some of these types have bounds, or "" if none has."""
    return next((declared.encoding[1:].partition(".")[0] for declared in types if bounds_of(declared)), "")


def encoding_of(solution: Solution, value: Value, result: AbstractValue, bounded: str) -> str | None:
    """Where operands have bounds, the sizes that stay dynamic get theirs."""
    if result.dims is None or not value.shaped or not (bounded or value.encoding):
        return value.encoding
    blank = shaped_type([None] * len(result.dims), OPEN, value.encoding or "")
    return refined_type(blank, result, lambda size: solution.store.bounds(size)[1], bounded).encoding
