"""The assumptions that a rewrite relied on, as an attribute of the function. Every later analysis starts from them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from dimwise.algebra import TRUE, Cond, Expr, Symbol, lift, show, substitute
from dimwise.algebra.parsing import parse_condition
from dimwise.errors import InputError
from dimwise.ir.attributes import quote
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Module, Operation
from dimwise.ir.names import ASSUMED
from dimwise.ir.types import MAX_RANK, Shape
from dimwise.results.inputs import INPUT_NAME, Assumptions, Input, Inputs, Path
from dimwise.results.named_sizes import alike_by_name
from dimwise.results.signature import input_name
from dimwise.results.solution import Solution
from dimwise.transforms.keys import edited
from dimwise.transforms.linking import replace_ops

_RANK = re.compile(r"len\(arg([0-9]{1,9})\.shape\) == ([0-9]{1,9})")
_MEMBER = re.compile(r"\barg[0-9]+(?:\[[0-9]+\])+\.shape\[[0-9]+\]")
_NAME = re.compile(r"arg([0-9]{1,9})_([0-9]{1,9})?")


def recorded(inputs: Inputs) -> Assumptions:
    texts = inputs.function.op.key.get(ASSUMED, [])
    try:
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise InputError("it must be a list of strings")
        ranks = dict(_rank(inputs, found) for text in texts if (found := _RANK.fullmatch(text)))
        facts = [(_read(inputs, ranks, text), f"{text} (in {ASSUMED})") for text in texts if not _RANK.fullmatch(text)]
    except InputError as error:
        raise InputError(f"cannot use {ASSUMED} of @{inputs.function.name}: {error}") from None
    return Assumptions(ranks, (*alike_by_name(inputs), *facts))


def with_implied_ranks(solution: Solution, assumptions: Assumptions) -> Assumptions:
    """An assumption about a size of an unranked argument also assumes the rank at which that size got its name."""
    inputs, found = solution.problem.inputs, solution.ranks
    mentioned = {symbol for condition, _ in assumptions.facts for symbol in condition.symbols}
    arguments = {source.argument for source, symbol in inputs.symbols.items() if symbol in mentioned}
    implied = {i: found[unranked] for unranked, i in inputs.unranked.items() if i in arguments and unranked in found}
    return replace(assumptions, ranks=implied | assumptions.ranks)


def to_record(inputs: Inputs, assumptions: Assumptions) -> tuple[list[str], Assumptions]:
    """The attribute's texts, and the assumptions just as a later run will read them back, without the user's names."""
    ranks = {
        argument: rank for argument, rank in sorted(assumptions.ranks.items()) if inputs.types[argument].shape is None
    }
    found: dict[Cond, tuple[str, str]] = {}
    for condition, reason in assumptions.facts:
        text = show(substitute(condition, assumptions.named), input_name)
        found.setdefault(_read(inputs, ranks, text), (text, reason))
    found.pop(TRUE, None)
    facts = tuple((condition, reason) for condition, (_, reason) in found.items())
    return [*_rank_texts(ranks), *(text for text, _ in found.values())], Assumptions(ranks, facts)


def still_needed(inputs: Inputs, assumptions: Assumptions, shape_at: Callable[[Path], Shape | None]) -> list[str]:
    """The texts of the assumptions that a refined function's types do not already enforce, given their shapes."""
    places = {symbol: ((i,), axis) for (i, axis), symbol in inputs.symbols.items() if axis is not None}
    static: dict[Symbol, Expr] = {}
    for symbol, (path, axis) in (places | {s: at for at, s in inputs.members.items()}).items():
        if axis < len(shape := shape_at(path) or ()) and (size := shape[axis]) is not None:
            static[symbol] = lift(size)
    values = static | {symbol: substitute(value, static) for symbol, value in assumptions.named.items()}
    ranks = {argument: rank for argument, rank in sorted(assumptions.ranks.items()) if shape_at((argument,)) is None}
    # An assumption about a size can be read back only if the type or the attribute gives the rank.
    unranked = {symbol for symbol, (path, _) in places.items() if shape_at(path) is None and path[0] not in ranks}
    left = dict.fromkeys(substitute(condition, values) for condition, _ in assumptions.facts)
    return _rank_texts(ranks) + [show(c, input_name) for c in left if c is not TRUE and unranked.isdisjoint(c.symbols)]


def _rank_texts(ranks: dict[int, int]) -> list[str]:
    return [f"len(arg{argument}.shape) == {rank}" for argument, rank in ranks.items()]


def with_record(refined: Module, inputs: Inputs, assumptions: Assumptions) -> Module:
    """Records those on the refined entry function."""
    function = SymbolTable(refined).functions[inputs.function.name]

    def shape_at(path: Path) -> Shape | None:
        return reduce(lambda outer, i: outer.parts[i], path[1:], function.interface.inputs[path[0]]).shape

    texts = still_needed(inputs, assumptions, shape_at)
    if not texts and ASSUMED not in function.op.key.texts:
        return refined
    old = function.op
    key = edited(old.key, {ASSUMED: f"[{', '.join(map(quote, texts))}]" if texts else None})
    root = replace_ops(refined.root, {old: [Operation(key, old.operands, old.results, old.location, old.regions)]})
    return Module(root, refined.locations, refined.op_keys)


def _rank(inputs: Inputs, found: re.Match[str]) -> tuple[int, int]:
    argument, rank = int(found[1]), int(found[2])
    shape = inputs.types[argument].shape if argument < len(inputs.types) else ()
    if argument >= len(inputs.types) or rank > MAX_RANK or (shape is not None and len(shape) != rank):
        raise InputError(f"there is no argument {argument} of rank {rank}")
    return argument, rank


def _read(inputs: Inputs, ranks: dict[int, int], text: str) -> Cond:
    members = {_identifier(symbol.name): symbol.expr for symbol in inputs.members.values()}

    def meaning(name: str) -> Expr:
        if name in members:
            return members[name]
        found = _NAME.fullmatch(name)
        if found and (argument := int(found[1])) < len(inputs.types):
            if found[2] is None and Input(argument, None) in inputs.symbols:
                return inputs.symbols[Input(argument, None)].expr
            sizes = inputs.dims(argument, ranks.get(argument, 0))
            if found[2] is not None and int(found[2]) < len(sizes):
                return sizes[int(found[2])]
        raise InputError(f"{text[:80]!r} names something that is no size or integer value of an argument")

    plain = _MEMBER.sub(lambda found: _identifier(found[0]), text)
    return parse_condition(INPUT_NAME.sub(lambda found: f"arg{found[1] or found[3]}_{found[2] or ''}", plain), meaning)


def _identifier(text: str) -> str:
    return re.sub(r"\W", "_", text)
