"""Memory as it is deployed, costs on several devices, and FLOPs that are easy to miss."""

import json
import subprocess
import sys
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from support import EXAMPLES, evaluate

import dimwise

T = "tensor<?x64xf32>"
AGAINST_XLA = """
import jax, json
from benchmarks import memory

jax.config.update("jax_num_cpu_devices", memory.DEVICES)
print(json.dumps({name: ours / xla for name, xla, ours, _ in memory.measure(memory.CONFIG._replace(layers=2), 8, 256)}))
"""


def costs(text, **options):
    return dimwise.load(text).infer().costs(**options)


def jax_costs(function, *shapes, **options):
    scope = export.SymbolicScope()
    specs = [jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), jnp.float32) for shape in shapes]
    return costs(export.export(jax.jit(function, **options))(*specs))


def test_deployed_memory_is_near_that_of_xla():
    done = subprocess.run([sys.executable, "-c", AGAINST_XLA], cwd=EXAMPLES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ratios = json.loads(done.stdout)
    assert len(ratios) == 8 and all(0.85 <= ratio <= 1.6 for ratio in ratios.values()), ratios


def test_weights_stay_resident_and_count_once():
    loads = "\n".join(
        f"""%w{i} = util.global.load @w{i % 2} : tensor<64x64xf32>
        %x{i + 1} = linalg.matmul ins(%x{i}, %w{i} : {T}, tensor<64x64xf32>) outs(%x{i} : {T}) -> {T}"""
        for i in range(3)
    )
    found = costs(f"""util.global private @w0 = #flow.parameter.named<"m"::"w0"> : tensor<64x64xf32>
        util.global private @w1 = #flow.parameter.named<"m"::"w1"> : tensor<64x64xf32>
        func.func @main(%x0: {T}) -> {T} {{ {loads}\n return %x3 : {T} }}""")
    assert found.weight_bytes() == found.deployed_bytes(s0=0) == 32768 and found.peak_bytes(s0=0) == 16384
    assert found.largest("s0", 32767) is None
    assert "weights   32,768 bytes" in str(found)


def test_a_chain_of_views_and_elementwise_ops_needs_only_its_result():
    def chain(x, bias):
        return jnp.tanh(x.T * 2 + bias).reshape(-1) ** 2

    found = jax_costs(chain, "8, n", "8")
    assert str(found.deployed_bytes) == "64*n + 32" and found.peak_bytes(n=100) > 2 * found.deployed_bytes(n=100) - 64


def test_a_product_needs_its_operands_in_buffers_but_not_the_zeros_that_it_adds_to():
    found = costs("""func.func @main(%x: tensor<2x64xf32>) -> tensor<2x8xf32> {
      %ones = arith.constant dense<1.0> : tensor<64x8xf32>
      %zeros = arith.constant dense<0.0> : tensor<2x8xf32>
      %0 = linalg.matmul ins(%x, %ones : tensor<2x64xf32>, tensor<64x8xf32>) outs(%zeros : tensor<2x8xf32>) -> tensor<2x8xf32>
      return %0 : tensor<2x8xf32>
    }""")
    assert (found.weight_bytes(), found.deployed_bytes()) == (0, 512 + 2048 * 5 // 4 + 64)


def test_a_donated_argument_holds_the_result():
    def update(cache, new):
        return jax.lax.dynamic_update_slice(cache, new, (0, 0)) * 2

    plain, donated = (jax_costs(update, "n, 8", "1, 8", donate_argnums=which) for which in ((), 0))
    assert (plain.deployed_bytes(n=100) > 6400, donated.deployed_bytes(n=100)) == (True, 3200 + 32)
    assert jax_costs(lambda x: x, "n, 8").deployed_bytes(n=100) == 6400


def test_the_summary_names_the_op_and_the_tensors_at_the_peak():
    text = str(jax_costs(lambda x: (x @ x.T).sum(0), "n, 8"))
    assert "peak at   stablehlo." in text and "at n=128" in text
    assert "64 KiB  @_wrapped_jax_export_main:%" in text and "(n, n) f32, from stablehlo.dot_general" in text


SHARDED = """module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=4]>
  func.func @main(%a: tensor<32x8xf32> GIVEN, %b: tensor<8x2xf32>) -> tensor<32x2xf32> {
    BODY
    return %0 : tensor<32x2xf32>
  }
}"""
PRODUCT = "%0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<32x8xf32>, tensor<8x2xf32>) -> tensor<32x2xf32>"
MANUAL = """%0 = sdy.manual_computation(%a, %b) in_shardings=[<@mesh, [{"x"}, {}]>, <@mesh, [{}, {}]>] out_shardings=[<@mesh, [{"x"}, {}]>]
      manual_axes={"x"} (%c: tensor<8x8xf32>, %d: tensor<8x2xf32>) {
      %1 = stablehlo.dot_general %c, %d, contracting_dims = [1] x [0] : (tensor<8x8xf32>, tensor<8x2xf32>) -> tensor<8x2xf32>
      sdy.return %1 : tensor<8x2xf32>
    } : (tensor<32x8xf32>, tensor<8x2xf32>) -> tensor<32x2xf32>"""


@pytest.mark.parametrize(
    ("given", "body"),
    [
        ("", MANUAL),
        ('{sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}', PRODUCT),
        ('{mhlo.sharding = "{devices=[4,1]<=[4]}"}', PRODUCT),
    ],
)
def test_costs_are_for_all_devices_or_for_one(given, body):
    text = SHARDED.replace("GIVEN", given).replace("BODY", body)
    whole, one = costs(text), costs(text, per_device=True)
    assert (whole.flops(), whole.argument_bytes(), whole.result_bytes()) == (1024, 1024 + 64, 256)
    assert (one.flops(), one.argument_bytes(), one.result_bytes()) == (256, 256 + 64, 64)
    assert whole.deployed_bytes() == 4 * one.deployed_bytes() == 4 * (256 + 64 + 64)


def test_what_no_sharding_reaches_is_counted_whole_with_a_note():
    one = costs(SHARDED.replace("GIVEN", "").replace("BODY", PRODUCT), per_device=True)
    assert one.flops() == 1024 and "upper bound" in one.notes[0]


ROWS, COLUMNS, WHOLE = (f"<@mesh, [{cuts}]>" for cuts in ('{"x"}, {}', '{}, {"x"}', "{}, {}"))
M, MATRIX = "tensor<8x8xf32>", 256
SQUARE = f"%0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({M}, {M}) -> {M}"


@pytest.mark.parametrize(
    ("a", "b", "result", "body", "matrices", "flops"),
    [
        # What is gathered is there whole.
        (ROWS, ROWS, WHOLE, f"%0 = stablehlo.add %a, %b : {M}", 1.75, 0),
        (ROWS, ROWS, None, f"%0 = sdy.sharding_constraint %a {WHOLE} : {M}", 1.5, 0),
        (ROWS, ROWS, None, f"%0 = stablehlo.cholesky %a : {M}", 2.5, 0),
        (ROWS, ROWS, None, SQUARE, 1.75, 256),
        # Each device has a partial sum of the whole size.
        (COLUMNS, ROWS, None, SQUARE, 2.5, 256),
        # Nothing is guessed from a neighbour or a user, nor which of two operands wins.
        (COLUMNS, None, None, SQUARE, 3.25, 1024),
        (ROWS, None, None, f"%0 = stablehlo.add %a, %b : {M}", 1.5, 0),
        (ROWS, COLUMNS, None, SQUARE, 3.5, 1024),
    ],
)
def test_what_one_device_needs_is_an_upper_bound(a, b, result, body, matrices, flops):
    a, b, result = (f"{{sdy.sharding = #sdy.sharding{given}}}" if given else "" for given in (a, b, result))
    function = f"func.func @main(%a: {M} {a}, %b: {M} {b}) -> ({M} {result}) {{ {body}\n return %0 : {M} }}"
    one = costs(f'sdy.mesh @mesh = <["x"=4]>\n{function}', per_device=True)
    assert (one.peak_bytes(), one.flops()) == (matrices * MATRIX, flops)
    assert one.deployed_bytes() >= one.peak_bytes()


def test_a_donated_weight_is_updated_before_the_next_gradient_is_computed():
    def step(x, *weights):
        gradients = jax.grad(lambda weights: reduce(lambda x, w: jnp.tanh(x @ w), weights, x).sum())(weights)
        return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)]

    found = jax_costs(step, "1, 64", *["64, 64"] * 6, donate_argnums=range(1, 7))
    assert 7 <= found.deployed_bytes() / (64 * 64 * 4) <= 7.5


