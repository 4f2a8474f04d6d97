"""Single ops of StableHLO, mhlo and Shardy: each has a rule, and gives and refuses the right shapes."""

import re

import numpy as np
import pytest
from executors import run_xla
from hlo_programs import call, program
from host_ops import known_ops
from support import infer, refine, results_at

from dimwise import ShapeError
from dimwise.rules.registry import builtin

SUM = "({^bb0(%p: tensor<f32>, %q: tensor<f32>): stablehlo.return %p : tensor<f32>})"
GROUPS = "replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>"
CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"
PER_AXIS = "!quant.uniform<i8:f32:1, {0.5, 0.25, 2.0}>"
# jaxlib 0.12 brought the first four, and dropped the last.
IN_SOME_HOSTS = {"mhlo.collective_reduce", "mhlo.exp2", "mhlo.fma", "mhlo.log2", "mhlo.domain"}


@pytest.mark.parametrize("dialect", ["stablehlo", "chlo", "mhlo", "sdy"])
def test_every_op_of_the_hosts_has_a_rule_and_no_other(dialect):
    names = known_ops(dialect)
    assert [name for name in names if builtin.find(name) is None] == []
    assert {name for name in builtin.rules if name.startswith(dialect + ".")} - set(names) <= IN_SOME_HOSTS


F1, F2, F3 = "?xf32", "?x?xf32", "?x?x?xf32"
ALIAS = "output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>]"

