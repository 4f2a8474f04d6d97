"""`dimwise.infer_op`"""

import random
import re
import subprocess
import sys

import numpy as np
import pytest
from host_ops import known_ops
from support import evaluate

from dimwise import Components, InputError, ShapeError, infer_op
from dimwise.hosts import bindings
from dimwise.ir.graph import make_op_key
from dimwise.ir.types import parse_type
from dimwise.rules.results import results_of

TOKEN = "!stablehlo.token"
QUANTIZED = "!quant.uniform<i8:f32, 0.5>"
CONV = {"dimension_numbers": "#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>", "window_strides": [2]}
DOT = {"dot_dimension_numbers": {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}}
GATHER = "dimension_numbers = #stablehlo.gather<offset_dims = [1, 2], start_index_map = [0], index_vector_dim = 1>"
SUM = """^bb0(%a: tensor<f64>, %b: tensor<f64>):
  %0 = "stablehlo.add"(%a, %b) : (tensor<f64>, tensor<f64>) -> tensor<f64>
  "stablehlo.return"(%0) : (tensor<f64>) -> ()"""


def f32(*shape):
    return Components(shape, "f32")


def vector(length):
    return f"tensor<{length}xi64>"


def told(name, *arguments, **options):
    results = infer_op(name if "." in name else f"stablehlo.{name}", *arguments, **options)
    return [(result.shape, result.element) for result in results]


