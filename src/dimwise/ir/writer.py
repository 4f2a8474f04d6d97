"""The op graph to MLIR's generic form, for a host to parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest

from dimwise.ir.graph import WHOLE_PROPERTIES, Block, Module, Operation, OpKey
from dimwise.ir.types import FunctionType

# `%4#1` can be used but not defined, and a rewrite may give it to any op. So it is written as a name of its own.
_GROUP_MEMBER = re.compile(r"%(?=[\w$.-]*+#)")


def write_module(module: Module, locations: bool = True, brief: bool = False) -> str:
    """With `locations`, what has none gets `loc(unknown)`: a host would otherwise point it at a line of this text.

    `brief` gives each form's properties and signature an alias, which saves a host a fifth of its parsing.
    """
    # Block arguments cannot refer to a location that is defined later, so the definitions go first.
    lines = [module.locations] if locations and module.locations else []
    spellings: dict[OpKey, tuple[str, str, str]] = {}
    aliases: list[str] | None = [] if brief else None
    pending: list[Iterator[Operation | str]] = [iter([module.root])]
    while pending:
        for op in pending[-1]:
            if isinstance(op, str):
                lines.append(op)
                continue
            name, properties, signature = spellings.get(op.key) or spellings.setdefault(op.key, _spell(op.key, aliases))
            head = f"{name}({', '.join(op.operands)})"
            if op.results:
                head = f"{', '.join(op.results)} = {head}"
            if "#" in head:
                head = _ungrouped(head)
            if op.successors:
                head += f"[{', '.join(op.successors)}]"
            if locations:
                signature = f"{signature} loc({op.location or 'unknown'})"
            if op.regions:
                lines.append(f"{head}{properties} ({{")
                pending.append(_contents(op, signature, locations))
                break
            lines.append(f"{head}{properties}{signature}")
        else:
            pending.pop()
    lines.append("")
    return "\n".join((aliases or []) + lines)


def _ungrouped(names: str) -> str:
    return "%$".join(_GROUP_MEMBER.split(names)).replace("#", "$")


def _spell(op_key: OpKey, aliases: list[str] | None) -> tuple[str, str, str]:
    """The text before an op's operands, between them and its regions, and after its regions."""

    def named(sigil: str, text: str) -> str:
        # Locations are defined after these aliases.
        if aliases is None or "#loc" in text:
            return text
        aliases.append(f"{sigil}form{len(aliases)} = {text}")
        return f"{sigil}form{len(aliases) - 1}"

    if op_key.properties.startswith(WHOLE_PROPERTIES):
        properties = f" <{op_key.properties.removeprefix(WHOLE_PROPERTIES)} >"
    else:
        properties = f" <{named('#', f'{{{op_key.properties}}}')}>" if op_key.properties else ""
    attributes = f" {{{op_key.attributes}}}" if op_key.attributes else ""
    signature = named("!", FunctionType(op_key.operand_types, op_key.result_types).text)
    return f'"{op_key.name}"', properties, f"{attributes} : {signature}"


def _contents(op: Operation, signature: str, locations: bool) -> Iterator[Operation | str]:
    for index, region in enumerate(op.regions):
        if index:
            yield "}, {"
        for block in region:
            yield _label(block, locations)
            yield from block.ops
    yield f"}}){signature}"


def _label(block: Block, locations: bool) -> str:
    arguments = []
    places = block.locations[: len(block.arguments)] if locations else ()
    for (name, of), location in zip_longest(zip(block.arguments, block.types, strict=True), places):
        name = _ungrouped(name) if "#" in name else name
        arguments.append(f"{name}: {of.text} loc({location or 'unknown'})" if locations else f"{name}: {of.text}")
    return f"{block.label}({', '.join(arguments)}):" if arguments else f"{block.label}:"
