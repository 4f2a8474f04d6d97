"""A large program is refined by shortcuts. The same sizes give the same text with them, whatever was asked before."""

import io
import re
from unittest.mock import patch

import jax
import jax.numpy as jnp
import pytest
from jax import export
from support import TRANSFORMER, UNET

import dimwise
from dimwise.api import shortcuts
from dimwise.hosts import mlir


def exported(function, shape):
    return export.export(jax.jit(function))(
        jax.ShapeDtypeStruct(export.symbolic_shape(shape), jnp.float32)
    ).mlir_module()


def without_locations(text):
    return re.sub(r"#loc\d*|(?<=loc\()unknown", "#loc", re.sub(r"(?m)^#loc.*\n", "", text))


def compare(source, size_sets):
    """Returns how many of the sets were stamped. MLIR verifies the whole of each text."""
    program, stamped = dimwise.load(source), []
    with patch.object(shortcuts, "MIN_OPS", 1 << 60):
        expected = [str(program.infer().refine(sizes=sizes)) for sizes in size_sets]

    def counting(*arguments, original=mlir.stamped):
        stamped.append(original(*arguments))
        return stamped[-1]

    with patch.object(shortcuts, "MIN_OPS", 0):
        alone = [str(program.infer().refine(sizes=sizes)) for sizes in size_sets]
        analysis = program.infer()
        with patch.object(mlir, "stamped", counting):
            assert [str(analysis.refine(sizes=sizes)) for sizes in size_sets] == alone
        binary = io.BytesIO()
        analysis.refine(sizes=size_sets[0]).write(binary, "bytecode")
    assert list(map(without_locations, alone)) == list(map(without_locations, expected))
    assert [str(dimwise.load(text)) for text in alone] == [str(dimwise.load(text)) for text in expected]
    assert str(dimwise.load(binary.getvalue())).count("\n  ") == expected[0].count("\n  ")
    return len(stamped)


@pytest.mark.parametrize(
    ("source", "size_sets"),
    [
        (TRANSFORMER, [{"b": b, "s": s} for b, s in [(2, 3), (1, 1), (64, 64), (4, 512), (1000, 16)]]),
        (UNET, [{"b": b, "h": h, "w": w} for b, h, w in [(2, 3, 5), (1, 1, 1), (8, 4, 4)]]),
    ],
)
def test_models(source, size_sets):
    assert compare(source, size_sets) == len(size_sets)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * jax.lax.population_count(jnp.int32(x.shape[0])),  # a constant that no formula accounts for
        lambda x: jax.lax.switch(x.shape[0] - 3, [jnp.sin, jnp.cos, jnp.tanh], x),
        lambda x: jnp.pad(x, (0, -x.shape[0] % 4)),
        lambda x: x[: jax.core.min_dim(x.shape[0], 5)],
        lambda x: x * x.shape[0],
    ],
)
def test_programs_that_decide_on_their_sizes_get_the_same_text(function):
    compare(exported(function, "n"), [{"n": n} for n in (100, 200, 3, 4, 7, 129)])


def test_further_sizes_may_be_illegal_or_partial():
    analysis = dimwise.load(TRANSFORMER).infer()
    analysis.refine(sizes={"b": 2, "s": 3})
    filled = analysis.refine(args={0: (5, 7)})
    assert filled.infer().to_dict()["functions"]["main"]["results"] == [["5", "7", "1000"]]
    with pytest.raises(dimwise.ShapeError, match="s <= 512"):
        analysis.refine(sizes={"b": 2, "s": 513})
    assert "tensor<5x?x1000xf32>" in str(analysis.refine(sizes={"b": 5}))


ON_DATA = """
func.func @main(%x: tensor<?xf32>, %d: tensor<i32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %seven = stablehlo.constant dense<7> : tensor<i32>
  CHECKED
  return %x : tensor<?xf32>
}"""
ASSERTION = (
    'stablehlo.custom_call @shape_assertion(%ok) {error_message = "x", has_side_effect = true} : (tensor<i1>) -> ()'
)


@pytest.mark.parametrize(
    "checked",
    [
        f"""%i = stablehlo.remainder %d, %seven : tensor<i32>
        %ok = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        {ASSERTION}""",
        f"""%last = stablehlo.while(%i = %zero) : tensor<i32> cond {{
          %more = stablehlo.compare LT, %i, %seven : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %ok = stablehlo.compare NE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          {ASSERTION}
          %next = stablehlo.add %i, %one : tensor<i32>
          stablehlo.return %next : tensor<i32>
        }}""",
    ],
)
def test_a_check_that_only_large_sizes_prove_stays_at_small_ones(checked):
    compare(ON_DATA.replace("CHECKED", checked), [{"s0": n} for n in (1000, 2000, 3)])


def test_a_mean_over_more_elements_than_a_float_counts_exactly():
    size_sets = [{"b": b, "s": s} for b, s in [(2, 3), (5, 7), (30_001, 30_003), (1, 1)]]
    compare(exported(lambda x: x.sum() / x.size, "b, s"), size_sets)


