"""Every op of the scalar, shape and control dialects has a rule, and the shape dialect's rules are sound."""

import itertools

import numpy as np
import pytest
from host_ops import known_ops
from support import infer, refine, results_at

import dimwise
from dimwise.rules.registry import builtin

DIALECTS = ["affine", "arith", "builtin", "cf", "complex", "index", "math", "scf", "shape", "tm_tensor", "ub"]
DIALECTS += ["tosa", "util", "flow", "iree_encoding", "iree_linalg_ext", "iree_tensor_ext", "vector"]
M, V, E = "tensor<?x?xf32>", "tensor<?xf32>", "tensor<?xindex>"
S, N = "!shape.shape", "!shape.size"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_op_has_a_rule(dialect):
    names = known_ops(dialect)
    assert names
    assert [name for name in names if builtin.find(name) is None] == []


def on_shapes(body, result="tensor<*xf32>", last=None):
    """%a and %b are the arguments' extent tensors, and %sa and %sb their shapes. The result has the extents %e."""
    last = last or f"tensor.reshape %any(%e) : (tensor<*xf32>, {E}) -> {result}"
    return f"""func.func @main(%x: {M}, %y: {V}) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %any = "my.source"() : () -> tensor<*xf32>
      %a = shape.shape_of %x : {M} -> {E}
      %b = shape.shape_of %y : {V} -> {E}
      %sa = shape.shape_of %x : {M} -> {S}
      %sb = shape.shape_of %y : {V} -> {S}
      {body}
      %r = {last}
      return %r : {result}
    }}"""


def on_sizes(body):
    return on_shapes(body, V, f"tensor.empty(%n) : {V}")


