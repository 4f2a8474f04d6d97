"""Turns `args`, `sizes` and `assume` into facts about the inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, lift, substitute
from dimwise.algebra.parsing import as_python_reads, parse_condition, parse_formula
from dimwise.api.arguments import Args, by_path
from dimwise.api.shapes import ShapeLike, read_integer, read_shape
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.ir.names import is_implicit
from dimwise.ir.syntax import excerpt
from dimwise.ir.users_types import way_to_read
from dimwise.results.inputs import Assumptions, Inputs, Path


def with_shapes(document: Document, assumptions: Assumptions, inputs: Inputs, args: Args) -> Assumptions:
    """Each name in a shape becomes a symbol, defined by the first size that determines it."""
    named, ranks = dict(assumptions.named), dict(assumptions.ranks)
    symbols = {symbol.name: symbol for symbol in named}
    equations: list[tuple[Expr, Expr, str]] = []

    def symbol(name: str) -> Expr:
        if name not in symbols:
            symbols[name] = Symbol(name, SymbolKind.NAMED, (path[0], axis, len(symbols)))
        return symbols[name].expr

    for path, shape in by_path(document, inputs, args).items():
        label = inputs.label(*path)
        for axis, (size, actual) in enumerate(_sizes(inputs, path, shape, ranks)):
            if size is not None:
                given = lift(size) if isinstance(size, int) else parse_formula(size, symbol)
                if given.value is not None:
                    read_integer(given.value, f"dimension {axis} of {label}", least=0)
                    if actual.value not in (None, given.value):
                        raise ShapeError(
                            f"{label}, dimension {axis} is {given.value}, but must be {actual.value}: "
                            f"its type is {inputs.type_at(path)}"
                        )
                equations.append((actual, given, f"{label}, dimension {axis} is {size}"))
    _define(named, symbols.values(), equations)
    facts = [(actual == given, text) for actual, given, text in equations if actual is not given]
    return Assumptions(ranks, (*assumptions.facts, *facts), named)


def _sizes(inputs: Inputs, path: Path, shape: ShapeLike, ranks: dict[int, int]) -> list[tuple[int | str | None, Expr]]:
    """Each size as it is given, and as the function has it."""
    (position, *members), declared, label = path, inputs.type_at(path), inputs.label(*path)
    if declared.kind == "opaque":
        raise InputError(
            f"{label} has the type {excerpt(declared.text)}, whose shape is not read; {way_to_read(declared)}"
        )
    try:
        sizes, element = read_shape(shape)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    if element is not None and element != "".join(declared.element.split()):
        raise InputError(f"{label} holds {declared.element}, not {element}; only its shape can be given")
    if members and declared.shape is None:
        raise InputError(f"{label} has no rank, and inside a tuple one cannot be given")
    rank = ranks.setdefault(position, len(sizes)) if declared.shape is None else len(declared.shape)
    if rank != len(sizes):
        hint = f"; to give its value, set n{position}" if rank == 0 and declared.width > 1 and not members else ""
        if is_implicit(inputs.function, position):
            hint = "; the framework passes it, and it counts when positions are numbered"
        raise ShapeError(f"{label} is given rank {len(sizes)}, but must have rank {rank}: its type is {declared}{hint}")
    if members:
        actual = [inputs.members[path, i].expr if n is None else lift(n) for i, n in enumerate(declared.shape or ())]
    return list(zip(sizes, actual if members else inputs.dims(position, rank), strict=True))


def _define(named: dict[Symbol, Expr], symbols: Iterable[Symbol], equations: list[tuple[Expr, Expr, str]]) -> None:
    undefined = [symbol for symbol in symbols if symbol not in named]
    while undefined:
        for actual, given, _ in equations:
            missing = given.symbols.intersection(undefined)
            for atom, times in given.linear_atoms():
                if isinstance(atom, Symbol) and missing == {atom}:
                    rest = given.plus(atom.expr, -times)
                    if atom not in rest.symbols and atom not in named:
                        named[atom] = (actual - substitute(rest, named)) // times
                        undefined.remove(atom)
                        break
            else:
                continue
            break
        else:
            name = undefined[0].name
            raise InputError(f"the shapes do not determine {name}: use it in a size such as {name} or 2*{name} + 1")


def with_conditions(
    assumptions: Assumptions,
    sizes: Mapping[str, int],
    assume: Iterable[str],
    meanings: Callable[[], Mapping[str, Expr]],
) -> Assumptions:
    """`meanings` gives the names that the analysis knows. It is called only if the user's own do not suffice."""
    own = {symbol.name: symbol.expr for symbol in assumptions.named}

    def meaning(name: str) -> Expr:
        if name in own:
            return own[name]
        others = meanings()
        if name not in others:
            raise UnknownSymbol(name, [*own, *others])
        return others[name]

    if not isinstance(sizes, Mapping):
        raise InputError("sizes maps a symbol's name to its value, as in {'b': 8}")
    facts: list[tuple[Cond, str]] = []
    for name, value in sizes.items():
        facts.append(
            (meaning(as_python_reads(str(name))) == read_integer(value, f"the value of {name}"), f"{name} is {value}")
        )
    for text in [assume] if isinstance(assume, str) else assume:
        if not isinstance(text, str):
            raise InputError(f"an assumption is a text such as 's <= 512', not {type(text).__name__}")
        facts.append((parse_condition(text, meaning), " ".join(text.split())))
    return replace(assumptions, facts=(*assumptions.facts, *facts))


class UnknownSymbol(InputError):
    def __init__(self, name: str, names: list[str]) -> None:
        import difflib

        names = list(dict.fromkeys(names))
        close = difflib.get_close_matches(name, names, 1)
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        hint = f"did you mean {close[0]}?" if close else f"there are {listed}" if names else "there are none"
        if re.fullmatch("d[0-9]+", name):
            hint = "a size with such a name depends on run-time data, and cannot be given"
        super().__init__(f"there is no symbol {name[:40]!r}; {hint}")
