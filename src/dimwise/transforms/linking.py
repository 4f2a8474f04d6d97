"""Puts rewritten functions back into their module: names the copies, and drops what nothing calls any more."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dimwise.ir.attributes import quote
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Module, Operation, OpKey
from dimwise.ir.references import Outsider, named_by, outsiders, references, refers, retargeted
from dimwise.ir.types import FunctionType
from dimwise.transforms.keys import edited


@dataclass(eq=False)
class Instance:
    """A function as rewritten for some of its calls. `calls` maps its ops to the instances that they call.

    `referrers`, if given, has all its ops that may name a symbol, which saves a search.
    """

    function: Function
    op: Operation
    calls: dict[Operation, Instance] = field(default_factory=dict)
    kept_arguments: Sequence[int] = ()
    signature: FunctionType | None = None  # if it is not the function's own
    referrers: Iterable[Operation] | None = None


def link(module: Module, table: SymbolTable, entries: Sequence[Instance], reached: set[Function]) -> Module:
    """`reached` holds the functions that the analysis entered; those that are private stay only if still needed."""
    rewritten = {entry.function for entry in entries}
    outside = list(outsiders(module, table))
    instances, originals = _needed(module, table, outside, entries, reached | rewritten)
    members = [member.op for member in outside] + [function.op for function in table.functions.values()]
    taken = {name for op in members if isinstance(name := op.key.get("sym_name"), str)}
    copies: dict[Function, list[Instance]] = {}
    for instance in instances:
        copies.setdefault(instance.function, []).append(instance)

    def unused(function: Function) -> str:
        base, count = function.op.key.get("sym_name"), 1
        while f"{base}_{count}" in taken:
            count += 1
        taken.add(f"{base}_{count}")
        return f"{base}_{count}"

    # An entry keeps its name, so whatever still needs it unrefined gets a private copy.
    moved = {function: unused(function) for function in table.functions.values() if function in originals & rewritten}
    names: dict[Instance, str] = {}
    for function, group in copies.items():
        heir = group[0] if function in rewritten or function not in originals else None
        names.update({copy: function.op.key.get("sym_name") if copy is heir else unused(function) for copy in group})
    replacements: dict[Operation, list[Operation]] = {}
    for function in table.functions.values():
        ops = []
        if function in originals:
            ops.append(_named(_redirected(function.op, function, table, moved), moved.get(function)))
        for copy in copies.get(function, ()):
            for call, callee in copy.calls.items():
                if callee in names:  # Otherwise the call was dead code.
                    call.key = _retargeted(call.key, function.scope, table, {callee.function: names[callee]})
            op = _redirected(copy.op, function, table, moved, skip=copy.calls)
            ops.append(op if copy in entries else _named(op, names[copy]))
        replacements[function.op] = ops
    op_keys = {op: _retargeted(op.key, scope, table, moved) for op, scope, is_code in outside if is_code and moved}
    return Module(replace_ops(module.root, replacements, op_keys), module.locations, module.op_keys)


def _needed(
    module: Module, table: SymbolTable, outside: Sequence[Outsider], entries: Sequence[Instance], reached: set[Function]
) -> tuple[list[Instance], set[Function]]:
    rewritten = {entry.function for entry in entries}
    originals: set[Function] = set()
    instances: dict[Instance, None] = {}
    pending: list[Instance | Function] = [
        f for f in table.functions.values() if f not in rewritten and (f.public or f not in reached)
    ]
    for op, scope, is_code in outside:
        # What only describes the module means the entry as it now is. Code is bound by no assumption, and needs a copy.
        pending += [f for f in named_by(op, table) if f not in rewritten]
        pending += filter(None, (table.resolve_in(scope, reference) for reference in references(op.key) if is_code))
    pending += reversed(entries)
    referring = {op_key for op_key in module.op_keys if refers(op_key)}
    while pending:
        item = pending.pop()
        if item in originals or item in instances:
            continue
        if isinstance(item, Instance):
            instances[item] = None
        else:
            originals.add(item)
        function, calls = (item.function, item.calls) if isinstance(item, Instance) else (item, {})
        found: list[Instance | Function] = []
        referrers = item.referrers if isinstance(item, Instance) else None
        for op in item.op.walk() if referrers is None else [item.op, *referrers]:
            if op in calls:
                found.append(calls[op])
            elif op.key in referring or (op.key not in module.op_keys and refers(op.key)):
                found += filter(None, (table.resolve(function, reference) for reference in references(op.key)))
        pending += reversed(found)
    return sorted(instances, key=lambda instance: instance not in entries), originals


def _named(op: Operation, name: str | None) -> Operation:
    if name is None or name == op.key.get("sym_name"):
        return op
    op_key = edited(op.key, {"sym_name": quote(name), "sym_visibility": '"private"'})
    return Operation(op_key, op.operands, op.results, op.location, op.regions)


def _retargeted(op_key: OpKey, scope: Operation, table: SymbolTable, names: Mapping[Function, str]) -> OpKey:
    return retargeted(op_key, lambda ref: names.get(target) if (target := table.resolve_in(scope, ref)) else None)


def _redirected(
    op: Operation, user: Function, table: SymbolTable, moved: Mapping[Function, str], skip: Container[Operation] = ()
) -> Operation:
    def change(inner: Operation) -> OpKey:
        keep = not refers(inner.key) or inner in skip
        return inner.key if keep else _retargeted(inner.key, user.scope, table, moved)

    return copy_op(op, change) if moved else op


def copy_op(op: Operation, change: Callable[[Operation], OpKey]) -> Operation:
    regions = [
        [Block(b.label, b.arguments, b.types, [copy_op(inner, change) for inner in b.ops], b.locations) for b in region]
        for region in op.regions
    ]
    return Operation(change(op), op.operands, op.results, op.location, regions, op.successors)


def replace_ops(
    op: Operation, replacements: Mapping[Operation, list[Operation]], op_keys: Mapping[Operation, OpKey] | None = None
) -> Operation:
    """The ops in `op_keys` stay, with these keys."""

    def members(block: Block) -> list[Operation]:
        lists = [replacements[o] if o in replacements else [replace_ops(o, replacements, op_keys)] for o in block.ops]
        return [member for listed in lists for member in listed]

    regions = [[Block(b.label, b.arguments, b.types, members(b), b.locations) for b in region] for region in op.regions]
    op_key = op_keys.get(op, op.key) if op_keys else op.key
    unchanged = not regions and op_key is op.key
    return op if unchanged else Operation(op_key, op.operands, op.results, op.location, regions, op.successors)
