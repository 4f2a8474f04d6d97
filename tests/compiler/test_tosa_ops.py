"""Each case is an op at static sizes, which the host verifies. With its sizes erased, it must get them back."""

import re

import pytest
from support import infer, refine, results_at

import dimwise

BLOCKS = "block_size = #tosa.block_size<BLOCK_SIZE_32>"
ROUNDING = "rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>"
DATA, SCALE, ZERO = "xf4E2M1FN", "xf8E8M0FNU", "=dense<0.0> : tensor<1xf32>"

# The op, its attributes, its operands, and its results. An operand is a type, a `!tosa.shape`'s list, or `=constant`.
CASES = [
    ("argmin", "axis = 1 : i32", ["2x3x4xf32"], ["2x4xi32"]),
    ("identity", "", ["2x3xf32"], ["2x3xf32"]),
    ("apply_scale", ROUNDING, ["5xi32", "5xi32", "5xi8"], ["5xi32"]),
    ("rescale", f"{ROUNDING}, scale32 = true, per_channel = true, input_unsigned = false, output_unsigned = false", ["2x3xi8", "3xi32", "3xi8", *["=dense<0> : tensor<1xi8>"] * 2], ["2x3xi8"]),
    ("fft2d", "inverse = false", ["3x4x8xf32"] * 2, ["3x4x8xf32"] * 2),
    ("rfft2d", "", ["3x4x8xf32"], ["3x4x5xf32"] * 2),
    ("matmul", "", ["2x3x4xf32", "2x4x5xf32", ZERO, ZERO], ["2x3x5xf32"]),
    ("matmul_t", "", ["2x3x4xf32", "1x5x4xf32", ZERO, ZERO], ["2x3x5xf32"]),
    ("max_pool2d_adaptive", "", ["2x8x9x3xf32", [2, 3], [2, 3], [0, 0, 0, 0]], ["2x4x3x3xf32"]),
    ("avg_pool2d_adaptive", "acc_type = f32", ["2x7x9x3xf32", ZERO, ZERO, [2, 3], [2, 3], [1, 0, 0, 0]], ["2x4x3x3xf32"]),
    ("row_gather", "", ["2x9x4xf32", "2x3xi32", "=dense<2> : tensor<1xi32>"], ["2x6x4xf32"]),
    ("row_gather_block_scaled", BLOCKS, [f"2x9x64{DATA}", f"2x9x2{SCALE}", "2x3xi32", "=dense<2> : tensor<1xi32>"], [f"2x6x64{DATA}", f"2x6x2{SCALE}"]),
    ("cast_from_block_scaled", BLOCKS, [f"3x64{DATA}", f"3x2{SCALE}"], ["3x64xf32"]),
    ("cast_to_block_scaled", BLOCKS, ["3x64xf32"], [f"3x64{DATA}", f"3x2{SCALE}"]),
    ("reshape_block_scaled", BLOCKS, [f"3x64{DATA}", f"3x2{SCALE}", [6, 32]], [f"6x32{DATA}", f"6x1{SCALE}"]),
    ("matmul_t_block_scaled", BLOCKS, [f"2x3x64{DATA}", f"2x3x2{SCALE}", f"1x5x64{DATA}", f"1x5x2{SCALE}"], ["2x3x5xf32"]),
    ("conv2d_block_scaled", BLOCKS, [f"2x5x5x64{DATA}", f"2x5x5x2{SCALE}", f"8x3x1x64{DATA}", f"8x3x1x2{SCALE}", "1xf32", [0, 0, 0, 0], [1, 2], [1, 1]], ["2x3x3x8xf32"]),
]  # fmt: skip


def shape_of(body):
    return tuple(map(int, re.match(r"(\d+x)*", body)[0].split("x")[:-1]))


def program(name, attributes, operands, results, erase=lambda body: body):
    lines, arguments, types = [], [], []
    for i, operand in enumerate(operands):
        if isinstance(operand, list):
            types.append(f"!tosa.shape<{len(operand)}>")
            values = f"dense<{operand}> : tensor<{len(operand)}xindex>"
            lines.append(f'%v{i} = "tosa.const_shape"() {{values = {values}}} : () -> {types[-1]}')
        elif operand.startswith("="):
            types.append(operand.partition(": ")[2])
            lines.append(f'%v{i} = "tosa.const"() {{values {operand}}} : () -> {types[-1]}')
        else:
            types.append(f"tensor<{erase(operand)}>")
            arguments.append(f"%v{i}: {types[-1]}")
    names, given = ", ".join(f"%r{i}" for i in range(len(results))), ", ".join(f"tensor<{erase(r)}>" for r in results)
    return f"""func.func @main({", ".join(arguments)}) -> ({given}) {{ {" ".join(lines)}
      {names} = "tosa.{name}"({", ".join(f"%v{i}" for i in range(len(types)))}) {{{attributes}}} : ({", ".join(types)}) -> ({given})
      return {names} : {given}
    }}"""


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_erased_sizes_come_back(case):
    inputs = [shape_of(operand) for operand in case[2] if isinstance(operand, str) and not operand.startswith("=")]
    erased = program(*case, lambda body: "?x" * len(shape_of(body)) + re.sub(r"^(\d+x)*", "", body))
    assert results_at(infer(erased, strict=True), *inputs) == list(map(shape_of, case[3]))
    assert refine(erased, dict(enumerate(inputs))) == str(dimwise.load(program(*case)))


def test_lists_of_sizes():
    one, two, i32, m = "!tosa.shape<1>", "!tosa.shape<2>", "tensor<1xi32>", "tensor<?x?xf32>"
    text = f"""func.func @main(%x: {m}, %y: {m}) -> {m} {{
      %c1 = "tosa.const"() {{values = dense<1> : {i32}}} : () -> {i32}
      %rows = "tosa.dim"(%x) {{axis = 0 : i32}} : ({m}) -> {one}
      %columns = "tosa.dim"(%x) {{axis = 1 : i32}} : ({m}) -> {one}
      %other = "tosa.dim"(%y) {{axis = 0 : i32}} : ({m}) -> {one}
      "tosa.assert_equal_shape"(%rows, %other) {{allow_broadcast = false}} : ({one}, {one}) -> ()
      %both = "tosa.concat_shape"(%rows, %columns) : ({one}, {one}) -> {two}
      %last = "tosa.slice_shape"(%both, %c1, %c1) : ({two}, {i32}, {i32}) -> {one}
      %log = "tosa.log2_ceil_shape"(%rows) : ({one}) -> {one}
      %power = "tosa.exp2_shape"(%log) : ({one}) -> {one}
      %times = "tosa.concat_shape"(%last, %power) : ({one}, {one}) -> {two}
      %r = "tosa.tile"(%x, %times) : ({m}, {two}) -> {m}
      return %r : {m}
    }}"""
    function = infer(text, strict=True)
    assert results_at(function, (5, 3), (5, 1)) == [(15, None)] and results_at(function, (5, 3), (4, 1)) is None
    assert "-> tensor<15x24xf32> {" in refine(text, {0: (5, 3), 1: (5, 1)})
