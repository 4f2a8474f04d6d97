"""The arith dialect's comparisons, and the arithmetic that a test for overflow is made of."""

from dimwise.transforms.traits import LOGIC, MAY_WRAP, NEVER_WRAPS, relations

_SIGNED_PREDICATES = dict(enumerate(("==", "!=", "<", "<=", ">", ">=")))

relations("arith.cmpi")(lambda op_key: _SIGNED_PREDICATES.get(op_key.get("predicate"), ""))
LOGIC.declare("arith.andi", "arith.ori", "arith.xori")
MAY_WRAP.declare(*(f"arith.{op}" for op in ("addi", "subi", "muli", "shli", "trunci", "index_cast", "index_castui")))
NEVER_WRAPS.declare(*(f"arith.{op}" for op in ("extsi", "extui", "divsi", "divui", "floordivsi", "shrsi", "shrui")))
