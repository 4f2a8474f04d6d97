"""Which ops are checks, and what the other passes may do in and around an op."""

from __future__ import annotations

from dimwise.ir.graph import Operation
from dimwise.rules.registry import target_of

EQUAL, BROADCASTABLE, REQUIRE = "shape.cstr_eq", "shape.cstr_broadcastable", "shape.cstr_require"
ASSUMING, ALL, CONSTANT_WITNESS = "shape.assuming", "shape.assuming_all", "shape.const_witness"
CONSTRAINTS = frozenset({EQUAL, BROADCASTABLE, REQUIRE})
GENERIC = "linalg.generic"

# These are defined on any operands, so they may move above a check.
UNGUARDED = frozenset(
    {
        *(*CONSTRAINTS, ALL, CONSTANT_WITNESS, "shape.shape_of", "shape.const_shape", "shape.rank"),
        *("shape.is_broadcastable", "shape.shape_eq", "tensor.from_elements", "stablehlo.constant"),
        *("arith.constant", "arith.cmpi", "arith.index_cast", "arith.andi", "arith.ori"),
    }
)
# Nobody can tell whether a program stopped just before one of these or just after, so a check may move below them.
QUIET = UNGUARDED | {"shape.broadcast", "shape.num_elements", "tensor.dim", "tensor.cast"}
# These take only indices of certain origins, which holds of any value at the top of a function.
AFFINE_USERS = frozenset(
    f"affine.{name}"
    for name in (
        "for",
        "parallel",
        "if",
        "load",
        "store",
        "vector_load",
        "vector_store",
        "dma_start",
        "dma_wait",
        "prefetch",
    )
)

_HLO_CONTROL = {f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in ("if", "case", "while")}
_OPEN = {ASSUMING, GENERIC, "tensor.generate", "tensor.pad", *_HLO_CONTROL}


def is_assertion(op: Operation) -> bool:
    name = op.key.name
    return name == "cf.assert" or (
        name.endswith(".custom_call") and not op.results and target_of(op.key) == "@shape_assertion"
    )


def is_check(op: Operation) -> bool:
    return op.key.name in CONSTRAINTS or is_assertion(op)


def sees_outside(op: Operation) -> bool:
    """Whether its regions may use any value from around it."""
    return op.name in _OPEN or op.name.startswith("scf.")
