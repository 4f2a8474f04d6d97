"""Where a refinement stops, though the sizes beyond that place may be known."""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.present.wording import clipped, count, listed, printable, unread_text
from dimwise.results import walk
from dimwise.results.solution import Solution


def stops(solution: Solution) -> Iterator[str]:
    function = solution.frame.function
    pairs = zip(
        function.type.inputs + function.type.results,
        function.interface.inputs + function.interface.results,
        strict=True,
    )
    if handles := sorted({handle.text for handle, held in pairs if held is not handle and held.dynamic}):
        yield printable(
            f"@{function.name}: the signature stays, as {listed(handles)} holds no sizes; its imports have them"
        )
    if unread := function.unread_types:
        yield printable(f"@{function.name}: a type that is not read stays as it is: {unread_text(unread)}")
    left = [
        (op.name, callee.function)
        for frame in walk.frames(solution.frame)
        for op, callee in frame.deeper.items()
        if any(declared.dynamic for declared in callee.function.type.inputs + callee.function.type.results)
    ]
    if left:
        names, functions = (list(dict.fromkeys(column)) for column in zip(*left, strict=True))
        yield printable(
            f"@{function.name}: refinement stops at {listed(names)}, which leaves dynamic types in "
            f"{count(len(functions), 'function')}: {clipped(', '.join(f'@{f.name}' for f in functions))}"
        )
