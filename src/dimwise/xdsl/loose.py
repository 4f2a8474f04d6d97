"""Ops that stand directly in a module. The engine analyses functions, so for a while they are given one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region

_NAME = "top_level"


@contextmanager
def in_functions(module: ModuleOp) -> Iterator[None]:
    with ExitStack() as stack:
        pending = [module]
        while pending:
            block = pending.pop().body.block
            pending += [op for op in block.ops if isinstance(op, ModuleOp)]
            if any(_is_loose(op) and _computes(op) for op in block.ops):
                stack.enter_context(_wrapped(block))
        yield


def _is_loose(op: Operation) -> bool:
    return op.get_attr_or_prop("sym_name") is None and not isinstance(op, ModuleOp)


def _computes(op: Operation) -> bool:
    """An op that only holds functions, or nothing, can stay where it is."""
    if op.operands or op.results:
        return True
    return bool(op.regions) and all(inner.get_attr_or_prop("function_type") is None for inner in op.walk())


@contextmanager
def _wrapped(block: Block) -> Iterator[None]:
    # The member of the module that each op stands before, if any.
    before: dict[Operation, Operation | None] = {}
    following, names = None, set()
    for op in reversed(list(block.ops)):
        if _is_loose(op):
            before[op] = following
            block.detach_op(op)
        else:
            following = op
            names.add(getattr(op.get_attr_or_prop("sym_name"), "data", None))
    name = _NAME
    while name in names:
        name += "_"
    body = Block([*reversed(before), func.ReturnOp()])
    wrapper = func.FuncOp(name, ((), ()), Region(body))
    block.add_op(wrapper)
    try:
        yield
    finally:
        # From the last, so that a new op goes with the op that it was made for.
        anchor: Operation = wrapper
        member = None
        for op in reversed(list(body.ops)[:-1]):
            if (wanted := before.get(op, member)) is not member and wanted is not None and wanted.parent is block:
                anchor = member = wanted
            body.detach_op(op)
            block.insert_op_before(op, anchor)
            anchor = op
        block.detach_op(wrapper)
