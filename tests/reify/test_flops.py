"""FLOPs, against XLA's cost analysis and against counts by hand."""

import jax
import jax.numpy as jnp
import pytest
from jax import export

import dimwise


def specs(*shapes):
    return [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]


def costs_of(function, *shapes):
    return dimwise.load(export.export(jax.jit(function))(*specs(*shapes))).infer().costs()


def xla_flops(function, *shapes):
    return jax.jit(function).lower(*specs(*shapes)).cost_analysis()["flops"]


def convolve(x, kernel, strides=(1, 1), padding=((1, 1), (1, 1)), **options):
    return jax.lax.conv_general_dilated(
        x, kernel, strides, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options
    )


def network(x, first, second, dense):
    x = jax.nn.relu(convolve(jax.nn.relu(convolve(x, first)), second, (2, 2)))
    tokens = x.reshape(x.shape[0], -1, 64) @ dense
    return jnp.einsum("bqd,bkd->bqk", tokens, tokens)


def training(x, *weights):
    return jax.grad(lambda weights: network(x, *weights).sum())(weights)


@pytest.mark.parametrize("function", [network, training])
def test_a_model_is_within_five_percent_of_xla_at_three_sizes(function):
    weights = (3, 3, 16, 32), (3, 3, 32, 64), (64, 128)
    costs = costs_of(function, export.symbolic_shape("b, 2*h, 2*w, 16"), *weights)
    for b, h, w in [(1, 2, 2), (4, 7, 16), (8, 32, 32)]:
        assert costs.flops(b=b, h=h, w=w) == pytest.approx(
            xla_flops(function, (b, 2 * h, 2 * w, 16), *weights), rel=0.05
        )


