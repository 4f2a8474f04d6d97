"""Which pass of a compiler first changed a program's signature."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dimwise.api.diff import Comparison, Given, diff_functions, domain_of
from dimwise.api.sides import FunctionSide
from dimwise.diagnostics import Note
from dimwise.errors import InputError, ShapesGone
from dimwise.hosts import Source
from dimwise.hosts.dumps import Dump
from dimwise.present.differences import Difference
from dimwise.present.wording import clipped, count, listed, printable
from dimwise.results.comparison import taken_by

_MODULE = re.compile(rb'^"?(?:builtin\.)?module\b', re.MULTILINE)
_MAIN = re.compile(rb"func (?:public )?@main\(")


@dataclass(frozen=True, repr=False)
class PassComparison(Comparison):
    """`dump` is the first that differs, or else the first from which on none was proved the same as the first."""

    headline: str = ""
    dump: Dump | None = None

    def to_dict(self) -> dict[str, Any]:
        place = {"pass": self.dump.maker, "line": self.dump.source.line - 1} if self.dump else {}
        return super().to_dict() | {"message": self.headline, "pass": None, "line": None} | place

    def __repr__(self) -> str:
        return printable("\n".join([f"{self.verdict}: {self.headline}", *self.lines()]))


class _History:
    """One function through the dumps. One that is not understood does not end the search, as a later one may be.

    Attributes:
        open_steps: the dumps since the latest that was proved the same as the first.
    """

    def __init__(self, first: FunctionSide, given: Given) -> None:
        self._settled = self._latest = first
        self.public = first.public
        self._domain = domain_of([first], given)
        self.open_steps: list[tuple[Dump, Comparison]] = []
        self.steps = 0

    def follow(self, dump: Dump, side: FunctionSide) -> PassComparison | None:
        """The change, if there is one."""
        step, suspects = self._step(self._settled, side), self.open_steps
        self.steps += 1
        if step.verdict == "undecided" and self._latest is not self._settled:
            direct = self._step(self._latest, side)
            step, suspects = (direct, []) if direct.differences else (step, suspects)
        if step.differences:
            others = f", or an undecided pass before it did, from {_maker(suspects[0][0])} on" if suspects else ""
            return PassComparison(step.differences, (), f"{_maker(dump)} changed @{side.name}{others}", dump)
        self._latest = side
        if step.undecided:
            self.open_steps.append((dump, step))
        else:
            self._settled, self.open_steps = side, []
        return None

    def _step(self, old: FunctionSide, new: FunctionSide) -> Comparison:
        if old.argument_count == new.argument_count:
            return diff_functions(old, new, self._domain)
        message = f"it took {count(old.argument_count, 'argument')}, and now takes {new.argument_count}"
        point = taken_by(old, self._domain)
        if point is None:
            return Comparison((), [Note(message)])
        return Comparison([Difference("narrower", message, point.shapes, dict(point.integers))])


def first_change(
    dumps: Sequence[Dump], read: Callable[[Source], Sequence[FunctionSide]], given: Given
) -> PassComparison:
    """A dump may show just the function that its pass ran on, so each entry function is followed by itself."""
    if len(dumps) < 2:
        raise InputError(
            f"{dumps[0].source.name} holds one program; name a second file, "
            "or give the output of --mlir-print-ir-after-all --mlir-print-ir-module-scope"
        )
    histories: dict[str, _History] = {}
    errors: list[InputError] = []
    missed: list[
        tuple[Dump, Comparison]
    ] = []  # unread dumps from before an entry's history, which none can make up for
    gone, ending = set[str](), ""
    texts = [dump.source.text.strip() for dump in dumps]
    for number, dump in enumerate(dumps):
        if 0 < number < len(dumps) - 1 and texts[number] == texts[number - 1]:
            continue
        try:
            sides = read(dump.source)
        except InputError as error:
            errors.append(error)
            unread = dump, Comparison((), [Note(clipped(str(error), 300))])
            for history in histories.values():
                history.open_steps.append(unread)
            if not histories or ("main" not in histories and _MAIN.search(texts[number])):
                missed.append(unread)
            continue
        for name, history in histories.items() if _MODULE.search(texts[number]) else ():
            if history.public and name not in gone and name not in sides[0].module_functions:
                history.open_steps.append((dump, Comparison((), [Note(f"@{name} is not in that module")])))
        for side in (side for side in sides if side.name not in gone):
            try:
                if side.name not in histories:
                    histories |= {side.name: _History(side, given)} if side.public or not histories else {}
                elif change := histories[side.name].follow(dump, side):
                    return change
            except ShapesGone as error:
                errors.append(error)
                gone.add(side.name)
        if histories and gone >= histories.keys():
            dumps, ending = dumps[:number], f"; from {_maker(dump)} on, shapes are gone"
            break
    open_steps = missed + [history.open_steps[0] for history in histories.values() if history.open_steps]
    if histories and open_steps:
        dump, step = min(open_steps, key=lambda found: found[0].source.line)
        return PassComparison(
            (), step.undecided, f"no change was found, but none is ruled out from {_maker(dump)} on", dump
        )
    followed = [f"@{name}" for name, history in histories.items() if history.steps]
    if not followed:
        raise errors[0] if errors else InputError(f"no two dumps in {dumps[0].source.name} show the same function")
    return PassComparison(
        (), (), f"through {len(dumps)} dumps, the signature of {clipped(listed(followed))} stays{ending}"
    )


def _maker(dump: Dump) -> str:
    return f"{clipped(dump.maker or 'the step', 200)} (dump at line {max(dump.source.line - 1, 1)})"
