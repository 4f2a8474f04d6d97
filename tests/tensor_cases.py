"""Random single ops of the tensor and linalg dialects, each with static shapes that MLIR accepts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import prod

from host_ops import known_ops
from iree.compiler import ir
from iree.compiler.dialects.linalg.opdsl.ops import core_named_ops


@dataclass
class Case:
    """`op` names its operands `%a0`, `%a1`..., their types `T0`, `T1`... and its result type `R`.

    `result` gives the result's shape from the operands', where None stands for `?`.
    """

    op: str
    shapes: list[list[int]]
    result: Callable = lambda shapes: shapes[-1]
    elements: tuple = ()

    def text(self, shapes, kind="tensor"):
        elements = [*self.elements, *["f32"] * len(shapes)]
        types = [type_of(shape, element, kind) for shape, element in zip(shapes, elements, strict=False)]
        result = type_of(self.result(shapes), "i32" if "i32" in elements else "f32")
        op = self.op if kind == "tensor" else self.op.replace(" -> R", "")
        op = re.sub(r"\bT(\d)\b", lambda found: types[int(found[1])], re.sub(r"\bR\b", result, op))
        arguments = ", ".join(f"%a{i}: {text}" for i, text in enumerate(types))
        start = "%z = arith.constant 0.0 : f32\n%zi = arith.constant 0 : i32\n%zd = arith.constant 0.0 : f64"
        if kind == "memref":
            return f"func.func @main({arguments}) {{\n{start}\n{op}\nreturn\n}}"
        return f"func.func @main({arguments}) -> {result} {{\n{start}\n%r = {op}\nreturn %r : {result}\n}}"

    def erased(self):
        return [[None] * len(shape) for shape in self.shapes]


def type_of(shape, element="f32", kind="tensor"):
    return f"{kind}<{''.join('?x' if size is None else f'{size}x' for size in shape)}{element}>"


@cache
def _context():
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def verifies(text):
    try:
        ir.Module.parse(text, _context())
    except ir.MLIRError:
        return False
    return True


def sizes(rng, rank, high=5):
    return [rng.randint(1, high) for _ in range(rank)]


def _known(function, values):
    return None if None in values else function(values)


def _from_maps(rng, op, ranks, element):
    """Asks MLIR for the op's indexing maps, and sizes the operands to fit random loops."""
    case = Case(op, [[1] * rank for rank in ranks], elements=(element,) * len(ranks))
    generic = ir.Module.parse(case.text(case.erased()), _context()).operation.get_asm(
        print_generic_op_form=True, use_local_scope=True
    )
    maps = re.findall(r"affine_map<\((.*?)\) -> \((.*?)\)>", generic)
    last = {name: rng.randint(0, 4) for name in maps[0][0].split(", ")}
    indices = [eval(f"[{results.replace('floordiv', '//')}]", last) for _, results in maps]
    if len(indices) > len(ranks):
        indices = [index for index in indices if index]  # Scalar operands are not arguments.
    case.shapes = [[i + 1 for i in index] for index in indices]
    return case


NAMED = [
    name.removeprefix("linalg.")
    for name in known_ops("linalg")
    if hasattr(getattr(core_named_ops, name.removeprefix("linalg."), None), "op_def")
    and not name.startswith(("linalg.copy", "linalg.fill"))
]


def named(rng, name):
    operands, attributes, ranks = [], [], []
    for key, operand in getattr(core_named_ops, name).op_def.registered_operands.items():
        if key in ("strides", "dilations"):
            count = len(operand.default_indices)
            attributes += [f"{key} = dense<{sizes(rng, count, 3)}> : tensor<{count}xi64>"] * (rng.random() < 0.8)
        elif operand.kind.name == "SCALAR":
            operands.append(("%zi", "i32"))
        else:
            operands.append((f"%a{len(ranks)}", f"T{len(ranks)}"))
            ranks.append(len(operand.size_exprs or ()))
    if name.startswith("depthwise_conv_3d_ndhwc"):
        ranks[-1] += 1  # The definition leaves the channels out of its output's sizes.
    *inputs, output = operands
    names, types = (", ".join(column) for column in zip(*inputs, strict=True))
    op = f"linalg.{name} {{{', '.join(attributes)}}} ins({names} : {types}) outs({output[0]} : {output[1]}) -> R"
    return _from_maps(rng, op, ranks, "i32" if "unsigned" in name else "f32")


