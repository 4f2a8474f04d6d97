"""Joins refinements of one entry function into one module, which has a function for each and the weights once."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import chain, count

from dimwise.errors import InputError
from dimwise.ir.attributes import SymbolRef, join_dictionary, quote
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Block, Module, Operation, OpKey, make_op_key, reachable
from dimwise.ir.references import outsiders, references, refers, retargeted
from dimwise.ir.types import FunctionType
from dimwise.transforms.keys import edited
from dimwise.transforms.linking import copy_op, replace_ops
from dimwise.transforms.traits import call_and_return

_LONGEST_REPEATED = 512  # characters of a constant's value that each bucket may have a copy of


class Buckets:
    """The original entry goes, with all that only it called. Callees that come out the same are shared."""

    def __init__(self, module: Module, table: SymbolTable, entry: Function, names: Iterable[str]) -> None:
        self._module, self._table, self._entry = module, table, entry
        outside = list(outsiders(module, table))
        own = reachable([entry], partial(_callees, table))
        called = (table.resolve_in(o.scope, ref) for o in outside for ref in references(o.op.key))
        others = (f for f in table.functions.values() if f is not entry and (f.public or f not in own))
        self._kept = reachable([*filter(None, called), *others], partial(_callees, table))
        self._taken = {op.key.get("sym_name") for op in chain((o.op for o in outside), (f.op for f in self._kept))}
        # Whatever provides an external function knows it by its name.
        self._taken.update(function.op.key.get("sym_name") for function in own if not function.body)
        for name in names:
            if name in self._taken:
                raise InputError(f"the program needs the name @{name[:80]} itself; call the bucket something else")
            self._taken.add(name)
        self._added: dict[str, list[Operation]] = {}  # by the path of the module that holds them
        self._shared = {(_home(f), _outline(f.op)): f.op.key.get("sym_name") for f in self._kept}
        self._weights: dict[OpKey, OpKey] = {}

    def add(self, bucket: str, refined: Module) -> None:
        table = SymbolTable(refined)
        entry = table.functions[self._entry.name]
        names: dict[Function, str | None] = {entry: bucket}  # None while its callees are being placed

        def place(function: Function) -> str:
            own = function.op.key.get("sym_name")
            if function in names:
                # A recursive function needs its name before its body is known, and so is not shared.
                name = names[function] = names[function] or self._unused(own, bucket)
                return name
            names[function] = None
            op = copied(function)
            key = _home(function), _outline(op)
            if names[function] is None and key in self._shared:
                name = names[function] = self._shared[key]
            else:
                name = names[function] = self._shared[key] = place(function) if function.body else own
                self._place(function, op, {"sym_name": quote(name)})
            return name

        def copied(function: Function) -> Operation:
            def change(op: Operation) -> OpKey:
                is_shared = _is_weight(op) and function.scope is entry.scope
                if is_shared and (spelling := call_and_return.find(entry.op.name)):
                    return self._weight(op, *spelling)
                if not refers(op.key):
                    return op.key
                return retargeted(op.key, lambda ref: placed.get(table.resolve(function, ref)))

            placed: dict[Function | None, str] = {callee: place(callee) for callee in _callees(table, function)}
            return copy_op(function.op, change)

        self._place(entry, copied(entry), {"sym_name": quote(bucket)}, first=True)

    def module(self) -> Module:
        added = dict(self._added)
        replacements = {
            function.op: [*added.pop(_home(function), ()), *[function.op] * (function in self._kept)]
            for function in self._table.functions.values()
        }
        root = replace_ops(self._module.root, replacements)
        return Module(root, self._module.locations, frozenset(op.key for op in root.walk()))

    def _place(self, function: Function, op: Operation, changes: dict[str, str], first: bool = False) -> None:
        ops = self._added.setdefault(_home(function), [])
        key = edited(op.key, changes if first else changes | {"sym_visibility": '"private"'})
        # The buckets come before what they call, in the order in which they were given.
        position = sum(other.key.get("sym_visibility") != "private" for other in ops) if first else len(ops)
        ops.insert(position, Operation(key, op.operands, op.results, op.location, op.regions))

    def _unused(self, name: str, bucket: str) -> str:
        options = chain([name, f"{name}_{bucket}"], (f"{name}_{bucket}_{i}" for i in count(2)))
        self._taken.add(found := next(option for option in options if option not in self._taken))
        return found

    def _weight(self, op: Operation, call: str, end: str) -> OpKey:
        """A call of the one function that holds the constant. Text would otherwise spell it out in each bucket."""
        if op.key not in self._weights:
            name, types = self._unused(f"weight_{len(self._weights)}", "shared"), op.key.result_types
            body = [Operation(op.key, (), ["%0"], op.location), Operation(make_op_key(end, types), ["%0"])]
            properties = join_dictionary({"function_type": FunctionType((), types).text})
            holder = Operation(make_op_key(self._entry.op.name, properties=properties), regions=[[Block(ops=body)]])
            self._place(self._entry, holder, {"sym_name": quote(name)})
            self._weights[op.key] = make_op_key(call, (), types, f"callee = {SymbolRef((name,)).text}")
        return self._weights[op.key]


def _is_weight(op: Operation) -> bool:
    if op.operands or op.regions or len(op.results) != 1 or op.key.result_types[0].kind != "tensor":
        return False
    dense = (text for text in op.key.texts.values() if text.startswith("dense"))
    return any(text.startswith("dense_resource") or len(text) > _LONGEST_REPEATED for text in dense)


def _home(function: Function) -> str:
    return function.name.removesuffix(function.op.key.get("sym_name"))


def _outline(op: Operation) -> object:
    """Equal for functions that differ only in their names and locations."""
    header = edited(op.key, {"sym_name": None}) if any(op.regions) else op.key
    blocks = ((b.label, *b.arguments, *b.types) for o in op.walk() for b in o.blocks)
    ops = ((o.key, *o.operands, *o.results, *o.successors) for o in op.walk() if o is not op)
    return header, *blocks, *ops


def _callees(table: SymbolTable, function: Function) -> list[Function]:
    keys = dict.fromkeys(op.key for op in function.op.walk())
    return [found for key in keys for ref in references(key) if (found := table.resolve(function, ref))]
