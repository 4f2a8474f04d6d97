"""Telling how two programs differ, or why that could not be decided."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol

from dimwise.algebra import FALSE, Cond, Expr, SymbolKind, show
from dimwise.diagnostics import Diagnostic, Note
from dimwise.hosts import Document
from dimwise.present.terms import unknown_text
from dimwise.present.wording import clipped, count, input_text, listed, note
from dimwise.results.audit import Doubt
from dimwise.results.comparison import Claim, Kind, Outcome, Point, Witness, result_claims
from dimwise.results.contract import Shape
from dimwise.results.inputs import Assumptions, argument_label
from dimwise.results.records import Origin
from dimwise.rules import facts

_MAX_SHAPES = 4
_MAX_CLAIMS = 4

_Spelling = Callable[[Expr | Cond], str]


class ComparedSide(Protocol):
    """A side of the comparison. A saved one has no document."""

    document: Document | None
    names: Sequence[str | None]

    def refusal(self, domain: Assumptions) -> Diagnostic | None: ...


@dataclass(frozen=True)
class Difference:
    """`kind` is "narrower" if the new program refuses an input that the old one takes, "wider", or "result".

    Attributes:
        inputs: a shape for each argument, at which both programs were analysed again to confirm it.
        values: by position, those of the arguments that are integers.
    """

    kind: Kind
    message: str
    inputs: Sequence[tuple[int, ...]]
    values: Mapping[int, int] = field(default_factory=dict)
    notes: Sequence[Note] = ()

    def to_dict(self) -> dict[str, Any]:
        values = {str(position): value for position, value in self.values.items()}
        return asdict(self) | {"inputs": [list(shape) for shape in self.inputs], "values": values}


def difference(
    old: ComparedSide, new: ComparedSide, domain: Assumptions, outcome: Outcome, witness: Witness, prefix: str
) -> Difference:
    kind, point = witness.kind, witness.point
    varying = {argument for side in (outcome.old, outcome.new) if side for argument in side.varying}
    at, spelt = point_text(point, varying, _names(old, new)), _spelling(old, new, domain)
    notes: list[Note] = []
    if witness.old and witness.new:
        claim = next(claim for claim in result_claims(witness.old, witness.new) if claim.condition is FALSE)
        if claim.result is None:
            message = f"OLD gives {count(len(witness.old.results), 'result')} and NEW gives {len(witness.new.results)}"
        else:
            ours, theirs = (", ".join(map(_shape, c.results[claim.result])) for c in (witness.old, witness.new))
            message = f"result {claim.result} is {ours} in OLD and {theirs} in NEW"
        message += f", for {at}"
        general = (other for other in outcome.unproved if (other.result, other.axis) == (claim.result, claim.axis))
        notes += [Note(_sizes_text(other, spelt)) for other in general if other.sizes and _is_closed(other)][:1]
    else:
        refuser, taker, side = ("NEW", "OLD", new) if kind == "narrower" else ("OLD", "NEW", old)
        message = f"{refuser} refuses {at}, which {taker} takes"
        if (why := side.refusal(point.domain)) is not None:
            notes += [Note(why.message, why.file, why.line, why.column), *why.notes]
        else:
            broken = (claim for claim in outcome.unproved if claim.kind == kind and point.breaks(claim.condition))
            notes += [Note(f"{refuser} requires {spelt(claim.condition)}") for claim in broken][:1]
    return Difference(kind, prefix + message, point.shapes, dict(point.integers), notes)


def undecided(
    old: ComparedSide, new: ComparedSide, domain: Assumptions, outcome: Outcome, prefix: str
) -> Iterator[Note]:
    """Nothing, if the two are proved the same."""
    if not outcome.has_inputs:
        yield Note(f"{prefix}neither is seen to take any of these inputs, so there is nothing to compare")
    for claim in outcome.unproved[:_MAX_CLAIMS]:
        yield Note(prefix + _unproved_text(old, new, claim, _spelling(old, new, domain)))
    for label, side, doubts in zip(("OLD", "NEW"), (old, new), outcome.doubts, strict=True):
        for told in (doubt_note(side.document, doubt) for doubt in doubts):
            yield replace(told, message=f"{prefix}in {label}, {told.message}")


def doubt_note(document: Document | None, doubt: Doubt) -> Note:
    if document is None or doubt.op is None:
        return Note(clipped(doubt.text, 300))
    return note(document, Origin(facts.Kind.PRECONDITION, doubt.reason, doubt.op, doubt.frame), doubt.text)


def _unproved_text(old: ComparedSide, new: ComparedSide, claim: Claim, spelt: _Spelling) -> str:
    if claim.kind != "result":
        needy, other = ("NEW", "OLD") if claim.kind == "narrower" else ("OLD", "NEW")
        if claim.condition is FALSE:
            return f"{needy} takes none of the inputs that {other} may take"
        return f"{needy} requires {spelt(claim.condition)}, which is not proved of all that {other} takes"
    if claim.sizes is None:
        return "the results may differ" if claim.result is None else f"the shapes of result {claim.result} may differ"
    for label, side, size in zip(("OLD", "NEW"), (old, new), claim.sizes, strict=True):
        for symbol in sorted(size.symbols, key=lambda symbol: symbol.key):
            if symbol.kind == SymbolKind.DATA:
                what = f"in {label}, dimension {claim.axis} of result {claim.result}"
                return unknown_text(side.document, what, symbol) if side.document else f"{what} is not known"
    return f"{_sizes_text(claim, spelt)}, which are not proved equal"


def _is_closed(claim: Claim) -> bool:
    return all(symbol.kind != SymbolKind.DATA for size in claim.sizes or () for symbol in size.symbols)


def _sizes_text(claim: Claim, spelt: _Spelling) -> str:
    ours, theirs = map(spelt, claim.sizes or ())
    return f"dimension {claim.axis} of result {claim.result} is {ours} in OLD and {theirs} in NEW"


def _names(old: ComparedSide, new: ComparedSide) -> list[str | None]:
    return [ours or theirs for ours, theirs in zip(old.names, new.names, strict=True)]


def _spelling(old: ComparedSide, new: ComparedSide, domain: Assumptions) -> _Spelling:
    users, names = {definition: symbol.name for symbol, definition in domain.named.items()}, _names(old, new)
    return lambda formula: clipped(show(formula, lambda s: users.get(s.expr) or input_text(s, names)), 200)


def _shape(shape: Shape) -> str:
    return "(*)" if shape is None else f"({', '.join('?' if n.value is None else str(n.value) for n in shape)})"


def point_text(point: Point, varying: Set[int], names: Sequence[str | None]) -> str:
    """Of many arguments, only those at the `varying` positions are shown."""
    values = dict(point.integers)
    texts = [str(values[i]) if i in values else f"({', '.join(map(str, s))})" for i, s in enumerate(point.shapes)]
    if len(texts) <= _MAX_SHAPES:
        named = [f"{text} as {clipped(name, 60)}" if name else text for text, name in zip(texts, names, strict=True)]
        return f"the input{'s' * (len(texts) != 1)} {', '.join(named) or '()'}"
    alike: dict[str, list[int]] = {}
    for position in sorted(varying) or [0]:
        alike.setdefault(texts[position], []).append(position)
    shown = [f"{text} as {_arguments(positions, names)}" for text, positions in alike.items()]
    return "; ".join(shown[: 2 * _MAX_SHAPES] + ["..."] * (len(shown) > 2 * _MAX_SHAPES))


def _arguments(positions: Sequence[int], names: Sequence[str | None]) -> str:
    named = [argument_label(position, names[position], noun="").lstrip() for position in positions[:3]]
    named += [f"{len(positions) - 3} more"] * (len(positions) > 3)
    return f"argument{'s' * (len(positions) > 1)} {listed(named)}"
