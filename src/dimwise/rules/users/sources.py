"""Reading users' rules from a text, a Python file or an installed package."""

from __future__ import annotations

import itertools
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType

from dimwise.errors import InputError
from dimwise.rules.users.functions import KEY, KEY_HINT, KeyedRule, collecting, entries_of, failure

ENTRY_POINT_GROUP = "dimwise.rules"

_HEAD = re.compile(r'\s*(?:@"(?P<quoted>[^"]+)"|(?P<bare>(?:[^\s:]|::)*))\s*(?P<colon>:?)')
_file_numbers = itertools.count()
# A module runs only when it is first imported, so what it declared is kept for the next file that imports it.
_imported: list[KeyedRule] = []
_importing = threading.RLock()


def from_text(text: str, source: str = "") -> KeyedRule:
    """`my.op: RULE` or `@target: RULE`."""
    from dimwise.rules.signatures import parse_rule, pointing_at

    head = _HEAD.match(text)
    assert head is not None
    if not head["quoted"] and not KEY.fullmatch(head["bare"]):
        raise pointing_at(text, *head.span("bare"), f"expected {KEY_HINT}, and then `:`")
    if not head["colon"]:
        raise pointing_at(text, head.end(), head.end(), "expected `:` after the name")
    written = " ".join(text[head.end() :].split())
    made = replace(parse_rule(text, head.end()), source=f"{source or 'given as'} {written}")
    return KeyedRule(head["bare"] or f"@{head['quoted']}", made)


def from_file(path: Path) -> list[KeyedRule]:
    try:
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the rules in {path}: {getattr(error, 'strerror', None) or error}") from None
    module = ModuleType(f"_dimwise_rules_{next(_file_numbers)}")
    module.__file__ = str(path)
    name = module.__name__
    sys.modules[name] = module  # as for any module; dataclasses look it up
    try:
        with _loading(str(path), name) as entries:
            exec(compile(content, str(path), "exec", dont_inherit=True), vars(module))
    finally:
        sys.modules.pop(name, None)
    found = _declared_by(module, entries, f"{path}:")
    if not found:
        raise InputError(f'{path} has no rule; put @dimwise.rule("my.op") on a function, or list texts in RULES')
    return found


@contextmanager
def _loading(source: str, own_module: str = "") -> Iterator[list[KeyedRule]]:
    with _importing, collecting() as entries:
        try:
            yield entries
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise failure(error, source, "cannot load the rules") from error
        finally:
            _imported.extend(entry for entry in entries if entry.module != own_module and entry.module in sys.modules)


def _declared_by(module: ModuleType, collected: Iterable[KeyedRule], source: str) -> list[KeyedRule]:
    """The rules of what it imports, then its own."""
    members = list(vars(module).values())
    homes = {member.__name__ for member in members if isinstance(member, ModuleType)} | {module.__name__}
    entries = [entry for entry in _imported if any(f"{entry.module}.".startswith(f"{home}.") for home in homes)]
    entries += [entry for member in members for entry in entries_of(member)]
    return [*entries, *collected, *_listed(vars(module).get("RULES", ()), source)]


def _listed(items: object, source: str) -> list[KeyedRule]:
    entries: list[KeyedRule] = []
    for item in items if isinstance(items, list | tuple) else [items]:
        if isinstance(item, str):
            try:
                entries.append(from_text(item, source))
            except InputError as error:
                raise InputError(f"{source} {error}") from None
        elif entries_of(item):
            entries += entries_of(item)
        else:
            raise InputError(f"{source} a rule is a text or a function under @dimwise.rule, not {type(item).__name__}")
    return entries


def from_packages() -> list[KeyedRule]:
    return _from_packages(tuple(sys.path))


@cache
def _from_packages(folders: tuple[str, ...]) -> list[KeyedRule]:
    if not any(map(_may_offer_rules, folders)):
        return []
    from importlib.metadata import entry_points

    found: list[KeyedRule] = []
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value)):
        package = f"package {point.dist.name if point.dist else point.name}"
        with _loading(package) as collected:
            loaded = point.load()
        whole = isinstance(loaded, ModuleType)
        entries = _declared_by(loaded, collected, f"{package}:") if whole else _listed(loaded, f"{package}:")
        found += [entry._replace(rule=replace(entry.rule, source=package)) for entry in entries]
    return found


def _may_offer_rules(folder: str) -> bool:
    """A quick look, since importing `importlib.metadata` takes longer than analysing a small program."""
    try:
        names = os.listdir(folder or ".")
    except NotADirectoryError:
        return True  # an archive
    except (OSError, TypeError, ValueError):
        return False
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                if ENTRY_POINT_GROUP.encode() in file.read():
                    return True
    return False
