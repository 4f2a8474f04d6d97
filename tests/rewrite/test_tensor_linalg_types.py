"""Refined tensor, linalg and memref ops pass MLIR's verifier, however few of their sizes are known."""

import re
from math import prod
from random import Random

import pytest
from support import refine
from tensor_cases import GENERATORS, NAMED, named, sizes, type_of, verifies

DYNAMIC_TYPE = re.compile(r"(tensor|memref)<[\dx]*[?*]")


def some_sizes(rng, shapes):
    return {i: ",".join(rng.choice([str(n), "_"]) for n in shape) for i, shape in enumerate(shapes) if shape}


def check(text, shapes, rng, result=None):
    """Returns the fully refined program."""
    partial = refine(text, some_sizes(rng, shapes))
    assert verifies(partial)
    for start in (partial, text):
        static = refine(start, dict(enumerate(map(tuple, shapes))))
        assert verifies(static)
        assert not DYNAMIC_TYPE.search(static), static
        if result is not None:
            found = re.search(r"-> (?:tensor|memref)<((?:\d+x)*)", static)[1]
            assert found == "".join(f"{size}x" for size in result), static
    return static


def check_case(case, rng, kind="tensor"):
    erased = case.erased()
    mixed = [[rng.choice(pair) for pair in zip(*both, strict=True)] for both in zip(case.shapes, erased, strict=True)]
    text = case.text(mixed if verifies(case.text(mixed, kind)) else erased, kind)
    static = check(text, case.shapes, rng, case.result(case.shapes) if kind == "tensor" else None)
    assert ".cast" not in static
    assert case.op.split()[0] in static


@pytest.mark.parametrize("name", NAMED)
def test_named_ops(name):
    rng = Random(name)
    check_case(named(rng, name), rng, rng.choice(["tensor", "memref"]))


@pytest.mark.parametrize("generator", GENERATORS)
def test_ops_on_shaped_operands(generator):
    rng = Random(generator.__name__)
    for _ in range(8):
        check_case(generator(rng), rng)


class Sized:
    """Builds a program whose integers are attributes, constants, or the sizes of further arguments."""

    def __init__(self, rng, kind):
        self.rng, self.kind, self.types, self.shapes = rng, kind, [], []
        self.lines = ["%z = arith.constant 0.0 : f32", "%c0 = arith.constant 0 : index"]

    def type(self, shape, layout=""):
        return type_of(shape, "f32" + layout, self.kind)

    def argument(self, shape, declared=None, element="f32"):
        self.shapes.append(shape)
        self.types.append(type_of([None] * len(shape) if declared is None else declared, element, self.kind))
        return f"%a{len(self.types) - 1}", self.types[-1]

    def value(self, number):
        name = f"%v{len(self.lines)}"
        if self.rng.random() < 0.3:
            self.lines.append(f"{name} = arith.constant {number} : index")
        else:
            source, declared = self.argument([number])
            self.lines.append(f"{name} = {self.kind}.dim {source}, %c0 : {declared}")
        return name

    def mixed(self, numbers, share=0.7):
        """The list as text, and its static part."""
        static = [None if self.rng.random() < share else number for number in numbers]
        entries = [self.value(number) if n is None else str(n) for number, n in zip(numbers, static, strict=True)]
        return f"[{', '.join(entries)}]", static

    def dynamic_sizes(self, shape):
        text, static = self.mixed(shape)
        return ", ".join(re.findall(r"%\w+", text)), self.type(static)

    def text(self, op, result):
        arguments = ", ".join(f"%a{i}: {declared}" for i, declared in enumerate(self.types))
        body = "\n".join([*self.lines, f"%r = {op}", f"return %r : {result}"])
        return f"func.func @main({arguments}) -> {result} {{\n{body}\n}}"


def strided(rank):
    return f", strided<[{', '.join('?' * rank)}], offset: ?>"


def allocation(program, rng):
    shape = [rng.randint(0, 4) for _ in range(2)]
    operands, result = program.dynamic_sizes(shape)
    if program.kind == "memref":
        source, declared = program.argument([400], element="i8")
        view = f"memref.view {source}[%c0][{operands}] : {declared} to"
        ops = [f"memref.alloc({operands}) :", f"memref.alloca({operands}) :", view]
    else:
        ops = [
            f"tensor.empty({operands}) :",
            f"tensor.splat %z[{operands}] :" if operands else "tensor.splat %z :",
            f"bufferization.alloc_tensor({operands}) size_hint=%c0 :",
            f"tensor.generate {operands} {{ ^bb0(%i: index, %j: index): tensor.yield %z : f32 }} :",
        ]
    return f"{rng.choice(ops)} {result}", result, shape


