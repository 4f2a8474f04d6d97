"""The result of `Program.infer`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dimwise.engine.signature import Signature
from dimwise.hosts import Document


class Analysis:
    """What is known of a program's shapes. It never changes, so ask it as often as you like."""

    def __init__(self, document: Document, signatures: Sequence[Signature]) -> None:
        self._document = document
        self._signatures = signatures

    def to_dict(self) -> dict[str, Any]:
        """What `dimwise infer --json` prints."""
        from dimwise.present.data import describe

        return describe(self._document, self._signatures)
