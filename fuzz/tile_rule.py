"""A file of rules, as `--rules` takes it."""

from dimwise import Facts, Op, rule


@rule("ruled.tile", pure=True)
def tile(op: Op, facts: Facts) -> None:
    shape, times = list(op.operand), facts.scalar(op.operands[1])
    facts.require(times >= 0, "it cannot repeat a negative number of times")
    shape[op.int("axis")] *= times
    facts.equal(op.result, shape)
