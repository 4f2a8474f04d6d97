"""Sizes and conditions in StableHLO, where each is a `tensor<i32>` or a `tensor<i1>`."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator.builder import HLO, UPSTREAM, Builder, Shape, Size, Value, listed, recipe, static, types


def hlo(
    b: Builder, name: str, operands: Sequence[Value], element: str, shape: Shape, properties: str = "", body: str = ""
) -> Value:
    """An op in the generic form. `body` names the op of a reducer."""
    name = name if "." in name else f"stablehlo.{name}"
    head, end = f'"{name}"({listed(operands)})', f"{{{properties}}} : ({types(operands)}) -> "
    if not body:
        bounded = element == "f32" and any(value.bounds for value in operands) and b.chance(0.5)
        bounds = tuple(b.rng.choice([4, 8, 16]) if size is None else None for size in shape) if bounded else ()
        return b.define(f"{head} {end}$T", Value("", element, shape, bounds))
    result, x, y = b.emit(f"{head} ({{", element, shape), b.fresh(element, ()), b.fresh(element, ())
    with b.scope():
        b.lines.append(f"^bb0({x.typed}, {y.typed}):")
        b.lines.append(f"stablehlo.return {hlo(b, body, [x, y], element, ()).typed}")
    b.lines.append(f"}}) {end}{result.type}")
    return result


def array(name: str, entries: Sequence[Size]) -> str:
    return f"{name} = array<i64{': ' * bool(entries)}{listed(entries)}>"


def scalar(b: Builder, size: Size, element: str = "i32") -> Value:
    if isinstance(size, Value):
        return size
    return b.constant(f"stablehlo.constant dense<{size}{'.0' * (element == 'f32')}> : $T", element, ())


def dim(b: Builder, x: Value, axis: int) -> Size:
    size = x.dims[axis]
    return hlo(b, "get_dimension_size", [x], "i32", (), f"dimension = {axis} : i64") if size is None else size


def dims(b: Builder, x: Value) -> list[Size]:
    return [dim(b, x, axis) for axis in range(x.rank)]


def compute(b: Builder, name: str, x: Size, y: Size, element: str = "i32") -> Value:
    return hlo(b, name, [scalar(b, x, element), scalar(b, y, element)], element, ())


def convert(b: Builder, x: Value, element: str) -> Value:
    return hlo(b, "convert", [x], element, x.dims)


def compare(b: Builder, direction: str, x: Value, y: Value) -> Value:
    return hlo(
        b, "compare", [x, y], "i1", x.dims, f"comparison_direction = #stablehlo<comparison_direction {direction}>"
    )


def vector(b: Builder, sizes: Sequence[Size]) -> Value:
    if None not in static(sizes):
        return b.constant(f"stablehlo.constant dense<{list(sizes) or ''}> : $T", "i32", (len(sizes),))
    parts = [vector(b, [size]) if isinstance(size, int) else hlo(b, "reshape", [size], "i32", (1,)) for size in sizes]
    return parts[0] if len(parts) == 1 else hlo(b, "concatenate", parts, "i32", (len(parts),), "dimension = 0 : i64")


def integer(b: Builder) -> Value:
    found = b.pick(lambda value: value.type == "tensor<i32>")
    if found is not None and b.chance(0.7):
        return found
    if b.open and b.chance(0.15):
        return b.argument("i32", ())
    if UPSTREAM in b.families and (held := b.pick(lambda value: value.type == "index")) and b.chance(0.5):
        return b.emit(f"tensor.from_elements {b.emit(f'arith.index_cast {held.typed} to $T', 'i32')} : $T", "i32", ())
    x = b.tensor()
    return hlo(b, "get_dimension_size", [x], "i32", (), f"dimension = {b.rng.randrange(x.rank)} : i64")


def size(b: Builder, least: int = 0, most: int = 3) -> Size:
    if b.chance(0.4):
        return b.rng.randint(least, most)
    return compute(b, "maximum", integer(b), least) if b.chance(0.25) else integer(b)


def condition(b: Builder, likely: bool = False) -> Value:
    if (found := b.pick(lambda value: value.type == "tensor<i1>")) and b.chance(0.3):
        return found
    test = compare(b, b.word("GE GE NE LE EQ" if likely else "EQ NE LT LE GT GE"), integer(b), scalar(b, size(b)))
    if b.chance(0.1):
        return hlo(b, "not", [test], "i1", ())
    return compute(b, b.word("and or or xor"), test, condition(b), "i1") if b.chance(0.15) else test


def _operation(b: Builder, x: Value, y: Size) -> Value:
    kind = b.rng.random()
    if kind < 0.55:
        return compute(b, b.word("add add subtract subtract multiply maximum minimum"), x, y, x.element)
    if kind < 0.8:
        return compute(b, b.word("divide remainder"), x, y or 2, x.element)
    if kind < 0.87:
        name = b.word("shift_left shift_right_logical shift_right_arithmetic")
        return compute(b, name, x, b.rng.randrange(3), x.element)
    if kind < 0.93:
        return compute(b, b.word("and or xor"), x, y, x.element)
    return hlo(b, b.word("not negate" if x.element[0] == "u" else "abs sign not negate"), [x], x.element, ())


@recipe(HLO, 4)
def arithmetic(b: Builder) -> None:
    x = integer(b)
    for _ in range(b.rng.randint(1, 3)):
        x = _operation(b, x, integer(b) if b.chance(0.4) else b.rng.choice([-4, -2, -1, 0, 1, 1, 2, 2, 3, 3, 4]))


@recipe(HLO, 2)
def narrow_arithmetic(b: Builder) -> None:
    element = b.word("i8 i8 ui8 ui8 i16 ui32 i64 ui64")
    x = convert(b, condition(b) if b.chance(0.15) else integer(b), element)
    for _ in range(b.rng.randint(1, 2)):
        x = _operation(b, x, convert(b, integer(b), element) if b.chance(0.3) else b.rng.choice([1, 2, 3, 50, 127]))
    convert(b, x, "i32")


@recipe(HLO)
def choose(b: Builder) -> None:
    name = b.word("select clamp")
    hlo(b, name, [condition(b) if name == "select" else scalar(b, size(b)), integer(b), scalar(b, size(b))], "i32", ())


@recipe(HLO)
def size_vector(b: Builder) -> None:
    sizes = vector(b, [size(b) for _ in range(3)])
    if b.chance(0.4):
        sizes = hlo(b, "reverse", [sizes], "i32", (3,), array("dimensions", [0]))
    if b.chance(0.3):
        sizes = hlo(b, "dynamic_update_slice", [sizes, vector(b, [size(b)]), scalar(b, size(b))], "i32", (3,))
    if b.chance(0.4):
        body = b.word("add multiply")
        hlo(b, "reduce", [sizes, scalar(b, int(body != "add"))], "i32", (), array("dimensions", [0]), body)
    else:
        one = hlo(b, "dynamic_slice", [sizes, scalar(b, size(b))], "i32", (1,), array("slice_sizes", [1]))
        hlo(b, "reshape", [one], "i32", ())


@recipe(HLO, 3)
def assertion(b: Builder) -> None:
    attributes = '{error_message = "checked", has_side_effect = true}'
    b.lines.append(f"stablehlo.custom_call @shape_assertion({condition(b, True)}) {attributes} : (tensor<i1>) -> ()")


@recipe(HLO)
def size_from_data(b: Builder) -> None:
    """Counts the elements above 0."""
    x = b.tensor()
    zeros = hlo(b, "subtract", [x, x], "f32", x.dims)
    flags = convert(b, compare(b, "GT", x, zeros), "i32")
    hlo(b, "reduce", [flags, scalar(b, 0)], "i32", (), array("dimensions", range(x.rank)), "add")
