"""IREE's last stage has no shapes either."""

from dimwise.dialects.stream.rules import shapes_are_gone
from dimwise.rules.registry import declare

declare(["vm.call", "vm.call.variadic", "vm.return"], shapes_are_gone, pure=False)
