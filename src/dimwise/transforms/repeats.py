"""Rewrites a large function from its skeleton: the first op of each kind is rewritten, and the others copy it.

Other sizes mostly give the same ops with other types and attributes. So how the copies are connected, and which of
them are dead, is worked out once as a *layout*, and used again whenever the first ops are rewritten in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import eq
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dimwise.ir.graph import Block, Operation
from dimwise.ir.references import refers
from dimwise.ir.structure import BlockPattern, PatternedBlock, is_value, substituted
from dimwise.ir.types import Type
from dimwise.results.skeleton import OpKind, Skeleton
from dimwise.transforms.bodies import BodyWriter, FactSource
from dimwise.transforms.dce import Removal, dce_block

_MAX_LAYOUTS = 4  # for one function
_Parts = Sequence[Operation | Block]  # of all recipes, in order
_layouts: WeakKeyDictionary[Skeleton, list[tuple[list[object], _Layout]]] = WeakKeyDictionary()


class _Recipe(NamedTuple):
    """What the first op of a kind becomes, in terms of its own operands.

    Attributes:
        renamed: the values that take the place of some of its results.
        casts: the results of those of `ops` that a later cast may undo.
    """

    first: Operation
    ops: list[Operation]
    renamed: dict[str, str]
    casts: set[str]

    def parts(self, op: Operation) -> Iterator[Operation | Block]:
        """One of its ops, and all that is new inside it. Regions that need no change are the first op's own."""
        for inner in (op,) if op.regions is self.first.regions else op.walk():
            yield inner
            if inner.regions and inner.regions is not self.first.regions:
                yield from inner.blocks


class Written(NamedTuple):
    """`referrers` has each op that may name a symbol, with the op of a recipe that it is a copy of."""

    block: PatternedBlock
    referrers: dict[Operation, Operation]


def write_repeats(
    skeleton: Skeleton, writer: BodyWriter, source: FactSource, removal: Callable[[Operation], Removal]
) -> Written:
    """The new block, without dead code."""
    block = writer.open(source, skeleton.block, None)
    recipes = [_Recipe(Operation(skeleton.block.ops[-1].key), block.ops, *writer.start_afresh())]
    typed, class_of, out = writer.typed, skeleton.class_of, list[Operation]()

    def first_ops(kinds: Sequence[OpKind]) -> Iterator[Operation]:
        """Each is to be rewritten into `out` before the next is asked for."""
        for kind in kinds:
            for name in kind.inputs:
                typed[name] = typed[class_of[name]]
            yield kind.first
            recipes.append(_Recipe(kind.first, out.copy(), *writer.start_afresh()))
            out.clear()

    leading = [kind for kind in skeleton.kinds if kind.first is not skeleton.block.ops[-1]]
    writer.ops(source, first_ops(leading), out, True)
    for terminator in first_ops(skeleton.kinds[len(leading) :]):
        writer.terminator(source, terminator, out, None)
    parts = [part for recipe in recipes for op in recipe.ops for part in (recipe.parts(op) if op.regions else (op,))]
    outline, layouts = _outline(recipes, parts), _layouts.setdefault(skeleton, [])

    def removal_at(position: int) -> Removal:
        part = parts[position]
        return removal(part) if isinstance(part, Operation) else Removal.NEVER

    layout = next((found for seen, found in layouts if seen == outline and found.agrees_with(removal_at)), None)
    if layout is None:
        layout = _Layout(skeleton, recipes, parts, removal_at)
        layouts[:] = [(outline, layout), *layouts[: _MAX_LAYOUTS - 1]]
    return layout.fill(block, parts)


def _outline(recipes: Sequence[_Recipe], parts: _Parts) -> list[object]:
    """All that a layout depends on, but for which ops may be removed."""
    outline: list[object] = []
    for part in parts:
        if isinstance(part, Block):
            outline += part.label, len(part.ops), *part.arguments, *part.locations
        else:
            outline += refers(part.key), *part.operands, "=", *part.results, part.location, *part.successors
            outline += map(len, part.regions)
    types: dict[Type, int] = {}
    for first, ops, renamed, casts in recipes:
        outline += len(ops), *renamed.items()
        for op in ops if casts or first.regions else ():
            outline.append(op.regions is first.regions)
            if not casts.isdisjoint(op.results):
                outline += (types.setdefault(of, len(types)) for of in (op.key.operand_types[0], *op.key.result_types))
    return outline


