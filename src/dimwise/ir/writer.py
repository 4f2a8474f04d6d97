"""The op graph to MLIR's generic form, for a host to parse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from dimwise.ir.attributes import join_dictionary
from dimwise.ir.graph import WHOLE_PROPERTIES, Block, Module, Operation, OpKey
from dimwise.ir.types import FunctionType, Type

# `%4#1` can be used but not defined, and a rewrite may give it to any op. So it is written as a name of its own.
_GROUP_MEMBER = re.compile(r"%(?=[\w$.-]*+#)")
_LONG = 16  # types in one list


class _Aliases(dict[Type, str]):
    """A host parses an alias several times faster than what it stands for. Indexing gives that of a type."""

    def __init__(self) -> None:
        self.definitions: list[str] = []

    def __missing__(self, declared: Type) -> str:
        return self.setdefault(declared, self.define("!", declared.text))

    def define(self, sigil: str, text: str) -> str:
        if "#loc" in text:  # Locations are defined after these aliases.
            return text
        self.definitions.append(f"{sigil}form{len(self.definitions)} = {text}")
        return f"{sigil}form{len(self.definitions) - 1}"


def write_module(module: Module, locations: bool = True, brief: bool = False) -> str:
    """With `locations`, what has none gets `loc(unknown)`: a host would otherwise point it at a line of this text.

    `brief` gives aliases to repeated properties and signatures, which saves a host a fifth of its parsing.
    """
    # Block arguments cannot refer to a location that is defined later, so the definitions go first.
    lines = [module.locations] if locations and module.locations else []
    spellings: dict[OpKey, tuple[str, str, str]] = {}
    seen: set[OpKey] = set()
    aliases = _Aliases() if brief else None
    pending: list[Iterator[Operation | str]] = [iter([module.root])]
    while pending:
        for op in pending[-1]:
            if isinstance(op, str):
                lines.append(op)
                continue
            if (spelling := spellings.get(op.key)) is None:
                spelling = _spell(op.key, aliases, is_repeated := op.key in seen)
                seen.add(op.key)
                if is_repeated:
                    spellings[op.key] = spelling
            name, properties, signature = spelling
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
                pending.append(_contents(op, signature, locations, aliases))
                break
            lines.append(f"{head}{properties}{signature}")
        else:
            pending.pop()
    lines.append("")
    return "\n".join(([] if aliases is None else aliases.definitions) + lines)


def _ungrouped(names: str) -> str:
    return "%$".join(_GROUP_MEMBER.split(names)).replace("#", "$")


def _spell(op_key: OpKey, aliases: _Aliases | None, is_repeated: bool) -> tuple[str, str, str]:
    """The text before an op's operands, between them and its regions, and after its regions."""

    def named(sigil: str, text: str) -> str:
        return aliases.define(sigil, text) if is_repeated and aliases is not None else text

    properties = op_key.properties
    if properties.startswith(WHOLE_PROPERTIES):
        properties = f" <{properties.removeprefix(WHOLE_PROPERTIES)} >"
    elif properties:
        entries = op_key.table.entries[0] if aliases is not None and "function_type" in properties else {}
        if "function_type" in entries and isinstance(of := op_key.get("function_type"), FunctionType):
            properties = join_dictionary({**entries, "function_type": _signature(of, aliases)})
        properties = f" <{named('#', f'{{{properties}}}')}>"
    attributes = f" {{{op_key.attributes}}}" if op_key.attributes else ""
    signature = named("!", _signature(FunctionType(op_key.operand_types, op_key.result_types), aliases))
    return f'"{op_key.name}"', properties, f"{attributes} : {signature}"


def _signature(of: FunctionType, aliases: _Aliases | None) -> str:
    if aliases is None or max(len(of.inputs), len(of.results)) < _LONG:
        return of.text
    return f"({', '.join(_texts(of.inputs, aliases))}) -> ({', '.join(_texts(of.results, aliases))})"


def _texts(types: Sequence[Type], aliases: _Aliases | None) -> list[str]:
    return [of.text for of in types] if aliases is None or len(types) < _LONG else [*map(aliases.__getitem__, types)]


def _contents(op: Operation, signature: str, locations: bool, aliases: _Aliases | None) -> Iterator[Operation | str]:
    for index, region in enumerate(op.regions):
        if index:
            yield "}, {"
        for block in region:
            yield _label(block, locations, aliases)
            yield from block.ops
    yield f"}}){signature}"


def _label(block: Block, locations: bool, aliases: _Aliases | None) -> str:
    arguments = []
    places = block.locations[: len(block.arguments)] if locations else ()
    for name, of, location in zip_longest(block.arguments, _texts(block.types, aliases), places):
        name = _ungrouped(name) if "#" in name else name
        arguments.append(f"{name}: {of} loc({location or 'unknown'})" if locations else f"{name}: {of}")
    return f"{block.label}({', '.join(arguments)}):" if arguments else f"{block.label}:"
