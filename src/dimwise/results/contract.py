"""What a program takes and gives, in symbols that all programs share, so that any two can be compared."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cache, partial
from math import inf
from typing import Any

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, map_exprs, substitute
from dimwise.algebra.broadcasts import in_cases
from dimwise.algebra.parsing import MAX_LENGTH, parse_condition, parse_formula
from dimwise.errors import InputError
from dimwise.ir.types import Type, parse_type
from dimwise.results.audit import Doubt, doubts, is_compared
from dimwise.results.inputs import INPUT_NAME, Input
from dimwise.results.legal import legal_inputs
from dimwise.results.signature import Signature, input_name
from dimwise.rules.arithmetic.lookups import Overrun
from dimwise.rules.values import AbstractValue, value_range

Shape = tuple[Expr, ...] | None


@cache
def common(source: Input) -> Symbol:
    """The symbol for a size or an integer value of an argument, of whichever program."""
    source = Input(*source)  # Without the name, which is one program's.
    if source.axis is None:
        symbol = Symbol("", SymbolKind.SCALAR, (source.argument,), source=source)
    else:
        symbol = Symbol("", SymbolKind.DIMENSION, (source.argument, source.axis), low=0, source=source)
    symbol.name = input_name(symbol)
    return symbol


def over_common(formula: Expr) -> Expr:
    inputs = {symbol: common(symbol.source).expr for symbol in formula.symbols if isinstance(symbol.source, Input)}
    return substitute(in_cases(formula), inputs)


@dataclass(frozen=True)
class Contract:
    """Any symbol in it that is not `common` stands for a size that is not known.

    Attributes:
        legal: holds of every input that can run. If there are no `doubts`, each input that it holds of does run.
        results: for each result its shape, or those of its members.
        names: what the program's own names mean.
        integers: the arguments whose values are symbols, each with the range of its type.
        varying: the arguments whose types leave something open.
        limits: what keeps lookups that nothing checks inside their tables. An input that is sure to run keeps them.
    """

    ranks: list[int | None]
    legal: list[Cond]
    results: list[list[Shape]]
    names: Mapping[str, Expr]
    integers: Mapping[Symbol, tuple[float, float]]
    varying: Set[int]
    doubts: Callable[[], list[Doubt]]
    limits: Callable[[], list[Cond]] = list


def contract_of(signature: Signature) -> Contract:
    inputs = signature.solution.problem.inputs

    def final(formula: Expr) -> Expr:
        return over_common(signature.spelt_out(formula))

    def shapes(value: AbstractValue, declared: Type) -> Iterator[Shape]:
        if declared.parts and len(value.parts) == len(declared.parts):
            for part, its_type in zip(value.parts, declared.parts, strict=True):
                yield from shapes(part, its_type)
        else:
            yield None if value.dims is None or not is_compared(declared) else tuple(map(final, value.dims))

    arguments = [
        value.dims if is_compared(t) else None for value, t in zip(signature.arguments, inputs.types, strict=True)
    ]
    static = [
        common(Input(argument, axis)).expr == size
        for argument, declared in enumerate(inputs.types)
        for axis, size in enumerate(declared.shape or ())
        if size is not None and arguments[argument] is not None
    ]
    return Contract(
        [None if shape is None else len(shape) for shape in arguments],
        [*static, *(map_exprs(requirement.condition, over_common) for requirement in legal_inputs(signature))],
        [list(shapes(*pair)) for pair in zip(signature.results, inputs.function.interface.results, strict=True)],
        {name: final(meaning) for name, meaning in signature.meanings.items()},
        {common(at): value_range(inputs.types[at.argument]) for at in inputs.symbols if at.axis is None},
        {argument for argument, _ in inputs.symbols},
        cache(lambda: doubts(signature)),
        lambda: [map_exprs(limit.condition, final) for limit in signature.limits if limit.overrun is Overrun.UNCHECKED],
    )


def saved_contract(described: Mapping[str, Any]) -> Contract:
    """From one function of `infer --json`. Raises InputError, or LookupError and the like where it has another form."""
    ranks = [None if shape is None else len(shape) for shape in described["arguments"]]
    names = {
        name: Symbol(name, SymbolKind.DATA).expr
        if text is None
        else parse_formula(INPUT_NAME.sub(r"_\1\3_\2", text), partial(_input, ranks))
        for name, text in described["symbols"].items()
    }
    unread = [Doubt(f"there was no rule for {label}") for label in described["unknown_ops"]]
    unread += [Doubt(f"the inputs may have to suit {text}") for text in described["data_facts"][:1]]

    def as_read(text: str) -> Type:
        """A user's type that was read then stands for a tensor."""
        was_read = parse_type(text).kind == "opaque" and text not in described.get("unread_types", [text])
        return parse_type("tensor<*xf32>" if was_read else text)

    def types(key: str) -> list[Type]:
        return list(map(as_read, described.get(f"{key}_types") or ["i64"] * len(described[f"{key}s"])))

    def shapes(key: str) -> list[Shape]:
        # A tuple or a list is written like a scalar, so only its type tells it from one.
        return [
            tuple(map(size, shape)) if shape is not None and is_compared(declared) else None
            for shape, declared in zip(described[f"{key}s"], types(key), strict=True)
        ]

    def size(text: str) -> Expr:
        return parse_formula(text, names.__getitem__)

    arguments, declared = shapes("argument"), types("argument")
    integers = [s for meaning in names.values() for s in meaning.symbols if s.kind == SymbolKind.SCALAR]
    legal = [
        common(Input(argument, axis)).expr == formula
        for argument, shape in enumerate(arguments)
        for axis, formula in enumerate(shape or ())
    ]
    legal += [parse_condition(text, names.__getitem__) for text in described["requires"] if len(text) <= MAX_LENGTH]
    unread += [Doubt("a requirement is too long to read") for text in described["requires"] if len(text) > MAX_LENGTH]
    unread += [Doubt(f"argument {i} has no known rank") for i, shape in enumerate(arguments) if shape is None]
    known = [condition for condition in legal if all(s.kind != SymbolKind.DATA for s in condition.symbols)]
    unread += [Doubt("the size of an argument depends on run-time data")] * (len(known) < len(legal))
    return Contract(
        [None if shape is None else len(shape) for shape in arguments],
        known,
        [[shape] for shape in shapes("result")],
        {name: meaning for name, meaning in names.items() if described["symbols"][name] is not None},
        {s: value_range(t) if (t := declared[s.source.argument]).width else (-inf, inf) for s in integers},
        {i for i, shape in enumerate(arguments) if shape is None or any(size.symbols for size in shape)},
        lambda: unread,
    )


def _input(ranks: list[int | None], name: str) -> Expr:
    found = re.fullmatch(r"_([0-9]+)_([0-9]+)?", name)
    rank = ranks[int(found[1])] if found and int(found[1]) < len(ranks) else None
    if not found or rank is None or (rank != 0 if found[2] is None else int(found[2]) >= rank):
        raise InputError("a symbol is defined by something that is no size or value of an argument")
    return common(Input(int(found[1]), None if found[2] is None else int(found[2]))).expr
