"""Runs blocks and regions, enforces declared types, and tells how a run ended."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from fuzz.executor.reading import Array, Block, Module, Node, Type
from fuzz.executor.values import Buffer, Bundle, Outcome, Stop, contents, leaves, sized

_DEEPEST = 70  # calls
_FUEL = 1500  # ops

# The line of an op, which of its results, and that result's shape.
Sighting = tuple[int, int, tuple[int, ...]]
Semantics = Callable[..., Any]
_F = TypeVar("_F", bound=Semantics)

SEMANTICS: dict[str, Semantics] = {}


def op(names: str, dialect: str = "") -> Callable[[_F], _F]:
    """Registers `function(run, node, *operands)`, which gives one result or a list of them."""

    def register(function: _F) -> _F:
        SEMANTICS.update({f"{dialect}.{name}" if dialect else name: function for name in names.split()})
        return function

    return register


class Run:
    """One execution.

    Attributes:
        views: sets of tensors that existed at one moment. A loop's values are seen one trip at a time.
        effects: each use of an invented op with its operands, and then what the run left in memory that outlives it.
        shortened: the tensors that `set_dimension_size` has cut elements off.
        overflowed: whether arithmetic of 32 bits or more wrapped.
        progress: how many different ops ran.
    """

    def __init__(self, module: Module, patience: int = 1) -> None:
        self.module = module
        self.outcome, self.why = Outcome.COMPLETED, ""
        self.results: list[Any] = []
        self.effects: list[tuple[str, list[Array]]] = []
        self.globals: dict[str, Buffer] = {}
        self.views: set[frozenset[Sighting]] = set()
        self.shortened: list[Array] = []
        self.overflowed = False
        self.indices: list[Array] = []
        self._values: dict[int, Any] = {}
        self._calls: list[str] = []
        self._live: list[Sighting] = []
        self._ran: set[Node] = set()
        self._fuel = _FUEL * patience

    @property
    def progress(self) -> int:
        return len(self._ran)

    def call(self, name: str, arguments: Sequence[Array]) -> list[Array]:
        if len(self._calls) == _DEEPEST:
            raise Stop(Outcome.TOO_LARGE)
        outer = self._values, self._live, self._calls
        # The levels of a recursion are seen one at a time, as the trips of a loop are.
        self._values, self._live, self._calls = {}, [] if name in self._calls else self._live, [*self._calls, name]
        results = self.region(self.module[name].regions[0], arguments)
        self._values, self._live, self._calls = outer
        return results

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """For a call that the program's text does not show."""
        views, self.views = self.views, set()
        yield
        self.views = views

    def operands(self, node: Node) -> list[Any]:
        return [self._values[operand] for operand in node.operands]

    def region(self, blocks: Sequence[Block], arguments: Sequence[Any] = ()) -> list[Array]:
        block, entered, start = blocks[0], dict[Block, int](), len(self._live)
        while True:
            self._forget(entered.get(block, len(self._live)))
            entered = {seen: mark for seen, mark in entered.items() if mark <= len(self._live)}
            entered[block] = len(self._live)
            self._bind(block.arguments, block.types, arguments, 0)
            for node in block.ops[:-1]:
                found = self._apply(node)
                self._bind(node.results, node.types, found if isinstance(found, list) else [found], node.line)
            last = block.ops[-1]
            if not last.successors:
                self._forget(start)
                self._spend()
                return self.operands(last)
            taken, arguments, *results = self._apply(last)
            self._bind(last.results, last.types, results, last.line)
            block = blocks[last.successors[taken]]

    def _spend(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise Stop(Outcome.TOO_LARGE)

    def _apply(self, node: Node) -> Any:
        self._spend()
        self._ran.add(node)
        try:
            return SEMANTICS[node.name](self, node, *self.operands(node))
        except Stop as stop:
            stop.why = stop.why if stop.why.startswith("line") else f"line {node.line}, {node.name} {stop.why}"
            raise

    def _forget(self, kept: int) -> None:
        if kept < len(self._live):
            self.views.add(frozenset(self._live))
            del self._live[kept:]

    def _bind(self, names: Sequence[int], types: Sequence[Type], values: Sequence[Any], line: int) -> None:
        for position, (name, declared, given) in enumerate(zip(names, types, values, strict=True)):
            value = self._values[name] = _typed(given, declared, line)
            if declared.is_tensor and line:
                self._live.append((line, position, value.shape))

    def wrap(self, values: Any, declared: Type) -> Any:
        """What an integer type holds when given these numbers."""
        count = 1 << declared.width
        low = 0 if declared.width == 1 or declared.element[0] == "u" else -count // 2
        wrapped = (values - low) % count + low
        if declared.width >= 32 and not self.overflowed:
            self.overflowed = bool(np.any(wrapped != values))
        return wrapped


def _typed(given: Any, declared: Type, line: int) -> Any:
    if isinstance(given, Bundle):
        return Bundle(tuple(_typed(*pair, line) for pair in zip(given.members, declared.members, strict=True)))
    value = given if isinstance(given, Buffer) else declared.array(given)
    # The scalars of a loop body may stand for all its trips at once.
    if declared.is_tensor:
        if not declared.admits(value.shape):
            raise Stop(Outcome.UNDEFINED, f"line {line}, the shape {value.shape} does not fit its type")
        if isinstance(value, Buffer) and not value.fits(declared):
            raise Stop(Outcome.UNDEFINED, f"line {line}, the layout {value.offset, value.strides} is not its type's")
        sized(value.shape)
    return value


def runnable(module: Module) -> bool:
    """Whether each op has a meaning here. The op around a block interprets its last one, unless that jumps."""
    blocks = [block for top in module.values() for node in top.walk() for region in node.regions for block in region]
    return all(node.name in SEMANTICS or node.name == "opaque.yield" for block in blocks for node in block.ops[:-1])


def execute(module: Module, arguments: Sequence[Any], entry: str = "main", patience: int = 1) -> Run:
    """`patience` multiplies the number of ops after which a run counts as too large."""
    run = Run(module, patience)
    types = module[entry].regions[0][0].types
    arrays = [declared.array(given) for declared, given in zip(types, arguments, strict=True)]
    if not all(declared.admits(array.shape) for declared, array in zip(types, arrays, strict=True)):
        run.outcome = Outcome.REJECTED
        return run
    given: list[Any] = [Buffer.holding(a, t) if t.is_memory else a for a, t in zip(arrays, types, strict=True)]
    try:
        with np.errstate(all="ignore"):
            run.results = [contents(result) for result in run.call(entry, given)]
        run.effects.append(("arguments", leaves(value for value in given if isinstance(value, Buffer))))
        for name, buffer in sorted(run.globals.items()):
            if np.any(buffer.read() != module[name]["initial_value"]):
                run.effects.append((name, [buffer.read()]))
    except Stop as stop:
        run.outcome, run.why = stop.outcome, stop.why
    return run
