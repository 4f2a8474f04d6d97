"""Lets threads share an analysis. To answer a question, it supposes things in its store for a while."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

from dimwise.results.signature import Signature

_C = TypeVar("_C", bound=type)
_signatures_of: dict[type, Callable[[Any], Iterable[Signature]]] = {}


def takes_turns(signatures: Callable[[Any], Iterable[Signature]]) -> Callable[[_C], _C]:
    """Makes the public methods and properties of a class hold the locks of the `signatures` that an instance reads."""

    def decorate(owner: _C) -> _C:
        _signatures_of[owner] = signatures
        for name, member in list(vars(owner).items()):
            if name == "__init__" or (name.startswith("_") and not name.endswith("__")):
                continue
            if isinstance(member, property) and member.fget is not None:
                setattr(owner, name, member.getter(_in_turn(member.fget, signatures)))
            elif isinstance(member, FunctionType):
                setattr(owner, name, _in_turn(member, signatures))
        return owner

    return decorate


def _in_turn(method: Callable[..., Any], signatures: Callable[[Any], Iterable[Signature]]) -> Callable[..., Any]:
    @wraps(method)
    def locked(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        others = [given for given in (*arguments, *keywords.values()) if type(given) in _signatures_of]
        read = {*signatures(self), *(found for other in others for found in _signatures_of[type(other)](other))}
        with ExitStack() as held:
            for signature in sorted(read, key=id):  # In one order, or `a.diff(b)` and `b.diff(a)` could deadlock.
                held.enter_context(signature.lock)
            return method(self, *arguments, **keywords)

    return locked
