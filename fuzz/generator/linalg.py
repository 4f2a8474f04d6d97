"""Structured ops and packing."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator.builder import UPSTREAM, Builder, Size, Value, listed, recipe, static, with_types
from fuzz.generator.indices import compute, dim, dims, index, number, size
from fuzz.generator.tensors import cast, dynamic, filled, fitting, plain


def _operand(b: Builder, sizes: Sequence[Size]) -> Value:
    found = b.partner(static(sizes))
    return cast(b, found, found.dims) if found else filled(b, sizes)


def _named(b: Builder, name: str, inputs: Sequence[Value], sizes: Sequence[Size], end: str = "-> $T") -> Value:
    out = _operand(b, sizes)
    return b.emit(f"linalg.{name} ins({with_types(inputs)}) outs({out.typed}) {end}", "f32", out.shape)


def _open_generic(b: Builder, operands: Sequence[Value], maps: Sequence[Sequence[object]], loops: int) -> list[Value]:
    """Gives the result and then the body's arguments."""
    *inputs, out = operands
    names = listed(f"d{loop}" for loop in range(loops))
    texts = listed(f"affine_map<({names}) -> ({listed(results)})>" for results in maps)
    kinds = listed('"parallel"' if f"d{loop}" in maps[-1] else '"reduction"' for loop in range(loops))
    ins = f"ins({with_types(inputs)}) " if inputs else ""
    head = f"linalg.generic {{indexing_maps = [{texts}], iterator_types = [{kinds}]}} {ins}outs({out.typed}) {{"
    result, elements = b.define(head, out), [b.fresh(operand.element) for operand in operands]
    b.lines.append(f"^bb0({listed(element.typed for element in elements)}):")
    return [result, *elements]


@recipe(UPSTREAM, 2)
def generic(b: Builder) -> None:
    x = plain(b)
    sizes = dims(b, x)
    read, written = (b.rng.sample(range(x.rank), b.rng.randint(least, x.rank)) for least in (1, 0))
    maps = [[f"d{axis}" for axis in axes] for axes in (range(x.rank), read, written)]
    extents = [sizes[axis] for axis in read]
    if b.chance(0.4):
        maps[1][0] += b.rng.choice([" + 1", " floordiv 2", " mod 2", " * 2", " + d0"])
        extents[0] = compute(b, "addi", extents[0], size(b))
    operands = [x, _operand(b, extents), _operand(b, [sizes[axis] for axis in written])]
    result, first, second, total = _open_generic(b, operands, maps, x.rank)
    with b.scope():
        b.lines.append(
            f"linalg.yield {compute(b, 'addf', total, compute(b, 'subf', first, second, 'f32'), 'f32').typed}"
        )
    b.lines.append(f"}} -> {result.type}")


@recipe(UPSTREAM, 2)
def checked_broadcast(b: Builder) -> None:
    """As torch-mlir writes it: a check, and then a read at 0 where the size is 1."""
    x = plain(b, 1, 1)
    own, wanted = index(b, dim(b, x, 0)), index(b, size(b))
    is_one = b.emit(f"arith.cmpi eq, {own}, {index(b, 1)} : index", "i1")
    agrees = b.emit(f"arith.cmpi eq, {own}, {wanted} : index", "i1")
    if b.chance(0.8):
        b.lines.append(f'cf.assert {compute(b, "ori", is_one, agrees, "i1") if b.chance(0.7) else agrees}, "fits"')
    result, _ = _open_generic(b, [filled(b, [wanted])], [["d0"]], 1)
    with b.scope():
        at = b.emit(f"arith.select {is_one}, {index(b, 0)}, {b.emit('linalg.index 0 : $T', 'index')} : $T", "index")
        b.lines.append(f"linalg.yield {b.emit(f'tensor.extract {x}[{at}] : {x.type}', 'f32').typed}")
    b.lines.append(f"}} -> {result.type}")


