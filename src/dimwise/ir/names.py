"""The names that an exporter gave to the arguments and results of a function."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from dimwise.ir.attributes import SymbolRef, unquote
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.syntax import STRING, as_name

# A string under one of these keys of `arg_attrs` or `res_attrs` is the name. A host whose format has names writes them
# under the first, so they also outlast a rewrite.
NAME_ATTRIBUTES = (
    *("dimwise.name", "onnx.name", "iree.abi.name", "ml_program.identifier"),
    *("jax.arg_info", "jax.result_info", "jax.global_constant"),
)
ASSUMED = "dimwise.promises"  # of a function: the assumptions that a rewrite relied on
WEIGHT = "dimwise.weight"  # a unit attribute of an argument that is a parameter or buffer of the model
_IMPLICIT = {WEIGHT, "jax.global_constant", "jax.token"}
_NAMED_PLACE = re.compile(rf"({STRING})(?:\(.*\))?", re.DOTALL)


class Names:
    """None where there is no name. No two arguments have the same one."""

    def __init__(self, arguments: Sequence[str | None], function: Function | None = None) -> None:
        self.arguments, self._function = arguments, function

    @cached_property
    def results(self) -> Sequence[str | None]:
        """A training step has thousands, which only messages need."""
        function = self._function
        return _from_attributes(function, "res_attrs", len(function.type.results)) if function else ()


def names_of(table: SymbolTable, function: Function) -> Names:
    arguments = _own_names(table, function)
    if None in arguments:
        # JAX's `main` checks the shapes, and hands its arguments to a function that has their names.
        positions = {name: i for i, name in enumerate(function.body[0].arguments)}
        for op in function.body[0].ops:
            callee = op.key.get("callee")
            inner = table.resolve(function, callee) if isinstance(callee, SymbolRef) else None
            if inner is not None and inner.name.startswith("_wrapped_jax_export_main"):
                for operand, name in zip(op.operands, _own_names(table, inner), strict=False):
                    if operand in positions:
                        arguments[positions[operand]] = arguments[positions[operand]] or name
    uses = Counter(arguments)
    return Names([name if uses[name] == 1 else None for name in arguments], function)


def is_from_jax(function: Function) -> bool:
    return "jax." in function.op.key.texts.get("res_attrs", "") or "jax." in function.scope.key.attributes


def is_implicit(function: Function, position: int) -> bool:
    """Whether the framework passes this argument itself: a lifted weight, JAX's platform index, an effect's token."""
    return not _IMPLICIT.isdisjoint(function.argument_attributes[position])


def _own_names(table: SymbolTable, function: Function) -> list[str | None]:
    names = _from_attributes(function, "arg_attrs", len(function.type.inputs))
    for position, location in enumerate(function.body[0].locations[: len(names)] if function.body else ()):
        if names[position] is None and (named := _NAMED_PLACE.fullmatch(table.location(location))):
            names[position] = as_name(unquote(named[1])) or None
    return names


def _from_attributes(function: Function, key: str, count: int) -> list[str | None]:
    def name(attributes: Any) -> str | None:
        found = (attributes.get(key) for key in NAME_ATTRIBUTES) if isinstance(attributes, dict) else ()
        return next((as_name(text) for text in found if isinstance(text, str) and text), None)

    listed = function.op.key.get(key)
    return [*map(name, listed)] if isinstance(listed, list) and len(listed) == count else [None] * count
