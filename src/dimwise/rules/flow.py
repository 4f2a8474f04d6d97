"""What the engine does for the rules of ops that hold regions or call functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from dimwise.algebra import Cond, Expr
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.functions import Function
from dimwise.ir.graph import Operation, OpKey, Region
from dimwise.rules.op import Value
from dimwise.rules.values import AbstractValue

Operands = Sequence[Value | AbstractValue]


class Flow(Protocol):
    """Each method first commits what the rule has stated so far, and returns what the regions yield.

    Where arguments are missing at the end of a block's list, nothing is known of them but their types.
    What a rule states while it gives the arguments of an iteration holds inside that iteration.
    """

    def call(self, callee: SymbolRef, operands: Operands) -> list[AbstractValue] | None:
        """None if the callee has no body, or is not followed."""

    def call_indirectly(self, callee: SymbolRef, operands: Operands) -> list[AbstractValue] | None:
        """As `call`, for an op that does not name its callee, so that no rewrite can give it a copy."""

    def definition(self, symbol: SymbolRef) -> OpKey | None:
        """The op that a symbol names."""

    def defining_op(self, symbol: SymbolRef) -> Operation | None:
        """As `definition`, with its regions."""

    def parent(self) -> Operation:
        """The op that holds this one."""

    def function(self, symbol: SymbolRef, user: Function | None = None) -> Function | None:
        """The function that a symbol names in `user`, which is by default the op's own function."""

    def enclosing(self) -> Function:
        """The function that the op is in."""

    def operand_names(self) -> Sequence[str]:
        """For `trace`."""

    def trace(self, name: str) -> tuple[AbstractValue | None, Operation | None]:
        """What is known of a value that the op can see, and the op that gives it, unless it is an argument."""

    def in_callee(self, name: str) -> AbstractValue | None:
        """What is known of a value in the function that `call_indirectly` ran. Calls may share its own symbols."""

    def run_alone(self, body: Operation) -> Mapping[str, AbstractValue]:
        """The values of an op that runs by itself before any function, on no arguments. Only constants in them count:
        its symbols are not those of this analysis."""

    def run(self, region: Region, arguments: Operands = ()) -> list[AbstractValue]:
        """The region runs exactly once."""

    def branch(self, options: Sequence[tuple[Cond, Region]], arguments: Operands = ()) -> list[AbstractValue]:
        """Exactly one of the conditions holds, and its region runs. An empty region yields nothing."""

    def repeat(
        self, region: Region, counts: Sequence[Expr] | None = None, arguments: Callable[[list[Expr]], Operands] = ...
    ) -> list[AbstractValue]:
        """The region runs once for each index below `counts`, or any number of times. Nothing is carried.

        What it yields is in terms of the indices, and is empty if it cannot complete.
        """

    def counted_loop(
        self, region: Region, initial: Operands, trip_count: Expr, leading: Callable[[Expr], Operands]
    ) -> list[AbstractValue]:
        """The region runs `trip_count` times (0 or more) on `leading(iteration)` and the carried values."""

    def while_loop(self, test: Region, body: Region, initial: Operands, forwards: bool) -> list[AbstractValue]:
        """`test` yields a boolean first. With `forwards`, the rest of what it yields is passed to the body
        or out of the loop; without, the carried values are."""
