"""Puts rewritten functions back into their module: names the copies, and drops what nothing calls any more."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dimwise.ir.attributes import SymbolRef, quote
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Form, Module, Operation
from dimwise.rewrite.forms import edited
from dimwise.rewrite.sweep import refers


@dataclass(eq=False)
class Instance:
    """A function as rewritten for some of its calls. `calls` maps its ops to the instances that they call."""

    function: Function
    op: Operation
    calls: dict[Operation, Instance] = field(default_factory=dict)
    kept_arguments: Sequence[int] = ()


def references(form: Form) -> Iterator[SymbolRef]:
    def within(value: Any) -> Iterator[SymbolRef]:
        if isinstance(value, SymbolRef):
            yield value
        elif isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item)

    for name, text in form.texts.items():
        if "@" in text:
            yield from within(form.get(name))


def link(module: Module, table: SymbolTable, entries: Sequence[Instance], reached: set[Function]) -> Module:
    """`reached` holds the functions that the analysis entered; those that are private stay only if still needed."""
    rewritten = {entry.function for entry in entries}
    instances, originals = _needed(module, table, entries, reached | rewritten)
    taken = {name for op in members_of(module.root) if isinstance(name := op.form.get("sym_name"), str)}
    copies: dict[Function, list[Instance]] = {}
    for instance in instances:
        copies.setdefault(instance.function, []).append(instance)

    def unused(function: Function) -> str:
        base, count = function.op.form.get("sym_name"), 1
        while f"{base}_{count}" in taken:
            count += 1
        taken.add(f"{base}_{count}")
        return f"{base}_{count}"

    # An entry keeps its name, so whatever still needs it unrefined gets a private copy.
    moved = {function: unused(function) for function in table.functions.values() if function in originals & rewritten}
    names: dict[Instance, str] = {}
    for function, group in copies.items():
        heir = group[0] if function in rewritten or function not in originals else None
        names.update({copy: function.op.form.get("sym_name") if copy is heir else unused(function) for copy in group})
    replacements: dict[Operation, list[Operation]] = {}
    for function in table.functions.values():
        ops = []
        if function in originals:
            ops.append(_named(_redirected(function.op, function, table, moved), moved.get(function)))
        for copy in copies.get(function, ()):
            for call, callee in copy.calls.items():
                if callee in names:  # Otherwise the call was swept.
                    call.form = _retargeted(call.form, function, table, {callee.function: names[callee]})
            op = _redirected(copy.op, function, table, moved, skip=copy.calls)
            ops.append(op if copy in entries else _named(op, names[copy]))
        replacements[function.op] = ops
    return Module(replace_ops(module.root, replacements), module.locations, module.forms)


def _needed(
    module: Module, table: SymbolTable, entries: Sequence[Instance], reached: set[Function]
) -> tuple[list[Instance], set[Function]]:
    rewritten = {entry.function for entry in entries}
    originals: set[Function] = set()
    instances: dict[Instance, None] = {}
    pending: list[Instance | Function] = [
        f for f in table.functions.values() if f not in rewritten and (f.public or f not in reached)
    ]
    for op in members_of(module.root):
        if refers(op.form) and op.form.get("function_type") is None:
            named = {reference.path[-1] for reference in references(op.form)}
            pending += [f for f in reached - rewritten if f.op.form.get("sym_name") in named]
    pending += reversed(entries)
    referring = {form for form in module.forms if refers(form)}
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
        for op in item.op.walk():
            if op in calls:
                found.append(calls[op])
            elif op.form in referring or (op.form not in module.forms and refers(op.form)):
                found += filter(None, (table.resolve(function, reference) for reference in references(op.form)))
        pending += reversed(found)
    return sorted(instances, key=lambda instance: instance not in entries), originals


def members_of(root: Operation) -> Iterator[Operation]:
    """The ops of a module and of the modules in it."""
    for region in root.regions:
        for block in region:
            for op in block.ops:
                yield op
                if op.form.get("function_type") is None:
                    yield from members_of(op)


def _named(op: Operation, name: str | None) -> Operation:
    if name is None or name == op.form.get("sym_name"):
        return op
    form = edited(op.form, {"sym_name": quote(name), "sym_visibility": '"private"'})
    return Operation(form, op.operands, op.results, op.location, op.regions)


def _retargeted(form: Form, user: Function, table: SymbolTable, names: Mapping[Function, str]) -> Form:
    changes = {}
    for key, text in form.texts.items():
        value = form.get(key) if "@" in text else None
        listed: list[Any] = value if isinstance(value, list) else [value]
        if listed and all(isinstance(item, SymbolRef) for item in listed):
            targets = [table.resolve(user, item) for item in listed]
            texts = [
                SymbolRef((*item.path[:-1], names[target])).text
                if target is not None and target in names
                else item.text
                for item, target in zip(listed, targets, strict=True)
            ]
            changes[key] = f"[{', '.join(texts)}]" if isinstance(value, list) else texts[0]
    return edited(form, changes)


def _redirected(
    op: Operation,
    user: Function,
    table: SymbolTable,
    moved: Mapping[Function, str],
    skip: Mapping[Operation, object] | None = None,
) -> Operation:
    def change(inner: Operation) -> Form:
        keep = not refers(inner.form) or (skip is not None and inner in skip)
        return inner.form if keep else _retargeted(inner.form, user, table, moved)

    return copy_op(op, change) if moved else op


def copy_op(op: Operation, change: Callable[[Operation], Form]) -> Operation:
    regions = [
        [Block(b.label, b.arguments, b.types, [copy_op(inner, change) for inner in b.ops], b.locations) for b in region]
        for region in op.regions
    ]
    return Operation(change(op), op.operands, op.results, op.location, regions, op.successors)


def replace_ops(op: Operation, replacements: Mapping[Operation, list[Operation]]) -> Operation:
    def members(block: Block) -> list[Operation]:
        lists = (replacements[o] if o in replacements else [replace_ops(o, replacements)] for o in block.ops)
        return [member for listed in lists for member in listed]

    regions = [[Block(b.label, b.arguments, b.types, members(b), b.locations) for b in region] for region in op.regions]
    return Operation(op.form, op.operands, op.results, op.location, regions, op.successors) if regions else op