def broadcast(*shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


GRID = [((p, q), (r,)) for p, q, r in itertools.product(range(4), repeat=3)]
EXTENTS = f"%e = shape.to_extent_tensor %s : {S} -> {E}"
INDEX = f"%n = shape.size_to_index %z : {N}"
TAIL = f'%head, %tail = "shape.split_at"(%sa, %c1) : ({S}, index) -> ({S}, {S})\n'
TWICE = f"%bb = shape.concat %sb, %sb : {S}, {S} -> {S}\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%e = shape.broadcast %a, %b : {E}, {E} -> {E}", broadcast),
        (f"%s = shape.broadcast %sa, %sb : {S}, {S} -> {S}\n{EXTENTS}", broadcast),
        (f"%s = shape.concat %sb, %sa : {S}, {S} -> {S}\n{EXTENTS}", lambda x, y: y + x),
        (f"%s = shape.from_extent_tensor %a : {E}\n{EXTENTS}", lambda x, y: x),
        (f"%s = shape.value_as_shape %b : {E} -> {S}\n{EXTENTS}", lambda x, y: y),
        (f"%s = shape.from_extents %c1, %c0 : index, index\n{EXTENTS}", lambda x, y: (1, 0)),
        (f"%s = shape.const_shape [2, 3] : {S}\n{EXTENTS}", lambda x, y: (2, 3)),
        (f"%e = shape.any %a, %a : {E}, {E} -> {E}", lambda x, y: x),
        (f"{TAIL}%s = shape.meet %tail, %sb : {S}, {S} -> {S}\n{EXTENTS}", lambda x, y: y if x[1:] == y else None),
        (f"{TWICE}%s = shape.max %sa, %bb : {S}, {S} -> {S}\n{EXTENTS}", lambda x, y: tuple(max(n, *y) for n in x)),
        (f"{TWICE}%s = shape.min %sa, %bb : {S}, {S} -> {S}\n{EXTENTS}", lambda x, y: tuple(min(n, *y) for n in x)),
        (
            f"""{TWICE}%w = shape.with_shape %x, %bb : {M}, {S}
            %v = shape.value_of %w : {M}
            %e = shape.shape_of %v : {M} -> {E}""",
            lambda x, y: x if x == y + y else None,
        ),
    ],
)
def test_shapes(body, expected):
    text = on_shapes(body)
    function = infer(text)
    for x, y in GRID:
        assert results_at(function, x, y) == (None if expected(x, y) is None else [expected(x, y)]), (x, y)
    assert f"-> tensor<{'x'.join(map(str, expected((2, 2), (2,))))}xf32> {{" in refine(text, {0: (2, 2), 1: (2,)})
    assert "func.func" in refine(text, {0: "2, _"})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%n = shape.num_elements %a : {E} -> index", lambda x, y: x[0] * x[1]),
        (f"%n = shape.rank %a : {E} -> index", lambda x, y: 2),
        (f"%n = shape.dim %x, %c1 : {M}, index -> index", lambda x, y: x[1]),
        (
            f"%i = shape.dim %y, %c0 : {V}, index -> index\n%n = shape.get_extent %a, %i : {E}, index -> index",
            lambda x, y: x[y[0]] if y[0] < 2 else None,
        ),
        (
            f"""%p = shape.num_elements %sa : {S} -> {N}
            %q = shape.num_elements %sb : {S} -> {N}
            %k = shape.const_size 3
            %t = shape.mul %p, %k : {N}, {N} -> {N}
            %u = shape.add %t, %c1 : {N}, index -> {N}
            %z = shape.div %u, %q : {N}, {N} -> {N}
            {INDEX}""",
            lambda x, y: (x[0] * x[1] * 3 + 1) // y[0] if y[0] else None,
        ),
        (
            f"""%one = shape.index_to_size %c1
            %z = shape.reduce(%sa, %one) : {S} -> {N} {{
            ^bb0(%i: index, %extent: {N}, %so_far: {N}):
              %next = shape.mul %so_far, %extent : {N}, {N} -> {N}
              shape.yield %next : {N}
            }}
            {INDEX}""",
            lambda x, y: x[0] * x[1],
        ),
        (
            f"%t = shape.is_broadcastable %a, %b : {E}, {E}\n%n = arith.select %t, %c1, %c0 : index",
            lambda x, y: int(broadcast(x, y) is not None),
        ),
        (
            f"{TAIL}%t = shape.shape_eq %tail, %b : {S}, {E}\n%n = arith.select %t, %c1, %c0 : index",
            lambda x, y: int(x[1:] == y),
        ),
        (f"%t = shape.shape_eq %a, %b : {E}, {E}\n%n = arith.select %t, %c1, %c0 : index", lambda x, y: 0),
    ],
)
def test_sizes(body, expected):
    text = on_sizes(body)
    function = infer(text)
    for x, y in GRID:
        assert results_at(function, x, y) == (None if expected(x, y) is None else [(expected(x, y),)]), (x, y)
    static = refine(text, {0: (2, 3), 1: (1,)})
    assert f"tensor.empty() : tensor<{expected((2, 3), (1,))}xf32>" in static
    assert "shape." not in static


def test_an_error_that_is_never_looked_into_refuses_nothing():
    function = infer(
        on_sizes(f"""%s = shape.broadcast %sa, %sb : {S}, {S} -> {S}
          %fine = shape.is_broadcastable %s, %sb : {S}, {S}
          %n = scf.if %fine -> index {{
            %z = shape.num_elements %s : {S} -> {N}
            %count = shape.size_to_index %z : {N}
            scf.yield %count : index
          }} else {{
            scf.yield %c1 : index
          }}""")
    )
    for x, y in GRID:
        assert results_at(function, x, y) == [(np.prod(broadcast(x, y) or 1),)]


def assuming(witness):
    return on_shapes(witness, M, f"shape.assuming %w -> {M} {{ shape.assuming_yield %x : {M} }}")


def test_a_witness_holds_where_it_is_assumed():
    text = assuming(f"""%fit = shape.cstr_broadcastable %a, %b : {E}, {E}
      %rows = tensor.dim %x, %c0 : {M}
      %some = arith.cmpi sgt, %rows, %c1 : index
      %many = shape.cstr_require %some, "too few rows"
      %yes = shape.const_witness true
      %w = shape.assuming_all %fit, %many, %yes""")
    function = infer(text)
    for x, y in GRID:
        assert results_at(function, x, y) == ([x] if broadcast(x, y) and x[0] > 1 else None)
    assert "shape." not in refine(text, {0: (2, 3), 1: (1,)})
    partly = refine(text, {0: "2, _"})
    assert "cstr_broadcastable" in partly
    assert "shape.assuming " in partly
    assert "cstr_require" not in partly
    with pytest.raises(dimwise.ShapeError):
        refine(text, {0: (2, 3), 1: (2,)})


