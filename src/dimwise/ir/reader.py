"""MLIR's generic form, laid out as a host prints it (one op to a line), to the op graph.

A large program has few distinct op keys. So a line is only cut into its values and the rest, and the rest is
decoded the first time that it is seen.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from sys import intern

from dimwise.errors import InputError
from dimwise.ir.aliases import Aliases, has_dialect_body
from dimwise.ir.graph import WHOLE_PROPERTIES, Block, Module, Operation, OpKey, Region, make_op_key
from dimwise.ir.syntax import MAX_NESTING, STRING, excerpt, group_end, open_brackets, split_commas
from dimwise.ir.types import parse_function_type, parse_type
from dimwise.runtime import collector_paused

MAX_RESULTS = 1 << 20

_OP = re.compile(r' *+(?:(%[^="]*) = )?"([^"]*+)"\(([^)]*+)\)(.*)', re.DOTALL)
# Any line. Of an op with one result or none, the groups are that result, its name, its operands and the rest.
_LINE = re.compile(r'(?!\Z)(?: *+(?:(%\w++) = )?"([^"\n]++)"\(([^)\n]*+)\))?(.*)\n?')
_PLAIN_TYPE = r"\w++(?:<[\w?*]++>)?"
_PLAIN_TYPES = re.compile(rf"\(((?:{_PLAIN_TYPE}(?:, )?)*+)\) -> ({_PLAIN_TYPE})")
_LABEL = re.compile(r"(\^[\w$.-]+)(?:\((.*)\))?:(?:\s*//.*)?", re.DOTALL)
_NEXT_ARGUMENT = re.compile(r", (?=%)")
_RESULT_GROUP = re.compile(r"(%[\w$.-]+)(?::(\d{1,7}))?")
_LOCATION_START = re.compile(STRING + r"| loc\(")


def read_module(text: str | Iterable[str], is_registered: Callable[[str], bool] = lambda dialect: True) -> Module:
    """The text may come in pieces of whole lines. `is_registered` says if the host that printed it knows a dialect."""
    with collector_paused():  # Collections would take a third of the time.
        return _ModuleReader([text] if isinstance(text, str) else text, Aliases(is_registered)).read()


class _ModuleReader:
    def __init__(self, pieces: Iterable[str], aliases: Aliases) -> None:
        self.lines = chain.from_iterable(map(_LINE.finditer, pieces))
        self.aliases = aliases
        self._starts: dict[tuple[str, str], OpKey] = {}  # by the name, and what stands between operands and types
        self.op_keys: dict[tuple[str, str], OpKey] = {}
        self._type = cache(lambda text: parse_type(aliases.expand(text)))

    def read(self) -> Module:
        top: list[Operation] = []
        ops = top
        # For each op whose regions are open: the list that it goes into, its first line, and its regions so far.
        enclosing: list[tuple[list[Operation], re.Match[str], list[Region]]] = []
        match_op, op_keys = _OP.match, self.op_keys
        for cut in self.lines:
            result, name, operands, rest = cut.groups()
            if name:  # Nearly every line is such an op, and its key has been seen.
                op_key, location = op_keys.get((name, rest)), ""
                if op_key is None:
                    signature, found, location = rest.rpartition(" loc(")
                    signature, location = (signature, intern(location[:-1])) if found else (rest, "")
                    op_key = op_keys.get((name, signature)) or self._retyped(result, name, operands, signature)
                if op_key is not None:
                    # What `split` gives has room for twelve, which would slow every later pass over the ops.
                    operands = tuple(operands.split(", ")) if operands else ()
                    ops.append(Operation(op_key, operands, (result,) if result else (), location))
                    continue
            line = cut[0].removesuffix("\n")
            if head := match_op(line):
                head = self._with_continuation(head)
                if head[4].endswith(" ({"):
                    if len(enclosing) > MAX_NESTING:
                        raise InputError(f"regions are nested more than {MAX_NESTING} deep")
                    if not enclosing:
                        self.aliases.start_module()
                    entry = Block("")
                    enclosing.append((ops, head, [[entry]]))
                    ops = entry.ops
                else:
                    ops.append(self._operation(head, head[4], []))
                continue
            line = line.lstrip()
            if enclosing and line.startswith("^"):
                block = self._block(line)
                enclosing[-1][2][-1].append(block)
                ops = block.ops
            elif enclosing and line == "}, {":
                entry = Block("")
                enclosing[-1][2].append([entry])
                ops = entry.ops
            elif enclosing and line.startswith("})"):
                ops, head, regions = enclosing.pop()
                ops.append(self._operation(head, head[4][:-3] + self._complete(line[2:]), regions))
            elif not enclosing and line.startswith(("#", "!")):
                self.aliases.define(line if " = loc(" in line and "fused<" not in line else self._complete(line))
            elif not enclosing and line.startswith("{-#"):
                break
            elif line and not line.startswith("//"):
                raise _malformed(line)
        if enclosing or len(top) != 1:
            raise InputError("expected one complete module in MLIR's generic form")
        return Module(top[0], self.aliases.location_definitions, frozenset(op_keys.values()))

    def _retyped(self, result: str, name: str, operands: str, signature: str) -> OpKey | None:
        """The key of an op with one result that differs from an earlier one only in its types, if those are plain."""
        start, _, types = signature.rpartition(" : ")
        like = self._starts.get((name, start))
        if like is None or not (found := _PLAIN_TYPES.fullmatch(types)):
            return None
        inputs = [*map(self._type, found[1].split(", "))] if found[1] else []
        if not result or len(inputs) != operands.count("%"):
            return None
        op_key = make_op_key(name, inputs, [self._type(found[2])], like.properties, like.attributes)
        return self.op_keys.setdefault((name, signature), op_key)

    def _complete(self, text: str) -> str:
        """`text` and the lines that continue it: the attributes of an unregistered dialect keep their line breaks."""
        pieces, depth = [text], open_brackets(text) if has_dialect_body(text) else 0
        while depth > 0 and not (depth == 2 and pieces[-1].endswith(" ({")):
            line = next(self.lines, None)
            if line is None:
                raise _malformed(text)
            pieces.append(line[0].removesuffix("\n"))
            depth += open_brackets(pieces[-1])
        return "\n".join(pieces)

    def _with_continuation(self, head: re.Match[str]) -> re.Match[str]:
        return _OP.match(self._complete(head[0])) or head if has_dialect_body(head[4]) else head

    def _operation(self, head: re.Match[str], rest: str, regions: list[Region]) -> Operation:
        successors: list[str] = []
        if rest.lstrip().startswith("["):
            labels, _, rest = rest.lstrip()[1:].partition("]")
            successors = split_commas(labels)
        signature, location = _split_location(rest)
        op_key = self.op_keys.get((head[2], signature))
        if op_key is None:
            op_key = self.op_keys[head[2], signature] = self._op_key(head[2], signature)
            start, _, types = signature.rpartition(" : ")
            if not (regions or successors) and _PLAIN_TYPES.fullmatch(types):
                self._starts[head[2], start] = op_key
        operands, results = tuple(head[3].split(", ")) if head[3] else (), result_names(head[1])
        if len(operands) != len(op_key.operand_types) or len(results) != len(op_key.result_types):
            raise _malformed(head[0])
        for region in regions:
            # A region starts with a block that has no label. It is real only if ops came before the first label.
            if region[0].ops:
                region[0].label = "^bb0"
            else:
                del region[0]
        location = self.aliases.expand_in_location(location)
        return Operation(op_key, operands, results, location, regions or (), successors or ())

    def _op_key(self, name: str, signature: str) -> OpKey:
        rest = self.aliases.expand(signature).lstrip()
        properties = attributes = ""
        if rest.startswith("<") and (end := group_end(rest, 0)) > 0:
            properties = rest[2 : end - 2] if rest.startswith("<{") else WHOLE_PROPERTIES + rest[1 : end - 1]
            rest = rest[end:].lstrip()
        if rest.startswith("{"):
            end = group_end(rest, 0)
            attributes, rest = rest[1 : end - 1], rest[end:].lstrip()
        if not rest.startswith(":"):
            raise _malformed(f"{name}{signature}")
        types = parse_function_type(rest[1:].strip())
        return make_op_key(name, types.inputs, types.results, properties, attributes)

    def _block(self, line: str) -> Block:
        label = _LABEL.fullmatch(self._complete(line))
        if not label:
            raise _malformed(line)
        names, types, locations = [], [], []
        for argument in _split_arguments(label[2] or ""):
            name, _, rest = argument.partition(":")
            text, location = _split_location(rest)
            names.append(name.rstrip())
            types.append(self._type(text.strip()))
            locations.append(self.aliases.expand_in_location(location))
        return Block(label[1], names, types, [], locations if any(locations) else ())


def _split_arguments(text: str) -> list[str]:
    # Outside a string and a dialect's own syntax, a `%` can only start an argument, so brackets need no counting.
    return split_commas(text) if not text or '"' in text or has_dialect_body(text) else _NEXT_ARGUMENT.split(text)


def _split_location(text: str) -> tuple[str, str]:
    """What comes before a trailing `loc(...)`, and what is inside it."""
    if " loc(" in text:
        for found in _LOCATION_START.finditer(text):
            if found[0] == " loc(" and group_end(text, found.end() - 1) == len(text):
                return text[: found.start()], text[found.end() : -1]
    return text, ""


def result_names(text: str | None) -> tuple[str, ...]:
    """`%a, %b:2` defines `%a`, `%b#0` and `%b#1`."""
    if text and text[1:].isalnum():
        return (text,)
    names: list[str] = []
    for name, count in _RESULT_GROUP.findall(text or ""):
        if len(names) + int(count or 1) > MAX_RESULTS:
            raise InputError(f"an op has more than {MAX_RESULTS} results")
        names += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    return tuple(names)


def _malformed(text: str) -> InputError:
    return InputError(f"not MLIR's generic form: `{excerpt(text)}`")
