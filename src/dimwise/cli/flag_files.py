"""`--flags FILE`: more flags from a file, one to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from dimwise.errors import InputError

_FLAGS = re.compile(r"--fl(?:a(?:gs?)?)?(?:=(.*))?", re.DOTALL)  # argparse takes any unambiguous prefix
_MAX_BYTES = 1 << 20


def expanded(arguments: Sequence[str]) -> Iterator[str]:
    """The command line, with the flags of each file after the `--flags` that names it."""
    names_file = False
    for argument in arguments:
        yield argument
        found = _FLAGS.fullmatch(argument)
        if names_file or (found and found[1] is not None):
            yield from _read(found[1] if found and not names_file else argument)
        names_file = bool(found and found[1] is None)


def _read(name: str) -> Iterator[str]:
    import json
    import shlex

    try:
        with open(name, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"{name} is over 1 MiB, the limit for a file of flags")
        lines = data.decode(json.detect_encoding(data)).splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read flags from {name}: {getattr(error, 'strerror', 'it is not text')}") from None
    for number, line in enumerate(lines, start=1):
        try:
            words = shlex.split(line.strip().removesuffix("\\"), comments=True)
        except ValueError as error:
            raise InputError(f"{name}:{number}: {str(error).lower()}") from None
        if any(map(_FLAGS.fullmatch, words)):
            raise InputError(f"{name}:{number}: a file of flags cannot name another")
        # A value needs no quotes: `--assume p + s <= 512` is one flag.
        for is_flag, group in groupby(words, lambda word: word.startswith("--") or word == "-o"):
            run = list(group)
            yield from run if is_flag else [" ".join(run)]
