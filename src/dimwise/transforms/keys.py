"""Making op keys from others, and the texts of common attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dimwise.ir.attributes import join_dictionary
from dimwise.ir.graph import AttributeTable, OpKey, make_op_key
from dimwise.ir.types import Type

_LONG = 10_000  # characters of attributes, as a function of many arguments has, that are not worth taking apart again


def edited(
    op_key: OpKey,
    changes: Mapping[str, str | None] | None = None,
    name: str | None = None,
    operand_types: Sequence[Type] | None = None,
    result_types: Sequence[Type] | None = None,
) -> OpKey:
    """A change of None drops the attribute. A new one becomes a property, unless its name has a dialect prefix."""
    properties, attributes = op_key.properties, op_key.attributes
    if changes:
        inherent, other = map(dict, op_key.table.entries)
        for key, text in changes.items():
            home = other if key in other or ("." in key and key not in inherent) else inherent
            if text is None:
                home.pop(key, None)
            else:
                home[key] = text
        properties, attributes = join_dictionary(inherent), join_dictionary(other)
    new = make_op_key(
        name or op_key.name,
        op_key.operand_types if operand_types is None else operand_types,
        op_key.result_types if result_types is None else result_types,
        properties,
        attributes,
    )
    if changes and len(properties) + len(attributes) > _LONG:
        new.table = AttributeTable(inherent, other)
    return new


def array(values: Iterable[int], element: str = "i64") -> str:
    listed = ", ".join(map(str, values))
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


def literal(values: Sequence[int], declared: Type) -> str:
    """An integer attribute of this type: a number for a scalar, `dense<...>` for a tensor."""
    texts = [("true" if value else "false") if declared.width == 1 else str(value) for value in values]
    if not declared.shaped:
        return texts[0] if declared.width == 1 else f"{texts[0]} : {declared}"
    if len(set(texts)) > 1:
        for size in reversed(declared.shape or ()):
            step = size or 1
            texts = [f"[{', '.join(texts[i : i + step])}]" for i in range(0, len(texts), step)]
    return f"dense<{texts[0] if texts else ''}> : {declared}"
