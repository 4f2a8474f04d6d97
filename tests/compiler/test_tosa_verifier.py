"""TOSA's size arithmetic against MLIR's own verifier and inference, on seeded random ops.

dimwise sees each op with all its sizes erased. MLIR sees it at concrete sizes.
"""

import random
from functools import cache
from math import prod

import pytest
from support import infer, refine, results_at

import dimwise
from dimwise.hosts import bindings

OPS_OF_EACH_KIND, SIZES_FOR_EACH_OP = 10, 8


def tensor(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}f32>"


def array(values):
    return f"array<i64: {', '.join(map(str, values))}>"


def program(name, properties, constants, inputs, result):
    """A constant is a list for a `!tosa.shape`, or None for a zero."""
    lines, types = [], list(map(tensor, inputs))
    for i, values in enumerate(constants, len(inputs)):
        types.append(f"!tosa.shape<{len(values)}>" if values else "tensor<1xf32>")
        op, value = (
            ("const_shape", f"{values}> : tensor<{len(values)}xindex") if values else ("const", "0.0> : tensor<1xf32")
        )
        lines.append(f'%v{i} = "tosa.{op}"() <{{values = dense<{value}>}}> : () -> {types[-1]}')
    arguments = ", ".join(f"%v{i}: {tensor(shape)}" for i, shape in enumerate(inputs))
    operands = ", ".join(f"%v{i}" for i in range(len(types)))
    return f"""func.func @main({arguments}) -> {tensor(result)} {{
      {" ".join(lines)}
      %r = "tosa.{name}"({operands}) {{{properties}}} : ({", ".join(types)}) -> {tensor(result)}
      return %r : {tensor(result)}
    }}"""


# Each gives the op's name, properties and constant operands, its result's rank, and a maker of input shapes.


def draw(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def convolution(rng, name=None):
    name = name or rng.choice(["conv2d", "conv3d", "depthwise_conv2d"])
    n = 3 if name == "conv3d" else 2
    properties = f"acc_type = f32, stride = {array(draw(rng, n, 1, 2))}, "
    if name == "transpose_conv2d":
        properties += f"out_pad = {array(draw(rng, 4, -1, 2))}"
    else:
        properties += f"pad = {array(draw(rng, 2 * n, 0, 2))}, dilation = {array(draw(rng, n, 1, 2))}"

    def inputs():
        (channels, outputs), kernel = draw(rng, 2, 1, 3), draw(rng, n, 1, 3)
        weights = [*kernel, channels, outputs] if "depthwise" in name else [outputs, *kernel, channels]
        bias = rng.choice([1, outputs, outputs * channels])
        return [[2, *draw(rng, n, 1, 9), channels], weights, [bias]]

    return name, properties, [None, None], n + 2, inputs


def pool(rng):
    kernel = draw(rng, 2, 1, 4)
    pad = [rng.randrange(kernel[side // 2]) for side in range(4)]
    properties = f"kernel = {array(kernel)}, stride = {array(draw(rng, 2, 1, 3))}, pad = {array(pad)}"
    forms = [("max_pool2d", properties, []), ("avg_pool2d", f"{properties}, acc_type = f32", [None, None])]
    return *rng.choice(forms), 4, lambda: [draw(rng, 4, 1, 9)]


def resize(rng):
    constants = [draw(rng, 4, 1, 3), draw(rng, 2, -1, 2), draw(rng, 2, -2, 2)]
    return "resize", "mode = #tosa.resize_mode<BILINEAR>", constants, 4, lambda: [draw(rng, 4, 1, 9)]


def pad(rng):
    rank = rng.randint(1, 4)
    return "pad", "", [draw(rng, 2 * rank, 0, 3), None], rank, lambda: [draw(rng, rank, 1, 5)]


def slice_(rng):
    rank = rng.randint(1, 3)
    sizes = [rng.choice([-1, 1, 2, 3]) for _ in range(rank)]
    return "slice", "", [draw(rng, rank, 0, 2), sizes], rank, lambda: [draw(rng, rank, 1, 7)]


def reshape(rng):
    sizes, rank = draw(rng, rng.randint(1, 3), 1, 3), rng.randint(1, 3)
    if rng.random() < 0.7:
        sizes[rng.randrange(len(sizes))] = -1
    return (
        "reshape",
        "",
        [sizes],
        len(sizes),
        lambda: [[prod(map(abs, sizes)), 1, 1][:rank] if rng.random() < 0.3 else draw(rng, rank, 1, 6)],
    )


host = cache(bindings.iree)


def upstream(text):
    """The result's shape, or None for an op that is refused. Some of the verifier's checks run only in the pipeline."""
    from iree.compiler.passmanager import PassManager

    ir, context = host()
    try:
        module = ir.Module.parse(text, context)
        PassManager.parse("builtin.module(iree-tosa-input-transformation-pipeline)", context).run(module.operation)
    except ir.MLIRError:
        return None
    value = list(module.body.operations[0].regions[0].blocks[0].operations)[-1].operands[0]
    shape = tuple((value if value.type.has_static_shape else value.owner.operands[0]).type.shape)
    return [shape] if min(shape) >= 1 else None


@pytest.mark.parametrize("kind", [convolution, pool, resize, pad, slice_, reshape])
def test_sizes_and_refusals_agree(kind):
    rng, taken, refused = random.Random(kind.__name__), 0, 0
    for _ in range(OPS_OF_EACH_KIND):
        *op, rank, draw_inputs = kind(rng)
        text, refined = program(*op, [["?"] * len(shape) for shape in draw_inputs()], ["?"] * rank), None
        try:
            function = infer(text, strict=True)
        except dimwise.ShapeError:
            function = None
        for inputs in (draw_inputs() for _ in range(SIZES_FOR_EACH_OP)):
            # A slice is lowered only if its type states the sizes that it is given.
            declared = [size if size > 0 else "?" for size in op[2][1]] if kind is slice_ else ["?"] * rank
            if declared == inputs[0]:
                continue  # MLIR folds such a slice away, wherever it starts.
            expected = upstream(program(*op, inputs, declared))
            assert (function and results_at(function, *inputs)) == expected, (text, inputs)
            taken, refused = taken + bool(expected), refused + (not expected)
            if expected and not refined:
                refined = refine(text, dict(enumerate(inputs)))
                assert "?" not in refined and f"-> {tensor(expected[0])} {{" in refined
    assert taken >= 10 and (refused >= 10 or kind is pad)


def test_the_verifier_takes_just_the_inferred_size_of_a_transposed_convolution():
    """The pipeline cannot lower this op."""
    rng, (ir, context), taken = random.Random(0), host(), 0

    def verifies(*description):
        try:
            return bool(ir.Module.parse(program(*description), context))
        except ir.MLIRError:
            return False

    for _ in range(OPS_OF_EACH_KIND):
        *op, rank, draw_inputs = convolution(rng, "transpose_conv2d")
        function = infer(program(*op, [["?"] * len(shape) for shape in draw_inputs()], ["?"] * rank))
        for inputs in (draw_inputs() for _ in range(SIZES_FOR_EACH_OP)):
            heights = [n for n in range(1, 25) if verifies(*op, inputs, ["?", n, "?", inputs[1][0]])]
            widths = [n for n in range(1, 25) if verifies(*op, inputs, ["?", "?", n, inputs[1][0]])]
            expected = [(2, height, width, inputs[1][0]) for height in heights for width in widths]
            assert results_at(function, *inputs) == (expected or None), (op, inputs)
            taken += len(expected)
    assert taken >= 10
