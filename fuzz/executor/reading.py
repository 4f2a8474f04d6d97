"""Turns text into plain nodes through MLIR's own parser, verifier and Python bindings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from iree.compiler import ir

Array = np.ndarray[Any, Any]
AffineExpr = Callable[[Sequence[Any]], Any]


class Invalid(Exception):
    """MLIR rejects the text."""


class Type(NamedTuple):
    """`shape` is () for a scalar and None for an unknown rank. `width` is 0 unless the elements are integers.

    A memref counts as a tensor too. Its `strides` are None in the default layout.
    """

    shape: tuple[int | None, ...] | None
    element: str
    width: int
    is_tensor: bool
    is_memory: bool = False
    strides: tuple[int | None, ...] | None = None
    offset: int | None = 0
    bounds: tuple[int | None, ...] = ()
    members: tuple[Type, ...] = ()

    def admits(self, shape: Sequence[int]) -> bool:
        if any(bound is not None and size > bound for size, bound in zip(shape, self.bounds, strict=False)):
            return False
        if self.shape is None or self.shape == shape:
            return True
        return len(shape) == len(self.shape) and all(a in (None, b) for a, b in zip(self.shape, shape, strict=True))

    def array(self, values: Any) -> Array:
        """Integers are held as Python's own, so that nothing overflows unseen."""
        return np.asarray(values, dtype=object if self.width else np.float32)


class AffineMap(NamedTuple):
    """Each result is a function of the dimensions and then the symbols. `loops` has those that are one dimension."""

    inputs: int
    results: list[AffineExpr]
    loops: list[int | None]


@dataclass(eq=False)
class Block:
    arguments: list[int]
    types: list[Type]
    ops: list[Node]


@dataclass(eq=False)
class Node:
    name: str
    operands: list[int]
    operand_types: list[Type]
    results: list[int]
    types: list[Type]
    attributes: dict[str, Any]
    regions: list[list[Block]]
    successors: list[int]
    line: int  # 0 in a body that the syntax hides

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    @property
    def type(self) -> Type:
        return self.types[0]

    def walk(self) -> Iterator[Node]:
        yield self
        for region in self.regions:
            for block in region:
                for op in block.ops:
                    yield from op.walk()


Module = dict[str, Node]


@cache
def context() -> Any:
    made = ir.Context()
    made.enable_multithreading(False)
    made.allow_unregistered_dialects = True
    return made


def parse(text: str) -> Any:
    try:
        return ir.Module.parse(text, context())
    except ir.MLIRError as error:
        raise Invalid(str(error)) from None


def read(text: str) -> Module:
    """The functions and globals by name."""
    module = parse(text)
    functions = [_Reader().node(op.operation, 0) for op in module.body.operations]
    return {function["sym_name"]: function for function in functions}


class _Reader:
    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def _values(self, values: Any) -> tuple[list[int], list[Type]]:
        listed, numbers = list(values), self._numbers
        return [numbers.setdefault(value, len(numbers)) for value in listed], [_type(value.type) for value in listed]

    def node(self, op: Any, outer_line: int, siblings: Sequence[Any] = ()) -> Node:
        found = re.search(r":(\d+):", str(op.location))
        line = int(found[1]) if found else outer_line
        regions = []
        for region in op.regions:
            blocks = list(region.blocks)
            regions.append(
                [
                    Block(*self._values(b.arguments), [self.node(o.operation, line, blocks) for o in b.operations])
                    for b in blocks
                ]
            )
        given = op.attributes
        attributes = {named.name: _attribute(named.attr) for named in map(given.__getitem__, range(len(given)))}
        if op.name.startswith("linalg.") and regions:
            from iree.compiler.dialects import linalg

            attributes["indexing_maps"] = _attribute(linalg.get_indexing_maps(op))
        successors = [siblings.index(block) for block in op.successors] if len(siblings) > 1 else []
        shown = 0 if line == outer_line else line
        return Node(
            op.name, *self._values(op.operands), *self._values(op.results), attributes, regions, successors, shown
        )


