"""`dimwise ops`"""

from __future__ import annotations

import pkgutil
from argparse import Namespace
from fnmatch import fnmatchcase

from dimwise import dialects
from dimwise.cli.options import rules
from dimwise.errors import InputError
from dimwise.ir.dialects import load_dialect
from dimwise.present.wording import printable
from dimwise.rules.registry import builtin
from dimwise.rules.users.gathering import registry_for

_WIDEST_COLUMN = 48


def run(options: Namespace) -> int:
    registry = registry_for(rules(options))
    for module in pkgutil.iter_modules(dialects.__path__):
        load_dialect(module.name, "rules")
    known = builtin.rules | registry.rules
    names = sorted(known, key=lambda name: (name.startswith("@"), name))
    if options.patterns:
        chosen = {name for pattern in options.patterns for name in _matching(names, pattern)}
        names = [name for name in names if name in chosen]
    width = min(max(map(len, names)), _WIDEST_COLUMN)
    for name in names:
        replaces = registry is not builtin and name in registry.rules and name in builtin.rules
        print(printable(f"{name:{width}}  {known[name].source}{' (replaces the built-in rule)' if replaces else ''}"))
    return 0


def _matching(names: list[str], pattern: str) -> list[str]:
    """A dialect's ops, or the names that fit a glob, or else those that hold the text."""
    found = [name for name in names if name.startswith(f"{pattern}.") or fnmatchcase(name, pattern)]
    if not (found := found or [name for name in names if pattern in name]):
        raise InputError(f"no op with a rule matches {pattern[:80]!r}")
    return found