def slices(program, rng):
    rank = rng.randint(1, 3)
    offsets, counts = ([rng.randint(0, 2) for _ in range(rank)] for _ in range(2))
    strides = sizes(rng, rank, 2)
    whole = [o + n * s for o, n, s in zip(offsets, counts, strides, strict=True)]
    source, declared = program.argument(whole)
    # A subview's layout is wholly dynamic when its offsets and strides are.
    share = 1 if program.kind == "memref" else 0.7
    (a, _), (b, static), (c, _) = program.mixed(offsets, share), program.mixed(counts), program.mixed(strides, share)
    kept = [axis for axis in range(rank) if static[axis] != 1 or rng.random() < 0.5]
    part, shape = [static[axis] for axis in kept], [counts[axis] for axis in kept]
    if program.kind == "memref":
        result = program.type(part, strided(len(kept)))
        return f"memref.subview {source}{a}{b}{c} : {declared} to {result}", result, shape
    if rng.random() < 0.5:
        return f"tensor.extract_slice {source}{a}{b}{c} : {declared} to {program.type(part)}", program.type(part), shape
    piece, piece_type = program.argument(shape, part)
    return f"tensor.insert_slice {piece} into {source}{a}{b}{c} : {piece_type} into {declared}", declared, whole


def regrouping(program, rng):
    shape = sizes(rng, 3, 3)
    flat = [shape[0] * shape[1], shape[2]]
    text, static = program.mixed(shape)
    static_flat = [None if None in static[:2] else flat[0], static[2]]
    before, after = (strided(2), strided(3)) if program.kind == "memref" and rng.random() < 0.5 else ("", "")
    if rng.random() < 0.5:
        source, declared = program.argument(flat, static_flat, "f32" + before)
        result = program.type(static, after)
        op = f"expand_shape {source} [[0, 1], [2]] output_shape {text} : {declared} into {result}"
        return f"{program.kind}.{op}", result, shape
    source, declared = program.argument(shape, static, "f32" + after)
    result = program.type(static_flat, before)
    return f"{program.kind}.collapse_shape {source} [[0, 1], [2]] : {declared} into {result}", result, flat


def pad(program, rng):
    shape, low, high = ([rng.randint(0, 3) for _ in range(2)] for _ in range(3))
    source, declared = program.argument(shape)
    body = "{ ^bb0(%i: index, %j: index): tensor.yield %z : f32 }"
    op = (
        f"tensor.pad {source} low{program.mixed(low)[0]} high{program.mixed(high)[0]} {body} : {declared} to {declared}"
    )
    return op, declared, list(map(sum, zip(shape, low, high, strict=True)))


def reshape(program, rng):
    shape = sizes(rng, 2)
    source, declared = program.argument([prod(shape)])
    program.lines += [
        f"%s = tensor.from_elements {program.mixed(shape, 1)[0][1:-1]} : tensor<2xindex>",
        "%t = tensor.cast %s : tensor<2xindex> to tensor<?xindex>",
    ]
    return f"tensor.reshape {source}(%t) : ({declared}, tensor<?xindex>) -> tensor<*xf32>", "tensor<*xf32>", shape


def packing(program, rng):
    order, tiled = rng.sample(range(3), 3), rng.sample(range(3), 2)
    tiles, outer = sizes(rng, 2, 4), [rng.randint(0, 3) for _ in range(3)]
    kind = rng.choice(["pack %a0", "pack %a0 padding_value(%z : f32)", "unpack %a0"])
    plain = list(outer)
    for axis, tile in zip(tiled, tiles, strict=True):
        plain[axis] = max(0, outer[axis] * tile - (0 if kind == "pack %a0" else rng.randrange(tile)))
    packed = [outer[axis] for axis in order] + tiles
    shapes = [packed, plain] if kind.startswith("un") else [plain, packed]
    for shape in shapes:
        program.argument(shape)
    text, static = program.mixed(tiles)
    program.types[shapes.index(packed)] = program.type([None] * 3 + static)
    source, result = program.types[:2]
    layout = f"outer_dims_perm = {order} inner_dims_pos = {tiled} inner_tiles = {text}"
    return f"linalg.{kind} {layout} into %a1 : {source} -> {result}", result, shapes[1]


def other_views(program, rng):
    shape = sizes(rng, 2)
    source, declared = program.argument(shape)
    choice = rng.randrange(7)
    if choice == 0:
        result = "memref<?x?xf32, strided<[1, ?]>>"
        return f"memref.transpose {source} (i, j) -> (j, i) : {declared} to {result}", result, shape[::-1]
    if choice == 1:
        (counts, static), step = program.mixed(shape[::-1]), program.value(shape[0])
        result = program.type(static, ", strided<[?, 1]>")
        op = f"memref.reinterpret_cast {source} to offset: [0], sizes: {counts}, strides: [{step}, 1]"
        return f"{op} : {declared} to {result}", result, shape[::-1]
    if choice == 2:
        source, declared = program.argument([3])
        return f"memref.realloc {source}({program.value(7)}) : {declared} to {declared}", declared, [7]
    if choice == 3:
        return f"memref.assume_alignment {source}, 8 : {declared}", declared, shape
    op, result = rng.choice(
        [
            ("memref.cast", program.type([None, None], strided(2))),
            ("memref.memory_space_cast", "memref<?x?xf32, 1>"),
            ("bufferization.clone", declared),
            ("bufferization.to_tensor", "tensor<?x?xf32>"),
        ]
    )
    return f"{op} {source} : {declared} to {result}", result, shape


