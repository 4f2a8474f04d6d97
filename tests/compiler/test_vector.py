"""The vector dialect, on what MLIR's own vectoriser makes of a product."""

from functools import cache

import pytest
from support import infer, refine, results_at

import dimwise
from dimwise.hosts import bindings

M = "tensor<?x?xf32>"
OP = "!transform.any_op"


@cache
def vectorised(sizes, options=""):
    from iree.compiler.passmanager import PassManager

    ir, context = bindings.iree()
    module = ir.Module.parse(
        f"""module attributes {{transform.with_named_sequence}} {{
          func.func @main(%a: {M}, %b: {M}, %c: {M}) -> {M} {{
            %r = linalg.matmul ins(%a, %b : {M}, {M}) outs(%c : {M}) -> {M}
            return %r : {M}
          }}
          transform.named_sequence @__transform_main(%root: {OP} {{transform.readonly}}) {{
            %op = transform.structured.match ops{{["linalg.matmul"]}} in %root : ({OP}) -> {OP}
            %tile, %loops:3 = transform.structured.tile_using_for %op tile_sizes {sizes} : ({OP}) -> ({OP}, {OP}, {OP}, {OP})
            transform.structured.vectorize %tile vector_sizes {sizes} {options} : {OP}
            transform.yield
          }} }}""",
        context,
    )
    PassManager.parse("builtin.module(transform-interpreter, canonicalize, cse)", context).run(module.operation)
    return str(module.body.operations[0])


@pytest.mark.parametrize(("options", "op"), [("", "multi_reduction"), ("create_named_contraction", "contract")])
def test_a_vectorised_product_has_the_flops_of_the_plain_one(options, op):
    text = vectorised("[8, 16, 4]", options)
    analysis = dimwise.load(text).infer(args={0: "m, k", 1: "k, n", 2: "m, n"}, strict=True)
    assert f"vector.{op}" in text and "-> (m, n)" in str(analysis)
    for m, k, n in [(0, 3, 5), (1, 1, 1), (8, 4, 16), (21, 7, 35)]:
        assert analysis.costs().flops(m=m, k=k, n=n) == 2 * m * k * n
        assert f"-> tensor<{m}x{n}xf32> {{" in str(analysis.refine(sizes={"m": m, "k": k, "n": n}))


def test_scalable_vectors():
    text = vectorised("[8, [4], 1]")
    assert "vector<8x[4]" in text
    assert results_at(infer(text, strict=True), (5, 3), (3, 9), (5, 9)) == [(5, 9)]
    refined = refine(text, {0: (5, 3), 1: (3, 9), 2: (5, 9)})
    assert "-> tensor<5x9xf32> {" in refined and "vector<8x[4]" in refined


def reading(read, kind):
    return f"""func.func @main(%x: {kind}<?xf32>, %n: index) {{
      %c2 = arith.constant 2 : index
      %pad = arith.constant 0.0 : f32
      %mask = vector.create_mask %n : vector<4xi1>
      %v = {read.replace("T", f"{kind}<?xf32>, vector<4xf32>")}
      return
    }}"""


@pytest.mark.parametrize("kind", ["memref", "tensor"])
@pytest.mark.parametrize(
    ("read", "least"),
    [
        ("vector.transfer_read %x[%c2], %pad : T", lambda n: 0),
        ("vector.transfer_read %x[%c2], %pad {in_bounds = [true]} : T", lambda n: 6),
        ("vector.transfer_read %x[%c2], %pad, %mask {in_bounds = [true]} : T", lambda n: 2 + min(n, 4) if n > 0 else 0),
        (
            "vector.mask %mask { vector.transfer_read %x[%c2], %pad {in_bounds = [true]} : T } : vector<4xi1> -> vector<4xf32>",
            lambda n: 2 + min(n, 4) if n > 0 else 0,
        ),
    ],
)
def test_only_lanes_that_are_on_and_said_to_be_in_bounds_must_be(read, least, kind):
    function = infer(reading(read, kind), strict=True)
    for size in range(8):
        for n in range(-1, 7):
            assert (results_at(function, (size,), n) is not None) == (size >= least(n))


def test_all_scalable_vectors_have_one_vscale():
    function = infer(
        """func.func @main(%a: vector<[4]xf32>) -> (vector<[4]xf32>, vector<2x[8]xindex>, tensor<?xf32>) {
          %b = vector.fma %a, %a, %a : vector<[4]xf32>
          %n = vector.vscale
          %c = vector.broadcast %n : index to vector<2x[8]xindex>
          %t = tensor.empty(%n) : tensor<?xf32>
          return %b, %c, %t : vector<[4]xf32>, vector<2x[8]xindex>, tensor<?xf32>
        }""",
        strict=True,
    )
    assert function["arguments"] + function["results"] == [["4*d0"], ["4*d0"], ["2", "8*d0"], ["d0"]]


def test_a_mask_in_code_that_never_runs_holds_no_cast():
    text = """func.func @main(%x: tensor<?xf32>, %v: vector<4xf32>, %mask: vector<4xi1>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %r = scf.forall (%i) = (%c4) to (%n) step (%c4) shared_outs(%out = %x) -> tensor<?xf32> {
        %w = vector.mask %mask { vector.transfer_write %v, %x[%i] : vector<4xf32>, tensor<?xf32> } : vector<4xi1> -> tensor<?xf32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %w into %out[0] [%n] [1] : tensor<?xf32> into tensor<?xf32> }
      }
      return %r : tensor<?xf32>
    }"""
    for size in (3, 8):
        assert f"-> tensor<{size}xf32> {{" in refine(text, {0: (size,)})


def test_a_load_refuses_no_input_but_is_not_known_to_take_all():
    load, nothing = (
        dimwise.load(reading(op, "memref")).infer()
        for op in ("vector.load %x[%c2] : T", "vector.transfer_read %x[%c2], %pad : T")
    )
    assert load.to_dict()["functions"]["main"]["requires"] == [] and nothing.diff(load).verdict == "undecided"
