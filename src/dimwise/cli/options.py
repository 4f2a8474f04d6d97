"""From the shared flags to calls of the Python interface."""

from __future__ import annotations

import itertools
import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from dimwise import hosts
from dimwise.api.analysis import Analysis
from dimwise.api.program import Program
from dimwise.errors import InputError
from dimwise.ir.syntax import as_name
from dimwise.rules.users.functions import KeyedRule
from dimwise.rules.users.gathering import read_rules
from dimwise.rules.users.sources import from_text

_MAX_SIZE_SETS = 100_000


def source(file: str) -> tuple[bytes | Path, str]:
    """The file, not yet parsed, and the label for its messages."""
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("nothing is piped to standard input; name a file")
    return (sys.stdin.buffer.read(), "<stdin>") if file == "-" else (Path(file), as_name(file))


def sources(file: str, options: Namespace) -> list[tuple[object, str]]:
    """The same for each program in the file."""
    whole, name = source(file)
    if not options.split_input_file:
        return [(whole, name)]
    return [(part, f"{name}:{part.line}") for part in hosts.split_input(whole, name)]


def load(source: object, name: str) -> Program:
    return Program(hosts.load(source, name if isinstance(source, bytes) else None))


def shapes(options: Namespace) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in options.arg:
        key, equals, shape = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"--arg takes KEY=SHAPE, as in 0=b,128 or 'past*=b,3,p,64'; got {text[:80]!r}")
        if found.setdefault(key, shape) != shape:
            raise InputError(f"--arg gives argument {key[:80]} two shapes")
    return found


def size_sets(options: Namespace) -> list[dict[str, int]]:
    """Every combination of the values of `--set`. One flag may set several symbols, as in `b=8,s=128`."""
    values: dict[str, list[int]] = {}
    for text in options.set:
        for piece in re.split(r",(?=[^,=]*=)", text):
            given = re.fullmatch(r"\s*(\w+)\s*=((?:\s*-?[0-9]{1,30}\s*,)*\s*-?[0-9]{1,30}\s*)", piece)
            if not given:
                raise InputError(f"--set takes NAME=INTEGER, as in b=8; got {text[:80]!r}")
            numbers = list(dict.fromkeys(map(int, given[2].split(","))))
            if values.setdefault(given[1], numbers) != numbers:
                raise InputError(f"--set gives {given[1]} twice; for several values write {given[1]}=1,8")
    sets = list(itertools.islice(itertools.product(*values.values()), _MAX_SIZE_SETS + 1))
    if len(sets) > _MAX_SIZE_SETS:
        raise InputError(f"--set gives more than {_MAX_SIZE_SETS:,} sets of sizes")
    return [dict(zip(values, numbers, strict=True)) for numbers in sets]


def only_size_set(options: Namespace) -> dict[str, int]:
    first, *others = size_sets(options)
    if others:
        raise InputError(f"{options.command} takes one value for each symbol; refine and check take several")
    return first


def sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sizes.items())


def rules(options: Namespace) -> list[KeyedRule]:
    """A file is run once, however many programs there are. `--rule` wins over `--rules`."""
    if "rules_read" not in options:
        options.rules_read = read_rules(map(Path, options.rules)) + [from_text(text) for text in options.rule]
    entries: list[KeyedRule] = options.rules_read
    return entries


def analyse(program: Program, options: Namespace, sizes: Mapping[str, int]) -> Analysis:
    return program.infer(
        options.entry,
        shapes(options),
        options.assume,
        sizes=sizes,
        rules=rules(options),
        shaped_types=options.shaped_type,
        strict=options.strict,
        strict_scalars=options.strict_scalars,
    )
