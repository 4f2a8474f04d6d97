"""ONNX's protobuf messages."""

from __future__ import annotations

import importlib.util
import runpy
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dimwise.hosts.host import NotInstalled

Proto = Any
# In AttributeProto.AttributeType.
FLOAT, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS, TENSORS, GRAPHS, SPARSE_TENSOR = range(1, 12)
DEFAULT_DOMAINS = ("", "ai.onnx")


@cache
def _messages() -> dict[str, Any]:
    """Importing `onnx` takes longer than refining most models, so only its generated module is run."""
    try:
        package = importlib.util.find_spec("onnx")
    except ImportError:
        package = None
    if package is None or package.origin is None:
        raise NotInstalled(
            "it is an ONNX model, which needs `pip install onnx`, or `pip install '.[onnx]'` in the clone"
        )
    return runpy.run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py")))


def new(message: str, **fields: object) -> Proto:
    return _messages()[message](**fields)


def copy_of(proto: Proto) -> Proto:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def subgraphs(attributes: Iterable[Proto]) -> dict[str, Proto]:
    """By the attribute's name, with a number for each of a list."""
    found = {}
    for attribute in attributes:
        if attribute.type == GRAPH and not attribute.ref_attr_name:
            found[attribute.name] = attribute.g
        elif attribute.type == GRAPHS:
            found |= {f"{attribute.name}.{i}": graph for i, graph in enumerate(attribute.graphs)}
    return found


def tensors_of(model: Proto) -> Iterator[Proto]:
    """Those of its graphs and functions that may have their data in another file."""
    pending = [model.graph, *model.functions]
    while pending:
        graph = pending.pop()
        yield from getattr(graph, "initializer", ())
        for sparse in getattr(graph, "sparse_initializer", ()):
            yield from (sparse.values, sparse.indices)
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.type == TENSOR:
                    yield attribute.t
                elif attribute.type == TENSORS:
                    yield from attribute.tensors
            pending += subgraphs(node.attribute).values()