# fmt: off
CASES = [
    # The element type carries information.
    ("convert", [f32("n", None)], {}, {}, [(("n", None), None)]),
    ("convert", ["tensor<*xf32>"], {}, {}, [(None, None)]),
    ("convert", [f32("n")], {}, {"results": ["tensor<?xi8>"]}, [(("n",), "i8")]),
    ("convert", [f32(2)], {}, {"results": ["tensor<3xi8>"]}, ShapeError),
    ("bitcast_convert", [f32("n")], {}, {}, [(None, None)]),
    ("bitcast_convert", [f32("n")], {}, {"results": ["tensor<*xi32>"]}, [(("n",), "i32")]),
    ("bitcast_convert", [f32("n", 2)], {}, {"results": [Components(element="f64")]}, [(("n",), "f64")]),
    ("bitcast_convert", [f32("n", 3)], {}, {"results": ["tensor<*xf64>"]}, ShapeError),
    ("convolution", [f32("b", "2*w + 3", 4), f32(3, 4, 8)], CONV, {}, [(("b", "w + 1", 8), None)]),
    ("convolution", [f32(1, 9, 4), f32(3, 4, 8)], CONV | {"padding": [[1, 3]]}, {}, [((1, 6, 8), None)]),
    ("convolution", [f32(1, 9, 4), f32(3, 5, 8)], CONV, {}, ShapeError),
    ("dot_general", [f32("m", "k"), (None, "n")], DOT, {}, [(("m", "n"), None)]),
    ("dot_general", [f32(2, 3), f32(4, 5)], DOT, {}, ShapeError),
    ("uniform_quantize", [f32("n", 2)], {}, {}, [(("n", 2), None)]),
    ("uniform_quantize", [f32(2)], {}, {"results": [f"tensor<*x{QUANTIZED}>"]}, [((2,), QUANTIZED)]),
    # The static shape does.
    ("broadcast_in_dim", [f32(3)], {"broadcast_dimensions": [1]}, {}, [(None, "f32")]),
    ("broadcast_in_dim", [f32(3)], {"broadcast_dimensions": [1]}, {"results": [(2, None)]}, [((2, 3), "f32")]),
    ("broadcast_in_dim", [f32(3)], {"broadcast_dimensions": [1]}, {"results": [(2, 4)]}, ShapeError),
    ("iota", [], {"iota_dimension": 1}, {}, [(None, None)]),
    ("iota", [], {"iota_dimension": 1}, {"results": ["tensor<2x3xi32>"]}, [((2, 3), "i32")]),
    ("iota", [], {"iota_dimension": 1}, {"results": [(2,)]}, ShapeError),
    ("reshape", [f32(2, 3)], {}, {}, [(None, "f32")]),
    ("reshape", [f32("n", 3)], {}, {"results": [("3*n",)]}, [(("3*n",), "f32")]),
    ("reshape", [f32(2, 3)], {}, {"results": ["tensor<6xi32>"]}, ShapeError),
    ("infeed", [TOKEN], {}, {"results": 2}, [(None, None), ((), TOKEN)]),
    ("infeed", [TOKEN], {}, {"results": ["tensor<2xf32>", None]}, [((2,), "f32"), ((), TOKEN)]),
    ("infeed", [TOKEN], {}, {}, InputError),
    ("recv", [TOKEN], {}, {"results": [(2, 2), None]}, [((2, 2), None), ((), TOKEN)]),
    ("recv", [TOKEN], {}, {"results": ["tensor<2xf32>"]}, ShapeError),
    ("rng_bit_generator", ["tensor<2xui64>"], {}, {}, [((2,), "ui64"), (None, None)]),
    ("rng_bit_generator", ["tensor<2xui64>"], {}, {"results": [None, "tensor<5xui8>"]}, [((2,), "ui64"), ((5,), "ui8")]),
    ("rng_bit_generator", ["tensor<2xui64>"], {}, {"results": [(3,), None]}, ShapeError),
    # The shape is an operand.
    ("dynamic_broadcast_in_dim", [f32(3), vector(3)], {"broadcast_dimensions": [2]}, {"contents": {1: ["b", None, None]}}, [(("b", None, 3), "f32")]),
    ("dynamic_broadcast_in_dim", [f32(3), vector(1)], {"broadcast_dimensions": [0]}, {"contents": {1: [4]}}, ShapeError),
    ("dynamic_conv", [f32("b", 9, 4), f32(3, 4, 8), "tensor<1x2xi64>"], CONV, {"contents": {2: np.array([[1, 3]])}}, [(("b", 6, 8), None)]),
    ("dynamic_conv", [f32("b", 9, 4), f32(3, 4, 8), "tensor<1x2xi64>"], CONV, {"contents": {2: [[1, None]]}}, [(("b", None, 8), None)]),
    ("dynamic_gather", [f32(9, 9), ("n", 1), vector(2)], GATHER, {"contents": {2: [None, "k"]}}, [(("n", None, "k"), "f32")]),
    ("dynamic_gather", [f32(9, 9), ("n", 1), vector(2)], GATHER, {"contents": {2: [1, 10]}}, ShapeError),
    ("dynamic_iota", [vector(2)], {"iota_dimension": 0}, {}, [((None, None), None)]),
    ("dynamic_iota", [vector("?")], {"iota_dimension": 0}, {}, [(None, None)]),
    ("dynamic_iota", [vector("?")], {"iota_dimension": 0}, {"contents": {0: [2, "n"]}}, [((2, "n"), None)]),
    ("dynamic_iota", [vector(1)], {"iota_dimension": 0}, {"contents": {0: [-1]}}, ShapeError),
    ("dynamic_pad", [f32("n", 3), f32(), *[vector(2)] * 3], {}, {"contents": {2: [1, 0], 3: ["p", None], 4: [0, 1]}}, [(("n + p + 1", None), "f32")]),
    ("dynamic_reshape", [f32("b", 6), vector(3)], {}, {"contents": {1: ["b", 2, 3]}}, [(("b", 2, 3), "f32")]),
    ("dynamic_reshape", [f32(4, 6), (2,)], {}, {"contents": {1: [None, 3]}}, [((8, 3), "f32")]),
    ("dynamic_reshape", [f32(4, 6), vector(2)], {}, {"contents": {1: [5, 5]}}, ShapeError),
    ("real_dynamic_slice", [f32("n", 9), *[vector(2)] * 3], {}, {"contents": {1: [1, None], 2: ["n", 9], 3: [1, 2]}}, [(("n - 1", None), "f32")]),
    ("rng", [f32(), f32(), vector(2)], {}, {"contents": {2: ["n", 0]}}, [(("n", 0), "f32")]),
    # The whole type does.
    ("custom_call", [f32("n")], {"call_target_name": "f"}, {"results": 1}, [(None, None)]),
    ("custom_call", [f32("n")], {"call_target_name": "f"}, {}, InputError),
    ("custom_call", [f32("n")], {"call_target_name": "f"}, {"rules": "@f: SameOperandsAndResultType"}, [(("n",), "f32")]),
    ("custom_call", [f32("n")], 'call_target_name = "f"', {"rules": "@f: [a] -> [a, a], []"}, [(("n", "n"), None), ((), None)]),
    ("custom_call", [f32(3)], {"call_target_name": "f"}, {"rules": "@f: [2*a] -> [a]"}, ShapeError),
    ("custom_call", [vector(2)], {"call_target_name": "f", "indices_of_shape_operands": [0]}, {"contents": {0: ["n", 2]}}, [(("n", 2), None)]),
    ("func.call", [f32(3)], {"callee": "@f"}, {"rules": "@f: [a] -> [2*a]"}, [((6,), None)]),
    # The op tells how many results it has.
    ("sort", [f32("n"), "tensor<?xi32>"], {}, {}, [(("n",), "f32"), (("n",), "i32")]),
    ("reduce", [f32("n", 2), f32("n", 2), f32(), f32()], {"dimensions": [1]}, {}, [(("n",), None)] * 2),
    ("reduce", [f32("n", 2), f32()], {"dimensions": [0]}, {"regions": [SUM]}, [((2,), "f64")]),
    ("chlo.top_k", [f32("b", 9)], {"k": 2}, {}, [(("b", 2), "f32"), (("b", 2), "i32")]),
    ("all_gather", [f32("n"), f32(3)], {"all_gather_dim": 0, "replica_groups": [[0, 1]]}, {}, [(("2*n",), "f32"), ((6,), "f32")]),
    ("linalg.matmul", [f32("m", "k"), f32("k", 4)], {}, {}, [(("m", 4), None)]),
    ("linalg.copy", ["memref<2xf32>", "memref<2xf32>"], {}, {}, []),
    ("linalg.pack", [f32("4*n", 9), "index"], {"static_inner_tiles": [4, None], "inner_dims_pos": [0, 1]}, {"contents": {1: 3}}, [(("n", 3, 4, 3), "f32")]),
    ("constant", [], {"value": np.ones((2, 0), np.float32)}, {}, [((2, 0), "f32")]),
    ("constant", [], {"value": np.ones((), np.uint8)}, {}, [((), "ui8")]),
    ("fft", ["tensor<3x8xf32>"], {"fft_type": "RFFT", "fft_length": "array<i64: 8>"}, {}, [((3, 5), "complex<f32>")]),
]
# fmt: on


