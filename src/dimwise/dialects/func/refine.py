"""The func dialect."""

from dimwise.transforms.traits import CALL, TAKES_BOUNDS, call_and_return

CALL.declare("func.call")
call_and_return("func.func")(("func.call", "func.return"))
TAKES_BOUNDS.declare("func.*")
