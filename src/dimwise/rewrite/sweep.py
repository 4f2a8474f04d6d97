"""Removing the ops that a rewrite has left without a use."""

from __future__ import annotations

from collections.abc import Callable

from dimwise.ir.graph import Block, Form, Operation, Region
from dimwise.rewrite.symbols import refers
from dimwise.rules.registry import Registry


class Purity:
    """Whether an op does nothing but give its results. `calls` answers for the ops whose callee is known."""

    def __init__(self, registry: Registry, calls: Callable[[Operation], bool | None]) -> None:
        self._registry, self._calls = registry, calls
        self._forms: dict[Form, bool] = {}

    def of_form(self, form: Form) -> bool:
        """Leaves out regions, and is False for whatever names a function or touches a buffer or token."""
        found = self._forms.get(form)
        if found is None:
            rule = self._registry.lookup(form)
            stateful = any(t.kind == "memref" or t.text.endswith(".token") for t in form.result_types)
            stateful |= "has_side_effect = true" in form.properties + form.attributes
            found = self._forms[form] = rule is not None and rule.pure and not stateful and not refers(form)
        return found

    def __call__(self, op: Operation) -> bool:
        return all(self.of_form(inner.form) or self._calls(inner) for inner in op.walk())


def sweep(body: Region, removable: Callable[[Operation], bool], owner: str) -> None:
    """Drops unused ops that `removable` allows. The blocks of `body` must be the rewrite's own.

    `owner` names the op that holds it. The body of another dialect's function may be a graph, in any order.
    """
    (_sweep_region if owner == "func.func" else _sweep_unordered)(body, set(), removable)


def _sweep_region(region: Region, live: set[str], removable: Callable[[Operation], bool]) -> None:
    if len(region) == 1:
        _sweep_block(region[0], live, removable)
    else:
        _sweep_unordered(region, live, removable)


def _sweep_unordered(region: Region, live: set[str], removable: Callable[[Operation], bool]) -> None:
    """A use anywhere counts, until nothing more goes."""
    count = -1
    while count != (count := sum(len(block.ops) for block in region)):
        used = {name for block in region for op in block.ops for inner in op.walk() for name in inner.operands}
        for block in region:
            _sweep_block(block, used, removable)
    live |= used if region else set()


def _sweep_block(block: Block, live: set[str], removable: Callable[[Operation], bool]) -> None:
    kept = []
    unused, use = live.isdisjoint, live.update
    for op in reversed(block.ops):
        if op.results and unused(op.results) and removable(op):
            continue
        kept.append(op)
        use(op.operands)
        if op.regions:
            for region in op.regions:
                _sweep_region(region, live, removable)
    if len(kept) < len(block.ops):
        block.ops = kept[::-1]
