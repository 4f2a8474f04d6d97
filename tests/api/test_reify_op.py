"""`dimwise.reify_op` and `dimwise.reify_pack`, held against MLIR's verifier and its constant folder."""

import random
import re
from contextlib import contextmanager

import numpy as np
import pytest
from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from dimwise import InputError, ShapeError, reify_op, reify_pack

DYNAMIC = -(1 << 63)


@pytest.fixture(scope="module")
def context():
    with ir.Context() as context, ir.Location.unknown():
        context.allow_unregistered_dialects = True
        yield context


class Function:
    """Its values are opaque to dimwise, but MLIR can fold them."""

    def __init__(self):
        self.module = ir.Module.parse("func.func @f() { return }")
        self.block = self.module.body.operations[0].regions[0].blocks[0]

    def op(self, name, operands, result, **attributes):
        attributes = {key: ir.Attribute.parse(text) for key, text in attributes.items()}
        return ir.Operation.create(name, [ir.Type.parse(str(result))], operands, attributes).results[0]

    def constant(self, value, of="index"):
        return self.op("arith.constant", [], of, value=f"{value} : {of}")

    def computed(self, value):
        return self.op("arith.addi", [self.constant(value - 1), self.constant(1)], "index")

    def tensor(self, *sizes, kind="tensor"):
        """A size in a list is dynamic."""
        shape = "".join("?x" if isinstance(size, list) else f"{size}x" for size in sizes)
        dynamic = [self.computed(size[0]) for size in sizes if isinstance(size, list)]
        if kind == "memref":
            return self.op(
                "memref.alloc", dynamic, f"memref<{shape}f32>", operandSegmentSizes=f"array<i32: {len(dynamic)}, 0>"
            )
        return self.op("tensor.empty", dynamic, f"tensor<{shape}f32>")

    def evaluate(self, reified):
        """Checks the invariant, verifies the function, and folds the sizes. The function is of no use afterwards."""
        assert [size if isinstance(size, int) else DYNAMIC for size in reified.sizes] == list(reified.type.shape)
        assert reified.empty().type == reified.type
        sizes = [self.constant(size) if isinstance(size, int) else size for size in reified.sizes]
        keep = ir.Operation.create("test.keep", operands=sizes)
        assert self.module.operation.verify()
        PassManager.parse("builtin.module(canonicalize)").run(self.module.operation)
        return [int(re.search(r"constant (-?\d+)", str(value.owner))[1]) for value in keep.operands]


@contextmanager
def building():
    function = Function()
    with ir.InsertionPoint.at_block_terminator(function.block):
        yield function


def integers(values):
    return f"array<i64: {', '.join(map(str, values))}>" if values else "array<i64>"


@pytest.mark.parametrize("seed", range(6))
def test_pack(context, seed):
    rng = random.Random(seed)
    for _ in range(50):
        rank = rng.randint(1, 4)
        shape = [rng.choice([0, 1, 1, 2, 5, 8, 17]) for _ in range(rank)]
        dynamic = [rng.random() < 0.4 for _ in shape]
        axes = rng.sample(range(rank), rng.randint(0, rank))
        order = rng.choice([[], rng.sample(range(rank), rank)])
        tile_sizes = [rng.choice([1, 2, 3, 8]) for _ in axes]
        with building() as f:
            tiles = [rng.choice([int, f.constant, f.computed])(size) for size in tile_sizes]
            source = f.tensor(*([size] if hidden else size for size, hidden in zip(shape, dynamic, strict=True)))
            if rng.random() < 0.5:
                packed = reify_pack(source, tiles, axes, order)
            else:
                sizes = [f.constant(size) if hidden else size for size, hidden in zip(shape, dynamic, strict=True)]
                packed = reify_pack(sizes, tiles, axes, order, element=ir.F32Type.get())

            outer, open_ = list(shape), list(dynamic)
            for axis, size, tile in zip(axes, tile_sizes, tiles, strict=True):
                outer[axis] = len(range(0, shape[axis], size))
                open_[axis] |= not isinstance(tile, int)
            places = order or range(rank)
            expected = [open_[axis] for axis in places] + [not isinstance(tile, int) for tile in tiles]
            assert [not isinstance(size, int) for size in packed.sizes] == expected

            values = [tile for tile in tiles if not isinstance(tile, int)]
            attributes = {
                "inner_dims_pos": integers(axes),
                "outer_dims_perm": integers(order),
                "static_inner_tiles": integers([tile if isinstance(tile, int) else DYNAMIC for tile in tiles]),
            }
            padding = f.constant(0.0, "f32")
            (general,) = reify_op("linalg.pack", [source, padding, *values], attributes)
            segments = f"array<i32: 1, 1, 1, {len(values)}>"
            for result in (packed, general):
                operands = [source, result.empty(), padding, *values]
                f.op("linalg.pack", operands, result.type, operandSegmentSizes=segments, **attributes)
            assert f.evaluate(rng.choice([packed, general])) == [outer[axis] for axis in places] + tile_sizes


