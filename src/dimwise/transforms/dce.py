"""Removing the ops that a rewrite has left without a use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto

from dimwise.ir.graph import Block, Operation, OpKey, Region
from dimwise.ir.references import refers
from dimwise.ir.types import TOKEN
from dimwise.rules.registry import Registry
from dimwise.transforms.traits import HAS_EFFECT


class Purity:
    """Whether an op does nothing but give its results. `callees` has the function op that each known call runs."""

    def __init__(self, registry: Registry, callees: Mapping[Operation, Operation]) -> None:
        self._registry, self._callees = registry, callees
        self._op_keys: dict[OpKey, bool] = {}
        self._functions: dict[Operation, bool] = {}

    def of_key(self, op_key: OpKey) -> bool:
        """Leaves out regions, and is False for whatever names a function or gives a buffer or token."""
        found = self._op_keys.get(op_key)
        if found is None:
            rule = self._registry.lookup(op_key)
            stateful = any(t.kind == "memref" or t.model is TOKEN for t in op_key.result_types) or op_key in HAS_EFFECT
            found = self._op_keys[op_key] = rule is not None and rule.pure and not stateful and not refers(op_key)
        return found

    def of_op(self, op: Operation) -> bool:
        if (callee := self._callees.get(op)) is None:
            return self.of_key(op.key) and self._of_regions(op.regions)
        if callee not in self._functions:
            self._functions[callee] = False  # A recursion may never end.
            self._functions[callee] = any(callee.regions) and self._of_regions(callee.regions[:1])
        return self._functions[callee]

    def _of_regions(self, regions: Sequence[Region]) -> bool:
        """Several blocks may loop for ever."""
        # A list, since `all` would recurse on the C stack, which a long chain of calls overflows.
        return False not in [len(region) == 1 and self.of_op(op) for region in regions for b in region for op in b.ops]


class Removal(Enum):
    """Whether an op goes once its results are unused."""

    NEVER = auto()
    IF_IT_WAS_USED = auto()  # An op that had no use to begin with is the user's business.
    ALWAYS = auto()

    def allows(self, was_used: bool) -> bool:
        return self is Removal.ALWAYS or (self is Removal.IF_IT_WAS_USED and was_used)


def remove_dead_code(body: Region, removable: Callable[[Operation], bool]) -> None:
    """Drops unused ops that `removable` allows. The blocks of `body` must be the rewrite's own."""
    _dce_region(body, set(), removable)


def _dce_region(region: Region, live: set[str], removable: Callable[[Operation], bool]) -> None:
    if len(region) == 1:
        dce_block(region[0], live, removable)
    else:
        _dce_unordered(region, live, removable)


def _dce_unordered(region: Region, live: set[str], removable: Callable[[Operation], bool]) -> None:
    """A use anywhere counts, until nothing more goes."""
    count = -1
    while count != (count := sum(len(block.ops) for block in region)):
        used = {name for block in region for op in block.ops for name in op.uses()}
        for block in region:
            dce_block(block, used, removable)
    live |= used if region else set()


def dce_block(block: Block, live: set[str], removable: Callable[[Operation], bool]) -> None:
    """`live` has the values that later code uses, and gains those that the block does."""
    kept, dropped = [], list[str]()
    unused, use = live.isdisjoint, live.update
    for op in reversed(block.ops):
        if op.results and unused(op.results) and removable(op):
            dropped += op.results
            continue
        kept.append(op)
        use(op.operands)
        if op.regions:
            for region in op.regions:
                _dce_region(region, live, removable)
    if not unused(dropped):  # The block is a graph, in which an earlier op uses a later one.
        dce_block(block, live, removable)
    elif dropped:
        block.ops = kept[::-1]
