"""`dimwise diff`"""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dimwise.api.diff import Comparison, Given, diff
from dimwise.api.passes import first_change
from dimwise.api.recorded import recorded
from dimwise.api.sides import FunctionSide, SavedSide, Side
from dimwise.cli import options as flags
from dimwise.errors import InputError
from dimwise.hosts.dumps import pass_dumps
from dimwise.present.data import VERSION


def run(options: Namespace) -> int:
    given = Given(flags.shapes(options), flags.only_size_set(options), tuple(options.assume))
    if options.old == options.new == "-":
        raise InputError("only one side can be read from standard input")
    found: Comparison
    if options.new is None:
        dumps = pass_dumps(*flags.source(options.old))
        found = first_change(dumps, lambda source: _functions(source, source.name, options), given)
    else:
        found = diff(_sides(options.old, options), _sides(options.new, options), given)
    print(json.dumps(found.to_dict()) if options.json else found)
    return 0 if found.verdict == "same" else 1


def _sides(file: str, options: Namespace) -> Sequence[Side]:
    source, name = flags.source(file)
    if isinstance(source, Path) and not source.is_file():
        with suppress(OSError):  # A pipe can be read only once. Loading tells of any other trouble.
            source = source.read_bytes()
    saved = _saved(source, name)
    if saved is None:
        return _functions(source, name, options)
    wanted = (options.entry or "").removeprefix("@")
    names = [wanted] if wanted in saved else list(saved)
    if not names or (wanted and len(names) > 1):
        raise InputError(f"{name} has no function" + f" @{wanted[:80]}" * bool(wanted))
    return [SavedSide(name, function, saved[function]) for function in names]


def _functions(source: object, name: str, options: Namespace) -> list[FunctionSide]:
    program = flags.load(source, name)
    # Formats call their one entry by different names.
    entry = options.entry if len(program._table.functions) > 1 or options.new is None else None
    rules = flags.rules(options)
    document, problems = program._pose(entry, rules, options.shaped_type, options.strict, options.strict_scalars)
    return [FunctionSide(document, problem, recorded(problem.inputs)) for problem in problems]


def _saved(source: bytes | Path, name: str) -> dict[str, dict[str, object]] | None:
    """The functions in a saved `infer --json`, or None for anything that does not start as JSON does."""
    try:
        if isinstance(source, Path):
            with source.open("rb") as file:
                start = file.read(256)
        else:
            start = source[:256]
        text = "".join(start.decode(json.detect_encoding(start), errors="ignore").split())
        if not text.startswith('{"'):
            return None
        data = json.loads(source.read_bytes() if isinstance(source, Path) else source)
    except OSError:
        return None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} starts as JSON, but cannot be read: {str(error)[:200]}") from None
    if data.get("version") != VERSION or not isinstance(data.get("functions"), dict):
        raise InputError(f"{name} is JSON, but not what this version's `infer --json` writes")
    functions: dict[str, dict[str, object]] = data["functions"]
    return functions
