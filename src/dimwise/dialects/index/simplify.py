"""The index dialect's comparison, and the arithmetic that a test for overflow is made of."""

from dimwise.transforms.traits import MAY_WRAP, NEVER_WRAPS, relations

relations("index.cmp")(lambda op_key: "")
MAY_WRAP.declare("index.add", "index.sub", "index.mul", "index.shl", "index.casts", "index.castu")
NEVER_WRAPS.declare("index.divs", "index.divu", "index.floordivs", "index.shrs", "index.shru")
