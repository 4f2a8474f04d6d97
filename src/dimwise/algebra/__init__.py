"""Symbolic integers, conditions on them, and the store of facts. Knows no IR."""

# `expr` must load first: it pulls in the modules that its operators need.
from dimwise.algebra.expr import ONE, ZERO, Expr, Symbol, SymbolKind, TooLarge, lift, product, total

# isort: split
from dimwise.algebra.cond import FALSE, TRUE, Cond, Undecided, all_of, any_of, implies, lift_cond
from dimwise.algebra.division import ceildiv, floordiv_nonzero
from dimwise.algebra.piecewise import (
    broadcast,
    broadcastable,
    choice,
    equal_products,
    indicator,
    maximum,
    minimum,
    truncdiv,
)
from dimwise.algebra.printing import show
from dimwise.algebra.store import Contradiction, Fact, Prover, Store
from dimwise.algebra.transform import evaluate, holds, map_exprs, substitute, unfold_quotients

__all__ = [
    "FALSE", "ONE", "TRUE", "ZERO", "Cond", "Contradiction", "Expr", "Fact", "Prover", "Store", "Symbol", "SymbolKind",
    "TooLarge", "Undecided",
    "all_of", "any_of", "broadcast", "broadcastable", "ceildiv", "choice", "equal_products", "evaluate",
    "floordiv_nonzero", "holds", "implies", "indicator", "lift", "lift_cond", "map_exprs", "maximum", "minimum",
    "product", "show", "substitute", "total", "truncdiv", "unfold_quotients",
]  # fmt: skip
