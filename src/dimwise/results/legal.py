"""The legal inputs as conditions on the arguments alone, which mean the same on inputs that are not legal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind, map_exprs
from dimwise.results.signature import Signature


class Requirement(NamedTuple):
    """One thing that legal inputs satisfy: the `size` of an argument has the formula `shown`, or else `shown` holds."""

    condition: Cond
    shown: Expr | Cond
    size: Symbol | None = None


def legal_inputs(signature: Signature) -> Iterator[Requirement]:
    for (argument, axis), symbol in list(signature.solution.problem.inputs.symbols.items()):
        # Another analysis may have tried a higher rank for an unranked argument.
        if axis is not None and axis < len(signature.arguments[argument].dims or ()):
            formula = signature.formula(symbol.expr)
            if all(other.kind != SymbolKind.DATA for other in formula.symbols):
                yield Requirement(symbol.expr == signature.spelt_out(formula), formula, symbol)
    for condition in signature.requires:
        yield Requirement(map_exprs(condition, signature.spelt_out), condition)
