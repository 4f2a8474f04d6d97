"""The func dialect."""

from dimwise.transforms.traits import CALL, TAKES_BOUNDS

CALL.declare("func.call")
TAKES_BOUNDS.declare("func.*")
