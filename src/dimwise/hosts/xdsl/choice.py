"""Whether an input is one for xDSL. Importing xDSL is slow, so it is asked only about dialects that MLIR lacks."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dimwise.hosts.host import NotInstalled
from dimwise.hosts.limits import code_of
from dimwise.hosts.versions import private_names_of

if TYPE_CHECKING:
    from dimwise.hosts.xdsl.host import XdslHost

INSTALL = "pip install xdsl"

_STENCIL_TYPE = re.compile(rb"!stencil\.(?:field|temp)\b")
_DIALECT_PREFIX = re.compile(rb"(?<![\w.%@^$])([a-z_]\w*+)\.[A-Za-z_]")
_OF_OTHER_HOSTS = frozenset(
    {"builtin", "func", "arith", "math", "index", "complex", "ub", "affine", "scf", "cf", "shape", "tensor", "linalg"}
    | {"memref", "bufferization", "vector", "tosa", "ml_program", "llvm", "gpu", "quant", "sparse_tensor", "transform"}
    | {"stablehlo", "chlo", "mhlo", "vhlo", "sdy", "tm_tensor", "torch", "util", "flow", "hal"}
)


def installed() -> bool:
    return importlib.util.find_spec("xdsl") is not None


def xdsl_host() -> XdslHost:
    if not installed():
        raise NotInstalled(f"only xDSL reads the stencil dialect; install it with `{INSTALL}`")
    with private_names_of("xdsl"):
        from dimwise.hosts.xdsl.host import XdslHost

    return XdslHost()


def is_xdsl_op(value: object) -> bool:
    return any(base.__module__ == "xdsl.ir.core" and base.__name__ == "Operation" for base in type(value).__mro__)


def uses_stencil(text: bytes) -> bool:
    # One byte is found much faster than several, and a large StableHLO program has no `!`.
    return b"!" in text and b"!stencil." in text and bool(_STENCIL_TYPE.search(code_of(text)))


def knows_a_dialect_in(text: bytes) -> bool:
    """For a text that the other hosts have refused."""
    foreign = {name.decode() for name in _DIALECT_PREFIX.findall(code_of(text))} - _OF_OTHER_HOSTS
    if not foreign or not installed():
        return False
    from dimwise.hosts.xdsl.contexts import all_dialects

    return not foreign.isdisjoint(all_dialects())


def a_package_defines(op_names: Iterable[str]) -> bool:
    """Whether a package gives xDSL the dialect of one of these ops, which may then carry rules."""
    foreign = {name.partition(".")[0] for name in op_names} - _OF_OTHER_HOSTS
    if not foreign or not installed():
        return False
    from importlib.metadata import entry_points

    if all(entry.name in ("xdsl", "dimwise") for entry in entry_points(group="xdsl.universe")):
        return False
    from dimwise.hosts.xdsl.contexts import added_dialects

    return not foreign.isdisjoint(added_dialects())
