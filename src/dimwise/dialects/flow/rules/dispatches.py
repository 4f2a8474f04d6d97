"""A dispatch in its three forms: a region, an isolated region, and a function of an executable.

Its results have the sizes in their braces. Its body is followed too, for its preconditions and its FLOPs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dimwise.dialects.flow.rules.tensors import named
from dimwise.dialects.util.explicit_sizes import Groups, Layout, layouts, nothing_more, sized_rule, state_sizes
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.graph import Operation, Region
from dimwise.ir.types import Type, compatible
from dimwise.rules.facts import Facts
from dimwise.rules.flow import Flow, Operands
from dimwise.rules.op import Op, Value
from dimwise.rules.ranges import take_results
from dimwise.rules.registry import declare, flow_rule, rule, terminators
from dimwise.rules.results import any_number, result_counts
from dimwise.rules.tables import small_shape
from dimwise.rules.values import AbstractValue, known

DISPATCH = "workload arguments {arguments} {results}"
_WORKGROUP = [
    f"{prefix}.workgroup.{name}" for prefix in ("flow.dispatch", "hal.interface") for name in ("id", "count", "size")
]

terminators("flow.return")
declare(named("executable executable.export executable_end func"), pure=False)
sized_rule(named("call"), "arguments {arguments} {results}", pure=False)(nothing_more)
layouts.update(dict.fromkeys(named("dispatch dispatch.workgroups"), Layout(DISPATCH)))
layouts["flow.dispatch.region"] = Layout("{results} workload")
result_counts(*named("executable executable.export executable_end func"))(0)
result_counts(*named("call dispatch dispatch.region dispatch.workgroups"))(any_number)


@rule(*_WORKGROUP)
def workgroup(op: Op, facts: Facts) -> None:
    least = int(not op.name.endswith(".id"))
    facts.contents(op.result, [facts.unknown("it depends on how the work is divided into workgroups", least)])


def _ops(region: Region) -> Iterator[Operation]:
    return (inner for block in region for op in block.ops for inner in op.walk())


def _runs_once(body: Region, count: Region) -> bool:
    """Whether the body stands for all the work. One that was divided by hand runs once for each workgroup, if any."""
    if any(op.name in _WORKGROUP for op in _ops(body)):
        return False
    counting = [op for op in _ops(count) if op.results]
    if any(op.name == "iree_tensor_ext.dispatch.workgroup_count_from_slice" for op in counting):
        return True
    return not any(block.arguments for block in count) and all(op.key.get("value") for op in counting)


def _untied(op: Op) -> list[Value]:
    tied = op.attr("tied_operands", None) or [-1] * len(op.results)
    return [result for result, index in zip(op.results, tied, strict=True) if index < 0]


def _bindings(op: Op, facts: Facts, groups: Groups) -> Operands:
    """The body takes the arguments, and then a place for each result that does not reuse one of them."""
    return [*groups["arguments"], *(known(map(facts.resolve, result.shape)) for result in _untied(op))]


def _alike(a: Type, b: Type) -> bool:
    return a.shape is None or b.shape is None or (a.element == b.element and compatible(a.shape, b.shape))


def _binds_as_given(op: Op, groups: Groups, body: Region) -> bool:
    """A kernel that was written by hand may see a tensor's bytes under another type, which IREE does not check."""
    given = [value.type for value in (*groups["arguments"], *_untied(op))]
    return len(given) == len(body[0].types) and all(
        outer is not None and _alike(outer, inner) for outer, inner in zip(given, body[0].types, strict=True)
    )


def _take_stored(op: Op, facts: Facts, body: Region, value_of: Callable[[str], AbstractValue | None]) -> None:
    """A result has the elements that one store writes to all of it. IREE computes sizes in such dispatches."""
    given = {symbol for value in op.operands if value.known for leaf in value.known.leaves() for symbol in leaf.symbols}
    for result, place in zip(reversed(_untied(op)), reversed(body[0].arguments), strict=False):
        users = [user for user in _ops(body) if place in user.operands] if result.type and result.type.width else []
        if [user.name for user in users] != ["iree_tensor_ext.dispatch.tensor.store"] or users[0] not in body[0].ops:
            continue
        stored = value_of(users[0].operands[0])
        if stored is None or not stored.contents or not set(users[0].key.get("static_strides")) <= {1}:
            continue
        if stored.static_shape == small_shape(facts, result) and all(e.symbols <= given for e in stored.contents):
            facts.contents(result, stored.contents)


@flow_rule("flow.dispatch.region")
def dispatch_region(op: Op, facts: Facts, flow: Flow) -> None:
    state_sizes(op, facts)
    if _runs_once(*op.regions):
        take_results(op, facts, flow.run(op.regions[0]))
    else:
        flow.repeat(op.regions[0])


@flow_rule("flow.dispatch.workgroups")
def dispatch_workgroups(op: Op, facts: Facts, flow: Flow) -> None:
    groups = state_sizes(op, facts)
    bindings = _bindings(op, facts, groups)
    if not _binds_as_given(op, groups, op.regions[0]):
        flow.repeat(op.regions[0])
    elif _runs_once(*op.regions):
        flow.run(op.regions[0], bindings)
        _take_stored(op, facts, op.regions[0], lambda name: flow.trace(name)[0])
    else:
        flow.repeat(op.regions[0], None, lambda indices: bindings)


@flow_rule("flow.dispatch")
def dispatch(op: Op, facts: Facts, flow: Flow) -> None:
    groups = state_sizes(op, facts)
    entry, *alternatives = op.attr("entry_points")
    export = flow.defining_op(entry)
    if alternatives or export is None or export.name != "flow.executable.export":
        return
    symbol = SymbolRef((*entry.path[:-1], "", *export.key.get("function_ref").path))
    callee = flow.function(symbol)
    if (
        callee
        and callee.body
        and _binds_as_given(op, groups, callee.body)
        and _runs_once(callee.body, export.regions[0])
    ):
        flow.call_indirectly(symbol, _bindings(op, facts, groups))
        _take_stored(op, facts, callee.body, flow.in_callee)