class _Layout:
    """The ops of the new block. `_origins` says which part of the recipes gives each its key, or a block its types."""

    def __init__(
        self,
        skeleton: Skeleton,
        recipes: Sequence[_Recipe],
        parts: _Parts,
        removal_at: Callable[[int], Removal],
    ) -> None:
        self._positions = {part: position for position, part in enumerate(parts)}
        self._origins: dict[Operation | Block, int] = {op: self._positions[op] for op in recipes[0].ops}
        self._renamed = dict(recipes[0].renamed)
        self._before_cast: dict[tuple[str, Type], str] = {}
        self._removals: dict[int, Removal] = {}  # of the parts that have a copy without a use
        ops = self._live_ops(skeleton, recipes, removal_at)
        self._pattern = BlockPattern(ops, list(map(self._origins.__getitem__, ops)))
        made = (op for recipe in recipes for op in recipe.ops)
        referring = {self._positions[op] for op in made if refers(op.key) or (op.regions and _refers_inside(op))}
        self._referring = list(compress(count(), map(referring.__contains__, self._pattern.groups)))
        del self._positions, self._renamed, self._before_cast

    def agrees_with(self, removal_at: Callable[[int], Removal]) -> bool:
        return all(removal_at(origin) is removal for origin, removal in self._removals.items())

    def _live_ops(
        self, skeleton: Skeleton, recipes: Sequence[_Recipe], removal_at: Callable[[int], Removal]
    ) -> list[Operation]:
        """Most ops become one op with the same results. Where that is dead, or is connected as before, none is made."""
        renamed, origins, removals = self._renamed, self._origins, self._removals
        recipe_of = dict(zip(skeleton.kinds, recipes[1:], strict=True))
        same = {kind: (made, self._positions[made]) for kind, of in recipe_of.items() if (made := _the_same_op(of))}
        followed = {
            op: self._follow(recipe_of[kind], skeleton, op, index)
            for index, (op, kind) in enumerate(zip(skeleton.block.ops, skeleton.kind_of, strict=True))
            if kind not in same
        }
        kept, live = list[Operation](), set[str]()
        unused, use, untouched = live.isdisjoint, live.update, renamed.keys().isdisjoint

        def goes(op: Operation, origin: int | None) -> bool:
            if origin is None:
                return False
            removal = removals.get(origin) or removals.setdefault(origin, removal_at(origin))
            return removal is Removal.ALWAYS or removal.allows(not skeleton.function.used.isdisjoint(op.results))

        def keep_live(ops: list[Operation]) -> None:
            dce_block(block := Block(ops=ops), live, lambda op: goes(op, origins.get(op)))
            kept.extend(reversed(block.ops))

        for op, kind in zip(reversed(skeleton.block.ops), reversed(skeleton.kind_of), strict=True):
            if kind not in same:
                keep_live(followed[op])
                continue
            made, origin = same[kind]
            if unused(op.results) and op.results and goes(op, origin):
                continue
            new, taken = op, len(made.operands)
            if taken != len(op.operands) or not untouched(op.operands) or (op.regions and not made.regions):
                operands = [renamed.get(name, name) for name in op.operands[:taken]]
                new = Operation(made.key, operands, op.results, op.location, op.regions if made.regions else ())
            use(new.operands)  # Regions that stay as they are use nothing from outside.
            origins[new] = origin
            kept.append(new)
        keep_live(list(recipes[0].ops))
        return kept[::-1]

    def _follow(self, recipe: _Recipe, skeleton: Skeleton, op: Operation, index: int) -> list[Operation]:
        """What `op` becomes, given what the first of its kind did."""
        out = []
        theirs, ours = (skeleton.words.get(o) or [*o.operands, *o.results, o.location] for o in (recipe.first, op))
        words = dict(zip(theirs, [self._renamed.get(word, word) for word in ours], strict=True))

        def change(word: str) -> str:
            return words.get(word, f"{word}.{index}" if is_value(word) else word)

        for made in recipe.ops:
            if made.regions is recipe.first.regions:
                operands, results = [*map(change, made.operands)], [*map(change, made.results)]
                new = Operation(made.key, operands, results, op.location, op.regions)
                copies: Iterator[Operation | Block] = iter([new])
            else:
                copies = recipe.parts(new := substituted(made, change))
            if not recipe.casts.isdisjoint(made.results):
                if earlier := self._before_cast.get((new.operands[0], new.key.result_types[0])):
                    self._renamed[new.results[0]] = words[made.results[0]] = earlier
                    continue
                self._before_cast[new.results[0], new.key.operand_types[0]] = new.operands[0]
            self._origins.update(zip(copies, map(self._positions.__getitem__, recipe.parts(made)), strict=True))
            out.append(new)
        for name, result in zip(recipe.first.results, op.results, strict=True):
            if name in recipe.renamed:
                self._renamed[result] = change(recipe.renamed[name])
        return out

    def fill(self, like: Block, parts: _Parts) -> Written:
        """With the keys and types of these recipes."""
        made: dict[int, Operation] = {}
        sources: dict[Operation, Operation] = {}

        def op_at(index: int) -> Operation:
            return made.get(index) or made.setdefault(index, self._copy(self._pattern.ops[index], parts, sources))

        inside = (inner for index in self._referring for inner in op_at(index).walk())
        return Written(PatternedBlock(like, self._pattern, op_at), {op: sources.get(op, op) for op in inside})

    def _copy(self, op: Operation, parts: _Parts, sources: dict[Operation, Operation]) -> Operation:
        source, regions = parts[self._origins[op]], op.regions
        assert isinstance(source, Operation)
        if regions and any(block in self._origins for block in op.blocks):  # Or they are the old op's.
            regions = [[self._copy_block(block, parts, sources) for block in region] for region in regions]
        sources[new := Operation(source.key, op.operands, op.results, op.location, regions, op.successors)] = source
        return new

    def _copy_block(self, block: Block, parts: _Parts, sources: dict[Operation, Operation]) -> Block:
        source = parts[self._origins[block]]
        assert isinstance(source, Block)
        ops = [self._copy(op, parts, sources) for op in block.ops]
        return Block(block.label, block.arguments, source.types, ops, block.locations)


def _refers_inside(op: Operation) -> bool:
    return any(refers(inner.key) for inner in op.walk())


def _the_same_op(recipe: _Recipe) -> Operation | None:
    """The recipe's one op, if it has the first op's results, some of its leading operands, and no new regions."""
    if len(recipe.ops) != 1 or recipe.casts or recipe.renamed:
        return None
    (made,), first = recipe.ops, recipe.first
    leading = all(map(eq, made.operands, first.operands)) and len(made.operands) <= len(first.operands)
    same = made.results is first.results and (not made.regions or made.regions is first.regions)
    return made if leading and same else None
