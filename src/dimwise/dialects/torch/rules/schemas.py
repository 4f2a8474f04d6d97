"""Rules that read like the schemas of PyTorch's ops.

    @aten("unsqueeze unsqueeze_copy")
    def unsqueeze(facts: Facts, x: Value, dim: int) -> Shape: ...

After `facts`, each parameter takes one operand, read as its annotation says (see `_READERS`). Operands past the last
parameter are ignored, and a parameter past the last operand needs a default. The keyword-only parameters `op` and
`flow` get those objects. A rule waits until all that it takes is known, so it takes an `Expr` where it needs no `int`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from dimwise.algebra import Expr, choice, lift
from dimwise.dialects.torch.types import is_optional
from dimwise.ir.functions import SymbolTable
from dimwise.ir.types import Type
from dimwise.rules.facts import Facts, Size
from dimwise.rules.flow import Flow
from dimwise.rules.op import Op, RankUnknown, Value
from dimwise.rules.registry import ShapeRule, flow_rule, rule
from dimwise.rules.values import AbstractValue, known, scalar

MAX_ITEMS = 1024
_PIECES = "pieces"
_STRICT = "torch.assume_strict_symbolic_shapes"
_F = TypeVar("_F", bound=Callable[..., object])

Sizes = tuple[Expr, ...]
Shape = Sequence[Size] | Value  # As what a rule returns, it is the shape of every result.


class Several(list[Shape | None]):
    """A shape for each result, or for each tensor of the one list that the op gives. None says nothing."""


class Pieces(NamedTuple):
    """A list of `length` tensors, of which all but the last have one shape.

    Its length may be a formula. So it is held as two `items`, with the length as its `contents`. A formula that grows
    too large is dropped, so it is the `text` that tells it from a list of two.
    """

    length: Expr
    each: Sizes
    last: Sizes

    @staticmethod
    def held_by(value: Value) -> Pieces | None:
        if value.text != _PIECES:
            return None
        if value.items is None or value.contents is None:
            raise RankUnknown
        each, last = (item.dims or () for _, item in value.items)
        return Pieces(value.contents[0], each, last)

    def at(self, index: Expr) -> Sizes:
        """The shape of one tensor, for an index that is within the list."""
        return tuple(choice(index + 1 < self.length, a, b) for a, b in zip(self.each, self.last, strict=True))


def qualified(names: str) -> list[str]:
    """`view` is ATen's, `prims::sum` has another namespace, and `::derefine` has none."""
    spelt = (name.replace("::", ".").lstrip(".") if "::" in name else f"aten.{name}" for name in names.split())
    return [f"torch.{name}" for name in spelt]


def spellings(names: str) -> list[str]:
    """For hooks: as ops, and as the targets of `torch.operator`."""
    return [mark + name for name in qualified(names) for mark in ("", "@")]


# What says more of an op's results than their shapes, by the op's name. It runs after the op's rule.
followed: dict[str, ShapeRule] = {}
# What else it may need, in the same way. It runs only for `diff`; see `doubts`.
doubted: dict[str, ShapeRule] = {}


def with_operands(function: Callable[..., object]) -> Callable[..., Any]:
    """Calls it with an op's operands, read as its annotations say."""
    _, *parameters = inspect.signature(function).parameters.values()
    readers = [_reader(p.annotation) for p in parameters if p.kind is not p.KEYWORD_ONLY]
    extras = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

    def call(op: Op, facts: Facts, flow: Flow | None = None) -> object:
        arguments = [read(facts, operand) for read, operand in zip(readers, op.operands, strict=False)]
        return function(facts, *arguments, **{key: op if key == "op" else flow for key in extras})

    return call


def aten(names: str, pure: bool = True) -> Callable[[_F], _F]:
    def register(shapes: _F) -> _F:
        call, takes_flow = with_operands(shapes), "flow" in inspect.signature(shapes).parameters

        def adapted(name: str) -> Callable[..., None]:
            def run(op: Op, facts: Facts, flow: Flow | None = None) -> None:
                facts.strict_broadcasts = _is_strict(facts.context.program)
                give(op, facts, call(op, facts, flow))
                if name in followed:
                    followed[name](op, facts)
                if facts.options.audited and name in doubted:
                    doubted[name](op, facts)

            return run

        for name in qualified(names):
            (flow_rule if takes_flow else rule)(name, pure=pure)(adapted(name))
        return shapes

    return register


_strict_programs: WeakKeyDictionary[SymbolTable, bool] = WeakKeyDictionary()


def _is_strict(program: SymbolTable) -> bool:
    """A rule cannot tell which function it is in, so the assumption counts only if all functions make it."""
    if program not in _strict_programs:
        functions = [function for function in program.functions.values() if function.body]
        assumed = (_STRICT in f.op.key.texts or _STRICT in f.scope.key.texts for f in functions)
        _strict_programs[program] = bool(functions) and all(assumed)
    return _strict_programs[program]


