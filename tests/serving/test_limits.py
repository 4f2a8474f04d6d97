"""The context limit, however the lookup of positions was lowered."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from support import evaluate

import dimwise
from examples import llm

LOOKUP = """
#id = affine_map<(i) -> (i)>
func.func @main(%ids: tensor<?xi64>, %past: tensor<?xf32>, %table: tensor<100xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %rows = arith.constant 100 : index
  %s = tensor.dim %ids, %c0 : tensor<?xi64>
  %p = tensor.dim %past, %c0 : tensor<?xf32>
  %empty = tensor.empty(%s) : tensor<?xi64>
  %positions = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%empty : tensor<?xi64>) {
  ^bb0(%old: i64):
    %i = linalg.index 0 : index
    %sum = arith.addi %i, %p : index
    %position = arith.index_cast %sum : index to i64
    linalg.yield %position : i64
  } -> tensor<?xi64>
  %out = tensor.empty(%s) : tensor<?xf32>
  %found = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]} ins(%positions : tensor<?xi64>) outs(%out : tensor<?xf32>) {
  ^bb0(%position: i64, %old: f32):
    %i = arith.index_cast %position : i64 to index
    CHECK
    %row = tensor.extract %table[%i] : tensor<100xf32>
    linalg.yield %row : f32
  } -> tensor<?xf32>
  return %found : tensor<?xf32>
}"""
UNCHECKED = LOOKUP.replace("CHECK", "")
CHECKED = LOOKUP.replace("CHECK", '%ok = arith.cmpi slt, %i, %rows : index\n cf.assert %ok, "past the table"')
# Small tensors have their elements followed one by one, so each way of tracing gets sizes on both sides of the limit.
SIZES = list(itertools.product([0, 1, 2, 17, 64, 65, 101], [0, 35, 36, 83, 84, 99, 100, 5000]))


def test_fixing_sizes_never_loses_a_check():
    program = dimwise.load(CHECKED)
    assert not program.infer().to_dict()["functions"]["main"]["limits"]
    for s, p in SIZES:
        if s and s + p > 100:
            with pytest.raises(dimwise.ShapeError):
                program.infer(args={0: [s], 1: [p]})
        else:
            assert not program.infer(args={0: [s], 1: [p]}).warnings


def test_an_unchecked_lookup_has_a_limit_and_is_not_refused():
    program = dimwise.load(UNCHECKED)
    analysis = program.infer(args={0: "s", 1: "p"})
    assert "limit    s + p <= 100; past that, tensor.extract at <text>:21 reads out of bounds" in str(analysis)
    (limit,) = analysis.to_dict()["functions"]["main"]["limits"]
    assert analysis.costs().largest("p", "1 GiB", s=1) == 99
    assert analysis.costs().largest("s", "1 GiB", p=5000) is None
    for s, p in SIZES:
        beyond = s > 0 and s + p > 100
        assert evaluate(limit["condition"], {"s": s, "p": p}) != beyond
        assert [d.code for d in program.infer(args={0: [s], 1: [p]}).diagnostics] == ["beyond-limit"] * beyond


def test_the_limit_of_a_clamping_gather_is_where_its_numbers_go_wrong(model, model_file, run):
    config, weights, _ = model
    longer = weights | {"positions": jnp.concatenate([weights["positions"], jnp.ones((1, config.width))])}
    for p, beyond in ((15, False), (16, True)):
        given = (
            np.zeros((1, 1), np.int32),
            jax.tree.map(lambda leaf: np.ones(leaf.shape), llm.cache_shapes(config, 1, p)),
        )
        assert np.allclose(llm.step(config, weights, *given)[0], llm.step(config, longer, *given)[0]) != beyond
        for command in (["check"], ["refine"], ["refine", "--bucket", "decode:"]):
            told = run(*command, model_file, "--set", f"b=1,s=1,p={p}")
            assert (
                told.status == 0
                and ("warning" in told.err and "17 positions, but the limit is 16" in told.err) == beyond
            )
    assert "at b=1, s=1 is 15," in run("infer", model_file, "--set", "b=1,s=1", "--fit", "1GiB").out


def test_a_cache_that_is_written_at_a_given_position():
    def write(cache, new, start):
        return jax.lax.dynamic_update_slice(cache, new, (start,))

    new = jax.ShapeDtypeStruct(export.symbolic_shape("s", constraints=["s <= 64"]), np.float32)
    program = dimwise.load(export.export(jax.jit(write))(np.ones(64, np.float32), new, np.int32(0)))
    assert [bool(program.infer(sizes={"s": 4, "n2": start}).warnings) for start in (60, 61)] == [False, True]
    assert program.infer().costs().largest("s", "1 GiB") == 64


def test_positions_that_are_data_or_stay_inside_give_no_limit():
    def look(table, ids):
        return table[ids], table[jnp.arange(ids.shape[0]) % 8], table[jnp.minimum(jnp.arange(ids.shape[0]), 7)]

    exported = export.export(jax.jit(look))(np.ones(8), jax.ShapeDtypeStruct(export.symbolic_shape("s"), np.int32))
    assert not dimwise.load(exported).infer().to_dict()["functions"]["main"]["limits"]


@pytest.mark.parametrize(
    "look",
    [
        lambda table, s, p: jax.lax.dynamic_slice_in_dim(table, p, s),
        lambda table, s, p: table[jnp.arange(p + s)[p:]],
        lambda table, s, p: table[jnp.arange(p, p + s)[::-1]],
        lambda table, s, p: table[jax.lax.optimization_barrier(jnp.arange(s) + p)],
        lambda table, s, p: table[jnp.arange(s)[:, None] - jnp.arange(p)[None] + p],
        lambda table, s, p: jax.lax.fori_loop(0, s, lambda i, total: total + table[i + p], 0.0),
    ],
    ids=["dynamic_slice", "tail", "reversed", "barrier", "relative", "loop"],
)
def test_other_ways_to_count_positions(look):
    def function(table, new, past):
        return look(table, new.shape[0], past.shape[0])

    s, p = export.symbolic_shape("s, p", constraints=["s <= 100"])
    specs = (jax.ShapeDtypeStruct((size,), np.float32) for size in (100, s, p))
    program = dimwise.load(export.export(jax.jit(function))(*specs))
    (limit,) = program.infer().to_dict()["functions"]["main"]["limits"]
    for s, p in [(1, 99), (1, 100), (70, 30), (70, 31)]:
        short, long = (function(jnp.arange(float(rows)), np.ones(s), np.ones(p)) for rows in (100, 200))
        is_right = np.array_equal(short, long)
        assert evaluate(limit["condition"], {"s": s, "p": p}) == is_right
        assert bool(program.infer(sizes={"s": s, "p": p}).warnings) != is_right
