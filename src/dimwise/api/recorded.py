"""The assumptions that `simplify` relied on, as an attribute of the function. Every later analysis starts from them."""

from __future__ import annotations

import re

from dimwise.algebra import TRUE, Cond, Expr, show, substitute_cond
from dimwise.algebra.parsing import parse_condition
from dimwise.errors import InputError
from dimwise.ir.types import MAX_RANK
from dimwise.results.inputs import Assumptions, Input, Inputs
from dimwise.results.signature import input_name

ATTRIBUTE = "dimwise.promises"

_RANK = re.compile(r"len\(arg([0-9]{1,9})\.shape\) == ([0-9]{1,9})")
_INPUT = re.compile(r"\barg([0-9]{1,9})\.shape\[([0-9]{1,9})\]|\bint\(arg([0-9]{1,9})\)")
_MEMBER = re.compile(r"\barg[0-9]+(?:\[[0-9]+\])+\.shape\[[0-9]+\]")
_NAME = re.compile(r"arg([0-9]{1,9})_([0-9]{1,9})?")


def recorded(inputs: Inputs) -> Assumptions:
    texts = inputs.function.op.key.get(ATTRIBUTE, [])
    try:
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise InputError("it must be a list of strings")
        ranks = dict(_rank(inputs, found) for text in texts if (found := _RANK.fullmatch(text)))
        facts = [
            (_read(inputs, ranks, text), f"{text} (in {ATTRIBUTE})") for text in texts if not _RANK.fullmatch(text)
        ]
    except InputError as error:
        raise InputError(f"cannot use {ATTRIBUTE} of @{inputs.function.name}: {error}") from None
    return Assumptions(ranks, tuple(facts))


def to_record(inputs: Inputs, assumptions: Assumptions) -> tuple[list[str], Assumptions]:
    """The attribute's texts, and the assumptions just as a later run will read them back, without the user's names."""
    ranks = {
        argument: rank for argument, rank in sorted(assumptions.ranks.items()) if inputs.types[argument].shape is None
    }
    found: dict[Cond, tuple[str, str]] = {}
    for condition, reason in assumptions.facts:
        text = show(substitute_cond(condition, assumptions.named), input_name)
        found.setdefault(_read(inputs, ranks, text), (text, reason))
    found.pop(TRUE, None)
    texts = [f"len(arg{argument}.shape) == {rank}" for argument, rank in ranks.items()]
    facts = tuple((condition, reason) for condition, (_, reason) in found.items())
    return [*texts, *(text for text, _ in found.values())], Assumptions(ranks, facts)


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
    return parse_condition(_INPUT.sub(lambda found: f"arg{found[1] or found[3]}_{found[2] or ''}", plain), meaning)


def _identifier(text: str) -> str:
    return re.sub(r"\W", "_", text)