def _maps(loops, *terms):
    return "[" + ", ".join(f"affine_map<({loops}) -> ({term})>" for term in terms) + "]"


BINARY = "ins(%a0, %a1 : T0, T1) outs(%a2 : T2)"
UNARY = "ins(%a0 : T0) outs(%a1 : T1)"


def matmul(rng):
    name, loops, terms = rng.choice(
        [
            ("matmul", "m, n, k", [["m, k", "k, m", "k"], ["k, n", "n, k"], ["m, n"]]),
            ("batch_matmul", "b, m, n, k", [["b, m, k", "b, k, m", "m, k"], ["b, k, n", "b, n, k"], ["b, m, n"]]),
            ("batch_reduce_matmul", "b, m, n, k", [["b, m, k", "b, k, m"], ["b, k, n"], ["m, n"]]),
            ("contract", "m, n, k, j", [["m, k, j", "j, m, k"], ["k, j, n"], ["n, m"]]),
            ("elementwise <add>", "i, j", [["i, j", "j, i", "i"], ["j", "i, j"], ["i, j"]]),
        ]
    )
    chosen = [rng.choice(options) for options in terms]
    op = f"linalg.{name} indexing_maps = {_maps(loops, *chosen)} {BINARY} -> R"
    length = dict(zip("bmnkij", sizes(rng, 6), strict=True))
    return Case(op, [[length[loop] for loop in term.split(", ")] for term in chosen])


