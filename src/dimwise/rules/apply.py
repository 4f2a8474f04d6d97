"""Runs one rule on one op, and holds what it said against the declared types."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dimwise.algebra import Symbol, TooLarge, Undecided
from dimwise.errors import Error, InputError
from dimwise.ir.graph import Operation, OpKey, Region
from dimwise.ir.types import Type, element_count
from dimwise.rules.facts import Facts, Refused, Statement
from dimwise.rules.op import Op, RankUnknown, Value, hole
from dimwise.rules.registry import within_bounds
from dimwise.rules.values import AbstractValue, known

MAX_FORMULA = 400  # atoms; a size that outgrows this becomes a symbol of its own

# What a rule raises when its op is malformed, which a host cannot see for an op that it does not know.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class MalformedOp(InputError):
    """The engine adds the op, so that the message can point at it."""

    op: Operation | None = None


@dataclass(slots=True)
class Conclusion:
    results: list[AbstractValue]
    statements: list[Statement]


def view(
    op_key: OpKey, operands: Sequence[AbstractValue], results: Sequence[Type | None], regions: Sequence[Region] = ()
) -> Op:
    return Op(
        op_key,
        [Value(declared, operand) for declared, operand in zip(op_key.operand_types, operands, strict=True)],
        [Value(declared, None, (i,)) for i, declared in enumerate(results)],
        regions,
    )


def attempt(run: Callable[[], object], op: Op, facts: Facts) -> None:
    """Calls a rule. One that cannot go on has still said some true things."""
    try:
        run()
    except (RankUnknown, Undecided, TooLarge) as error:
        facts.stuck, facts.undecided = True, isinstance(error, Undecided)
    except Refused:
        pass
    except Error:
        raise
    except _MALFORMED as error:
        raise MalformedOp(f"{op.name} does not have the form that its rule expects: {error}") from error


def conclude(results: Sequence[Value], facts: Facts, why: str) -> Conclusion:
    """Gives each size that the rule left open a new symbol; `why` says why it is unknown."""
    _name_open_sizes(results, facts, why)
    found = [_finish(value, facts, why) for value in results]
    return Conclusion(found, take_statements(facts))


def take_statements(facts: Facts) -> list[Statement]:
    """The statements so far that are free of stand-ins. The others stay with `facts`."""
    ready, waiting = [], []
    for statement in facts.statements:
        try:
            condition = facts.resolve_cond(statement.condition)
        except TooLarge:
            facts.stuck = True
            continue
        if any(symbol.source is hole for symbol in condition.symbols):
            waiting.append(statement)
        else:
            sides = statement.sides and (facts.resolve(statement.sides[0]), facts.resolve(statement.sides[1]))
            ready.append(Statement(statement.kind, condition, statement.reason, sides))
    facts.statements = waiting
    return ready


def _name_open_sizes(values: Sequence[Value], facts: Facts, why: str) -> None:
    for value in values:
        if value.type is None or value.type.dynamic or value.parts:
            for size in value.dims or ():
                for symbol in size.symbols and facts.resolve(size).symbols:
                    if symbol.source is hole:
                        facts.bound[symbol] = facts.context.fresh(symbol.place, why, 0, symbol.high)
            _name_open_sizes(value.parts, facts, why)


def _is_as_declared(value: Value) -> bool:
    """Whether it is a static tensor of which nothing more is known, as the thousands of weights that a call returns."""
    declared = value.type
    plain = declared is not None and declared.kind == "tensor" and not (declared.dynamic or declared.encoding)
    return plain and value.contents is None and value.fractions is None


def _finish(value: Value, facts: Facts, why: str) -> AbstractValue:
    if _is_as_declared(value):
        return known(value.dims)
    parts = [_finish(part, facts, why) for part in value.parts]
    if value.dims is None:
        return known(None, unranked=value.unranked or facts.context.fresh_rank(value.path, why), parts=parts)
    dims = []
    for axis, size in enumerate(map(facts.resolve, value.dims)):
        if size.size > MAX_FORMULA:
            size = facts.context.fresh((value.path, axis), "its formula grew too large", 0, float("inf"))
        elif size.offset < 0 or (size.terms and not (isinstance(size.atom, Symbol) and size.atom.low >= 0)):
            facts.require(size >= 0, "a size cannot be negative")
        dims.append(size)
    if value.type is not None and value.type.encoding:
        for within in within_bounds(value.type, dims):
            facts.require(within, "a size must be within its type's bound")
    contents, denominators = value.fractions or (value.contents, None)
    if contents is not None:
        contents = tuple(map(facts.resolve, contents))
        count = element_count(tuple(facts.context.store.simplify(size).value for size in dims))
        fits = len(contents) == count or not value.shaped
        if not fits or any(element.size > MAX_FORMULA for element in (*contents, *(denominators or ()))):
            contents = denominators = None
    return known(dims, contents, denominators=denominators, parts=parts, items=value.items, text=value.text)
