"""Rules that users write in Python: the public decorator, and the guard that runs them."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, TypeVar

from dimwise.algebra import TooLarge, Undecided
from dimwise.errors import Error, InputError
from dimwise.rules.facts import Facts, Refused
from dimwise.rules.op import Op, RankUnknown
from dimwise.rules.registry import Rule, ShapeRule

KEY = re.compile(r"@[^\s\"]+|[\w$-]+(?:\.[\w$-]+)+")
KEY_HINT = "an op's name, such as my.op, or a target, such as @glue"

_MARK = "_dimwise_rules"
_MACHINERY = (f"{Path(__file__).parents[2]}{os.sep}", f"{Path(importlib.__file__).parent}{os.sep}", "<frozen")
_LONGEST_MESSAGE = 300
_F = TypeVar("_F", bound=ShapeRule)


class KeyedRule(NamedTuple):
    """`module` is the one whose code applied the decorator."""

    key: str
    rule: Rule
    module: str = ""


registered: dict[str, Rule] = {}  # by the decorator, outside any file of rules or package
_collector: ContextVar[list[KeyedRule] | None] = ContextVar("collector", default=None)


def rule(*names: str, pure: bool = False) -> Callable[[_F], _F]:
    """Makes `function(op, facts)` the rule of these ops, or of these `@targets` of custom calls.

    In a file of rules it holds for the analyses that name the file; elsewhere, for all later ones in this process.
    `pure` says that the op does nothing but give its results, so that a rewrite may drop it if they are unused.
    """
    if not names or not all(isinstance(name, str) and KEY.fullmatch(name) for name in names):
        raise InputError(f'@rule takes {KEY_HINT}, as in @rule("my.op")')

    def decorate(function: _F) -> _F:
        if not callable(function):
            raise InputError(f"@rule goes on a function of (op, facts), not on {type(function).__name__}")
        code = getattr(function, "__code__", None)
        source = f"{code.co_filename}:{code.co_firstlineno}" if code else type(function).__name__
        made = Rule(shapes=_guarded(function, source), pure=pure, source=source)
        entries = [KeyedRule(name, made, getattr(function, "__module__", None) or "") for name in names]
        if code is not None and hasattr(function, "__globals__") and not hasattr(function, "__self__"):
            setattr(function, _MARK, (*entries_of(function), *entries))
        if (collector := _collector.get()) is None:
            registered.update(dict.fromkeys(names, made))
        else:
            collector += entries
        return function

    return decorate


def entries_of(function: object) -> tuple[KeyedRule, ...]:
    """What the decorator has made of a function."""
    found: tuple[KeyedRule, ...] = getattr(function, "__dict__", {}).get(_MARK, ())
    return found


@contextmanager
def collecting() -> Iterator[list[KeyedRule]]:
    """Meanwhile the decorator adds to the list, and registers nothing."""
    entries: list[KeyedRule] = []
    token = _collector.set(entries)
    try:
        yield entries
    finally:
        _collector.reset(token)


def _guarded(function: Callable[[Op, Facts], object], source: str) -> ShapeRule:
    def shapes(op: Op, facts: Facts) -> None:
        try:
            returned = function(op, facts)
        except (RankUnknown, Undecided, Refused, TooLarge, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise failure(error, source, f"the rule for {op.name} failed") from error
        finally:
            if not all(isinstance(statement.reason, str) for statement in facts.statements):
                raise InputError(f"{source}: the rule for {op.name} gave a reason that is not a text")
        if returned is not None:
            raise InputError(
                f"{source}: the rule for {op.name} returned a {type(returned).__name__}; "
                "a rule returns nothing, and gives a shape with facts.equal(op.result, ...)"
            )

    return shapes


def failure(error: BaseException, source: str, what: str) -> InputError:
    """An error that points at the user's line. `source` is their file, with or without a line."""
    import linecache
    import traceback

    file = re.sub(r":\d+$", "", source)
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    places = [place for place in places if not place[0].startswith(_MACHINERY)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    places = [place for place in places if place[0] == file] or places
    text = _message(error)
    if not places:
        return InputError(f"{source}: {what}: {text}")
    file, line = places[-1]
    linecache.checkcache(file)
    quoted = linecache.getline(file, line).strip()[:_LONGEST_MESSAGE]
    return InputError(f"{file}:{line}: {what}: {text}" + (f"\n  {line} | {quoted}" if quoted else ""))


def _message(error: BaseException) -> str:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)[:_LONGEST_MESSAGE]
    except Exception:
        text = ""
    if isinstance(error, Error) and text:
        return text
    return type(error).__name__ + (f": {text}" if text else "")
