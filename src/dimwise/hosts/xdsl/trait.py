"""What the host needs to know of the trait that `dimwise.xdsl` offers."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.traits import OpTrait


@dataclass(frozen=True)
class CarriesRule(OpTrait):
    """The host hands `rule` on without looking at it."""

    rule: object
