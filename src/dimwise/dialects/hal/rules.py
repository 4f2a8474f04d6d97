"""The part of IREE's hal dialect that stands beside tensors: the ABI, and dispatches of foreign kernels."""

from __future__ import annotations

from dimwise.dialects.flow.rules.dispatches import DISPATCH
from dimwise.dialects.hal.types import VIEW
from dimwise.dialects.stream.rules import shapes_are_gone
from dimwise.dialects.util.explicit_sizes import Groups, nothing_more, same_elements, sized_rule
from dimwise.ir.types import Type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import mixed, passes_on
from dimwise.rules.registry import declare, rule, terminators
from dimwise.rules.results import any_number, result_counts


def named(names: str) -> list[str]:
    return [f"hal.{name}" for name in names.split()]


terminators("hal.return")
declare(named("element_type encoding_type buffer_view.element_type buffer_view.encoding_type buffer_view.buffer"))
declare(named("buffer.length devices.count devices.get device.resolve device.query interface.constant.load"))
declare(named("fence.create fence.join fence.query fence.signal fence.fail fence.await buffer_view.trace"), pure=False)
declare(named("tensor.barrier"), passes_on, pure=False)
sized_rule(named("tensor.alias"), "source {source} storage fence -> source", pure=False)(same_elements)
sized_rule(named("tensor.transients"), "source {source} storage -> source", pure=False)(same_elements)
sized_rule(named("dispatch.extern"), DISPATCH)(nothing_more)
sized_rule(named("interface.binding.subspan"), "offset {results}")(nothing_more)
declare(named("buffer.assert command_buffer.create device.queue.alloca"), shapes_are_gone, pure=False)
declare(named("device.queue.execute device.queue.execute.indirect"), shapes_are_gone, pure=False)
result_counts(*named("fence.signal fence.fail buffer_view.trace buffer_view.assert"))(0)
result_counts(*named("tensor.barrier dispatch.extern device.resolve"))(any_number)
result_counts("hal.device.query")(2)


def _views(facts: Facts, view: Value, tensor: Value, seen_as: Type, sizes: list[Value]) -> bool:
    """Gives a view its shape, which may be that of a bitcast of the tensor. True if it is the tensor as it is."""
    if view.type is None or view.type.text != VIEW or seen_as.shape is None:
        return False
    facts.equal(view, mixed(facts, seen_as.shape, sizes), "a buffer view has the shape of its tensor")
    return seen_as is tensor.type


# It is not pure, as IREE tests the view's shape here.
@sized_rule(named("tensor.import"), "view {results} fence offset", pure=False)
def import_(op: Op, facts: Facts, groups: Groups) -> None:
    if _views(facts, op.operand, op.result, op.attr("target_encoding"), groups["{results}"]) and not groups["offset"]:
        facts.contents(op.result, op.operand.contents)


@sized_rule(named("tensor.export"), "source {source}")
def export(op: Op, facts: Facts, groups: Groups) -> None:
    _views(facts, op.result, op.operand, op.attr("source_encoding"), groups["{source}"])


@rule("hal.buffer_view.dim")
def dim(op: Op, facts: Facts) -> None:
    if not op.operand.ranked:
        facts.contents(op.result, [facts.unknown("it is a size of a buffer view that is not imported")])
    if op.int("index") < op.operand.rank:
        facts.contents(op.result, [op.operand[op.int("index")]])


@rule("hal.buffer_view.rank")
def rank(op: Op, facts: Facts) -> None:
    facts.contents(op.result, [op.operand.rank])


@rule("hal.buffer_view.create")
def create(op: Op, facts: Facts) -> None:
    facts.equal(op.result, [facts.scalar(size) for size in op.operands[5:]])


@rule("hal.buffer_view.assert", pure=False)
def assert_(op: Op, facts: Facts) -> None:
    facts.rank(op.operand, len(op.operands[3:]), "the view must have the asserted rank")
    for size, asserted in zip(op.operand, op.operands[3:], strict=True):
        facts.check(size == facts.scalar(asserted), "the view must have the asserted shape")