def test_layers_keep_their_own_locations():
    def model(x):
        for layer in range(4):
            with jax.named_scope(f"layer{layer}"):
                x = jax.nn.softmax(jnp.where(x > 0, x, 0.5) + x.sum(0))
        return x

    assert compare(exported(model, "b, s"), [{"b": b, "s": s} for b, s in [(70, 80), (1, 1), (80, 80), (2, 3)]]) == 4


T, ANY = "tensor<?x80xf32>", "tensor<*xf32>"
MAP = "affine_map<(i, j) -> (i, j)>"
LAYERS = {
    "regions that use values from outside": f"""
      %n# = tensor.dim %in, %c0 : {T}
      %ok# = arith.cmpi sgt, %n#, %c0 : index
      cf.assert %ok#, "100% of the rows, loc(#loc1) and %arg0"
      %w# = arith.constant #.5 : f32
      %e# = tensor.empty(%n#) : {T}
      %out = linalg.generic {{indexing_maps = [{MAP}], iterator_types = ["parallel", "parallel"]}} outs(%e# : {T}) {{
      ^bb0(%old: f32):
        %i = linalg.index 0 : index
        %own = arith.constant 2.0 : f32
        %v = tensor.extract %in[%i, %c0] : {T}
        %sum = arith.addf %v, %w# : f32
        %twice = arith.mulf %sum, %own : f32
        linalg.yield %twice : f32
      }} -> {T}""",
    "an operand that is used twice, and one that is not": f"""
      %a# = arith.addf %in, %in : {T}
      %b# = arith.addf %a#, %in : {T}
      %unused# = arith.addf %b#, %a# : {T}
      %out = arith.addf %b#, %b# : {T}""",
    "ops that become their operands": f"""
      %a# = tensor.cast %in : {T} to {ANY}
      %out = tensor.cast %a# : {ANY} to {T}""",
    "ops that keep their types, between casts": f"""
      "my.print"(%in) {{text = "%0"}} : ({T}) -> ()
      ml_program.global_store @kept = %in : {T}
      %out = arith.negf %in : {T}""",
    "a branch on sizes, and a loop": f"""
      %n# = tensor.dim %in, %c0 : {T}
      %big# = arith.cmpi sgt, %n#, %c4 : index
      %a# = scf.if %big# -> {T} {{
        %x = arith.negf %in : {T}
        scf.yield %x : {T}
      }} else {{
        scf.yield %in : {T}
      }}
      %pair#:2 = scf.for %i = %c0 to %n# step %c4 iter_args(%p = %a#, %q = %in) -> ({T}, {T}) {{
        %x = arith.addf %p, %a# : {T}
        scf.yield %q, %x : {T}, {T}
      }}
      %out = arith.mulf %pair##0, %pair##1 : {T}""",
    "calls": f"%out = func.call @layer(%in) : ({T}) -> {T}",
}


def stacked(layer, count=4):
    ops = [
        re.sub(r"(?<=\w)#(?!\d)|(?<= )#(?=\.5)", str(i), layer).replace("%in", f"%x{i}").replace("%out", f"%x{i + 1}")
        for i in range(count)
    ]
    return f"""
    ml_program.global private mutable @kept : {T}
    func.func private @layer(%x: {T}) -> {T} {{
      %y = math.exp %x : {T}
      return %y : {T}
    }}
    func.func @main(%x0: {T}) -> {T} {{
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      {chr(10).join(ops)}
      return %x{count} : {T}
    }}"""


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_that_repeat(layer):
    assert compare(stacked(LAYERS[layer]), [{"s0": n} for n in (9, 80, 3, 1, 100)]) == 5


def test_results_that_only_look_alike_are_not_taken_to_be_equal():
    """With `n` unknown, both are a tensor of `n` integers. At a small `n` their elements give different sizes."""
    ops = [
        f"""%k{k} = arith.constant {k} : index
        %all{k} = tensor.splat %k{k}[%n] : tensor<?xindex>
        %one{k} = tensor.extract %all{k}[%c0] : tensor<?xindex>
        %made{k} = tensor.empty(%one{k}) : tensor<?xf32>"""
        for k in (5, 7)
    ]
    source = f"""func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      {chr(10).join(ops)}
      return %made5, %made7 : tensor<?xf32>, tensor<?xf32>
    }}"""
    compare(source, [{"s0": n} for n in (100, 2, 200)])


def test_a_small_tensor_that_takes_data_may_still_be_known_at_some_sizes():
    def model(x):
        count, total = jnp.float32(x.shape[0]), x.sum()
        chosen = jax.lax.select(jax.lax.population_count(jnp.int32(x.shape[0])) == 1, count, total)
        return x * (chosen + 1) * (total + 1), jnp.zeros(x.shape[0]) + (chosen + 1).astype(jnp.int32)

    compare(exported(model, "n"), [{"n": n} for n in (100, 128, 3, 256)])
