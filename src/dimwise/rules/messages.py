"""The message of a run-time check that quotes some of its operands."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from dimwise.algebra import Expr

_PLACEHOLDER = re.compile(r"\{([0-9]{1,9})\}")


class Message(str):
    """Reads as a plain text. `filled` gives `template` with the values in the place of `{0}`, `{1}` and so on."""

    template: str
    values: Sequence[Expr | None]

    def __new__(cls, text: str, template: str, values: Sequence[Expr | None]) -> Message:
        message = super().__new__(cls, text)
        message.template, message.values = template, values
        return message

    def filled(self, show: Callable[[Expr], str]) -> str:
        def value(found: re.Match[str]) -> str:
            known = self.values[int(found[1])] if int(found[1]) < len(self.values) else None
            return "?" if known is None else show(known)

        return _PLACEHOLDER.sub(value, self.template)
