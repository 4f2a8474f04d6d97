"""The result of `Program.infer`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dimwise.api.program import Program, several_entries
from dimwise.api.promises import with_conditions, with_shapes
from dimwise.api.shapes import ShapeLike
from dimwise.engine.inputs import Promises
from dimwise.engine.signature import Signature
from dimwise.errors import ShapeError
from dimwise.hosts import Document

if TYPE_CHECKING:
    from dimwise.api.series import Series


class Analysis:
    """What is known of a program's shapes. It never changes, so ask it as often as you like."""

    def __init__(self, document: Document, signatures: Sequence[Signature]) -> None:
        self._document = document
        self._signatures = signatures

    def to_dict(self) -> dict[str, Any]:
        """What `dimwise infer --json` prints."""
        from dimwise.present.data import describe

        return describe(self._document, self._signatures)

    def __str__(self) -> str:
        """What `dimwise infer` prints: the signatures and the legal inputs."""
        from dimwise.present.summary import summary

        return "\n".join(summary(self._document, signature) for signature in self._signatures)

    def annotate(self) -> str:
        """The program's text with each value's shape in a comment beside it."""
        from dimwise.present.listing import annotate

        return "".join(f"{line}\n" for line in annotate(self._document, self._signatures))

    @property
    def warnings(self) -> list[str]:
        """Sizes declared `?` that the program forces to a constant or to another size, and ops without a rule."""
        from dimwise.present.summary import warnings

        return [text for signature in self._signatures for text in warnings(self._document, signature)]

    def check(self) -> None:
        """Raises ShapeError if a symbol named in `args` is not free. Other conflicts were raised by `infer`."""
        from dimwise.present.summary import not_free

        for signature in self._signatures:
            if (complaint := not_free(self._document, signature)) is not None:
                raise ShapeError(complaint)

    def refine(
        self,
        args: Mapping[int, ShapeLike] | None = None,
        sizes: Mapping[str, int] | None = None,
        assume: Iterable[str] = (),
    ) -> Program:
        """The program with all that is known written into its types, given these further promises.

        Its `notes` say what stayed dynamic and why. Raises ShapeError if the program cannot take these sizes.
        """
        from dimwise.api.refining import refined

        assume = [assume] if isinstance(assume, str) else list(assume or ())
        if len(self._signatures) > 1 and (args or sizes or assume):
            raise several_entries([signature.solution.frame.function for signature in self._signatures])
        entries = [(s, _extended(s, args or {}, sizes or {}, assume)) for s in self._signatures]
        return self._series.refine(entries[0][1]) if len(entries) == 1 else refined(self._document, entries)

    @cached_property
    def _series(self) -> Series:
        from dimwise.api.series import Series

        return Series(self._document, self._signatures[0])


def _extended(
    signature: Signature, args: Mapping[int, ShapeLike], sizes: Mapping[str, int], assume: Iterable[str]
) -> Promises:
    shaped = with_shapes(signature.solution.promises, signature.solution.problem.inputs, args)
    return with_conditions(shaped, sizes, assume, lambda: signature.meanings)
