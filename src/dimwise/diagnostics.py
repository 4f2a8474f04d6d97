"""What every conflict and warning is made of. The terminal, JSON and the editor all show these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Note:
    """One line of an explanation. Lines and columns count from 1, and are None where the note is about no one op.

    Attributes:
        reason: the words of the op's rule, or the message of its run-time check.
        snippet: the op's line in the program, after its number.
    """

    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    reason: str = ""
    snippet: str = ""

    def lines(self) -> Iterator[str]:
        yield f"  {self.message}"
        yield from (f"    {detail}" for detail in (self.reason, self.snippet) if detail)


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. `code` names its kind, such as "conflict"; `str()` gives its message and its notes."""

    severity: Severity
    code: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    notes: tuple[Note, ...] = ()

    @property
    def place(self) -> str:
        """`file:line:column`, as far as those are known."""
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"notes": [asdict(note) for note in self.notes]}

    def __str__(self) -> str:
        return "\n".join([self.message, *(line for note in self.notes for line in note.lines())])
