"""IREE's util dialect: functions, globals and hints."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from dimwise.algebra import Expr, ceildiv, choice, maximum, minimum
from dimwise.dialects.util.assumptions import assume_int
from dimwise.dialects.util.globals import from_attribute, load
from dimwise.rules import signless
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.ranges import calls_callee, passes_on, runs_once, unreachable
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.traits import elementwise


def _named(names: str) -> list[str]:
    return [f"util.{name}" for name in names.split()]


declare(_named("assume.int"), assume_int)
terminators("util.return")
declare(_named("global.address null cmp.eq cmp.ne sizeof range.extents string.format string.itoa"))
declare(_named("func global initializer global.store global.store.indirect global.load.indirect"), pure=False)
declare(_named("list.construct list.create list.get list.resize list.set list.size status.check_ok"), pure=False)
declare(_named("buffer.alloc buffer.compare buffer.constant buffer.copy buffer.dealloc buffer.fill"), pure=False)
declare(
    _named("buffer.hash buffer.load buffer.size buffer.slice buffer.storage buffer.store buffer.subspan"), pure=False
)


flow_rule("util.call")(calls_callee)
flow_rule("util.hoistable_conversion")(runs_once)
flow_rule("util.global.load", pure=False)(load)


@rule("util.unfoldable_constant", pure=False)
def constant(op: Op, facts: Facts) -> None:
    from_attribute(facts, op.result, op.attr("value"))


declare(_named("optimization_barrier"), passes_on, pure=False)
declare(_named("numeric.optional_narrow"), passes_on)
declare(_named("cast"))
declare(_named("unreachable scf.unreachable"), unreachable, pure=False)


@rule("util.switch")
def switch(op: Op, facts: Facts) -> None:
    index, default, *cases = op.operands
    if default.contents is not None:
        picked = facts.scalar(default)
        for position, case in enumerate(cases):
            picked = choice(facts.scalar(index) == position, facts.scalar(case), picked)
        facts.contents(op.result, [picked])


def _align(facts: Facts, width: int, value: Expr, alignment: Expr) -> Expr | None:
    """It works on bits, so it rounds up only to a power of two."""
    step = alignment.value
    return ceildiv(value, step) * step if step is not None and step > 0 and step.bit_count() == 1 else None


def _extreme(pick: Callable[[Expr, Expr], Expr]) -> signless.IntegerFunction:
    """IREE folds these with a sign and lowers them without, so only the values that both read alike are followed."""
    return lambda facts, width, *values: reduce(pick, values) if all(facts.surely(v >= 0) for v in values) else None


declare(_named("align"), elementwise, signless.evaluates(_align))
declare(_named("range.min"), signless.evaluates(_extreme(minimum)))
declare(_named("range.max"), signless.evaluates(_extreme(maximum)))
