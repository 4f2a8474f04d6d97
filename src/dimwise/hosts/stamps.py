"""Prints a module with patterned blocks by having the host verify and print only one op of each structure.

That op's text becomes a *stamp*, with a hole for each value and location, and the other ops like it are stamped from
it. Values are named as MLIR names them, so the text is the host's own. Only the aliases of locations differ: they keep
the numbers that they had in the input.

The host sees every structure, but not how the stamped ops are connected: a pattern has that from a function that the
host has verified. Wherever anything is amiss or unusual, the caller has the host do the whole module.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, count, filterfalse
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dimwise.ir.graph import Block, Module, Operation, make_op_key
from dimwise.ir.structure import BlockPattern, PatternedBlock, is_value, structure_of, substituted
from dimwise.ir.syntax import STRING
from dimwise.ir.types import Type, parse_type

_FUNCTIONS = ("func.func", "util.func")  # Their arguments are named %arg0, %arg1 and so on.
_INPUTS = "dimwise.inputs"
_NAME = r"%[\w$.-]++"
# In the sample, the first line of a body defines the operands of all the ops that follow.
_BODY = re.compile(rf"\{{{_INPUTS}\}}[^\n]*+(\n(?:[^\n]*+\n)+?)(?=  \}})")
_OP_START = re.compile(r'\n(?=    [%"\w])')
_HEAD = re.compile(rf"    ((?:{_NAME}(?::\d+)?(?:, )?)+) = ")
_GROUP = re.compile(rf"({_NAME})(?::(\d+))?")
_WORD = re.compile(rf"({STRING}|{_NAME}(?:#\d+)?|\0\d+\0)")
_MARKER = re.compile(rf'{STRING}|loc\((#loc\d*|"-":\d+:0)\)|#loc\d*\b')
_MARKER_ALIAS = re.compile(r'^(#loc\d*) = loc\(("-":\d+:0|unknown)\)\n', re.MULTILINE)
_ALIAS = re.compile(r"#loc\d*")
_SUFFIXED = re.compile(r"(.*)_(\d+)")
_PADDING = [parse_type("none")] * 2  # With two results or more, all are named %0#N.


class Unusual(Exception):
    """The module cannot be stamped."""


def stamped(module: Module, locations: bool, print_module: Callable[[Module], bytes]) -> bytes:
    """The text of the module. `print_module` is the host, which gets a sample of it. Raises Unusual."""
    (top,) = module.root.regions[0]
    blocks = ((op, block) for op in top.ops if op.name in _FUNCTIONS for block in op.regions[0])
    bodies = {op: _Body(op, block) for op, block in blocks if isinstance(block, PatternedBlock)}
    if not bodies or any(op.results for op in top.ops):  # MLIR would go on counting from those in each function.
        raise Unusual
    ops = [bodies[op].sample() if op in bodies else op for op in top.ops]
    sample = Operation(module.root.key, location=module.root.location, regions=[[Block(ops=ops)]])
    places: dict[str, int] = {}
    if locations:
        sample = substituted(sample, lambda w: w if is_value(w) else f'"-":{places.setdefault(w, len(places))}:0')
    text = print_module(Module(sample)).decode(errors="surrogateescape")
    if "\0" in text:
        raise Unusual
    pieces = _BODY.split(_with_numbered_locations(text) if locations else text)
    if len(pieces) != 2 * len(bodies) + 1:
        raise Unusual
    table = [place or "unknown" for place in places]
    for index, piece in enumerate(pieces[::2]):
        piece = piece if index == len(bodies) else piece[: piece.rindex("\n") + 1]
        pieces[2 * index] = re.sub(r"\0(\d+)\0", lambda found: table[int(found[1])], piece) if locations else piece
    pieces[1::2] = [body.text(piece, list(places)) for body, piece in zip(bodies.values(), pieces[1::2], strict=True)]
    if locations:
        before, after = _definitions(
            module.locations, frozenset(places), *(b.wiring.locations for b in bodies.values())
        )
        end = pieces[-1].find("\n", pieces[-1].index("\n} loc(") + 1) + 1
        pieces[-1:] = pieces[-1][:end], after, pieces[-1][end:]
        pieces.insert(0, before)
    return "".join(pieces).encode(errors="surrogateescape")


@lru_cache(maxsize=1)
def _definitions(text: str, *used: frozenset[str]) -> list[str]:
    """The definitions that these locations need: those to go before the module, and those to go after it."""
    needed = set(_ALIAS.findall(" ".join(chain(*used))))
    parts: list[str] = []
    for part in reversed(text.partition("\n\n")[::2]):
        kept = []
        for line in reversed(part.split("\n")):  # A definition refers only to earlier ones.
            if line.partition(" ")[0] in needed:
                needed.update(_ALIAS.findall(line))
                kept.append(f"{line}\n")
        parts.insert(0, "".join(reversed(kept)))
    return parts


def _with_numbered_locations(text: str) -> str:
    """In the sample, location N is spelt `"-":N:0`. This gives it as N between NULs, and drops the host's aliases."""
    aliases = dict(_MARKER_ALIAS.findall(text))

    def numbered(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return found[0]
        if not (marker := aliases.get(found[1], found[1]) or "").startswith('"-"'):  # An attribute holds a location.
            raise Unusual
        return f"loc(\0{marker[4:-2]}\0)"

    return _MARKER.sub(numbered, _MARKER_ALIAS.sub("", text))


class _Stamp(NamedTuple):
    """`groups` has, for each group of results, the name that the op asks for, or "" for a number, and their count.

    `holes` says which of the op's words go into the text, in order. It is None if those are just its operands.
    """

    groups: tuple[tuple[str, int], ...]
    holes: tuple[int, ...] | None


_NUMBERED = (("", 1),)


class _Names:
    """MLIR's way to name the values of one block. It names those of nested regions afterwards."""

    def __init__(self) -> None:
        self.numbers = self.clashes = 0
        self.taken: set[str] = set()

    def next(self, wanted: str) -> str:
        if not wanted:
            self.numbers += 1
            return f"%{self.numbers - 1}"
        name = wanted
        while name in self.taken:
            name, self.clashes = f"{wanted}_{self.clashes}", self.clashes + 1
        self.taken.add(name)
        return name

    def wanted(self, name: str) -> str:
        """The inverse of `next`, which it also calls."""
        stem = name.removesuffix(f"_{self.clashes}")
        wanted = "" if name[1:].isdecimal() else stem if stem in self.taken else name
        if self.next(wanted) != name:
            raise Unusual
        return wanted

    def nested(self, name: str, sample: _Names) -> str:
        """The name of a value in a nested region, given the one that it has in the sample."""
        stem, sign, index = name.partition("#")
        if stem[1:].isdecimal():
            stem = f"%{int(stem[1:]) - sample.numbers + self.numbers}"
        elif (found := _SUFFIXED.fullmatch(stem)) and int(found[2]) >= sample.clashes:
            stem = f"{found[1]}_{int(found[2]) - sample.clashes + self.clashes}"
        return stem + sign + index


class _Wiring:
    """What all blocks of one pattern share in print.

    The *words* of an op are those of `structure_of`; for an op without regions, simply its operands and its location.

    Attributes:
        groups: for each op, a number that stands for its structure. `examples` has the position of one op of each.
    """

    def __init__(self, pattern: BlockPattern) -> None:
        self._ops, structures = pattern.ops, list[Hashable](pattern.groups)
        self._nested: dict[Operation, list[str]] = {}
        for index in compress(count(), map(attrgetter("regions"), self._ops)):
            structure, self._nested[self._ops[index]] = structure_of(self._ops[index])
            structures[index] = structures[index], structure
        positions = dict(zip(structures, count(), strict=False))
        self.examples = list(positions.values())
        self.groups = list(map(dict(zip(positions, count(), strict=False)).__getitem__, structures))
        self._latest: tuple[object, tuple[str, ...], _Names] | None = None

    @cached_property
    def locations(self) -> frozenset[str]:
        nested = filterfalse(is_value, chain.from_iterable(self._nested.values()))
        return frozenset(chain(map(attrgetter("location"), self._ops), nested))

    def fillings(
        self, arguments: Sequence[str], stamps: Sequence[_Stamp], locations: bool
    ) -> tuple[tuple[str, ...], _Names]:
        """What goes into all the holes, in order, given the stamp of each group."""
        given, latest = (list(arguments), stamps, locations), self._latest
        if latest is None or latest[0] != given:
            try:
                latest = self._latest = given, *self._fill(*given)
            except KeyError:  # A value is used before it is defined.
                raise Unusual from None
        return latest[1:]

    def _fill(
        self, arguments: Sequence[str], stamps: Sequence[_Stamp], locations: bool
    ) -> tuple[tuple[str, ...], _Names]:
        names, fillings = _Names(), list[str]()
        spelt = {name: f"%arg{i}" for i, name in enumerate(arguments)}
        names.taken.update(spelt.values())
        if locations:
            spelt |= {word: word or "unknown" for word in self.locations}
        spell, fill = spelt.__getitem__, fillings.append
        for op, (groups, holes) in zip(self._ops, map(stamps.__getitem__, self.groups), strict=True):
            words: Iterable[str] = op.operands
            if holes is not None:
                words = map((self._nested.get(op) or [*words, op.location]).__getitem__, holes)
            if groups is _NUMBERED:  # Spelling out the common case halves this loop's time.
                fill(name := f"%{names.numbers}")
                names.numbers += 1
                fillings += map(spell, words)
                spelt[op.results[0]] = name
                continue
            stems = [(names.next(wanted), size) for wanted, size in groups]
            if stems:
                fill(", ".join([stem if size == 1 else f"{stem}:{size}" for stem, size in stems]))
            fillings += map(spell, words)
            results = [stem if size == 1 else f"{stem}#{i}" for stem, size in stems for i in range(size)]
            spelt.update(zip(op.results, results, strict=True))
        return tuple(fillings), names


_wirings: WeakKeyDictionary[BlockPattern, _Wiring] = WeakKeyDictionary()


class _Example(NamedTuple):
    """`inputs` says, for each word that is a value from outside the op, which of the sample's inputs stands for it."""

    op: Operation
    words: list[str]
    inputs: dict[int, int]


class _Body:
    """The one block of a function."""

    def __init__(self, function: Operation, block: PatternedBlock) -> None:
        self._function, self._block = function, block
        self.wiring = _wirings.get(block.pattern) or _wirings.setdefault(block.pattern, _Wiring(block.pattern))
        self._pool: dict[tuple[Type, int], int] = {}  # The second operand of some type takes the second such input.
        self._examples: dict[Hashable, _Example] = {}
        self._structures: list[Hashable] = []  # by group; at given sizes, several groups may have one structure
        for op in map(block.op_at, self.wiring.examples):
            structure, words = structure_of(op) if op.regions else (op.key, [*op.operands, op.location])
            self._structures.append(structure)
            if structure not in self._examples:
                inputs, seen = dict[int, int](), dict[Type, int]()
                for position, declared in _inputs(op, words):
                    seen[declared] = seen.get(declared, 0) + 1
                    inputs[position] = self._pool.setdefault((declared, seen[declared]), len(self._pool))
                self._examples[structure] = _Example(op, words, inputs)

    def sample(self) -> Operation:
        """The function with one op of each structure. They take their operands from a cast at its start."""
        types, block, function = [*(declared for declared, _ in self._pool), *_PADDING], self._block, self._function
        cast = make_op_key("builtin.unrealized_conversion_cast", (), types, attributes=_INPUTS)
        names = [f"%input.{index}" for index in range(len(types))]
        ops = [Operation(cast, (), names, function.location)]
        for op, words, inputs in self._examples.values():
            if op.regions:
                change = {word: word for word in words} | {words[at]: names[index] for at, index in inputs.items()}
                ops.append(substituted(op, change.__getitem__))
            else:
                ops.append(Operation(op.key, [names[index] for index in inputs.values()], op.results, op.location))
        body = Block(block.label, block.arguments, block.types, ops, block.locations)
        return Operation(function.key, location=function.location, regions=[[body]])

    def text(self, printed: str, places: Sequence[str]) -> str:
        """`printed` is the sample's body after its first line, and `places` has the locations that it numbers."""
        lines, in_sample = _OP_START.split(printed.rstrip("\n"))[1:], _Names()
        if len(lines) != len(self._examples):
            raise Unusual
        in_sample.next("")
        stamps, parts = dict[Hashable, _Stamp](), dict[Hashable, list[str]]()
        for (structure, example), line in zip(self._examples.items(), lines, strict=True):
            stamps[structure], parts[structure] = _cut(example, line, in_sample, places)
        by_group = list(map(stamps.__getitem__, self._structures))
        fillings, names = self.wiring.fillings(self._block.arguments, by_group, bool(places))
        for structure, example in self._examples.items():
            if example.op.regions:
                parts[structure] = [
                    f"%{names.nested(p[1:], in_sample)}" if p[:2] == "%%" else p for p in parts[structure]
                ]
        texts = ["".join(parts[structure]) for structure in self._structures]
        return "".join(map(texts.__getitem__, self.wiring.groups)) % fillings


def _cut(example: _Example, text: str, names: _Names, places: Sequence[str]) -> tuple[_Stamp, list[str]]:
    """Also gives the text as the parts of a format for `%`. Each value of a nested region is a part of its own."""
    op, words, inputs = example
    groups: tuple[tuple[str, int], ...] = ()
    if head := _HEAD.match(text):
        groups = tuple([(names.wanted(name), int(size or 1)) for name, size in _GROUP.findall(head[1])])
    positions = {f"%0#{index}": position for position, index in inputs.items()}
    parts, holes = _WORD.split(text[head.end(1) :] if head else text), []
    if "%" in "".join(parts[::2]) or (op.regions and any(map(_has_stray_sign, op.walk()))):
        raise Unusual
    for i in range(1, len(parts), 2):
        word = parts[i]
        if word in positions or word[0] == "\0":
            parts[i] = "%s"
            holes.append(positions[word] if word in positions else words.index(places[int(word[1:-1])]))
        elif word[0] == '"' or op.regions:
            parts[i] = word.replace("%", "%%")
        else:
            raise Unusual
    are_operands = not op.regions and holes == list(range(len(op.operands)))
    stamp = _Stamp(_NUMBERED if groups == _NUMBERED else groups, None if are_operands else tuple(holes))
    return stamp, ["    %s" if head else "", *parts, "\n"]


def _inputs(op: Operation, words: Sequence[str]) -> Iterable[tuple[int, Type]]:
    """The words that are values from outside the op, by position."""
    if not op.regions:
        return enumerate(op.key.operand_types)
    inside = list(op.walk())
    types = dict(chain.from_iterable(zip(inner.operands, inner.key.operand_types, strict=True) for inner in inside))
    defined = {name for inner in inside for name in inner.results}
    defined.update(name for inner in inside for region in inner.regions for b in region for name in b.arguments)
    return [(position, types[word]) for position, word in enumerate(words) if word in types and word not in defined]


def _has_stray_sign(op: Operation) -> bool:
    """Whether an attribute or type has a `%` outside its strings, which we would take for the start of a name."""
    text = "".join(
        [op.key.properties, op.key.attributes, *(t.text for t in op.key.operand_types + op.key.result_types)]
    )
    return "%" in text and "%" in re.sub(STRING, "", text)