def test_fit_keeps_the_figure_as_written_under_its_name(model_file, run):
    told = run("infer", model_file, "--set", "b=1,s=1", "--fit", "1GiB", "--json")
    cost = json.loads(told.out)["functions"]["main"]["cost"]
    for name in ("peak_bytes", "deployed_bytes"):
        assert cost["fit"][name] == evaluate(cost[name], {"p": cost["fit"]["largest"]})
    fused = costs("""func.func @main(%n: index) {
      %0 = tensor.empty(%n) : tensor<?xf32>
      return
    }""")
    assert (str(fused.deployed_bytes), fused.free_symbols) == ("0", ["n0"])


def generic(maps, inputs, body, outputs=1):
    listed = ", ".join(f"affine_map<(i, j) -> ({indices})>" for indices in maps + ["i"] * outputs)
    ins, outs = (", ".join([text] * n) for text, n in (("%a", inputs), ("%o", outputs)))
    A, O = (", ".join([text] * n) for text, n in (("tensor<10x7xf32>", inputs), ("tensor<10xf32>", outputs)))  # noqa: E741
    names = ", ".join(f"%x{i}: f32" for i in range(inputs + outputs))
    return f"""func.func @main(%a: tensor<10x7xf32>, %o: tensor<10xf32>) {{
      %r:{outputs} = linalg.generic {{indexing_maps = [{listed}], iterator_types = ["parallel", "reduction"]}}
        ins({ins} : {A}) outs({outs} : {O}) {{ ^bb0({names}): {body} }} -> ({O})
      return
    }}"""