# Results


def give(op: Op, facts: Facts, found: Any) -> None:
    if found is None or not op.results:
        return
    declared = op.result.type
    if isinstance(found, Pieces):
        if declared is not None and declared.item is not None:
            op.result.items = (declared.item, known(found.each)), (declared.item, known(found.last))
            op.result.contents, op.result.text = (found.length,), _PIECES
            return
        found = Several(_spelt_out(facts, found, len(op.results)))
    if isinstance(found, Several) and declared is not None and declared.item and not is_optional(declared):
        hold(facts, op.result, [Value(declared.item, known(map(lift, shape or ()))) for shape in found])
        return
    shapes = found if isinstance(found, Several) else [found] * len(op.results)
    for result, shape in zip(op.results, shapes, strict=False):
        if shape is not None and result.shaped:
            facts.equal(result, shape, "a result must fit its declared type")


def holds_integers(declared: Type | None) -> bool:
    return declared is not None and declared.text in ("!torch.list<int>", "!torch.list<bool>")


def hold(facts: Facts, result: Value, items: Sequence[Value]) -> None:
    """The result is a list of these, or an optional that has this one value."""
    if len(items) > MAX_ITEMS:
        return
    if holds_integers(result.type):
        result.contents = tuple(map(facts.scalar, items))
    elif any(item.known is None or any(size is None for size in item.known.sizes()) for item in items):
        facts.stuck = True
    else:
        result.items = tuple((item.type.with_shape(None), item.known) for item in items if item.type and item.known)


# Operands


def items_of(facts: Facts, value: Value, length: int | None = None) -> list[Value]:
    """The items of a list. `length` states how many there are; without it, that must be known."""
    if value.items and (pieces := Pieces.held_by(value)):
        count = integer(facts, pieces.length) if length is None else length
        return [Value(value.items[0][0], known(shape)) for shape in _spelt_out(facts, pieces, count)]
    held: Sequence[tuple[Type | None, AbstractValue]] | None = value.items
    if holds_integers(value.type) and value.type is not None and value.contents is not None:
        held = [(value.type.item, scalar(element)) for element in value.contents]
    if held is None:
        raise RankUnknown
    if length not in (None, len(held)):
        facts.fail(f"the list has {len(held)} items and must have {length}")
    return [Value(*item) for item in held]


def _spelt_out(facts: Facts, pieces: Pieces, length: int) -> list[Sizes]:
    """The first pieces. The FX importer unpacks as many as the model indexes, and a run may have more."""
    facts.require(pieces.length >= length, f"there must be {length} pieces, as the program takes that many")
    facts.may_need(pieces.length == length, "TorchScript and IREE unpack a list only as a whole")
    if length > MAX_ITEMS:
        raise RankUnknown
    return [*[pieces.each] * (length - 1), pieces.at(lift(length - 1))][:length]


def present(value: Value) -> Value | None:
    """What an operand of an optional parameter holds."""
    if value.type is not None and is_optional(value.type):
        if value.items is None:
            raise RankUnknown
        return present(Value(*value.items[0]))
    return None if value.type is not None and value.type.text == "!torch.none" else value


def integer(facts: Facts, size: Expr) -> int:
    if (value := facts.constant(size)) is None:
        raise RankUnknown
    return value


def _sizes(facts: Facts, value: Value) -> Sizes:
    if value.contents is None:
        raise RankUnknown
    return value.contents


def _text(facts: Facts, value: Value) -> str:
    if value.text is None:
        raise RankUnknown
    return value.text


_Reader = Callable[[Facts, Value], object]
_READERS: dict[str, _Reader] = {
    "Value": lambda facts, value: value,
    "Expr": Facts.scalar,
    "int": lambda facts, value: integer(facts, facts.scalar(value)),
    "bool": lambda facts, value: bool(integer(facts, facts.scalar(value))),
    "str": _text,
    "Sizes": _sizes,
    "Sequence[int]": lambda facts, value: [integer(facts, size) for size in _sizes(facts, value)],
    "list[Value]": items_of,
    "list[Value | None]": lambda facts, value: list(map(present, items_of(facts, value))),
}


def _reader(annotation: str) -> _Reader:
    """Any of `_READERS` may be followed by `| None`. An operand that is taken as an `object` is not read."""
    if annotation == "object":
        return lambda facts, value: None
    read = _READERS[annotation.removesuffix(" | None")]
    # `torch.operator` has no verifier, so None may come where PyTorch takes none. The rule then fails as malformed.
    return lambda facts, value: None if (held := present(value)) is None else read(facts, held)
