"""Memrefs: of floats, and of integers that become sizes. Each is filled when it is made."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from fuzz.generator import tensors
from fuzz.generator.builder import MEMORY, PLAIN, Builder, Layout, Shape, Size, Value, listed, recipe, static, types
from fuzz.generator.indices import compute, condition, dim, dims, index, integer, number, size


def memref(element: str, shape: Shape, layout: Layout = PLAIN) -> Value:
    return Value("", element, shape, layout=layout)


def loosest(x: Value) -> Value:
    """The type that says least, and still has the default layout if `x` has."""
    return memref(x.element, (None,) * x.rank, PLAIN if x.layout == PLAIN else Layout((None,) * x.rank, None))


def cast(b: Builder, x: Value, wanted: Value) -> Value:
    return x if x.type == wanted.type else b.define(f"memref.cast {x.typed} to $T", wanted)


def scalar(b: Builder, element: str) -> Value:
    if element == "f32":
        return number(b, b.rng.randint(1, 4))
    value = index(b, size(b))
    return value if element == "index" else b.emit(f"arith.index_cast {value.typed} to $T", element)


def allocated(b: Builder, element: str, sizes: Sequence[Size]) -> Value:
    x = b.define(f"memref.{b.word('alloc alloca')}({tensors.dynamic(sizes)}) : $T", memref(element, static(sizes)))
    if sizes and (element == "f32" or None in x.dims or x.rank > 1):
        b.lines.append(f"linalg.fill ins({scalar(b, element).typed}) outs({x.typed})")
    else:
        for at in [index(b, i) for i in range(x.dims[0] or 0)] if sizes else [""]:
            b.lines.append(f"memref.store {scalar(b, element)}, {x}[{at}] : {x.type}")
    return x


def _global(b: Builder, element: str) -> Value:
    name, kind = f"@table_{element}", memref(element, (2,))
    if not any(f"{name} " in text for text in b.functions):
        head = f'memref.global "private" {"constant " * b.chance(0.25)}{name} : {kind.type}'
        b.functions.append(f"{head} = dense<{[b.rng.randrange(4) for _ in range(2)]}>")
    return b.define(f"memref.get_global {name} : $T", kind)


def to_buffer(b: Builder, x: Value) -> Value:
    kind = memref(x.element, x.dims, PLAIN if b.chance(0.7) else Layout((None,) * x.rank, None))
    return b.define(f"bufferization.to_buffer {x} {'read_only ' * b.chance(0.1)}: {x.type} to $T", kind)


def _new(b: Builder, element: str, least: int) -> Value:
    kind = b.rng.random()
    if element == "f32":
        rank = b.rng.randint(max(least, 1), max(least, 2))
        if b.open and kind < 0.4:
            return b.given(
                memref(element, b.random_shape(rank), PLAIN if b.chance(0.7) else Layout((None,) * rank, None))
            )
        return to_buffer(b, b.tensor(rank)) if kind < 0.6 else allocated(b, element, [size(b, 1) for _ in range(rank)])
    if least > 1 or kind < 0.55:
        return allocated(b, element, b.rng.choice([[], [1], [2], [3], [4]][least:]) if least < 2 else [2] * least)
    if kind < 0.7 and element == "index":
        return to_buffer(b, tensors.vector(b, [size(b) for _ in range(b.rng.randint(1, 3))]))
    return b.given(memref(element, (2,))) if b.open and kind < 0.85 else _global(b, element)


def buffer(b: Builder, element: str | None = None, least: int = 0) -> Value:
    found = b.pick(lambda value: value.layout and element in (None, value.element) and value.rank >= least)
    return found if found and b.chance(0.9) else _new(b, element or b.word("f32 f32 index index index i32"), least)


def cells(b: Builder) -> Value:
    """Memory that holds integers."""
    return b.pick(lambda value: value.layout and value.element != "f32") or _new(b, b.word("index index i32"), 0)


def like(b: Builder, wanted: Value) -> Value:
    """A memref of this type, which is a `loosest` one."""

    def fits(value: Value) -> bool:
        alike = value.layout is not None and (value.element, value.rank) == (wanted.element, wanted.rank)
        return alike and (value.layout == PLAIN or wanted.layout != PLAIN)

    found = b.pick(fits)
    if found is None or b.chance(0.15):
        found = allocated(b, wanted.element, [size(b, 1) if wanted.element == "f32" else 2 for _ in wanted.dims])
    return cast(b, found, wanted)


def place(b: Builder, x: Value) -> str:
    def along(axis: int) -> Value:
        if b.chance(0.15) and x.dims[axis] != 0:
            return compute(b, "remui", integer(b), dim(b, x, axis))
        return index(b, b.rng.randrange(x.dims[axis] or 1) if b.chance(0.4) else 0)

    return f"{x}[{listed(along(axis) for axis in range(x.rank))}]"


def _dialect(b: Builder, where: str) -> str:
    return "affine" if (where.endswith("[]") or not b.nesting) and b.chance(0.3) else "memref"


def _loaded(b: Builder, x: Value, where: str) -> Value:
    value = b.emit(f"{_dialect(b, where)}.load {where} : {x.type}", x.element)
    if x.element == "f32":
        value = b.emit(f"arith.fptosi {value.typed} to $T", "i32")
    return value if value.element == "index" else b.emit(f"arith.index_cast {value.typed} to $T", "index")


def _observe(b: Builder, value: Value) -> None:
    """So that a wrong value shows as a wrong shape, and after a rewrite as a wrong result or effect."""
    x = tensors.shown(b, value)
    if b.open and not b.nesting:
        b.returned.append(x)
    elif b.chance(0.6):
        b.lines.append(f'"opaque.note"({x}) : ({x.type}) -> ()')


@recipe(MEMORY, 3)
def load(b: Builder) -> None:
    x = cells(b) if b.chance(0.8) else buffer(b)
    value = _loaded(b, x, place(b, x))
    if b.chance(0.6):
        _observe(b, value)


@recipe(MEMORY, 3)
def store(b: Builder) -> None:
    x = cells(b) if b.chance(0.7) else buffer(b)
    where = place(b, x)
    if x.element == "index" and b.chance(0.5):
        value = compute(b, b.word("addi addi muli subi"), _loaded(b, x, where), size(b, 1))
    else:
        value = scalar(b, x.element)
    b.lines.append(f"{_dialect(b, where)}.store {value}, {where} : {x.type}")


@recipe(MEMORY, 4, nests=True)
def reload(b: Builder) -> None:
    """Two loads that look the same, each perhaps checked, with something between them that may write."""
    x = cells(b)
    where, test, limit = place(b, x), b.word("sge sle ne"), index(b, size(b, 1))
    checked = b.chance(0.5)
    for again in (False, True):
        if again:
            b.pool.append(x)
            b.step(b.rng.randrange(2))
            b.rng.choice([store, store, copy, Builder.step])(b)
        value = _loaded(b, x, where)
        if checked:
            b.lines.append(f'cf.assert {b.emit(f"arith.cmpi {test}, {value}, {limit} : index", "i1")}, "held"')
        _observe(b, value)


@recipe(MEMORY, 2)
def create(b: Builder) -> None:
    allocated(b, "f32", [integer(b), *(size(b) for _ in range(b.rng.randrange(2)))])


@recipe(MEMORY)
def scratch(b: Builder) -> None:
    """Memory that is used, and then freed or resized."""
    x = b.define(f"memref.alloc({integer(b)}) : $T", memref("f32", (None,)), keep=False)
    b.lines.append(f"linalg.fill ins({number(b, 2).typed}) outs({x.typed})")
    dim(b, x, 0)
    if b.chance(0.5):
        b.lines.append(f"memref.dealloc {x.typed}")
    else:
        length = size(b)
        given = f"({length})" if isinstance(length, Value) else ""
        b.define(f"memref.realloc {x}{given} : {x.type} to $T", memref("f32", static([length])))


@recipe(MEMORY, 2)
def copy(b: Builder) -> None:
    x = buffer(b, least=1)
    y = like(b, loosest(x)) if b.chance(0.5) else allocated(b, x.element, dims(b, x))
    source, target = b.rng.sample([x, y], 2)
    if b.chance(0.7):
        b.lines.append(f"memref.copy {source}, {target} : {source.type} to {target.type}")
    else:
        b.lines.append(f"linalg.copy ins({source.typed}) outs({target.typed})")


@recipe(MEMORY)
def choose(b: Builder) -> None:
    x = buffer(b)
    b.define(f"arith.select {condition(b)}, {cast(b, x, loosest(x))}, {like(b, loosest(x))} : $T", loosest(x))


@recipe(MEMORY, 2)
def recast(b: Builder) -> None:
    x = buffer(b, least=1)
    shape = tuple(size if b.chance(0.6) else b.rng.randint(0, 4) if size is None else None for size in x.dims)
    wanted = memref(x.element, shape, b.rng.choice([x.layout or PLAIN, Layout((None,) * x.rank, None)]))
    if b.chance(0.3):
        x = b.emit(f"memref.cast {x.typed} to $T", f"memref<*x{x.element}>")
        b.emit(f"memref.rank {x.typed}" if b.chance(0.5) else f"memref.dim {x}, {index(b, 0)} : {x.type}", "index")
    cast(b, x, wanted)


@recipe(MEMORY)
def reshape(b: Builder) -> None:
    """The sizes are read from memory."""
    x = buffer(b, least=1)
    x = x if x.layout == PLAIN else allocated(b, "f32", [integer(b)])
    whole, factor = reduce(lambda m, n: compute(b, "muli", m, n), dims(b, x)), size(b, 1, 2)
    shape = to_buffer(b, tensors.vector(b, [compute(b, "divui", whole, factor), factor]))
    if b.chance(0.4):
        for at, value in enumerate([1, whole]):
            b.lines.append(f"memref.store {index(b, value)}, {shape}[{index(b, at)}] : {shape.type}")
    shape = shape if shape.layout == PLAIN else allocated(b, "index", [2])
    b.define(f"memref.reshape {x}({shape}) : ({types([x, shape])}) -> $T", memref(x.element, (None, None)))


def to_tensor(b: Builder, x: Value) -> Value:
    return b.emit(f"bufferization.to_tensor {x.typed} to $T", x.element, x.dims)


@recipe(MEMORY, 3)
def bufferization(b: Builder) -> None:
    x, kind = buffer(b), b.rng.random()
    if kind < 0.55:
        held = to_tensor(b, x)
        if x.element == "index":
            if b.chance(0.5):
                store(b)
            b.emit(f"tensor.extract {held}[{listed([index(b, 0)] * x.rank)}] : {held.type}", "index")
    elif kind < 0.65:
        b.define(f"bufferization.clone {x.typed} to $T", x)
    elif kind < 0.8:
        target = buffer(b, "f32", 1)
        source = b.partner(target.dims) or tensors.filled(b, dims(b, target))
        head = f"bufferization.materialize_in_destination {source} in writable {target}"
        b.lines.append(f"{head} : ({types([source, target])}) -> ()")
    else:
        source = b.tensor()
        made = f"() copy({source})" if b.chance(0.4) else f"({tensors.dynamic(dims(b, source))})"
        fresh = b.emit(f"bufferization.alloc_tensor{made} : $T", "f32", source.shape, keep="copy" in made)
        head = f"bufferization.materialize_in_destination {tensors.fitting(b, source)} in {fresh}"
        b.emit(f"{head} : ({types([source, fresh])}) -> $T", "f32", source.shape)


@recipe(MEMORY)
def contract(b: Builder) -> None:
    x = buffer(b, "f32", 2)
    if x.rank == 2:
        rows, inner = dims(b, x)
        vector = like(b, memref("f32", (None,))) if b.chance(0.4) else allocated(b, "f32", [inner])
        out = allocated(b, "f32", [rows])
        b.lines.append(f"linalg.matvec ins({x}, {vector} : {types([x, vector])}) outs({out.typed})")
