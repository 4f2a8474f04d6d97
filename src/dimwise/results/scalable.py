"""The sizes of scalable vectors."""

from __future__ import annotations

from math import inf

from dimwise.algebra import Expr, Symbol, SymbolKind, lift
from dimwise.ir.types import Type, scalable_factors
from dimwise.results.records import Unknown

# It is the same for all of a run, so there is one symbol. Its place is before that of any op.
VSCALE = Symbol("data", SymbolKind.DATA, (-2,), 1, inf, Unknown("it is vscale, which the processor decides")).expr


def lanes(declared: Type) -> tuple[Expr, ...]:
    """`vector<2x[4]xf32>` has 2 by `4*vscale`."""
    factors = iter(scalable_factors(declared))
    return tuple(next(factors) * VSCALE if size is None else lift(size) for size in declared.shape or ())


def is_scalable(declared: Type) -> bool:
    return declared.kind == "vector" and bool(scalable_factors(declared))
