"""The dialects that xDSL can load: its own, and those that packages register through `xdsl.universe`."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.ir import Dialect
from xdsl.universe import Universe

from dimwise.errors import InputError
from dimwise.ir.syntax import excerpt


def all_dialects() -> dict[str, Callable[[], Dialect]]:
    try:
        return get_all_dialects() | Universe.get_multiverse().all_dialects
    except Exception as error:
        raise InputError(f"a package that extends xDSL cannot be loaded: {excerpt(str(error), 200)}") from None


def added_dialects() -> set[str]:
    return all_dialects().keys() - get_all_dialects().keys()


def full_context(given: Context | None) -> Context:
    """A context of our own with every dialect. Where `given` has one, that one is used."""
    context = Context() if given is None else given.clone()
    context.allow_unregistered = True
    present = {*context.registered_dialect_names, *(op.dialect_name() for op in context.loaded_ops)}
    for name, factory in all_dialects().items():
        if name not in present:
            context.register_dialect(name, factory)
    context.get_op("builtin.module")  # This loads the dialect, which holds the data of `dense_resource`.
    return context
