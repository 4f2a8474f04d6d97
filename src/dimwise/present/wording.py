"""Small pieces of text that messages share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from dimwise.algebra import Expr, Symbol
from dimwise.diagnostics import Diagnostic, Note, Severity
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.ir.users_types import way_to_read
from dimwise.results.inputs import Input, argument_label
from dimwise.results.records import Frame, Origin
from dimwise.results.signature import input_name
from dimwise.rules.messages import Message
from dimwise.rules.registry import target_of

_WIDTH = 150


def printable(text: str) -> str:
    """Names and messages from a program must not be able to drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def clipped(text: str, width: int = _WIDTH) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def input_place(symbol: Symbol) -> str:
    source = symbol.source
    if not isinstance(source, Input):
        return symbol.name
    return argument_label(source.argument, source.name) + ("" if source.axis is None else f", dimension {source.axis}")


def input_text(symbol: Symbol, names: Sequence[str | None] = ()) -> str:
    """For a formula in a message: `image.shape[1]`, or without a name `arg0.shape[1]`.

    `names` are those of the arguments, for a symbol that belongs to no one program.
    """
    source = symbol.source
    if not isinstance(source, Input) or (name := names[source.argument] if names else source.name) is None:
        return input_name(symbol)
    return name if source.axis is None else f"{name}.shape[{source.axis}]"


def unread_text(types: Sequence[Type]) -> str:
    """Opaque types, and what the user can do."""
    return f"{clipped(', '.join(map(str, types)))}; {way_to_read(types[0])}"


def op_place(document: Document, op: Operation, frame: Frame | None = None) -> str:
    """`stablehlo.add at model.py:12`, with the function where it is not the entry."""
    where = document.where(op)
    inside = f" in @{frame.function.name}" if frame is not None and frame.caller is not None else ""
    inside = f" in {path}" if (path := document.module_path(op)) else inside
    return " ".join(filter(None, [op.name, target_of(op.key)])) + inside + (f" at {where}" if where else "")


def note_at(document: Document, op: Operation | None, message: str, reason: str = "", snippet: str = "") -> Note:
    file, line, column = (None, None, None) if op is None else document.position(op)
    return Note(printable(message), file, line, column, printable(reason), printable(snippet))


def note(document: Document, origin: Origin, claim: str, quoted: Callable[[Expr], str] | None = None) -> Note:
    """The op and what it asks, why, and its source line. `quoted` shows the values in the message of a check."""
    if origin.op is None:
        return Note(printable(clipped(origin.reason)))
    reason = origin.reason.filled(quoted) if quoted and isinstance(origin.reason, Message) else origin.reason
    source = document.line(origin.op)
    snippet = f"{source[0]} | {clipped(source[1], _WIDTH - 10)}" if source else ""
    message = clipped(f"{op_place(document, origin.op, origin.frame)} {claim}", 300)
    return note_at(document, origin.op, message, clipped(reason, 200), snippet)


def cited(document: Document, origin: Origin, claim: str) -> list[str]:
    return list(note(document, origin, claim).lines())


def diagnostic(
    document: Document,
    severity: Severity,
    code: str,
    message: str,
    op: Operation | None = None,
    notes: Iterable[Note] = (),
) -> Diagnostic:
    """It is placed in the file that was read. The lines of a model's own code are in the notes."""
    file, line, column = (document.name, None, None) if op is None else document.position(op)
    place = (line, column) if file == document.name else (None, None)
    return Diagnostic(severity, code, printable(message), document.name, *place, tuple(notes))
