"""Brings an export's graph into the form that the FX importer takes."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

aten, prim = torch.ops.aten, torch.ops.prim

_ARITHMETIC = {
    **{getattr(operator, name): getattr(aten, name) for name in ("add", "sub", "mul", "neg", "floordiv", "pow")},
    **{getattr(operator, name): getattr(aten, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{getattr(operator, name): getattr(aten, name) for name in ("__and__", "__or__", "__lshift__", "__rshift__")},
    **{operator.truediv: aten.div, operator.mod: aten.remainder, torch.sym_max: prim.max, torch.sym_min: prim.min},
}
_OF_SCALARS = {
    **{torch.sym_not: aten.__not__.default, torch.sym_float: aten.Float.Scalar, torch.sym_int: aten.Int.float},
    **{math.ceil: aten.ceil.float, math.floor: aten.floor.float, math.trunc: aten.Int.float},
}
_WRAPPERS = "wrap_with_set_grad_enabled", "wrap_with_autocast"
_UNROLLED = "aten::lstm", "aten::gru", "aten::rnn_"  # Decomposing these would fix the length of the sequence.
_MISLOWERED = "aten::_weight_norm_interface"  # The dialect has it, but IREE 3.14 fails to lower it.


def _calls(module: GraphModule) -> Iterator[Node]:
    graphs = (inner.graph for inner in module.modules() if isinstance(inner, GraphModule))
    return (node for graph in graphs for node in list(graph.nodes) if node.op == "call_function")


def functional(program: ExportedProgram, is_registered: Callable[[str], bool]) -> ExportedProgram:
    """Without ops that work in place. Ops that the dialect lacks are decomposed, so that a compiler can lower them."""
    targets: set[Any] = {node.target for node in _calls(program.graph_module)}
    ops = {target for target in targets if isinstance(target, torch._ops.OpOverload)}

    def is_foreign(op: Any) -> bool:
        name = op.name()
        is_lowered = name != _MISLOWERED and is_registered("torch." + name.replace("::", "."))
        return not is_lowered and not name.startswith(("aten::sym_", *_UNROLLED))

    rewrites = any(op._schema.is_mutable for op in ops) or any(t.__name__ in _WRAPPERS for t in targets - ops)
    if not rewrites and not any(map(is_foreign, ops)):
        return program
    table = {op: function for op, function in torch.export.default_decompositions().items() if is_foreign(op)}
    if not rewrites and ops.isdisjoint(table):
        return program
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return program.run_decompositions(table | {aten._native_batch_norm_legit_no_training.default: _batch_norm})


def _batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: float, eps: float) -> Any:
    """Removing in-place ops turns `batch_norm` into this op, which the dialect lacks."""
    spread = [-1] + [1] * (x.dim() - 2)
    scale = torch.rsqrt(variance + eps) if weight is None else weight * torch.rsqrt(variance + eps)
    shift = -mean * scale if bias is None else bias - mean * scale
    return (x * scale.view(spread) + shift.view(spread)).to(x.dtype), x.new_empty(0), x.new_empty(0)


def respell(module: GraphModule) -> None:
    """Python's arithmetic on sizes becomes ATen's. The importer knows only some of it, and takes `%` for `fmod`."""
    for node in _calls(module):
        with node.graph.inserting_before(node):
            if node.target is torch.sym_sum:
                terms: Any = node.args[0] if len(node.args) == 1 else node.args
                node.replace_all_uses_with(reduce(lambda a, b: _beside(node, aten.add.int, 0, a, b), terms))
                node.graph.erase_node(node)
            elif node.target is torch.ops.higher_order.while_loop:
                # Saving a program turns these tuples into lists, which the importer would take for one operand.
                node.args = tuple(tuple(part) if isinstance(part, list) else part for part in node.args)
            elif node.target in _OF_SCALARS:
                node.target = _OF_SCALARS[node.target]
            elif node.target in _ARITHMETIC:
                _choose_overload(node, _ARITHMETIC[node.target])


def _choose_overload(node: Node, packet: Any) -> None:
    values = [argument.meta["val"] if isinstance(argument, Node) else argument for argument in node.args]
    is_float = [isinstance(value, float | torch.SymFloat) for value in values]
    if all(isinstance(value, bool | torch.SymBool) for value in values):
        node.target = packet.bool
    elif not any(is_float):
        node.target = packet.int_to_int if packet is aten.pow else packet.int
    else:
        pairs = zip(node.args, is_float, strict=True)
        node.args = tuple(a if already else _beside(node, aten.Float.Scalar, 0.0, a) for a, already in pairs)
        node.target = packet.float


def _beside(node: Node, target: Any, example: object, *arguments: Any) -> Node:
    """A new node from the same line of the model. `example` gives its type."""
    new = node.graph.call_function(target, arguments)
    new.meta = node.meta | {"val": example}
    return new
