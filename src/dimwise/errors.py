"""The errors that users see."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dimwise.diagnostics import Diagnostic


class Error(Exception):
    """The base of every error that dimwise raises on purpose."""


class ShapeError(Error):
    """The shapes conflict: the program cannot run on the inputs described. Exit status 1.

    Give it a message, or a Diagnostic for each independent conflict.
    """

    # What is known in spite of the conflicts, for a listing or an editor: a Document, and a way to its Signatures.
    _document: Any = None
    _known: Callable[[], list[Any]] = list

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        from dimwise.diagnostics import Diagnostic

        return tuple(a if isinstance(a, Diagnostic) else Diagnostic("error", "conflict", str(a)) for a in self.args)

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class InputError(Error):
    """The input or the call cannot be used. Exit status 2."""


class ShapesGone(InputError):
    """The program is from a stage of a compiler at which tensors have become plain bytes."""
