"""For work that is spread over several ops, such as a product and then a sum."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from dimwise.costs.hooks import Factors
from dimwise.costs.sizing import Sizing
from dimwise.ir.dialects import Hook
from dimwise.ir.graph import Operation
from dimwise.results.records import Frame
from dimwise.rules.op import Op


@dataclass(frozen=True)
class Site:
    """An op that runs, with its final shapes in `op`, and the way to the ops around it."""

    op: Op
    _sizing: Sizing
    _frame: Frame
    _operation: Operation

    @staticmethod
    def of(sizing: Sizing, frame: Frame, operation: Operation | None) -> Site | None:
        view = operation and sizing.view(frame, operation)
        return Site(view, sizing, frame, operation) if operation and view else None

    def maker(self, operand: int) -> Site | None:
        """None for an argument."""
        return Site.of(self._sizing, self._frame, self._frame.function.makers.get(self._operation.operands[operand]))

    def users(self) -> list[Operation]:
        """Of its first result."""
        return self._frame.function.users.get(self._operation.results[0], [])

    def parent(self) -> Site | None:
        return Site.of(self._sizing, self._frame, self._frame.function.parents[self._operation])


multiply_adds_at = Hook[Callable[[Site], Factors | None]]("costs")  # as `multiply_adds`