# The program, inputs that it takes, its results for those, and inputs that it refuses.
CASES = {
    "all_gather": (program("all_gather", F2, F2, f"all_gather_dim = 1, {GROUPS}"), [(2, 4)], [(2, 12)], None),
    "reduce_scatter": (program("reduce_scatter", F2, F2, f"scatter_dimension = 0, {GROUPS}", SUM), [(6, 4)], [(2, 4)], [(4, 4)]),
    "all_to_all": (program("all_to_all", F2, F2, f"split_dimension = 0, concat_dimension = 1, split_count = 3, {GROUPS}"), [(6, 4)], [(2, 12)], [(4, 4)]),
    "narrower bits": (program("bitcast_convert", "?xcomplex<f64>", "?x?xcomplex<f32>"), [(3,)], [(3, 2)], None),
    "wider bits": (program("bitcast_convert", "?x?xi8", F1), [(3, 4)], [(3,)], [(3, 2)]),
    "per-axis scales": (program("uniform_quantize", F2, f"?x3x{PER_AXIS}"), [(5, 3)], [(5, 3)], [(5, 4)]),
    "dequantize": (program("uniform_dequantize", "?x!quant.uniform<i8<-127:127>:bf16, 0.5:3>", "?xbf16"), [(5,)], [(5,)], None),
    "bound": (program("abs", "?xf32, #stablehlo.bounds<4>", F1), [(3,)], [(3,)], [(5,)]),
    "einsum": (program("einsum", f"{F3}; {F2}", F3, 'einsum_config = "...ij,jk->...ki"'), [(2, 3, 4), (4, 5)], [(2, 5, 3)], [(2, 3, 4), (5, 5)]),
    "fma": (program("fma", f"{F1}; {F1}; {F1}", F1), [(2,), (2,), (2,)], [(2,)], [(2,), (2,), (1,)]),
    "barrier": (program("optimization_barrier", f"{F1}; {F2}", f"{F1}; {F2}"), [(2,), (0, 1)], [(2,), (0, 1)], None),
    "alias": (call("mine", f"{F1}; {F2}", F2, ALIAS), [(2,), (3, 4)], [(3, 4)], None),
    "sharding": (call("Sharding", F2, F2), [(3, 4)], [(3, 4)], None),
    "inspected": (call("InspectSharding", F2, F2), [(3, 4)], [(3, 4)], None),
    "mhlo.erf": (call("mhlo.erf", F2, F2), [(3, 4)], [(3, 4)], None),
    "mhlo.topk call": (call("mhlo.topk", F2, f"{F2}; ?x?xi32", "mhlo.attributes = {k = 2}"), [(3, 4)], [(3, 2), (3, 2)], [(3, 1)]),
    "check": (call("check.eq", f"{F1}; {F1}", "i1"), [(3,), (3,)], [()], [(3,), (4,)]),
    "mhlo.topk": (program("mhlo.topk", F2, f"{F2}; ?x?xi32", "k = 2"), [(3, 4)], [(3, 2), (3, 2)], [(3, 1)]),
    "mhlo.copy": (program("mhlo.copy", F2, F2), [(3, 4)], [(3, 4)], None),
    "mhlo.fusion": (
        program("mhlo.fusion", F1, F1, regions="({^bb0(%p: tensor<?xf32>): %j = \"mhlo.concatenate\"(%p, %p) {dimension = 0} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>\n mhlo.return %j : tensor<?xf32>})"),
        [(3,)], [(6,)], None,
    ),
    "mhlo.ragged_dot": (
        program("mhlo.ragged_dot", f"{F2}; {F3}; ?xi64", F2, "ragged_dot_dimension_numbers = #mhlo.ragged_dot<dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>, lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>"),
        [(9, 5), (3, 5, 7), (3,)], [(9, 7)], [(9, 5), (3, 5, 7), (2,)],
    ),
    "sdy.named_computation": (
        program("sdy.named_computation", F1, F1, 'name = "f"', "({^bb0(%p: tensor<?xf32>): sdy.return %p : tensor<?xf32>})"),
        [(3,)], [(3,)], None,
    ),
    "slices as initial values": (
        program("reduce", f"{F2}; {F1}", F1, "dimensions = array<i64: 0>", SUM.replace("<f32>", "<4xf32>")),
        [(7, 4), (4,)], [(4,)], [(7, 5), (5,)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    text, inputs, results, illegal = CASES[name]
    function = infer(text)
    assert not function["unknown_ops"]
    assert results_at(function, *inputs) == results
    static = refine(text, dict(enumerate(inputs)))
    assert "?" not in static and results_at(infer(static), *inputs) == results
    if illegal:
        assert results_at(function, *illegal) is None
        with pytest.raises(ShapeError):
            refine(text, dict(enumerate(illegal)))


def test_a_group_that_spans_partitions_has_an_unknown_size():
    text = program("all_gather", F2, F2, f"all_gather_dim = 1, {GROUPS}, {CHANNEL}")
    assert results_at(infer(text), (2, 4)) == [(2, None)]
    assert results_at(infer(text.replace(CHANNEL, f"{CHANNEL}, use_global_device_ids")), (2, 4)) == [(2, 12)]


def test_an_unknown_target_is_listed_and_keeps_its_types():
    text = call("mine", F1, F1)
    assert infer(text)["unknown_ops"] == ["@mine"]
    assert re.search(r"@mine\(.*\(tensor<\?xf32>\) -> tensor<\?xf32>", refine(text, {0: (3,)}))
    assert infer(call("mine", F1, "2xf32"))["unknown_ops"] == []


def test_tuples_tokens_and_futures():
    text = f"""func.func @main(%x: tensor<?xf32>, %y: tensor<2xf32>) -> (tensor<?xf32>, tensor<?xf32>) {{
      %start = stablehlo.after_all : !stablehlo.token
      %sent = "stablehlo.outfeed"(%x, %start) : (tensor<?xf32>, !stablehlo.token) -> !stablehlo.token
      %t = stablehlo.tuple %sent, %x : tuple<!stablehlo.token, tensor<?xf32>>
      %e = stablehlo.get_tuple_element %t[1] : (tuple<!stablehlo.token, tensor<?xf32>>) -> tensor<?xf32>
      %f = "stablehlo.async_start"(%y) ({{ ^bb0(%p: tensor<2xf32>):
        %g = "stablehlo.all_gather"(%p) {{all_gather_dim = 0, {GROUPS}}} : (tensor<2xf32>) -> tensor<6xf32>
        stablehlo.return %g : tensor<6xf32>
      }}) : (tensor<2xf32>) -> !stablehlo.future<tensor<6xf32>>
      %d = "stablehlo.async_done"(%f) : (!stablehlo.future<tensor<6xf32>>) -> tensor<6xf32>
      %j = stablehlo.concatenate %d, %e, dim = 0 : (tensor<6xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %e, %j : tensor<?xf32>, tensor<?xf32>
    }}"""
    assert results_at(infer(text), (3,), (2,)) == [(3,), (9,)]
    static = refine(text, {0: (3,)})
    assert "?" not in static and "outfeed" in static


def test_a_size_can_grow_back_up_to_its_bound():
    bounded = "tensor<?xf32, #stablehlo.bounds<8>>"
    text = f"""func.func @main(%x: tensor<8xf32>, %n: tensor<i32>) -> ({bounded}, {bounded}) {{
      %three = stablehlo.constant dense<3> : tensor<i32>
      %a = stablehlo.set_dimension_size %x, %three, dim = 0 : (tensor<8xf32>, tensor<i32>) -> {bounded}
      %b = stablehlo.set_dimension_size %a, %n, dim = 0 : ({bounded}, tensor<i32>) -> {bounded}
      return %a, %b : {bounded}, {bounded}
    }}"""
    function = infer(text)
    assert results_at(function, (8,), 5) == [(3,), (5,)]
    assert results_at(function, (8,), 9) is None
    assert f"-> (tensor<3xf32>, {bounded})" in refine(text)


def test_bounds_are_written_back():
    text = program("concatenate", "?xf32, #stablehlo.bounds<4>; 3xf32", F1, "dimension = 0")
    assert "-> tensor<?xf32, #stablehlo.bounds<7>>" in refine(text)


def test_a_composite_is_refined_with_its_decomposition():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %a = stablehlo.composite "my.twice" %x {decomposition = @twice} : (tensor<?xf32>) -> tensor<?xf32>
      %b = stablehlo.composite "my.twice" %a {decomposition = @twice} : (tensor<?xf32>) -> tensor<?xf32>
      return %b : tensor<?xf32>
    }
    func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
      %j = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %j : tensor<?xf32>
    }"""
    x = np.arange(3, dtype=np.float32)
    np.testing.assert_array_equal(run_xla(refine(text, {0: (3,)}), x)[0], np.tile(x, 4))


@pytest.mark.parametrize("dialect", ["stablehlo", "mhlo"])
def test_a_strided_slice_from_a_run_time_start_becomes_static(dialect):
    text = """func.func @main(%x: tensor<?xf32>, %start: tensor<1xi32>) -> tensor<3xf32> {
      %five = stablehlo.constant dense<5> : tensor<1xi32>
      %two = stablehlo.constant dense<2> : tensor<1xi32>
      %limit = stablehlo.add %start, %five : tensor<1xi32>
      %r = stablehlo.real_dynamic_slice %x, %start, %limit, %two : (tensor<?xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }""".replace("stablehlo", dialect)
    static, x = refine(text, {0: (9,)}), np.arange(9, dtype=np.float32)
    assert "real_dynamic_slice" not in static
    np.testing.assert_array_equal(run_xla(static, x, np.array([3], np.int32))[0], x[3:8:2])


def test_a_buffer_has_the_shape_of_the_tensor_that_is_pinned():
    text = """func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %b = stablehlo.custom_call @Pin(%x) : (tensor<?x2xf32>) -> memref<?x2xf32>
      %r = stablehlo.custom_call @Unpin(%b) : (memref<?x2xf32>) -> tensor<?x2xf32>
      return %r : tensor<?x2xf32>
    }"""
    assert results_at(infer(text), (3, 2)) == [(3, 2)]
    assert "?" not in refine(text, {0: (3, 2)})


FUTURE = "!stablehlo.future<tensor<?xi32>>"


@pytest.mark.parametrize(
    ("between", "size"),
    [
        (f"%g = func.call @pass(%f) : ({FUTURE}) -> {FUTURE}", 6),
        (f'%g = "my.op"(%f) : ({FUTURE}) -> {FUTURE}', None),
    ],
    ids=["call", "unknown op"],
)
def test_a_future_carries_its_shape(between, size):
    text = f"""func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {{
      %f = "stablehlo.async_start"(%x) ({{ ^bb0(%p: tensor<?xi32>):
        %all = "stablehlo.all_gather"(%p) {{all_gather_dim = 0, {GROUPS}}} : (tensor<?xi32>) -> tensor<?xi32>
        stablehlo.return %all : tensor<?xi32>
      }}) : (tensor<?xi32>) -> {FUTURE}
      {between}
      %r = "stablehlo.async_done"(%g) : ({FUTURE}) -> tensor<?xi32>
      return %r : tensor<?xi32>
    }}
    func.func private @pass(%f: {FUTURE}) -> {FUTURE} {{ return %f : {FUTURE} }}"""
    assert results_at(infer(text), (2,)) == [(size,)]
    static = refine(text, {0: (2,)})
    assert results_at(infer(static), (2,)) == [(size,)] and ("?" in static) == (size is None)


def test_no_constant_is_put_into_an_asynchronous_region():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<2xf32> {
      %one = stablehlo.constant dense<1> : tensor<i32>
      %f = "stablehlo.async_start"(%x, %one) ({ ^bb0(%p: tensor<?xf32>, %i: tensor<i32>):
        %s = stablehlo.dynamic_slice %p, %i, sizes = [2] : (tensor<?xf32>, tensor<i32>) -> tensor<2xf32>
        stablehlo.return %s : tensor<2xf32>
      }) : (tensor<?xf32>, tensor<i32>) -> !stablehlo.future<tensor<2xf32>>
      %r = "stablehlo.async_done"(%f) : (!stablehlo.future<tensor<2xf32>>) -> tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    assert "?" not in refine(text, {0: (5,)})


@pytest.mark.parametrize(("name", "shape"), [("all_gather", (2, 0)), ("reduce_scatter", (0, 2))])
def test_an_empty_collective_is_refined_to_a_program_that_verifies(name, shape):
    assert infer(refine(CASES[name][0], {0: shape}))["results"] == [[str(size) for size in shape]]
