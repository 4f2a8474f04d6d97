"""Puts rewritten functions back into their module: names the copies, and drops what nothing calls any more."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dimwise.ir.attributes import quote
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Form, Module, Operation
from dimwise.rewrite.forms import edited
from dimwise.rewrite.symbols import Outsider, named_by, outsiders, references, refers, retargeted


@dataclass(eq=False)
class Instance:
    """A function as rewritten for some of its calls. `calls` maps its ops to the instances that they call."""

    function: Function
    op: Operation
    calls: dict[Operation, Instance] = field(default_factory=dict)
    kept_arguments: Sequence[int] = ()


def link(module: Module, table: SymbolTable, entries: Sequence[Instance], reached: set[Function]) -> Module:
    """`reached` holds the functions that the analysis entered; those that are private stay only if still needed."""
    rewritten = {entry.function for entry in entries}
    outside = list(outsiders(module, table))
    instances, originals = _needed(module, table, outside, entries, reached | rewritten)
    members = [member.op for member in outside] + [function.op for function in table.functions.values()]
    taken = {name for op in members if isinstance(name := op.form.get("sym_name"), str)}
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
                    call.form = _retargeted(call.form, function.scope, table, {callee.function: names[callee]})
            op = _redirected(copy.op, function, table, moved, skip=copy.calls)
            ops.append(op if copy in entries else _named(op, names[copy]))
        replacements[function.op] = ops
    forms = {op: _retargeted(op.form, scope, table, moved) for op, scope, is_code in outside if is_code and moved}
    return Module(replace_ops(module.root, replacements, forms), module.locations, module.forms)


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
        # What merely describes the module means the entry as it now is. Code has promised nothing, and needs a copy.
        pending += [f for f in named_by(op, table) if f not in rewritten]
        pending += filter(None, (table.resolve_in(scope, reference) for reference in references(op.form) if is_code))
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


def _named(op: Operation, name: str | None) -> Operation:
    if name is None or name == op.form.get("sym_name"):
        return op
    form = edited(op.form, {"sym_name": quote(name), "sym_visibility": '"private"'})
    return Operation(form, op.operands, op.results, op.location, op.regions)


def _retargeted(form: Form, scope: Operation, table: SymbolTable, names: Mapping[Function, str]) -> Form:
    return retargeted(form, lambda ref: names.get(target) if (target := table.resolve_in(scope, ref)) else None)


def _redirected(
    op: Operation,
    user: Function,
    table: SymbolTable,
    moved: Mapping[Function, str],
    skip: Mapping[Operation, object] | None = None,
) -> Operation:
    def change(inner: Operation) -> Form:
        keep = not refers(inner.form) or (skip is not None and inner in skip)
        return inner.form if keep else _retargeted(inner.form, user.scope, table, moved)

    return copy_op(op, change) if moved else op


def copy_op(op: Operation, change: Callable[[Operation], Form]) -> Operation:
    regions = [
        [Block(b.label, b.arguments, b.types, [copy_op(inner, change) for inner in b.ops], b.locations) for b in region]
        for region in op.regions
    ]
    return Operation(change(op), op.operands, op.results, op.location, regions, op.successors)


def replace_ops(
    op: Operation,
    replacements: Mapping[Operation, list[Operation]],
    forms: Mapping[Operation, Form] | None = None,
) -> Operation:
    """The ops in `forms` stay, with these forms."""

    def members(block: Block) -> list[Operation]:
        lists = (replacements[o] if o in replacements else [replace_ops(o, replacements, forms)] for o in block.ops)
        return [member for listed in lists for member in listed]

    regions = [[Block(b.label, b.arguments, b.types, members(b), b.locations) for b in region] for region in op.regions]
    form = forms.get(op, op.form) if forms else op.form
    unchanged = not regions and form is op.form
    return op if unchanged else Operation(form, op.operands, op.results, op.location, regions, op.successors)
