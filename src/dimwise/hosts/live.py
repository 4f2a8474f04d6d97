"""The values of a module that was loaded as objects, so that its owner can ask about them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dimwise.hosts.xdsl import choice


class LiveValues:
    """Numbers them in the order of `functions.definitions_in`, as they were when the module was loaded."""

    def __init__(self, root: Any, is_xdsl: bool) -> None:
        self._root, self._is_xdsl = root, is_xdsl
        self._numbers = {value: (number, self._mark(value)) for number, value in enumerate(self._values())}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, value: Any) -> int | None:
        """None for a value that was made later, or elsewhere."""
        try:
            found = self._numbers.get(value)
        except TypeError:
            return None
        return found[0] if found and found[1] == self._mark(value) else None

    def _values(self) -> Iterator[Any]:
        pending = [self._root]
        while pending:
            op = pending.pop()
            blocks = [block for region in op.regions for block in region.blocks]
            yield from op.results
            for block in blocks:
                yield from block.args if self._is_xdsl else block.arguments
            inner = [child for block in blocks for child in (block.ops if self._is_xdsl else block.operations)]
            pending += [child if self._is_xdsl else child.operation for child in reversed(inner)]

    def _mark(self, value: Any) -> object:
        """MLIR knows a value by its address, which a new op may take over from one that was erased."""
        if self._is_xdsl:
            return None
        if (op := getattr(value.owner, "operation", None)) is None:
            return value.type, value.owner
        return value.type, op.name, list(op.operands), [op.attributes[i].attr for i in range(len(op.attributes))]


def live_values(source: object) -> LiveValues | None:
    """None unless the source is an MLIR or xDSL module."""
    if choice.is_xdsl_op(source):
        return LiveValues(source, True)
    operation = getattr(source, "operation", None)
    return LiveValues(operation, False) if hasattr(operation, "write_bytecode") else None
