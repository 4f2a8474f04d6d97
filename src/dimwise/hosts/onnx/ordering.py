"""Puts a graph's nodes in an order in which each comes after its inputs. onnxruntime takes them in any."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from dimwise.errors import InputError
from dimwise.hosts.onnx.protos import Proto, subgraphs


def node_label(node: Proto) -> str:
    """How messages name it. Most exporters put the op's type in the name."""
    if not node.name:
        return f"the {node.op_type} node that gives {next(filter(None, node.output), 'nothing')}"
    return f"node {node.name}" + ("" if str(node.op_type) in str(node.name) else f" ({node.op_type})")


def _uses(node: Proto) -> Iterator[str]:
    """Its inputs, and what its graphs take from around them."""
    yield from filter(None, node.input)
    for graph in subgraphs(node.attribute).values():
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        used = [*(name for inner in graph.node for name in _uses(inner)), *(value.name for value in graph.output)]
        yield from (name for name in used if name not in own)


def in_order(nodes: Sequence[Proto], visible: Container[str]) -> list[Proto]:
    makers = {name: position for position, node in enumerate(nodes) for name in node.output}
    sorter = TopologicalSorter[int]()
    for position, node in enumerate(nodes):
        names = list(_uses(node))
        if missing := [name for name in names if name not in makers and name not in visible]:
            raise InputError(f"{node_label(node)} uses {missing[0]!r}, which nothing defines")
        sorter.add(position, *(makers[name] for name in names if name in makers))
    try:
        return [nodes[position] for position in sorter.static_order()]
    except CycleError as error:
        raise InputError(f"the graph has a cycle: {node_label(nodes[error.args[1][0]])} depends on itself") from None
