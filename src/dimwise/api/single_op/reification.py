"""`dimwise.reify_op` and `dimwise.reify_pack`: a result's sizes as integers and SSA values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any

from dimwise.algebra import Expr, Symbol, SymbolKind, lift, unfold_quotients
from dimwise.api.shapes import read_integer
from dimwise.api.single_op.attributes import Attributes
from dimwise.api.single_op.call import OPEN, Call, Declared
from dimwise.api.single_op.described import Described, Reader, listed, read_type
from dimwise.api.single_op.inference import bounds_dialect, encoding_of
from dimwise.engine.single import Answer
from dimwise.errors import InputError
from dimwise.hosts.insertion import Inserter, as_value, inserter_for
from dimwise.ir.types import Type, element_count, parse_type, shaped_type
from dimwise.rules.users.gathering import Rules
from dimwise.rules.values import MAX_CONTENTS, AbstractValue, UnknownRank, known, scalar
from dimwise.transforms.building import INDEX, Slot
from dimwise.transforms.reify_mlir import reifier
from dimwise.transforms.sizes import SizeBuilder


@dataclass(frozen=True)
class Reified:
    """A result's type and sizes. A size is an SSA value of type `index` if and only if the type has `?` there.

    Attributes:
        type: the ranked tensor type, or None if the op leaves the element type open.
    """

    type: Any
    sizes: list[Any]
    _host: Inserter = field(repr=False, compare=False)

    @property
    def dynamic_sizes(self) -> list[Any]:
        """One value for each `?`, in order."""
        return [size for size in self.sizes if not isinstance(size, int)]

    def empty(self, element: object = None) -> Any:
        """Builds a `tensor.empty` to serve as the destination, with another element type if one is given."""
        if element is None and self.type is None:
            raise InputError("the op leaves the element type open; give one, as in empty('f32')")
        shape = [size if isinstance(size, int) else None for size in self.sizes]
        encoding = "" if self.type is None else parse_type(str(self.type)).encoding
        of = self.type if element is None else self._host.type(shaped_type(shape, str(element), encoding).text)
        return self._host.insert(reifier().empty_op, self.dynamic_sizes, of, {})


def reify_op(
    name: str,
    operands: Sequence[Any] = (),
    attributes: Attributes = None,
    *,
    results: Sequence[Described] | int | None = None,
    regions: Sequence[str] = (),
    rules: Rules = (),
) -> list[Reified]:
    """The type and sizes of each result of an op that is yet to be built, with ops at the current insertion point.

    `operands` are SSA values; leave out an op's destinations. The rest is as for `infer_op`. A size that an SSA
    integer gives is dynamic even if that is a constant. Raises InputError for a size that depends on other data.
    """
    values = [_value(operand, f"operand {i}") for i, operand in enumerate(listed(operands, "operands"))]
    inputs, reader = _Inputs(), Reader()
    described, declared = [inputs.describe(value) for value in values], reader.results(results)
    if reader.names:
        raise InputError("a declared result cannot name sizes here; use None for them")
    host = inserter_for([*values, *([] if results is None or isinstance(results, int) else results)])
    return inputs.reify(Call(name, described, attributes, declared, regions, rules), host)


def reify_pack(
    source: Any,
    tiles: Sequence[Any],
    inner_dims_pos: Sequence[int],
    outer_dims_perm: Sequence[int] = (),
    *,
    element: object = None,
) -> Reified:
    """The packed type and sizes, with a last partial tile counted as a whole one.

    `source` is a tensor, or its sizes with `element` for its element type. Sizes and tiles are integers or SSA values
    of type `index`. An SSA tile is dynamic even if it is a constant, and then so is its outer size.
    """
    inputs, tensor = _Inputs(), as_value(source)
    tile_sizes = [inputs.size(tile, "a tile") for tile in listed(tiles, "tiles")]
    axes, order = (
        [read_integer(axis, f"an entry of {what}") for axis in listed(entries, what)]
        for entries, what in ((inner_dims_pos, "inner_dims_pos"), (outer_dims_perm or (), "outer_dims_perm"))
    )
    if tensor is None:
        dims = [inputs.size(size, "a size") for size in listed(source, "source, unless it is a value,")]
        held = OPEN if element is None else read_type(str(element)).text
    else:
        of, value = inputs.describe(tensor)
        if not of.shaped or value.dims is None:
            raise InputError(f"the source must have a rank, and its type is {of}")
        dims, held = list(value.dims), of.element if element is None else read_type(str(element)).text
    for axis, tile in zip(axes, tile_sizes, strict=False):
        if tile.value is None and 0 <= axis < len(dims):
            # Or the rule would see that sizes 0 and 1 give the same number of tiles whatever the tile is.
            dims[axis] = inputs.disguised(dims[axis])
    operands = [(shaped_type([size.value for size in dims], held), known(dims)), (parse_type(OPEN), known())]
    operands += [(INDEX, scalar(tile)) for tile in tile_sizes if tile.value is None]
    attributes = {"static_inner_tiles": [t.value for t in tile_sizes], "inner_dims_pos": axes, "outer_dims_perm": order}
    call = Call(reifier().pack_op, operands, attributes, [Declared()])
    return inputs.reify(call, inserter_for([*inputs.values.values(), element]))[0]


def _value(given: object, what: str) -> Any:
    if (value := as_value(given)) is None:
        raise InputError(f"{what} must be an SSA value, not {type(given).__name__}")
    return value


class _Inputs:
    """Symbols for what can be read from the caller's values, and the means to read each."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._readers: dict[Symbol, Callable[[SizeBuilder], Slot]] = {}

    def _symbol(
        self, name: str, kind: SymbolKind, read: Callable[[SizeBuilder], Slot], low: float, high: float = inf
    ) -> Expr:
        symbol = Symbol(name, kind, (-1, len(self._readers)), low, high)
        self._readers[symbol] = read
        return symbol.expr

    def describe(self, value: Any) -> tuple[Type, AbstractValue]:
        name, of = f"%operand{len(self.values)}", parse_type(str(value.type))
        self.values[name] = value

        @cache
        def size(axis: int) -> Expr:
            def read(ops: SizeBuilder) -> Slot:
                if (found := ops.dialect.size(ops, ops.use(name, of), axis)) is None:
                    raise InputError(f"no op reads a size of {of}")
                return found

            return self._symbol(f"({name[1:]}, dimension {axis})", SymbolKind.DIMENSION, read, 0)

        if of.parts:
            return of, Reader().operand(of.text, "a tuple")[1]
        if of.shape is None:
            return of, known(None, unranked=UnknownRank(lambda rank: tuple(map(size, range(rank)))))
        dims = [size(axis) if n is None else lift(n) for axis, n in enumerate(of.shape)]
        count = element_count(of.shape)
        if not of.width or of.kind not in ("scalar", "tensor") or count is None or count > MAX_CONTENTS:
            return of, known(dims)
        return of, known(dims, [self._element(name, of, position) for position in range(count)])

    def _element(self, name: str, of: Type, position: int) -> Expr:
        def read(ops: SizeBuilder) -> Slot:
            return reifier().element(ops, ops.use(name, of), position)

        low, high = (0 if of.unsigned else -inf), (1 if of.width == 1 else inf)
        return self._symbol(f"({name[1:]}, element {position})", SymbolKind.SCALAR, read, low, high)

    def size(self, given: object, what: str) -> Expr:
        if (value := as_value(given)) is None:
            return lift(read_integer(given, what, least=0))
        of, described = self.describe(value)
        if of is not INDEX or not described.contents:
            raise InputError(f"{what} must be an integer or a value of type index, not {of}")
        return described.contents[0]

    def disguised(self, size: Expr) -> Expr:
        return size if size.value is None else self._symbol("size", SymbolKind.SCALAR, lambda ops: ops.value(size), 0)

    def reify(self, call: Call, host: Inserter) -> list[Reified]:
        answer = call.solve()
        store, bounded = answer.solution.store, bounds_dialect(of for of, _ in call.operands)
        shapes = [self._formulas(call.name, answer, index) for index in range(len(answer.values))]
        types = []
        for value, sizes in zip(answer.values, shapes, strict=True):
            encoding = encoding_of(answer.solution, value, known(sizes), bounded) or ""
            of = shaped_type([size.value for size in sizes], value.element or OPEN, encoding)
            types.append(None if value.element is None else host.type(of.text))
        # Where a divisor is 0 the op that these sizes are for is undefined as well.
        ops: SizeBuilder = SizeBuilder(lambda s: self._readers[s](ops), nonzero=lambda size: store.proves(size != 0))
        names = [[ops.name_of(ops.value(n)) if n.value is None else n.value for n in sizes] for sizes in shapes]
        for op in ops.ops:
            operands, result = [self.values[name] for name in op.operands], host.type(op.key.result_types[0].text)
            self.values[op.results[0]] = host.insert(op.name, operands, result, op.key.texts)
        return [
            Reified(of, [size if isinstance(size, int) else self.values[size] for size in sizes], host)
            for of, sizes in zip(types, names, strict=True)
        ]

    def _formulas(self, name: str, answer: Answer, index: int) -> list[Expr]:
        """The sizes of one result, over symbols that can be read."""
        final = answer.solution.normal(answer.stated[-1][index])
        if final.parts:
            raise InputError(f"result {index} of {name} is a tuple, which has no sizes of its own")
        if final.dims is None:
            raise InputError(f"the operands of {name} do not give the rank of result {index}; declare it in `results`")
        runs = [dims for results in answer.stated if (dims := results[index].dims) is not None]
        formulas = []
        for axis, settled in enumerate(map(unfold_quotients, final.dims)):
            options = [f for f in (*(dims[axis] for dims in runs), settled) if f.symbols <= self._readers.keys()]
            if not options:
                why = next((s.source.why for s in settled.symbols if hasattr(s.source, "why")), "it cannot be read")
                raise InputError(f"dimension {axis} of result {index} of {name} is not known before it runs: {why}")
            from_integers = any(symbol.kind == SymbolKind.SCALAR for symbol in options[0].symbols)
            formulas.append(options[0] if from_integers or settled.value is None else settled)
        return formulas