@recipe(UPSTREAM, 2)
def checked_gather(b: Builder) -> None:
    """As torch-mlir writes it: the body checks each index, which another structured op may have made."""
    x, count = plain(b, 1, 1), size(b)
    empty = b.emit(f"tensor.empty({dynamic([count])}) : $T", "i64", static([count]), keep=False)
    if b.chance(0.3):
        same = b.emit(f"arith.index_cast {index(b, size(b)).typed} to $T", "i64")
        places = b.define(f"linalg.fill ins({same.typed}) outs({empty.typed}) -> $T", empty)
    else:
        offset = size(b, -1, 1)
        places, _ = _open_generic(b, [empty], [["d0"]], 1)
        with b.scope():
            at = compute(b, b.word("addi subi muli minsi"), b.emit("linalg.index 0 : $T", "index"), offset)
            b.lines.append(f"linalg.yield {b.emit(f'arith.index_cast {at.typed} to $T', 'i64').typed}")
        b.lines.append(f"}} -> {places.type}")
    limit = index(b, dim(b, x, 0) if b.chance(0.6) else count)
    result, place, _ = _open_generic(b, [places, filled(b, [count])], [["d0"], ["d0"]], 1)
    with b.scope():
        at = b.emit(f"arith.index_cast {place.typed} to $T", "index")
        for test, other in ((b.word("slt slt sle ult"), limit), (b.word("sge sge sgt"), index(b, 0))):
            b.lines.append(f'cf.assert {b.emit(f"arith.cmpi {test}, {at}, {other} : index", "i1")}, "in range"')
        b.lines.append(f"linalg.yield {b.emit(f'tensor.extract {x}[{at}] : {x.type}', 'f32').typed}")
    b.lines.append(f"}} -> {result.type}")


@recipe(UPSTREAM)
def matmul(b: Builder) -> None:
    x = plain(b, 2, 3)
    *batch, rows, inner = dims(b, x)
    columns = size(b)
    _named(
        b, "batch_matmul" if batch else "matmul", [x, _operand(b, [*batch, inner, columns])], [*batch, rows, columns]
    )


@recipe(UPSTREAM, 2)
def rearrange(b: Builder) -> None:
    x = plain(b, 1, 3)
    sizes, axis, kind = dims(b, x), b.rng.randrange(x.rank), b.word("transpose broadcast reduce copy")
    if kind == "transpose":
        order = b.rng.sample(range(x.rank), x.rank)
        _named(b, kind, [x], [sizes[i] for i in order], f"permutation = {order}")
    elif kind == "broadcast":
        _named(b, kind, [x], [*sizes[:axis], size(b), *sizes[axis:]], f"dimensions = [{axis}]")
    elif kind == "reduce":
        _named(b, "reduce { arith.addf }", [x], sizes[:axis] + sizes[axis + 1 :], f"dimensions = [{axis}]")
    else:
        _named(b, kind, [x], sizes)


@recipe(UPSTREAM, 2)
def window(b: Builder) -> None:
    x = plain(b, 3, 3)
    batch, length, features = dims(b, x)
    width, stride, dilation = size(b, 1, 2), b.rng.randint(1, 3), b.rng.randint(1, 2)
    reach = compute(b, "addi", compute(b, "muli", compute(b, "subi", width, 1), dilation), 1)
    count = compute(b, "addi", compute(b, b.word("floordivsi divsi"), compute(b, "subi", length, reach), stride), 1)
    name = b.word("conv_1d_nwc_wcf depthwise_conv_1d_nwc_wc pooling_nwc_sum pooling_nwc_max")
    outputs = size(b, 1) if name.startswith("conv") else features
    kernel = [width, features, outputs][: 3 if name.startswith("conv") else 1 if name.startswith("pool") else 2]
    steps = f"{{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
    _named(b, f"{name} {steps}", [x, _operand(b, kernel)], [batch, count, outputs])


@recipe(UPSTREAM, 2)
def pack(b: Builder) -> None:
    x = plain(b, 1, 2)
    outer, axes = dims(b, x), b.rng.sample(range(x.rank), b.rng.randint(1, x.rank))
    tiles, order = [size(b, 1) for _ in axes], b.rng.sample(range(x.rank), x.rank)
    for axis, tile in zip(axes, tiles, strict=True):
        outer[axis] = compute(b, b.word("ceildivsi ceildivui ceildivsi divui"), outer[axis], tile)
    out = filled(b, [*(outer[axis] for axis in order), *tiles])
    layout = f"outer_dims_perm = {order} inner_dims_pos = {axes} inner_tiles = [{listed(tiles)}]"
    padding = f"padding_value({number(b, 0).typed}) " if b.chance(0.6) else ""
    packed = b.emit(f"linalg.pack {x} {padding}{layout} into {out} : {x.type} -> $T", "f32", out.shape)
    if b.chance(0.5):
        b.emit(f"linalg.unpack {packed} {layout} into {fitting(b, x)} : {packed.type} -> $T", "f32", x.shape)