@cache
def _type(given: Any) -> Type:
    if isinstance(given, ir.TupleType):
        return Type((), "tuple", 0, False, members=tuple(_type(given.get_type(i)) for i in range(given.num_types)))
    shape: tuple[int | None, ...] | None = ()
    is_tensor = isinstance(given, ir.ShapedType)
    if is_tensor:
        shape = tuple(size if size >= 0 else None for size in given.shape) if given.has_rank else None
    element = str(given.element_type if is_tensor else given)
    if element == "!shape.shape":
        shape = (None,)
    integer = re.fullmatch(r"u?i(\d+)", element)
    width, text = int(integer[1]) if integer else 0 if element[0] == "f" else 64, str(given)
    plain = Type(shape, element, width, is_tensor, text.startswith("memref"))
    if layout := re.search(r"strided<\[(.*)\](?:, offset: (.*?))?>", text):
        return plain._replace(strides=_entries(layout[1]), offset=_entries(layout[2] or "0")[0])
    bounds = re.search(r"bounds<(.*?)>", text)
    return plain._replace(bounds=_entries(bounds[1])) if bounds else plain


def _entries(text: str) -> tuple[int | None, ...]:
    return tuple(None if entry == "?" else int(entry) for entry in re.findall(r"\?|-?\d+", text))


@cache
def _attribute(given: Any) -> Any:
    """Attributes of dialects stay text."""
    if isinstance(given, ir.BoolAttr | ir.IntegerAttr):
        return int(given.value)
    if isinstance(given, ir.FloatAttr | ir.StringAttr | ir.FlatSymbolRefAttr):
        return given.value
    if isinstance(given, ir.ArrayAttr):
        return [_attribute(member) for member in given]
    if isinstance(given, ir.DenseI64ArrayAttr | ir.DenseI32ArrayAttr | ir.DenseBoolArrayAttr):
        return list(given)
    if isinstance(given, ir.DenseElementsAttr):
        declared = _type(given.type)
        number = int if declared.width else float
        return declared.array([number(given[i]) for i in range(len(given))]).reshape(given.type.shape)
    if isinstance(given, ir.AffineMapAttr):
        dims, results = given.value.n_dims, list(given.value.results)
        loops = [int(text[1:]) if re.fullmatch(r"d\d+", text) else None for text in map(str, results)]
        return AffineMap(given.value.n_inputs, [_affine(result, dims) for result in results], loops)
    if found := re.fullmatch(r"affine_set<(.*) : (.*)>", str(given)):
        # The bindings do not show the constraints, so they are read as the results of a map.
        tests = re.findall(r"[=>]= 0", found[2])
        sides = ir.Attribute.parse(f"affine_map<{found[1]} -> {re.sub('[=>]= 0', '', found[2])}>", context())
        pairs = list(zip(tests, _attribute(sides).results, strict=True))
        return lambda point: all(side(point) >= 0 if test[0] == ">" else side(point) == 0 for test, side in pairs)
    if isinstance(given, ir.TypeAttr) and isinstance(given.value, ir.FunctionType):
        return [_type(result) for result in given.value.results]
    return str(given)


_AFFINE: dict[Any, Callable[[Any, Any], Any]] = {
    ir.AffineAddExpr: lambda a, b: a + b,
    ir.AffineMulExpr: lambda a, b: a * b,
    ir.AffineModExpr: lambda a, b: a % b,
    ir.AffineFloorDivExpr: lambda a, b: a // b,
    ir.AffineCeilDivExpr: lambda a, b: -(-a // b),
}


def _affine(expr: Any, dims: int) -> AffineExpr:
    text = str(expr)
    if re.fullmatch(r"-?\d+", text):
        return lambda _: int(text)
    if re.fullmatch(r"[ds]\d+", text):
        position = int(text[1:]) + (dims if text[0] == "s" else 0)
        return lambda point: point[position]
    function, left, right = _AFFINE[type(expr)], _affine(expr.lhs, dims), _affine(expr.rhs, dims)
    return lambda point: function(left(point), right(point))