@pytest.mark.parametrize(("name", "operands", "attributes", "options", "expected"), CASES, ids=[c[0] for c in CASES])
def test_op(name, operands, attributes, options, expected):
    if isinstance(expected, list):
        assert told(name, operands, attributes, **options) == expected
    else:
        with pytest.raises(expected, match=name):
            told(name, operands, attributes, **options)


def test_calls_chain_with_their_contents():
    (size,) = infer_op("tensor.dim", [f32("n", "m"), "index"], contents={1: 1})
    (double,) = infer_op("arith.addi", [size, size])
    assert double == Components((), "index", None, ("2*m",))
    assert infer_op("tensor.empty", [double], results=["tensor<3x?xf32>"])[0].shape == (3, "2*m")


def test_tuples():
    (pair,) = infer_op("stablehlo.tuple", [f32("n"), TOKEN])
    assert [(part.shape, part.element) for part in pair.parts] == [(("n",), "f32"), ((), TOKEN)]
    assert told("get_tuple_element", [pair], {"index": 0}) == [(("n",), "f32")]


def test_encodings_and_bounds():
    bounded = "tensor<?x2xf32, #stablehlo.bounds<8, ?>>"
    (joined,) = infer_op("stablehlo.concatenate", [bounded, "tensor<3x2xf32>"], {"dimension": 0})
    assert (joined.shape, joined.encoding) == ((None, 2), "#stablehlo.bounds<11, ?>")
    assert infer_op("stablehlo.add", [bounded, "tensor<3x2xf32>"])[0].encoding == ""
    with pytest.raises(ShapeError):
        infer_op("stablehlo.add", [bounded, "tensor<9x2xf32>"])
    assert infer_op("my.op", ['tensor<2xf32, "e">'], rules="my.op: SameOperandsAndResultType")[0].encoding == '"e"'
    assert infer_op("my.op", ['tensor<2xf32, "e">'], rules="my.op: SameOperandsAndResultShape")[0].encoding is None


def test_regions_give_the_results_of_a_loop():
    head = "^bb0(%a{0}: tensor<?xf32>, %b{0}: tensor<?xf32>):"
    test = f"""{head.format(0)}
      %go = "my.test"() : () -> tensor<i1>
      "stablehlo.return"(%go) : (tensor<i1>) -> ()"""
    body = f"""{head.format(1)}
      %longer = "stablehlo.concatenate"(%a1, %b1) <{{dimension = 0 : i64}}> : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      "stablehlo.return"(%a1, %longer) : (tensor<?xf32>, tensor<?xf32>) -> ()"""
    assert told("while", [f32("n"), f32("m")], regions=[test, body]) == [(("n",), "f32"), ((None,), "f32")]
    assert told("while", [f32("n", 2)]) == [((None, 2), "f32")]
    with pytest.raises(InputError, match="regions"):
        told("if", ["tensor<i1>"], results=1)


def test_formulas_and_requirements_agree_with_numpy():
    rng = random.Random(0)
    for _ in range(60):
        shapes = [[rng.choice(["a", "b", "2*a", "b + 1", 1, 2]) for _ in range(rng.randint(0, 2))] for _ in range(2)]
        name, reference = rng.choice([("chlo.broadcast_add", np.add), ("stablehlo.dot", np.matmul)])
        try:
            (result,) = infer_op(name, shapes)
        except ShapeError:
            result = Components(requires=("False",))
        for names in ({"a": a, "b": b} for a in range(4) for b in range(4)):
            try:
                expected = reference(*(np.zeros([evaluate(str(n), names) for n in shape]) for shape in shapes)).shape
            except ValueError:
                expected = None
            legal = all(evaluate(condition, names) for condition in result.requires)
            assert (tuple(evaluate(str(n), names) for n in result.shape) if legal else None) == expected, shapes


