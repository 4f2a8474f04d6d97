"""Finds each `linalg.generic` whose result is just another tensor."""

from __future__ import annotations

from dimwise.ir.affine import AffineMap
from dimwise.ir.graph import Block, Operation
from dimwise.results.records import Frame
from dimwise.transforms.simplify.body import DialectSimplifier, simplifiers
from dimwise.transforms.simplify.observer import integer, same_kind
from dimwise.transforms.traits import SEES_OUTSIDE

GENERIC = "linalg.generic"
SEES_OUTSIDE.declare(GENERIC)


@simplifiers(GENERIC)
class _Copies(DialectSimplifier):
    def __init__(self) -> None:
        self._reads: set[Operation] = set()
        self._in_place: dict[tuple[Frame, Operation], bool] = {}  # whether a read is at the indices of its loops

    def follows(self, op: Operation) -> bool:
        return op.name == GENERIC and _gathered_read(op) is not None

    def entered(self, frame: Frame, op: Operation, block: Block) -> None:
        if op.name == GENERIC and (read := _gathered_read(op)) is not None:
            self._reads.add(read)

    def visited(self, frame: Frame, op: Operation) -> None:
        observer = self.observer
        if op in self._reads:
            indices, loops = [integer(frame.values.get(name)) for name in op.operands[1:]], observer.vantage.indices
            self._in_place[frame, op] = len(indices) == len(loops) and all(
                index is not None and observer.proves(index == loop) for index, loop in zip(indices, loops, strict=True)
            )
        elif op.name == GENERIC:
            source, read = _copied_input(op), _gathered_read(op)
            if read is not None and read.results[0] in frame.values and self._in_place.get((frame, read)):
                source = read.operands[0]
            copied = (source,) if source and observer.same_shape(frame, source, op.results[0]) else ()
            observer.copies[frame, op] = copied


def is_permutation(indexing: AffineMap) -> bool:
    loops = {("d", loop) for loop in range(indexing.dims)}
    return len(indexing.results) == len(loops) and set(indexing.results) == loops


def _writes_in_order(generic: Operation) -> bool:
    """Whether it has one result, whose indices are the loops."""
    indexing = generic.key.get("indexing_maps")[-1]
    in_order = is_permutation(indexing) and indexing.results == tuple(sorted(indexing.results))
    return len(generic.results) == 1 and in_order and not generic.key.attributes


def _copied_input(generic: Operation) -> str | None:
    """The input of a `linalg.generic` whose element at the result's own index is all that the body yields."""
    body, maps = generic.regions[0][0], generic.key.get("indexing_maps")
    if not _writes_in_order(generic) or body.ops[-1].operands[0] not in body.arguments[:-1]:
        return None
    position = body.arguments.index(body.ops[-1].operands[0])
    fits = same_kind(generic.key.operand_types[position], generic.key.result_types[0])
    return generic.operands[position] if fits and maps[position] == maps[-1] else None


def _gathered_read(generic: Operation) -> Operation | None:
    """The `tensor.extract` from outside that the body yields. torch-mlir writes a dynamic broadcast so."""
    body = generic.regions[0][0]
    if not _writes_in_order(generic):
        return None
    read = next((op for op in body.ops if list(op.results) == list(body.ops[-1].operands)), None)
    if read is None or read.name != "tensor.extract":
        return None
    inside = read.operands[0] in body.arguments or any(read.operands[0] in op.results for op in body.ops)
    return read if not inside and same_kind(read.key.operand_types[0], generic.key.result_types[0]) else None