SQUARES = "%m = arith.mulf %x0, %x0 : f32\n %s = arith.addf %m, %x1 : f32\n"


@pytest.mark.parametrize(
    ("text", "flops"),
    [
        (generic(["i, j"], 1, SQUARES + "linalg.yield %s : f32"), 140),
        (generic(["i, j"], 1, SQUARES + "%t = math.fma %x0, %x0, %x2 : f32\n linalg.yield %s, %t : f32, f32", 2), 280),
        (generic(["i, j"], 1, SQUARES + "%t = arith.maximumf %s, %x1 : f32\n linalg.yield %t : f32"), 0),
        (
            """func.func @main(%q: tensor<2x3x5xf32>, %k: tensor<2x7x5xf32>, %v: tensor<2x7x4xf32>, %o: tensor<2x3x4xf32>) {
              %r = tm_tensor.attention ins(%q, %k, %v : tensor<2x3x5xf32>, tensor<2x7x5xf32>, tensor<2x7x4xf32>) outs(%o : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
              return
            }""",
            2 * 2 * 3 * 7 * (5 + 4),
        ),
    ],
)
def test_flops_of_sums_of_products(text, flops):
    assert costs(text).flops() == flops


def test_an_einsum_counts_the_size_that_is_broadcast_to():
    flops = costs("""func.func @main(%a: tensor<2x?xf32>, %b: tensor<?x3xf32>) {
      %r = "stablehlo.einsum"(%a, %b) {einsum_config = "ab,bc->ac"} : (tensor<2x?xf32>, tensor<?x3xf32>) -> tensor<2x3xf32>
      return
    }""").flops
    assert [flops(s0=m, s1=n) for m, n in ((1, 5), (5, 1), (5, 5), (1, 0))] == [60, 60, 60, 0]


def test_a_loop_that_may_stop_early_counts_its_bound():
    def settle(x, like):
        return jax.lax.while_loop(
            lambda s: (s[0] < like.shape[0]) & (s[1].sum() > 0), lambda s: (s[0] + 1, s[1] @ s[1]), (0, x)
        )

    found = jax_costs(settle, "4, 4", "n")
    assert found.flops(n=10) == 10 * 128 and "upper bound" in found.notes[0]


@pytest.mark.parametrize("function", [jnp.fft.fft, jnp.linalg.cholesky])
def test_work_that_is_not_counted_gets_a_note(function):
    exported = export.export(jax.jit(function))(np.eye(4, dtype=np.float32))
    assert any("are not counted" in note for note in costs(exported).notes)


@pytest.mark.parametrize(("product", "noted"), [("%x, %x : i32", True), ("%i, %i : index", False)])
def test_a_loop_of_integer_products_gets_a_note(product, noted):
    found = costs(f"""func.func @main(%a: memref<8xi32>) {{
      affine.for %i = 0 to 8 {{
        %x = affine.load %a[%i] : memref<8xi32>
        %y = arith.muli {product}
      }}
      return
    }}""")
    assert any("are not counted" in note for note in found.notes) == noted


def test_each_vector_starts_at_a_byte():
    assert costs("func.func @main(%a: tensor<1000xvector<3xi4>>) { return }").argument_bytes() == 2000