def test_the_number_of_results_is_one_that_mlir_allows():
    ir, context = bindings.iree()
    context.load_all_available_dialects()
    elsewhere, checked = ir.Module.parse("", context), 0
    for name in (name for dialect in ("stablehlo", "chlo", "tensor", "arith", "math") for name in known_ops(dialect)):
        found = results_of(make_op_key(name, [parse_type("tensor<2xf32>")] * 2), [])
        if not isinstance(found, int) or not context.is_registered_operation(name) or "async" in name:
            continue
        for regions in range(3):
            with context, ir.Location.unknown(), pytest.raises(ir.MLIRError) as caught:
                # The successor stops the verifier just after it has counted regions and results.
                results = [ir.F32Type.get()] * found
                ir.Operation.create(name, results, successors=[elsewhere.body], regions=regions).verify()
            assert not re.search(r"(zero|one|\d|more) results?", str(caught.value)), name
        checked += 1
    assert checked > 200


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "options", "message"),
    [
        ("stablehlo.concatenat", [], {}, {}, "did you mean stablehlo.concatenate"),
        (3, [], {}, {}, "an op's name"),
        ("stablehlo.abs", "tensor<f32>", {}, {}, "operands must be a list"),
        ("stablehlo.abs", [], {}, {}, "does not have the form"),
        ("stablehlo.abs", [3], {}, {}, "operand 0: expected a type"),
        ("stablehlo.abs", ["n, 4"], {}, {}, "is not a type"),
        ("stablehlo.abs", ["tensor<2xf32"], {}, {}, "is not a type"),
        ("stablehlo.abs", ["tensor<nx4xf32>"], {}, {}, "is not a type"),
        ("stablehlo.abs", [(-1,)], {}, {}, "cannot be -1"),
        ("stablehlo.abs", [(1.5,)], {}, {}, "must be an integer"),
        ("stablehlo.abs", [("n +",)], {}, {}, "cannot read the formula"),
        ("stablehlo.abs", [(2,)], 3, {}, "attributes are a mapping"),
        ("stablehlo.abs", [(2,)], "a = [", {}, "unmatched bracket"),
        ("stablehlo.abs", [(2,)], {"a": object()}, {}, "cannot be a object"),
        ("stablehlo.abs", [(2,)], {}, {"contents": {1: [1]}}, "contents maps"),
        ("stablehlo.abs", [(2,)], {}, {"contents": {0: [1]}}, "2 elements, but its contents have 1"),
        ("stablehlo.abs", [f32(1)], {}, {"contents": {0: [1]}}, "only integers"),
        ("stablehlo.abs", ["tensor<1xi8>"], {}, {"contents": {0: [300]}}, "does not fit"),
        ("stablehlo.abs", [(2,)], {}, {"results": -1}, "cannot be -1"),
        ("stablehlo.abs", [(2,)], {}, {"results": "tensor<2xf32>"}, "results must be a list"),
        ("stablehlo.abs", [(2,)], {}, {"results": 2}, "has 1 result"),
        ("stablehlo.abs", [(2,)], {}, {"regions": ["stablehlo.return"]}, "region 0: not MLIR's generic form"),
        ("stablehlo.abs", [(2,)], {}, {"regions": None}, "regions must be a list"),
        ("stablehlo.constant", [], {"value": "dense<1>"}, {}, "needs its type"),
        ("stablehlo.abs", [Components(parts=3)], {}, {}, "parts must be a list"),
        ("stablehlo.concatenate", [(2,)], {}, {}, "no attribute 'dimension'"),
        ("stablehlo.concatenate", [(2,)], {"dimension": "x"}, {}, "does not have the form"),
        ("stablehlo.convolution", [(1, 9, 4), (3, 4, 8)], CONV | {"rhs_dilations": [2]}, {}, "mean rhs_dilation"),
        (
            "stablehlo.dot_general",
            [(2,), (2,)],
            {"dot_dimension_numbers": {"lhs_batching_dims": [0]}},
            {},
            "mean lhs_b",
        ),
    ],
)
def test_a_malformed_call(name, operands, attributes, options, message):
    with pytest.raises(InputError, match=message):
        infer_op(name, operands, attributes, **options)


def test_no_host_is_loaded():
    code = "import sys, dimwise; dimwise.infer_op('stablehlo.abs', [(2,)]); print({'iree', 'jaxlib', 'xdsl', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
