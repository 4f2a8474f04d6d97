"""tm_tensor, the Winograd transforms, linalg ops that only xDSL has, and ops on buffers, against their hosts."""

import itertools

import pytest
from support import infer, refine, results_at
from tensor_cases import type_of, verifies
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg.abstract_ops import ElementwiseOperation
from xdsl_pass.running import parsed

import dimwise

KEEP = "{ ^bb0(%x: f32, %y: f32): tm_tensor.yield %x : f32 }"
ORDER = "{ ^bb0(%x: f32, %y: f32): %more = arith.cmpf ogt, %x, %y : f32\n tm_tensor.yield %more : i1 }"


def program(op, shapes, inputs=1, integers=()):
    """`op` has `{}` where its operands go. The first `inputs` of them are read, and the others are destinations."""
    types = [type_of(shape, "i32" if i in integers else "f32") for i, shape in enumerate(shapes)]
    names = [f"%a{i}" for i in range(len(shapes))]
    ins, outs = (
        f"{', '.join(names[part])} : {', '.join(types[part])}" for part in (slice(inputs), slice(inputs, None))
    )
    results = [f"%r{i}" for i in range(len(shapes) - inputs)]
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> {types[inputs]} {{
      {", ".join(results)} = {op.replace("{}", f"ins({ins}) outs({outs})")} -> {", ".join(types[inputs:])}
      return %r0 : {types[inputs]}
    }}"""


def erased(shapes):
    return [[None] * len(shape) for shape in shapes]


@pytest.mark.parametrize(
    ("op", "shapes", "inputs", "integers"),
    [
        ("tm_tensor.attention {}", [[2, 3, 4], [2, 5, 4], [2, 5, 6], [2, 3, 6]], 3, ()),
        ("tm_tensor.attention {}", [[2, 3, 4], [2, 5, 4], [2, 5, 6], [2, 3, 5], [2, 3, 6]], 4, ()),
        (f"tm_tensor.topk dimension(1) {{}} {ORDER}", [[2, 5], [2, 5], [2, 3], [2, 3]], 2, (1, 3)),
        (f"tm_tensor.topk dimension(0) {{}} {ORDER}", [[5, 2], [3, 2], [3, 2]], 1, (2,)),
        (f"tm_tensor.scan dimension(1) inclusive(true) {{}} {KEEP}", [[2, 5], [2, 5], [2]], 1, ()),
    ],
    ids=["attention", "masked attention", "topk with indices", "topk", "scan"],
)
def test_tm_tensor_takes_the_shapes_that_its_verifier_does(op, shapes, inputs, integers):
    function = infer(program(op, erased(shapes), inputs, integers))
    assert results_at(function, *shapes) == [tuple(shapes[inputs])]
    for i, shape in enumerate(shapes):
        for axis in range(len(shape)):
            changed = [list(other) for other in shapes]
            changed[i][axis] += 1
            accepted = results_at(function, *changed) is not None
            assert accepted == verifies(program(op, changed, inputs, integers)), changed


def test_a_sort_in_place_is_an_effect():
    text = f"""func.func @main(%c: i1, %buffer: memref<?xf32>) {{
      %unused = func.call @sort(%c, %buffer) : (i1, memref<?xf32>) -> i1
      return
    }}
    func.func private @sort(%c: i1, %buffer: memref<?xf32>) -> i1 {{
      %unused = scf.if %c -> i1 {{
        tm_tensor.sort dimension(0) outs(%buffer : memref<?xf32>) {ORDER}
        scf.yield %c : i1
      }} else {{
        scf.yield %c : i1
      }}
      return %c : i1
    }}"""
    static = refine(text, {1: (4,)})
    assert "call @sort" in static
    assert "tm_tensor.sort" in static


@pytest.mark.parametrize(("m", "r"), [(2, 3), (4, 3), (2, 5)])
def test_winograd_takes_the_shapes_that_its_verifier_does(m, r):
    tile, grid = m + r - 1, itertools.product
    tiles = list(grid((1, 2, tile), (1, tile)))
    cases = {
        "filter": [([2, h, w, 3], [*t, 3, 2]) for h, w in ((1, r), (r, 1), (r, r)) for t in tiles],
        "input": [
            ([2, h, tile, 3], [*t, n, 1, 2, 3]) for h in (0, 1, tile + 1, tile + m) for t in tiles for n in (0, 1, 2)
        ],
        "output": [([*t, n, 1, 2, 3], [2, h, m, 3]) for t in tiles for n in (0, 2) for h in (0, 2, 2 * m)],
    }
    for name, pairs in cases.items():
        op, functions = f"linalg.winograd_{name}_transform fmr(F_{m}_{r}) {{}}", {}
        verdicts = [verifies(program(op, pair)) for pair in pairs]
        assert set(verdicts) == {True, False}
        for pair, verdict in zip(pairs, verdicts, strict=True):
            open_ = erased(pair)
            if name == "filter":  # Its height and width must be static.
                open_[0][1:3] = pair[0][1:3]
            if (text := program(op, open_)) not in functions:
                functions[text] = infer(text)
            assert results_at(functions[text], *pair) == ([tuple(pair[1])] if verdict else None), (name, pair)


@pytest.mark.parametrize(
    "name", [op.name for op in Linalg.operations if issubclass(op, ElementwiseOperation) and op.name != "linalg.select"]
)
def test_the_elementwise_ops_of_xdsl(name):
    count = 1 if name in ("linalg.copy", "linalg.exp", "linalg.log", "linalg.sqrt") else 2
    _, module = parsed(program(f"{name} {{}}", [[None, None]] * (count + 1), count))
    analysis = dimwise.load(module).infer(args={0: "b, _", count: "_, s"})
    assert analysis.to_dict()["functions"]["main"]["arguments"] == [["b", "s"]] * (count + 1)
    assert "?" not in str(analysis.refine(sizes={"b": 2, "s": 0}))


def test_a_reshape_to_an_unknown_rank_keeps_its_dynamic_shape_operand():
    text = """func.func @main(%x: memref<?xf32>, %shape: memref<?xindex>) -> memref<*xf32> {
      %r = memref.reshape %x(%shape) : (memref<?xf32>, memref<?xindex>) -> memref<*xf32>
      return %r : memref<*xf32>
    }"""
    assert "(memref<6xf32>, memref<?xindex>) -> memref<*xf32>" in refine(text, {0: (6,), 1: (2,)})


@pytest.mark.parametrize("dialect", ["memref", "affine"])
def test_a_buffer_in_a_buffer_keeps_the_type_that_the_outer_one_states(dialect):
    inner, outer = "memref<?xf32>", "memref<?xmemref<?xf32>>"
    text = f"""func.func @main(%all: {outer}, %one: {inner}) -> {inner} {{
      %c0 = arith.constant 0 : index
      %old = {dialect}.load %all[%c0] : {outer}
      memref.copy %old, %one : {inner} to {inner}
      {dialect}.store %one, %all[%c0] : {outer}
      return %old : {inner}
    }}"""
    assert "-> memref<4xf32> {" in refine(text, {0: (2,), 1: (4,)})


def test_a_deallocation_relates_no_shapes_and_stays():
    text = """func.func @main(%x: memref<?xf32>, %y: memref<?xf32>, %c: i1) {
      %owned = bufferization.dealloc (%x : memref<?xf32>) if (%c) retain (%y : memref<?xf32>)
      return
    }"""
    assert results_at(infer(text), (2,), (3,), ()) == []
    assert "bufferization.dealloc (%arg0 : memref<2xf32>)" in refine(text, {0: (2,), 1: (3,)})