@pytest.mark.parametrize(
    "options",
    [
        {"padding": ((0, 0), (0, 0))},
        {"padding": ((4, 2), (-1, 3)), "strides": (2, 3)},
        {"padding": ((2, 3), (2, 2)), "lhs_dilation": (2, 3)},
        {"padding": ((3, 3), (1, 4)), "lhs_dilation": (4, 2), "strides": (6, 3), "rhs_dilation": (1, 2)},
        {"padding": "SAME", "strides": (2, 2), "feature_group_count": 2},
    ],
)
def test_a_convolution_is_counted_exactly_as_xla_does(options):
    def function(x, kernel):
        return convolve(x, kernel, **options)

    kernel = (5, 3, 4 // options.get("feature_group_count", 1), 6)
    costs = costs_of(function, export.symbolic_shape("b, h + 4, w + 4, 4"), kernel)
    for b, h, w in [(1, 1, 1), (2, 2, 7), (3, 13, 8)]:
        assert costs.flops(b=b, h=h, w=w) == xla_flops(function, (b, h + 4, w + 4, 4), kernel)


def test_a_scan_multiplies_by_its_length():
    def function(xs, w):
        return jax.lax.scan(lambda state, x: (jnp.tanh(state @ w + x), state), xs[0], xs)

    costs = costs_of(function, export.symbolic_shape("t, b, 8"), (8, 8))
    assert (costs.flops(t=5, b=3), costs.notes) == (5 * 2 * 3 * 8 * 8, [])


def test_a_loop_that_data_ends_is_counted_once_and_says_so():
    def function(x, w):
        return jax.lax.while_loop(lambda x: x.sum() < 100, lambda x: x @ w, x)

    costs = costs_of(function, export.symbolic_shape("b, 8"), (8, 8))
    assert str(costs.flops) == "128*b"
    assert "number of iterations of a loop is not known" in costs.notes[0]


def test_a_branch_that_data_picks_counts_as_the_costlier():
    def function(x, w):
        return jax.lax.cond(x.sum() > 0, lambda: x @ w @ w, lambda: x @ w)

    costs = costs_of(function, export.symbolic_shape("b, 8"), (8, 8))
    assert costs.flops(b=3) == 2 * 2 * 3 * 8 * 8
    assert "costliest" in costs.notes[0]


def flops(body, arguments="%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>", **args):
    text = f"""func.func @main({arguments}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      {body}
      return
    }}"""
    return dimwise.load(text).infer(args=args.get("args", {0: "m, k", 1: "k, n"})).costs().flops


MATMUL = "linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>"


def test_a_branch_on_a_size_is_followed():
    formula = flops(f"""%m = tensor.dim %a, %c0 : tensor<?x?xf32>
      %large = arith.cmpi sgt, %m, %c8 : index
      scf.if %large {{ %0 = {MATMUL} }}""")
    assert [formula(m=m, k=2, n=3) for m in (8, 9)] == [0, 2 * 9 * 2 * 3]


def test_tiles_add_up_to_the_whole():
    formula = flops(f"""%m = tensor.dim %a, %c0 : tensor<?x?xf32>
      %k = tensor.dim %a, %c1 : tensor<?x?xf32>
      %n = tensor.dim %b, %c1 : tensor<?x?xf32>
      scf.for %i = %c0 to %m step %c8 {{
        %size = affine.min affine_map<(i)[m] -> (8, m - i)>(%i)[%m]
        %rows = tensor.extract_slice %a[%i, 0] [%size, %k] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
        %out = tensor.empty(%size, %n) : tensor<?x?xf32>
        %0 = {MATMUL.replace("%a", "%rows").replace("%c", "%out")}
      }}""")
    assert [formula(m=m, k=2, n=3) for m in (0, 5, 19)] == [0, 2 * 5 * 2 * 3, 2 * 19 * 2 * 3]


def test_a_triangular_nest():
    formula = flops(f"scf.for %i = %c0 to %c8 step %c1 {{ scf.for %j = %c0 to %i step %c1 {{ %0 = {MATMUL} }} }}")
    assert formula(m=1, k=2, n=3) == sum(range(8)) * 12


@pytest.mark.parametrize(("product", "expected"), [("mulf", 2 * 4 * 5 * 6), ("subf", 0)])
def test_a_generic_op_counts_if_it_multiplies_and_sums(product, expected):
    formula = flops(f"""%0 = linalg.generic {{indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction"]}} ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) {{
      ^bb0(%x: f32, %y: f32, %sum: f32):
        %p = arith.{product} %x, %y : f32
        %s = arith.addf %p, %sum : f32
        linalg.yield %s : f32
      }} -> tensor<?x?xf32>""")
    assert formula(m=4, k=5, n=6) == expected


@pytest.mark.parametrize(
    ("arguments", "op", "multiply_adds"),
    [
        ("%a: tensor<2x3xf32>, %b: tensor<3xf32>", "stablehlo.dot %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>", 6),
        ("%a: tensor<7x2x3xf32>, %b: tensor<3x5xf32>", 'stablehlo.einsum %a, %b, config = "bij,jk->bik" : (tensor<7x2x3xf32>, tensor<3x5xf32>) -> tensor<7x2x5xf32>', 210),
        ("%a: tensor<1x9x2xf32>, %b: tensor<3x2x5xf32>, %c: tensor<1x7x5xf32>", "linalg.conv_1d_nwc_wcf ins(%a, %b : tensor<1x9x2xf32>, tensor<3x2x5xf32>) outs(%c : tensor<1x7x5xf32>) -> tensor<1x7x5xf32>", 210),
        ("%a: tensor<7x2x3xf32>, %b: tensor<7x3x5xf32>, %z: tensor<1xf32>", '"tosa.matmul"(%a, %b, %z, %z) : (tensor<7x2x3xf32>, tensor<7x3x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<7x2x5xf32>', 210),
        ("%a: tensor<1x8x8x2xf32>, %b: tensor<5x3x3x2xf32>, %c: tensor<5xf32>, %z: tensor<1xf32>", '"tosa.conv2d"(%a, %b, %c, %z, %z) {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x8x8x2xf32>, tensor<5x3x3x2xf32>, tensor<5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x6x6x5xf32>', 36 * 5 * 18),
        ("%a: vector<2x3xf32>, %b: vector<3xf32>, %c: vector<2xf32>", 'vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]} %a, %b, %c : vector<2x3xf32>, vector<3xf32> into vector<2xf32>', 6),
        ("%a: tensor<11x5xf32>, %b: tensor<3x5x7xf32>, %g: tensor<3xi64>", '"chlo.ragged_dot"(%a, %b, %g) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>} : (tensor<11x5xf32>, tensor<3x5x7xf32>, tensor<3xi64>) -> tensor<11x7xf32>', 385),
    ],
)  # fmt: skip
def test_other_contractions(arguments, op, multiply_adds):
    assert flops(f"%0 = {op}", arguments, args={})() == 2 * multiply_adds