CONV = {"dimension_numbers": "#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>", "window_strides": [2]}


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "expected", "sizes"),
    [
        ("stablehlo.add", [([2], [3]), ([2], 3)], {}, "?x3", [2, 3]),
        ("stablehlo.concatenate", [([2], 3), (4, [3]), ([0], 3)], {"dimension": 0}, "?x3", [6, 3]),
        ("stablehlo.convolution", [([2], [9], 4), (3, 4, 8)], CONV, "?x?x8", [2, 4, 8]),
        ("stablehlo.convolution", [(2, [0], 4), ([3], 4, 8)], CONV, "2x?x8", [2, 0, 8]),
        ("chlo.broadcast_add", [([1], [0]), ([5], [1])], {}, "?x?", [5, 0]),
        ("linalg.matmul", [([2], [3]), (3, [7])], {}, "?x?", [2, 7]),
        ("linalg.transpose", [([2], 3)], {"permutation": [1, 0]}, "3x?", [3, 2]),
        ("tensor.collapse_shape", [([2], 3, [4])], {"reassociation": [[0, 1, 2]]}, "?", [24]),
        ("my.halve", [([10], 2)], {}, "?x2", [5, 2]),
    ],
)
def test_op(context, name, operands, attributes, expected, sizes):
    with building() as f:
        values = [f.tensor(*shape) for shape in operands]
        (result,) = reify_op(name, values, attributes, results=["tensor<*xf32>"], rules="my.halve: [2*n, m] -> [n, m]")
        assert str(result.type) == f"tensor<{expected}xf32>"
        assert f.evaluate(result) == sizes


@pytest.mark.parametrize("element", ["index", "i32", "i64"])
def test_sizes_from_a_shape_operand(context, element):
    with building() as f:
        shape = f.op("arith.constant", [], f"tensor<2x{element}>", value=f"dense<[4, 6]> : tensor<2x{element}>")
        (result,) = reify_op("stablehlo.dynamic_reshape", [f.tensor(24), shape])
        assert str(result.type) == "tensor<?x?xf32>"
        assert f.evaluate(result) == [4, 6]


def test_unsigned_shape_operands_and_memrefs(context):
    with building() as f:
        shape = f.op("test.shape", [], "tensor<2xui32>")
        (result,) = reify_op("stablehlo.dynamic_iota", [shape], {"iota_dimension": 0})
        assert result.type is None and str(result.empty("i8").type) == "tensor<?x?xi8>"
        with pytest.raises(InputError, match="element type"):
            result.empty()
        (result,) = reify_op("my.op", [f.tensor([3], kind="memref")], rules="my.op: SameOperandsAndResultType")
        assert f.evaluate(result) == [3]


def test_a_size_that_an_operand_gives_is_that_operand(context):
    with building() as f:
        tile = f.constant(8)
        assert reify_pack([16], [tile], [0], element="f32").sizes[1] == tile
        before = len(f.block.operations)
        assert reify_pack(np.array([16, 3]), [8], [0], [1, 0], element="f32").sizes == [3, 2, 8]
        assert len(f.block.operations) == before


def test_refusals_build_nothing(context):
    with building() as f:
        source, number = f.tensor([2], 3), f.constant(2, "i32")
        before = len(f.block.operations)
        for error, message, call in [
            (
                InputError,
                "not known before it runs",
                lambda: reify_op("my.op", [source], rules="my.op: [a, b] -> [a, k]"),
            ),
            (InputError, "rank", lambda: reify_op("stablehlo.reshape", [source])),
            (InputError, "must be an SSA value", lambda: reify_op("stablehlo.abs", ["tensor<2xf32>"])),
            (ShapeError, "not contracted", lambda: reify_op("stablehlo.dot", [source, source], results=[(5, 4)])),
            (InputError, "permutation", lambda: reify_pack(source, [2], [0], [0, 0])),
            (InputError, "inner_dims_pos", lambda: reify_pack(source, [2, 2], [0])),
            (InputError, "inner_dims_pos", lambda: reify_pack(source, [2], [2])),
            (InputError, "type index", lambda: reify_pack(source, [number], [0])),
            (InputError, "must have a rank", lambda: reify_pack(number, [2], [0])),
            (ShapeError, "positive", lambda: reify_pack(source, [0], [0])),
        ]:
            with pytest.raises(error, match=message):
                call()
        assert len(f.block.operations) == before
    with pytest.raises(InputError, match="InsertionPoint"):
        reify_pack(source, [2], [0])


def test_xdsl_values():
    pytest.importorskip("xdsl")
    from xdsl.builder import ImplicitBuilder
    from xdsl.dialects import builtin, func

    types = [builtin.TensorType(builtin.f32, [builtin.DYNAMIC_INDEX, 10]), builtin.IndexType()]
    function = func.FuncOp("f", (types, []))
    source, tile = function.args
    with pytest.raises(InputError, match="ImplicitBuilder"):
        reify_pack(source, [2], [0])
    with ImplicitBuilder(function.body):
        packed = reify_pack(source, [tile, 4], [0, 1], [1, 0])
        destination = packed.empty()
        (sum_,) = reify_op("chlo.broadcast_add", [source, source])
        func.ReturnOp()
    assert str(destination.type) == "tensor<3x?x?x4xf32>" and packed.sizes[2] is tile
    assert str(sum_.type) == "tensor<?x10xf32>"
    function.verify()
    assert ir.Module.parse(str(builtin.ModuleOp([function])), ir.Context()).operation.verify()