@pytest.mark.parametrize(
    ("build", "kind"),
    [(build, "tensor") for build in (allocation, slices, regrouping, pad, reshape, packing)]
    + [(build, "memref") for build in (allocation, slices, regrouping, other_views)],
)
def test_ops_on_size_operands(build, kind):
    rng = Random(build.__name__ + kind)
    for _ in range(14):
        program = Sized(rng, kind)
        op, result, shape = build(program, rng)
        static = check(program.text(op, result), program.shapes, rng, shape)
        assert ".dim " not in static
        assert "tensor.cast" not in static


def test_a_static_subview_gets_static_strides():
    text = """func.func @main(%a: memref<?x?xf32>, %b: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %b, %c0 : memref<?xf32>
      %v = memref.subview %a[1, %n] [%n, 1] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[?], offset: ?>>
      linalg.copy ins(%b : memref<?xf32>) outs(%v : memref<?xf32, strided<[?], offset: ?>>)
      return
    }"""
    static = refine(text, {0: (4, 8), 1: (3,)})
    assert "[1, 3] [3, 1] [1, 1] : memref<4x8xf32> to memref<3xf32, strided<[8], offset: 11>>" in static
    assert "linalg.copy" in static


@pytest.mark.parametrize(
    ("source", "window", "result", "shape"),
    [
        ("1x?x?", "[0, 1, 0] [1, %n, 1] [1, 1, 2]", "1x?xf32, strided<[?, ?], offset: ?>", (1, 2, 1)),
        (
            "?x?x2x?",
            "[0, 1, 1, 0] [%n, 1, 0, 1] [%k, 1, 2, 2]",
            "?x1x0xf32, strided<[?, ?, ?], offset: ?>",
            (1, 2, 2, 1),
        ),
        ("?x?", "[%c0, %c0] [1, %n] [%n, %n]", "?xf32, strided<[?], offset: ?>", (1, 0)),
        ("?x?", "[%c0, %c0] [1, %n] [%k, 1]", "?xf32, strided<[1], offset: ?>", (3, 3)),
    ],
)
def test_a_subview_whose_sizes_of_one_become_ambiguous(source, window, result, shape):
    text = f"""func.func @main(%a: memref<{source}xf32>, %k: index, %b: memref<?xf32>) -> memref<{result}> {{
      %c0 = arith.constant 0 : index
      %n = memref.dim %b, %c0 : memref<?xf32>
      %v = memref.subview %a{window} : memref<{source}xf32> to memref<{result}>
      return %v : memref<{result}>
    }}"""
    static = refine(text, {0: shape, 2: (min(1, *shape),)})
    assert verifies(static)
    assert not DYNAMIC_TYPE.search(static)


def test_loops_that_never_run_leave_their_destination():
    text = """func.func @main(%a: tensor<?xf32>, %k: tensor<?xf32>, %o: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.conv_1d ins(%a, %k : tensor<?xf32>, tensor<?xf32>) outs(%o : tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    assert "return %arg2 : tensor<0xf32>" in refine(text, {0: (2,), 1: (9,), 2: (0,)})


def test_what_only_a_branch_needs_is_cast_inside_it():
    text = """func.func @main(%a: tensor<?x?xf32>, %o: tensor<?x?xf32>, %c: i1) -> tensor<?x?xf32> {
      %r = scf.if %c -> tensor<?x?xf32> {
        %t = linalg.transpose ins(%a : tensor<?x?xf32>) outs(%o : tensor<?x?xf32>) permutation = [1, 0]
        scf.yield %t : tensor<?x?xf32>
      } else {
        scf.yield %o : tensor<?x?xf32>
      }
      return %r : tensor<?x?xf32>
    }"""
    partial = refine(text, {0: (2, 3)})
    assert "%arg1: tensor<?x?xf32>" in partial
    assert "tensor.cast %arg1 : tensor<?x?xf32> to tensor<3x2xf32>" in partial


@pytest.mark.parametrize("size", [0, 3, 8, 10])
def test_parallel_insert_slice(size):
    text = """func.func @main(%a: tensor<?x?xf32>, %o: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = tensor.dim %a, %c0 : tensor<?x?xf32>
      %n = tensor.dim %a, %c1 : tensor<?x?xf32>
      %r = scf.forall (%i) = (0) to (%m) step (4) shared_outs(%out = %o) -> tensor<?x?xf32> {
        %k = affine.min affine_map<(i)[m] -> (m - i, 4)>(%i)[%m]
        %s = tensor.extract_slice %a[%i, 0] [%k, %n] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %s into %out[%i, 0] [%k, %n] [1, 1] : tensor<?x?xf32> into tensor<?x?xf32>
        }
      }
      return %r : tensor<?x?xf32>
    }"""
    for width in (0, 5):
        static = refine(text, {0: (size, width), 1: (size, width)})
        assert f"-> tensor<{size}x{width}xf32> {{" in static
        assert "x?xf32" not in static or size == 0
