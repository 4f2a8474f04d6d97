"""What the rest of the package needs from a host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple, Protocol

from dimwise.errors import InputError
from dimwise.hosts.source import Source
from dimwise.ir.graph import Module, OpKey
from dimwise.ir.types import Type


class Unsupported(InputError):
    """This host does not know a dialect or an op of the input. Another host may."""


class NotInstalled(Unsupported):
    """The host's package is missing. The message says how to install it."""


class OwnRule(NamedTuple):
    """What an op brings of its own: a dimwise rule, or a way to try its host's inference on given types.

    `returns` says that it is a terminator whose region yields its operands.
    """

    rule: object | None
    probe: Callable[[OpKey, Sequence[Type]], Sequence[Type]] | None
    pure: bool
    returns: bool = False


class Host(Protocol):
    """One host's hold on one input. It keeps what the graph leaves out, such as weights, until it is written."""

    @property
    def has_weights(self) -> bool:
        """Whether it keeps any that the graph leaves out."""

    def expect_many_writes(self) -> None:
        """A hint, which changes no output."""

    def read(self, source: Source) -> Module:
        """Parse and verify. Called once, before the other methods. Raises InputError."""

    def write(self, module: Module, stream: BinaryIO, format: str) -> None:
        """Verify the module that `read` gave, or a rewritten one, and write it in one of `source.FORMATS`."""

    def outline(self, module: Module) -> bytes:
        """The module in custom syntax, without locations or weights."""

    def locate(self, text: bytes) -> Module:
        """Parse a text that has no locations. Each op and block argument gets one that ends in `:line:column`.

        An op's position is that of its name, after the `=`. Raises InputError.
        """