def test_a_check_is_not_removed_on_its_own_word():
    text = assuming(f"{TWICE}%w = shape.cstr_eq %a, %bb : {E}, {S}")
    assert infer(text, args={1: "n"})["results"] == [["n", "n"]]
    assert "cstr_eq" in refine(text)


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [
        (f"shape.cstr_broadcastable %a, %b : {E}, {E}", lambda x, y: broadcast(x, y) is not None),
        (f"shape.cstr_eq %a, %bb : {E}, {S}", lambda x, y: x == y + y),
        ('shape.cstr_require %tall, "too few rows"', lambda x, y: x[0] > 1),
    ],
)
def test_a_constraint_is_an_assertion_even_if_its_witness_is_unused(constraint, holds):
    rows = f"%rows = tensor.dim %x, %c0 : {M}\n%tall = arith.cmpi sgt, %rows, %c1 : index\n"
    text = on_sizes(f"{TWICE}{rows}%w = {constraint}\n%n = arith.addi %c0, %c1 : index")
    function = infer(text)
    for x, y in GRID:
        assert results_at(function, x, y) == ([(1,)] if holds(x, y) else None)
    assert "shape.cstr" in refine(text)
    assert "shape.cstr" not in refine(text, {0: (2, 2), 1: (2,)})
    with pytest.raises(dimwise.ShapeError):
        refine(text, {0: (1, 3), 1: (2,)})


@pytest.mark.parametrize("kind", [V, "tensor<*xf32>"])
def test_a_later_op_does_not_prove_an_unused_constraint(kind):
    text = f"""func.func @main(%x: {kind}, %y: {kind}) -> {V} {{
      %a = shape.shape_of %x : {kind} -> {E}
      %b = shape.shape_of %y : {kind} -> {E}
      %w = shape.cstr_eq %a, %b : {E}, {E}
      %sum = arith.addf %x, %y : {kind}
      %r = tensor.cast %sum : {kind} to {V}
      return %r : {V}
    }}"""
    assert "shape.cstr_eq" in refine(text)


def test_a_constraint_in_a_branch_is_required_only_there():
    function = infer(
        on_sizes(f"""%n = tensor.dim %x, %c0 : {M}
          %tall = arith.cmpi sgt, %n, %c1 : index
          scf.if %tall {{ %w = shape.cstr_broadcastable %a, %b : {E}, {E} }}""")
    )
    for x, y in GRID:
        assert results_at(function, x, y) == ([x[:1]] if x[0] <= 1 or broadcast(x, y) else None)


def test_a_product_of_indices_wraps():
    text = """func.func @main() -> index {
      %big = arith.constant 4294967297 : index
      %r = shape.mul %big, %big : index, index -> index
      return %r : index
    }"""
    assert f"arith.constant {(1 << 33) + 1} : index" in refine(text)


def test_a_scalable_vector_is_not_taken_for_a_scalar():
    text = f"""func.func @main(%v: vector<[4]xf32>) -> {E} {{
      %c0 = arith.constant 0 : index
      %lanes = shape.dim %v, %c0 : vector<[4]xf32>, index -> index
      %s = shape.shape_of %v : vector<[4]xf32> -> {E}
      return %s : {E}
    }}"""
    assert infer(text)["results"] == [["1"]]


@pytest.mark.parametrize(
    ("step", "result"),
    [
        ("index.castu %one : index to ui8", "ui8"),
        ("builtin.unrealized_conversion_cast %row : tensor<1xi32> to tensor<1xui32>", "tensor<1xui32>"),
    ],
)
def test_an_unsigned_integer_is_not_made_a_constant_of_arith(step, result):
    text = f"""func.func @main() -> {result} {{
      %one = index.constant 1
      %row = arith.constant dense<1> : tensor<1xi32>
      %r = {step}
      return %r : {result}
    }}"""
    assert step.split()[0] in refine(text)


