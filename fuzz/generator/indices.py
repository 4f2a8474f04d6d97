"""Sizes and conditions in `arith` and `affine`."""

from __future__ import annotations

from fuzz.generator.builder import HLO, UPSTREAM, Builder, Size, Value, listed, recipe

_SIGNED = "addi addi subi subi muli maxsi minsi"
_DIVISIONS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"


def index(b: Builder, size: Size, element: str = "index") -> Value:
    return size if isinstance(size, Value) else b.constant(f"arith.constant {size} : $T", element)


def number(b: Builder, value: float) -> Value:
    return b.constant(f"arith.constant {value:.1f} : $T", "f32")


def _measured(b: Builder, x: Value, axis: int) -> Value:
    return b.emit(f"{'memref' if x.layout else 'tensor'}.dim {x}, {index(b, axis)} : {x.type}", "index")


def dim(b: Builder, x: Value, axis: int) -> Size:
    return _measured(b, x, axis) if (size := x.dims[axis]) is None else size


def dims(b: Builder, x: Value) -> list[Size]:
    return [dim(b, x, axis) for axis in range(x.rank)]


def compute(b: Builder, name: str, x: Size, y: Size, element: str = "index") -> Value:
    if element == "index" and b.chance(0.05):
        return b.emit(f"index.{name.removesuffix('i')} {index(b, x)}, {index(b, y)}", element)
    return b.emit(f"arith.{name} {index(b, x, element)}, {index(b, y, element)} : $T", element)


def integer(b: Builder) -> Value:
    """Any index, which may be negative."""
    found = b.pick(lambda value: value.type == "index")
    if found is not None and b.chance(0.7):
        return found
    if b.open and b.chance(0.15):
        given = b.argument(b.word("index index i32 i64"))
        return given if given.element == "index" else cast(b, given, "index")
    if HLO in b.families and (held := b.pick(lambda value: value.type == "tensor<i32>")) and b.chance(0.5):
        return cast(b, b.emit(f"tensor.extract {held}[] : {held.type}", "i32"), "index")
    x = (b.chance(0.5) and b.pick(lambda value: value.layout and value.rank)) or b.tensor()
    return _measured(b, x, b.rng.randrange(x.rank))


def size(b: Builder, least: int = 0, most: int = 3) -> Size:
    if b.chance(0.4):
        return b.rng.randint(least, most)
    return compute(b, "maxsi", integer(b), least) if b.chance(0.25) else integer(b)


def condition(b: Builder, likely: bool = False) -> Value:
    if b.open and b.chance(0.1):
        return b.argument("i1")
    if (found := b.pick(lambda value: value.type == "i1")) and b.chance(0.3):
        return found
    predicate = b.word("sge sge ne ule uge eq" if likely else "eq ne slt sle sgt sge ult ugt")
    test = b.emit(f"arith.cmpi {predicate}, {integer(b)}, {index(b, size(b))} : index", "i1")
    return compute(b, b.word("andi ori ori xori"), test, condition(b), "i1") if b.chance(0.15) else test


def cast(b: Builder, value: Value, element: str) -> Value:
    if "index" in (value.element, element):
        name = b.word("index_cast index_cast index_castui")
    else:
        name = "trunci" if int(element[1:]) < int(value.element[1:]) else b.word("extsi extui")
    return b.emit(f"arith.{name} {value.typed} to $T", element)


def _operation(b: Builder, x: Value, y: Size) -> Value:
    kind = b.rng.random()
    if kind < 0.5:
        return compute(b, b.word(_SIGNED), x, y, x.element)
    if kind < 0.8:
        return compute(b, b.word(_DIVISIONS), x, y or 2, x.element)
    if kind < 0.9:
        return compute(b, b.word("shli shrsi shrui"), x, b.rng.randrange(3), x.element)
    return compute(b, b.word("andi andi ori xori maxui minui"), x, y, x.element)


@recipe(UPSTREAM, 4)
def arithmetic(b: Builder) -> None:
    x = integer(b)
    for _ in range(b.rng.randint(1, 3)):
        x = _operation(b, x, integer(b) if b.chance(0.4) else b.rng.choice([-4, -2, -1, 0, 1, 1, 2, 2, 3, 3, 4]))


@recipe(UPSTREAM, 2)
def narrow_arithmetic(b: Builder) -> None:
    element = b.word("i4 i4 i8 i16 i32 i32 i64")
    x = cast(b, condition(b) if b.chance(0.15) else integer(b), element)
    for _ in range(b.rng.randint(0, 2)):
        constant = b.rng.choice([-3, -1, 1, 2, 3, 7] + [50, 127] * (element != "i4"))
        x = _operation(b, x, cast(b, integer(b), element) if b.chance(0.3) else constant)
    if b.chance(0.3):
        x = cast(b, x, b.rng.choice([other for other in ("i1", "i3", "i8", "i64") if other != element]))
    cast(b, x, "index")


@recipe(UPSTREAM)
def choose(b: Builder) -> None:
    b.emit(f"arith.select {condition(b)}, {integer(b)}, {index(b, size(b))} : $T", "index")


@recipe(UPSTREAM)
def through_floats(b: Builder) -> None:
    x = b.emit(f"arith.index_cast {integer(b).typed} to $T", "i64")
    x = b.emit(f"arith.sitofp {x.typed} to $T", "f64")
    divisor = b.constant(f"arith.constant {b.word('2.0 4.0 -2.0')} : $T", "f64")
    x = b.emit(f"arith.divf {x}, {divisor} : $T", "f64")
    if b.chance(0.7):
        x = b.emit(f"math.{b.word('ceil floor')} {x.typed}", "f64")
    cast(b, b.emit(f"arith.fptosi {x.typed} to $T", "i64"), "index")


def affine_expr(b: Builder, depth: int) -> str:
    if depth == 0:
        return b.word("d0 d0 s0 s0 1 3")
    x, k = affine_expr(b, depth - 1), b.rng.randint(2, 4)
    if b.chance(0.4):
        return f"({x} {b.word('+ -')} {affine_expr(b, depth - 1)})"
    return f"({x} {b.word('* floordiv ceildiv mod')} {k})"


@recipe(UPSTREAM, 2)
def affine(b: Builder) -> None:
    name = b.word("apply apply min max")
    results = listed(affine_expr(b, b.rng.randint(1, 2)) for _ in range(1 if name == "apply" else 2))
    b.emit(f"affine.{name} affine_map<(d0)[s0] -> ({results})>({integer(b)})[{integer(b)}]", "index")


@recipe(UPSTREAM, 3)
def assertion(b: Builder) -> None:
    b.lines.append(f'cf.assert {condition(b, likely=True)}, "checked"')


@recipe(UPSTREAM)
def size_from_data(b: Builder) -> None:
    if b.open and b.chance(0.5):
        held = b.argument("i32", (2,))
        x = b.emit(f"tensor.extract {held}[{index(b, b.rng.randrange(2))}] : {held.type}", "i32")
    else:
        source = b.tensor()
        x = b.emit(f"tensor.extract {source}[{listed([index(b, 0)] * source.rank)}] : {source.type}", "f32")
        x = b.emit(f"arith.fptosi {x.typed} to $T", "i32")
    x = cast(b, x, "index")
    if b.chance(0.6):
        compute(b, b.word("minsi remui minui"), x, size(b, 1))
