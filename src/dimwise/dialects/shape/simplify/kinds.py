"""The ops on witnesses, and the ops that a check may move past."""

EQUAL, BROADCASTABLE, REQUIRE = "shape.cstr_eq", "shape.cstr_broadcastable", "shape.cstr_require"
ASSUMING, ALL, CONSTANT_WITNESS = "shape.assuming", "shape.assuming_all", "shape.const_witness"
CONSTRAINTS = frozenset({EQUAL, BROADCASTABLE, REQUIRE})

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