def test_the_constants_of_the_index_dialect():
    def size(other):
        return results_at(infer(on_sizes(f"%no = index.bool.constant false\n%k = {other}\n{pick}")), (1, 1), (1,))

    pick = "%n = arith.select %no, %c0, %k : index"
    assert size("index.constant 42") == [(42,)]
    assert size("index.sizeof") == [(None,)]


def test_the_shape_of_an_unranked_value_follows_its_rank():
    text = f"""func.func @main(%x: tensor<*xf32>) -> (tensor<*xf32>, {V}) {{
      %s = shape.shape_of %x : tensor<*xf32> -> {E}
      %n = shape.num_elements %s : {E} -> index
      %flat = tensor.empty(%n) : {V}
      %y = math.tanh %x : tensor<*xf32>
      return %y, %flat : tensor<*xf32>, {V}
    }}"""
    assert infer(text)["results"][0] is None
    assert infer(text, args={0: "a, b, 2"})["results"] == [["a", "b", "2"], ["2*a*b"]]
    assert "-> (tensor<f32>, tensor<1xf32>)" in refine(text, {0: ()})


@pytest.mark.parametrize(
    "step",
    [
        f"arith.addf %x, %y : {M}",
        f"math.fma %x, %y, %x : {M}",
        f"arith.select %t, %x, %x : tensor<?x?xi1>, {M}",
        f"arith.uitofp %t : tensor<?x?xi1> to {M}",
    ],
)
def test_elementwise_ops_join_what_their_operands_know(step):
    text = f"""func.func @main(%x: {M}, %y: {M}) -> {M} {{
      %t = arith.cmpf olt, %x, %y : {M}
      %r = {step}
      return %r : {M}
    }}"""
    assert infer(text, args={0: "2, _", 1: "_, 3"})["results"] == [["2", "3"]]
    assert "-> tensor<2x3xf32> {" in refine(text, {0: "2, _", 1: "_, 3"})


def test_one_boolean_may_pick_between_two_sizes():
    text = f"""func.func @main(%t: i1, %x: {V}, %y: {V}) -> {V} {{
      %r = arith.select %t, %x, %y : {V}
      return %r : {V}
    }}"""
    assert results_at(infer(text), (), (2,), (3,)) == [(None,)]
    assert f"-> {V}" in refine(text, {1: (2,), 2: (3,)})
    assert "?" not in refine(text, {1: (2,), 2: (2,)})


@pytest.mark.parametrize(("target", "size"), [("tensor<?xui8>", 5), ("memref<?xi8>", 5), ("tensor<?xi32>", None)])
def test_a_conversion_cast_keeps_sizes_unless_it_may_repack(target, size):
    text = f"""func.func @main(%x: tensor<?xi8>) -> {target} {{
      %r = builtin.unrealized_conversion_cast %x : tensor<?xi8> to {target}
      return %r : {target}
    }}"""
    assert results_at(infer(text), (5,)) == [(size,)]
    assert ("?" in refine(text, {0: (5,)})) == (size is None)


def test_a_scan_from_torch_mlir():
    text = f"""func.func @main(%x: {M}, %out: {M}, %sum: {V}) -> {M} {{
      %r:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : {M}) outs(%out, %sum : {M}, {V}) {{
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tm_tensor.yield %c : f32
      }} -> {M}, {V}
      return %r#0 : {M}
    }}"""
    assert infer(text, args={0: "b, s"})["arguments"] == [["b", "s"], ["b", "s"], ["b"]]
    assert "?" not in refine(text, {0: (2, 3), 1: (2, 3), 2: (2,)})
    assert "tensor<2x?xf32>" in refine(text, {0: "2, _"})


def test_every_op_of_hal_that_touches_a_tensor_has_a_rule():
    """Its other ops come after the stage at which shapes are gone."""
    names = [name for name in known_ops("hal") if name.startswith(("hal.tensor.", "hal.buffer_view.", "hal.fence."))]
    assert len(names) > 15 and [name for name in names if builtin.find(name) is None] == []
