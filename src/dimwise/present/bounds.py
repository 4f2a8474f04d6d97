"""Index bounds and halos, as `infer` shows them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.ir.types import Type
from dimwise.present.wording import clipped, count, diagnostic, op_place
from dimwise.results import walk
from dimwise.results.halos import Halo, extent, halos
from dimwise.results.records import Frame
from dimwise.results.signature import Signature
from dimwise.rules.bounded import bounded, bounded_stores
from dimwise.rules.demands import Box, box_text, overhang

_MAX_ROWS = 12


def box_of(frame: Frame, name: str | None, declared: Type) -> Box | None:
    """None for a type that carries no bounds, and where they are not known."""
    found = bounded(declared)
    if found is None or frame.demands is None or name is None:
        return found and found.box
    return extent(frame.demands, name)


def bounds_text(frame: Frame, name: str | None, declared: Type) -> str | None:
    """`temp[-1,65]x[0,64]` or `temp?x?`. None for a type that carries no bounds."""
    found = bounded(declared)
    if found is None:
        return None
    box = box_of(frame, name, declared)
    return f"{found.noun} {box_text(box) if box else 'x'.join('?' * found.rank)}"


def sides(frame: Frame) -> tuple[list[tuple[str | None, Type]], list[tuple[str | None, Type]]]:
    """The function's arguments and results, each with the value that it is, if it is always the same one."""
    body, signature = frame.function.body, frame.function.type
    exits = [op for block in body for op in block.ops[-1:] if not op.successors]
    returned: list[str | None] = [None] * len(signature.results)
    if len(exits) == 1 and len(exits[0].operands) == len(returned):
        returned = list(exits[0].operands)
    return list(zip(body[0].arguments, body[0].types, strict=True)), list(zip(returned, signature.results, strict=True))


def bounds_data(frame: Frame, name: str | None, declared: Type) -> dict[str, Any]:
    """For JSON: what replaces and joins the `shape` of a value whose type carries bounds."""
    if bounded(declared) is None:
        return {}
    box = box_of(frame, name, declared)
    return {"shape": box and [str(high - low) for low, high in box], "bounds": _lists(box)}


def add_bounds_data(document: Document, signature: Signature, description: dict[str, Any]) -> dict[str, Any]:
    root = signature.solution.frame
    for key, side in zip(("arguments", "results"), sides(root), strict=True):
        for position, (name, declared) in enumerate(side):
            description[key][position] = bounds_data(root, name, declared).get("shape", description[key][position])
    if any(frame.demands is not None for frame in walk.frames(root)):
        description["halos"] = [
            {
                "name": name,
                "argument": argument,
                "bounds": _lists(h.held),
                "reads": _lists(h.needed),
                "halo": _lists(h.widths),
            }
            for name, argument, h in _halos(document, root)
        ]
    return description


def _lists(box: Box | None) -> list[list[int]] | None:
    return None if box is None else [list(axis) for axis in box]


def value_label(document: Document, frame: Frame, name: str) -> str:
    """`%3`, or outside the entry `@relu:%3`."""
    prefix = "" if frame.caller is None else f"@{frame.function.name}:"
    return prefix + document.value_name(frame.function.op, name)


def _halos(document: Document, root: Frame) -> list[tuple[str, int | None, Halo]]:
    found = []
    for frame in walk.frames(root):
        arguments = list(frame.function.body[0].arguments) if frame is root else []
        for halo in halos(frame.demands) if frame.demands is not None else ():
            argument = arguments.index(halo.name) if halo.name in arguments else None
            found.append((value_label(document, frame, halo.name), argument, halo))
    return list(dict.fromkeys(found))


def bounds_rows(document: Document, signature: Signature) -> list[tuple[str, str]]:
    """For the summary: the halo of each input, and the bounds of each value that the body computes."""
    root, rows = signature.solution.frame, []
    for name, argument, halo in _halos(document, root):
        about = name if argument is None else f"{name} ({signature.solution.problem.inputs.label(argument)})"
        widths = " x ".join(f"-{below}/+{above}" for below, above in halo.widths or ())
        width = "" if halo.widths is None else f": {widths}" if any(map(any, halo.widths)) else ": none"
        rows.append(("halo", f"{about}{width}, read on {box_text(halo.needed)}"))
    values = list(dict.fromkeys(_value_rows(document, root)))
    if len(values) > _MAX_ROWS:
        values[_MAX_ROWS - 1 :] = [f"and {count(len(values) - _MAX_ROWS + 1, 'more op')}; --annotate shows all"]
    return rows + [("bounds", text) for text in values]


def _value_rows(document: Document, root: Frame) -> Iterator[str]:
    for frame in walk.frames(root):
        if frame.demands is None:
            continue
        declared = frame.demands.declared
        for op in frame.function.op.walk():
            groups: dict[Box | None, list[str]] = {}
            for name in op.results:
                if name in declared and declared[name].resized is not None:
                    groups.setdefault(frame.demands.bounds(name), []).append(value_label(document, frame, name))
            for box, names in groups.items():
                yield f"{clipped(', '.join(names), 60)}: {box_text(box) if box else 'not known'}"


def stray_stores(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """Warnings of stores that reach outside their fields. xDSL accepts these, so they are not conflicts."""
    for frame in walk.frames(signature.solution.frame):
        for op in frame.function.op.walk() if frame.demands is not None else ():
            if (store := bounded_stores.find(op.name)) is not None:
                target, written = store(op.key)
                held = box_of(frame, op.operands[target], op.key.operand_types[target])
                if held is not None and overhang(written, held) is not None:
                    place = op_place(document, op, frame)
                    message = f"{place} writes {box_text(written)}, but its field has only {box_text(held)}"
                    yield diagnostic(document, "warning", "out-of-bounds", message, op)
