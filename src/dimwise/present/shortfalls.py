"""Telling that a field is too small: by how much, and the chain of accesses that asks for more."""

from __future__ import annotations

from dimwise.diagnostics import Diagnostic, Note
from dimwise.hosts import Document
from dimwise.present.wording import count, diagnostic, note
from dimwise.results.cells import Link
from dimwise.results.records import Origin, Shortfall, Unmet
from dimwise.rules.demands import LOW, box_text, hull
from dimwise.rules.facts import Kind

_NEAREST, _FURTHEST = 5, 3  # the steps shown of a long chain, counted from the field


def explain_demand(document: Document, conflict: Shortfall | Unmet) -> Diagnostic:
    """At most 22 lines."""
    if isinstance(conflict, Shortfall):
        message, notes = _shortfall(document, conflict)
    else:
        message = f"the bounds in @{conflict.frame.function.name} conflict"
        notes = [note(document, conflict.origin, "cannot give what is demanded of it")]
    return diagnostic(document, "error", "conflict", message, conflict.origin.op, notes)


def _shortfall(document: Document, conflict: Shortfall) -> tuple[str, list[Note]]:
    frame, cell, axis, side = conflict.frame, conflict.cell, conflict.axis, conflict.side
    assert frame.demands is not None and cell.box is not None and cell.limit is not None
    noun, name = frame.demands.declared[conflict.name].noun, document.value_name(frame.function.op, conflict.name)
    excess = abs(cell.box[axis][side] - cell.limit[axis][side])
    message = (
        f"{noun} {name} in @{frame.function.name} is too small: it has {box_text(cell.limit)}"
        f" and is read on {box_text(cell.box)}"
    )
    end = "lower" if side == LOW else "upper"
    notes = [Note(f"dimension {axis} lacks {count(excess, 'point')} at its {end} end, since")]
    # Steps that only hand a demand on, such as casts, are left out. The first is the read of the field itself.
    steps = [s for i, s in enumerate(conflict.chain) if i == 0 or s.edge.source is None or s.edge.transfer.text]
    steps.reverse()
    if conflict.chain[-1].edge.source is not None and not _ends_at_cut(conflict):
        source = frame.demands.of[conflict.chain[-1].edge.source]
        declared = frame.demands.declared
        own = next((n for n in source.names if n in declared and declared[n].box == source.box), None)
        owner = own or next((n for n in source.names if n in declared and declared[n].box), None)
        if owner is not None:
            text = box_text(declared[owner].box or ())
            notes.append(Note(f"{document.value_name(frame.function.op, owner)} is declared with the bounds {text}"))
    hidden = steps[_FURTHEST:-_NEAREST] if len(steps) > _FURTHEST + _NEAREST + 1 else []
    notes += [_step(document, conflict, step) for step in (steps[:_FURTHEST] if hidden else steps)]
    if hidden:
        notes.append(Note(f"... {count(len(hidden), 'more op')} take it to {box_text(hidden[-1].box)}"))
        notes += [_step(document, conflict, step) for step in steps[-_NEAREST:]]
    enough = hull(cell.limit[: len(cell.box)], cell.box) + cell.limit[len(cell.box) :]
    return message, [*notes, Note(f"give the {noun} at least {box_text(enough)}, or compute a smaller region")]


def _ends_at_cut(conflict: Shortfall) -> bool:
    axis: int | None = conflict.axis
    for step in conflict.chain:
        axis = None if axis is None else step.edge.transfer.source_axis(axis, conflict.side)
    return axis is None


def _step(document: Document, conflict: Shortfall, step: Link) -> Note:
    op, doing = step.edge.op, step.edge.transfer.text
    claim = f"{doing}, and so needs" if doing else "needs"
    return note(document, Origin(Kind.PRECONDITION, "", op, conflict.frame), f"{claim} {box_text(step.box)}")
