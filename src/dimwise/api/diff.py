"""Whether two programs take the same inputs and give the same result shapes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from dimwise.algebra import Expr, map_exprs, substitute
from dimwise.api.arguments import Args
from dimwise.api.assumptions import with_conditions, with_shapes
from dimwise.api.sides import Side
from dimwise.diagnostics import Note
from dimwise.errors import Error, InputError
from dimwise.present.data import VERSION
from dimwise.present.differences import Difference, difference, undecided
from dimwise.present.wording import count, listed, printable
from dimwise.results.comparison import compare
from dimwise.results.contract import over_common
from dimwise.results.inputs import Assumptions, Input

_SAME = "they take the same inputs and give the same result shapes"


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `Analysis.diff` finds. `str()` is what `dimwise diff` prints.

    Attributes:
        differences: each with an input that shows it.
        undecided: what stood in the way of a proof, if no difference was found.
    """

    differences: Sequence[Difference] = ()
    undecided: Sequence[Note] = field(default=())

    @property
    def verdict(self) -> Literal["same", "different", "undecided"]:
        return "different" if self.differences else "undecided" if self.undecided else "same"

    def to_dict(self) -> dict[str, Any]:
        """What `dimwise diff --json` prints."""
        return {
            "version": VERSION,
            "verdict": self.verdict,
            "differences": [found.to_dict() for found in self.differences],
            "undecided": [note.message for note in self.undecided],
        }

    def lines(self) -> Iterable[str]:
        for found in self.differences:
            yield f"  {found.kind}: {found.message}"
            yield from (f"  {line}" for note in found.notes for line in note.lines())
        yield from (line for note in self.undecided for line in note.lines())

    def __repr__(self) -> str:
        return printable("\n".join([f"same: {_SAME}" if self.verdict == "same" else self.verdict, *self.lines()]))


@dataclass(frozen=True)
class Given:
    """The inputs to compare at, as the user wrote them."""

    args: Args = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    assume: Sequence[str] = ()


def diff(old: Sequence[Side], new: Sequence[Side], given: Given) -> Comparison:
    """Each side is a program's entry functions. Where there are several, they are paired by name."""
    pairs = _paired(old, new)
    if len(pairs) > 1 and given != Given():
        raise InputError(f"that applies to one function; choose one of {_names(old)} with --entry")
    differences: list[Difference] = []
    doubts: list[Note] = []
    for sides in pairs:
        found = diff_functions(*sides, domain_of(sides, given), f"@{sides[0].name}: " if len(pairs) > 1 else "")
        differences += found.differences
        doubts += found.undecided
    return Comparison(differences, () if differences else doubts)


def diff_functions(old: Side, new: Side, domain: Assumptions, prefix: str = "") -> Comparison:
    outcome = compare(old, new, domain)
    if outcome.witnesses:
        return Comparison([difference(old, new, domain, outcome, witness, prefix) for witness in outcome.witnesses])
    return Comparison((), list(undecided(old, new, domain, outcome, prefix)))


def _paired(old: Sequence[Side], new: Sequence[Side]) -> list[tuple[Side, Side]]:
    by_name = {side.name: side for side in new}
    if len(old) == len(new) == 1:
        pairs = [(old[0], new[0])]
    elif {side.name for side in old} == by_name.keys():
        pairs = [(side, by_name[side.name]) for side in old]
    else:
        raise InputError(f"OLD has {_names(old)}, and NEW has {_names(new)}; choose one function with --entry")
    for ours, theirs in pairs:
        if ours.argument_count != theirs.argument_count:
            raise InputError(
                f"OLD's @{ours.name} takes {count(ours.argument_count, 'argument')} and NEW's takes "
                f"{theirs.argument_count}, so they cannot be compared: arguments are paired by position. "
                "If one takes its weights as arguments, export both in the same way"
            )
    return pairs


def _names(sides: Sequence[Side]) -> str:
    return listed([f"@{side.name}" for side in sides[:8]] + ["more"] * (len(sides) > 8))


def domain_of(sides: Sequence[Side], given: Given) -> Assumptions:
    """Over the symbols that all programs share. A name is looked up in the first side that has it."""
    if given == Given():
        return Assumptions()

    def meanings() -> Mapping[str, Expr]:
        contracts = [side.contract(Assumptions(shaped.ranks)) for side in reversed(sides)]
        return {name: meaning for contract in contracts if contract for name, meaning in contract.names.items()}

    shaped = _shaped(sides, given.args)
    whole = with_conditions(shaped, given.sizes, given.assume, meanings)
    facts = [(map_exprs(substitute(c, whole.named), over_common), text) for c, text in whole.facts]
    about_arguments = tuple(fact for fact in facts if all(isinstance(s.source, Input) for s in fact[0].symbols))
    return Assumptions(whole.ranks, about_arguments, {name: over_common(value) for name, value in whole.named.items()})


def _shaped(sides: Sequence[Side], args: Args) -> Assumptions:
    errors = []
    for side in sides if args else ():
        document, inputs = side.blank()
        try:
            return with_shapes(document, Assumptions(), inputs, args)
        except Error as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return Assumptions()
