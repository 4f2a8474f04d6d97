"""Finds and renames references to symbols, wherever they stand: any dialect's attribute or type may hold one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dimwise.ir.attributes import SymbolRef, decode
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.graph import Module, Operation, OpKey, make_op_key
from dimwise.ir.syntax import STRING

_NAME = rf"@(?:[\w$.-]*[\w$.]|{STRING})"
_REFERENCE_OR_STRING = re.compile(rf"({_NAME}(?:::{_NAME})*)|{STRING}")


def refers(op_key: OpKey) -> bool:
    """Whether it may name a symbol."""
    if "@" in op_key.properties or "@" in op_key.attributes:
        return True
    for declared in op_key.result_types:  # noqa: SIM110  # This runs for every op, and a generator takes twice as long.
        if "@" in declared.text:
            return True
    return False


def references(op_key: OpKey) -> Iterator[SymbolRef]:
    for text in (op_key.properties, op_key.attributes, *(declared.text for declared in op_key.result_types)):
        if "@" in text:
            yield from (decode(found[1]) for found in _REFERENCE_OR_STRING.finditer(text) if found[1])


def retargeted(op_key: OpKey, new_name: Callable[[SymbolRef], str | None]) -> OpKey:
    """With the last name of each reference in its attributes changed, where `new_name` gives one."""

    def change(found: re.Match[str]) -> str:
        reference: SymbolRef | None = decode(found[1]) if found[1] else None
        name = None if reference is None else new_name(reference)
        return found[0] if reference is None or name is None else SymbolRef((*reference.path[:-1], name)).text

    texts = (_REFERENCE_OR_STRING.sub(change, text) for text in (op_key.properties, op_key.attributes))
    return make_op_key(op_key.name, op_key.operand_types, op_key.result_types, *texts)


class Outsider(NamedTuple):
    """An op that is in no function, such as a module, an export, or a call in an initializer or an `llvm.func`.

    Attributes:
        scope: the nearest op around it that holds symbols.
        is_code: whether it runs, and does not just describe the module.
    """

    op: Operation
    scope: Operation
    is_code: bool


def outsiders(module: Module, table: SymbolTable) -> Iterator[Outsider]:
    functions = {function.op for function in table.functions.values()}
    pending = [Outsider(module.root, module.root, False)]
    while pending:
        yield (outer := pending.pop())
        inside = [op for block in outer.op.blocks for op in block.ops]
        holds_symbols = any("sym_name" in op.key.texts for op in inside)
        scope = outer.op if holds_symbols else outer.scope
        for op in inside:
            if op not in functions:
                computes = bool(op.operands or op.results) or "callee" in op.key.texts
                pending.append(Outsider(op, scope, computes or not holds_symbols))


def named_by(op: Operation, table: SymbolTable) -> list[Function]:
    """The functions that an outsider may mean. Its dialect may look them up in any scope."""
    names = {reference.path[-1] for reference in references(op.key)}
    return [f for f in table.functions.values() if f.op.key.get("sym_name") in names] if names else []
