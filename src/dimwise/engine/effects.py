"""What may be remembered.

A large model repeats a few hundred ops on the same operands, so the outcome of a visit is remembered, and so is the
frame of a call. That is right only if the visit did nothing but give its results. Whatever does more notes an effect.
"""

from __future__ import annotations

from enum import IntEnum, auto


class Effect(IntEnum):
    OWN_SYMBOL = auto()  # The results hold something of this op's own: two `nonzero`s of one shape may differ in size.
    STUCK = auto()  # A rule gave less than it might with more facts.
    MAY_STOP = auto()  # The program may stop here, so the ops after it cannot be taken to run.
    OVERFLOW = auto()  # An integer wrapped, which is reported for this op.
    SCOPE = auto()  # Code was analysed under a condition, which a later fact may settle.


UNREPEATABLE_OP = frozenset({Effect.OWN_SYMBOL, Effect.STUCK, Effect.MAY_STOP, Effect.OVERFLOW})
UNREPEATABLE_CALL = frozenset({Effect.STUCK, Effect.MAY_STOP})  # Its own symbols matter only if it returns them.
SETTLED_LATER = frozenset({Effect.OWN_SYMBOL, Effect.SCOPE})


class Effects:
    """`noted` holds those of the innermost visit. They count for the visits around it too."""

    def __init__(self) -> None:
        self.noted: set[Effect] = set()
        self._outer: list[set[Effect]] = []

    def note(self, effect: Effect, happened: bool = True) -> None:
        if happened:
            self.noted.add(effect)

    def __enter__(self) -> set[Effect]:
        """For one visit."""
        self._outer.append(self.noted)
        self.noted = set()
        return self.noted

    def __exit__(self, *error: object) -> None:
        self._outer[-1] |= self.noted
        self.noted = self._outer.pop()