def scaled_contract(rng):
    m, n, k = sizes(rng, 3, 9)
    maps = _maps("m, n, k", "m, k", "m, k floordiv 4", "n, k", "n", "m, n")
    op = f"linalg.scaled_contract indexing_maps = {maps} ins(%a0, %a1, %a2, %a3 : T0, T1, T2, T3) outs(%a4 : T4) -> R"
    elements = ("f8E5M2", "f8E8M0FNU") * 2
    return Case(op, [[m, k], [m, -(-k // 4)], [n, k], [n], [m, n]], elements=elements)


def generic(rng):
    index = rng.choice(["i * 2 + j", "j", "0", "i floordiv 2", "i + j + 1", "4 - i"])
    i, j = sizes(rng, 2)
    extent = max(eval(index.replace("floordiv", "//"), {"i": a, "j": b}) for a in range(i) for b in range(j)) + 1
    op = f"""linalg.generic {{indexing_maps = {_maps("i, j", index, "j, i", "i")}, iterator_types = ["parallel", "reduction"]}} {BINARY} {{
      ^bb0(%x: f32, %y: f32, %o: f32):
        linalg.yield %x : f32
    }} -> R"""
    return Case(op, [[extent], [j, i], [i]])


def like_maps(rng):
    shape = sizes(rng, rng.randint(1, 3))
    order = rng.sample(range(len(shape)), len(shape))
    axes = sorted(order[: rng.randint(1, len(shape))])
    rest = [size for axis, size in enumerate(shape) if axis not in axes]
    return rng.choice(
        [
            Case(f"linalg.transpose {UNARY} permutation = {order}", [shape, [shape[axis] for axis in order]]),
            Case(f"linalg.broadcast {UNARY} dimensions = {axes}", [rest, shape]),
            Case(f"linalg.reduce {{arith.addf}} {UNARY} dimensions = {axes}", [shape, rest]),
            Case(f"linalg.map {{arith.addf}} {BINARY}", [shape] * 3),
            Case(f"linalg.copy {UNARY} -> R", [shape] * 2),
            Case(f"linalg.softmax dimension({order[0]}) {UNARY} -> R", [shape] * 2),
            Case("linalg.fill_rng_2d ins(%zd, %zd, %zi : f64, f64, i32) outs(%a0 : T0) -> R", [sizes(rng, 2)]),
            Case("linalg.fill ins(%z : f32) outs(%a0 : T0) -> R", [shape]),
        ]
    )


def winograd(rng):
    m, r = rng.choice([(2, 3), (4, 3), (2, 5)])
    n, c, h, w = sizes(rng, 4)
    tile, fmr = m + r - 1, f"fmr(F_{m}_{r})"
    if rng.random() < 0.5:
        shapes = [[n, h * m + r - 1, w * m + r - 1, c], [tile, tile, h, w, n, c]]
        return Case(f"linalg.winograd_input_transform {fmr} {UNARY} -> R", shapes)
    return Case(f"linalg.winograd_output_transform {fmr} {UNARY} -> R", [[tile, 1, h, w, n, c], [n, h * m, w, c]])


def packing(rng):
    rank = rng.randint(1, 3)
    tiled, order = rng.sample(range(rank), rng.randint(1, rank)), rng.sample(range(rank), rank)
    tiles, outer = sizes(rng, len(tiled), 4), sizes(rng, rank, 3)
    kind = rng.choice(["pack %a0", "pack %a0 padding_value(%z : f32)", "unpack %a0"])
    plain = list(outer)
    for axis, tile in zip(tiled, tiles, strict=True):
        plain[axis] = outer[axis] * tile - (0 if kind == "pack %a0" else rng.randrange(tile))
    packed = [outer[axis] for axis in order] + tiles
    op = f"linalg.{kind} outer_dims_perm = {order} inner_dims_pos = {tiled} inner_tiles = {tiles} into %a1 : T0 -> T1"
    case = Case(op, [packed, plain] if kind.startswith("un") else [plain, packed])
    erased = [[None] * rank + tiles if shape is packed else [None] * rank for shape in case.shapes]
    case.erased = lambda: erased
    return case


def slicing(rng):
    rank = rng.randint(1, 3)
    offsets, counts, strides = [rng.randint(0, 2) for _ in range(rank)], sizes(rng, rank, 3), sizes(rng, rank, 2)
    whole = [o + (n - 1) * s + 1 for o, n, s in zip(offsets, counts, strides, strict=True)]
    part = [n for n in counts if n != 1 or rng.random() < 0.5]
    lists = f"{offsets} {counts} {strides}"
    if rng.random() < 0.5:
        return Case(f"tensor.extract_slice %a0{lists} : T0 to R", [whole], lambda shapes: part)
    case = Case(f"tensor.insert_slice %a0 into %a1{lists} : T0 into T1", [part, whole])
    case.erased = lambda: [part, [None] * rank]
    return case


def collapse(rng):
    shape = sizes(rng, rng.randint(1, 4))
    cuts = sorted({0, len(shape), *rng.sample(range(len(shape)), 1)})
    groups = [list(range(start, end)) for start, end in pairwise(cuts)]
    return Case(
        f"tensor.collapse_shape %a0 {groups} : T0 into R",
        [shape],
        lambda shapes: [_known(prod, [shapes[0][axis] for axis in group]) for group in groups],
    )


def concat(rng):
    shape = sizes(rng, rng.randint(1, 3))
    axis = rng.randrange(len(shape))
    other = [rng.randint(0, 4) if i == axis else size for i, size in enumerate(shape)]
    return Case(
        f"tensor.concat dim({axis}) %a0, %a1 : (T0, T1) -> R",
        [shape, other],
        lambda shapes: [_known(sum if i == axis else max, pair) for i, pair in enumerate(zip(*shapes, strict=True))],
    )


def pad(rng):
    shape, low, high = (sizes(rng, 2) for _ in range(3))
    body = "{ ^bb0(%i: index, %j: index): tensor.yield %z : f32 }"
    return Case(
        f"tensor.pad %a0 low{low} high{high} {body} : T0 to R",
        [shape],
        lambda shapes: [_known(sum, column) for column in zip(shapes[0], low, high, strict=True)],
    )


def gather_or_scatter(rng):
    shape, batch = sizes(rng, 3), sizes(rng, rng.randint(1, 2))
    axes, reduced = sorted(rng.sample(range(3), rng.randint(1, 3))), rng.random() < 0.5

    def slices(whole, indices):
        return indices[:-1] + [1 if i in axes else n for i, n in enumerate(whole) if not (reduced and i in axes)]

    indices = [*batch, len(axes)]
    if rng.random() < 0.5:
        op = f"tensor.gather %a0[%a1] gather_dims({axes}) : (T0, T1) -> R"
        case = Case(op, [shape, indices], lambda shapes: slices(*shapes), ("f32", "index"))
    else:
        op = f"tensor.scatter %a2 into %a0[%a1] scatter_dims({axes}) unique : (T2, T0, T1) -> R"
        case = Case(op, [shape, indices, slices(shape, indices)], lambda shapes: shapes[0], ("f32", "index"))
    erased = [[None] * 3, [None] * len(batch) + [len(axes)]]
    case.erased = lambda: [*erased, slices(*erased)][: len(case.shapes)]
    return case


GENERATORS = [matmul, scaled_contract, generic, like_maps, winograd, packing]
GENERATORS += [slicing, collapse, concat, pad, gather_or_scatter]
