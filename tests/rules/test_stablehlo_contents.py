"""What small integer tensors are found to hold is what XLA computes."""

import itertools

import numpy as np
import pytest
from executors import run_xla
from support import infer, refine, results_at

V, S, M, B = "tensor<2xi32>", "tensor<i32>", "tensor<2x2xi32>", "tensor<2xi1>"
OFFSET = 5000  # lets a negative number be seen as a size

# From the scalars %a and %b: %x is [a, b], %y is [b, a], %m is [%x, %y], and %k is [3, -2].
PRELUDE = f"""
  %a1 = stablehlo.reshape %a : ({S}) -> tensor<1xi32>
  %b1 = stablehlo.broadcast_in_dim %b, dims = [] : ({S}) -> tensor<1xi32>
  %x = stablehlo.concatenate %a1, %b1, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> {V}
  %y = stablehlo.reverse %x, dims = [0] : {V}
  %xy = stablehlo.concatenate %x, %y, dim = 0 : ({V}, {V}) -> tensor<4xi32>
  %m = stablehlo.reshape %xy : (tensor<4xi32>) -> {M}
  %k = stablehlo.constant dense<[3, -2]> : {V}
  %n = stablehlo.constant dense<[1, 3]> : {V}
  %zero = stablehlo.constant dense<0> : {S}
  %one = stablehlo.constant dense<1> : {S}
  %least = stablehlo.constant dense<{-(2**31)}> : {S}
  %p = stablehlo.compare LT, %x, %k : ({V}, {V}) -> {B}
  %q = stablehlo.compare EQ, %x, %y : ({V}, {V}) -> {B}
"""


def _through(element, op):
    wide = f"tensor<2x{element}>"
    return f"""@x = stablehlo.convert %x : ({V}) -> {wide}
      @n = stablehlo.convert %n : ({V}) -> {wide}
      @z = {op.format(wide)}
      @ = stablehlo.convert @z : ({wide}) -> {V}"""


def _reduce(op, initial):
    return (
        f"@ = stablehlo.reduce(%m init: {initial}) applies stablehlo.{op} across dimensions = [1] : ({M}, {S}) -> {V}"
    )


SNIPPETS = [
    *(f"@ = stablehlo.{op} %x, %y : {V}" for op in ("add", "subtract", "multiply", "minimum", "maximum")),
    *(f"@ = stablehlo.{op} %x, %k : {V}" for op in ("divide", "remainder", "and", "or", "xor")),
    *(f"@ = stablehlo.{op} %x, %n : {V}" for op in ("power", "shift_left", "shift_right_arithmetic")),
    *(f"@ = stablehlo.{op} %x : {V}" for op in ("abs", "negate", "sign", "not")),
    *(f"@ = stablehlo.{op} %k, %n : {V}" for op in ("or", "xor")),
    *(f"@ = stablehlo.{op} %n : {V}" for op in ("popcnt", "count_leading_zeros")),
    *(
        f"@b = stablehlo.{op} %p, %q : {B}\n@ = stablehlo.convert @b : ({B}) -> {V}"
        for op in ("and", "or", "xor", "multiply", "maximum")
    ),
    f"@b = stablehlo.convert %x : ({V}) -> {B}\n@c = stablehlo.not @b : {B}\n@ = stablehlo.select @c, %k, %y : {B}, {V}",
    f"@ = stablehlo.clamp %zero, %x, %k : ({S}, {V}, {V}) -> {V}",
    _through("ui32", "stablehlo.add @x, @n : {}"),
    _through("ui8", "stablehlo.shift_right_logical @x, @n : {}"),
    _through("i8", "stablehlo.shift_right_logical @x, @n : {}"),
    *(
        _through(element, f"stablehlo.constant dense<[240, 129]> : {{0}}\n@q = stablehlo.{op} @x, @z : {{0}}").replace(
            "convert @z", "convert @q"
        )
        for element in ("ui8", "i16")
        for op in ("and", "or", "xor")
    ),
    _through("ui8", "stablehlo.not @x : {}"),
    _through("f64", "stablehlo.divide @x, @n : {}"),
    _through("f64", "stablehlo.divide @x, @n : {0}\n@q = stablehlo.ceil @z : {0}").replace("convert @z", "convert @q"),
    *(_reduce(op, initial) for op, initial in [("add", "%zero"), ("multiply", "%one"), ("maximum", "%least")]),
    f"@ = stablehlo.slice %xy [0:4:2] : (tensor<4xi32>) -> {V}",
    f"@ = stablehlo.dynamic_slice %xy, %b, sizes = [2] : (tensor<4xi32>, {S}) -> {V}",
    f"@ = stablehlo.dynamic_update_slice %k, %a1, %one : ({V}, tensor<1xi32>, {S}) -> {V}",
    f"@ = stablehlo.pad %x, %one, low = [-1], high = [0], interior = [1] : ({V}, {S}) -> {V}",
    f"@i = stablehlo.iota dim = 0 : {V}\n@ = stablehlo.multiply @i, %x : {V}",
    f"""@w = stablehlo.broadcast %x, sizes = [2] : ({V}) -> {M}
      @t = stablehlo.transpose @w, dims = [1, 0] : ({M}) -> {M}
      @s = stablehlo.slice @t [1:2, 0:2] : ({M}) -> tensor<1x2xi32>
      @ = stablehlo.reshape @s : (tensor<1x2xi32>) -> {V}""",
    f"""@ = "stablehlo.gather"(%xy, %x) <{{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0],
      start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}}> : (tensor<4xi32>, {V}) -> {V}""",
    f"@ = chlo.broadcast_subtract %a, %k : ({S}, {V}) -> {V}",
]
NAMES = [f"%v{i}" for i in range(len(SNIPPETS))]
BODY = PRELUDE + "\n".join(snippet.replace("@", name + "_") for snippet, name in zip(SNIPPETS, NAMES, strict=True))

COMPUTED = f"""func.func @main(%a: {S}, %b: {S}) -> tensor<{2 * len(NAMES)}xi32> {{ {BODY}
  %all = stablehlo.concatenate {", ".join(n + "_" for n in NAMES)}, dim = 0 : ({", ".join([V] * len(NAMES))}) -> tensor<{2 * len(NAMES)}xi32>
  return %all : tensor<{2 * len(NAMES)}xi32>
}}"""


def _as_shapes():
    """Takes a and b from the argument's sizes, less 4, and returns a tensor for each snippet with that shape."""
    shaped = "tensor<?x?xi32>"
    lines = [
        f"{n}s = stablehlo.add {n}_, %offset : {V}\n"
        f"{n}r = stablehlo.dynamic_broadcast_in_dim %one, {n}s, dims = [] : ({S}, {V}) -> {shaped}\n"
        for n in NAMES
    ]
    types = ", ".join([shaped] * len(NAMES))
    return f"""func.func @main(%arg: tensor<?x?xf32>) -> ({types}) {{
      %four = stablehlo.constant dense<4> : {S}
      %offset = stablehlo.constant dense<{OFFSET}> : {V}
      %rows = stablehlo.get_dimension_size %arg, dim = 0 : (tensor<?x?xf32>) -> {S}
      %columns = stablehlo.get_dimension_size %arg, dim = 1 : (tensor<?x?xf32>) -> {S}
      %a = stablehlo.subtract %rows, %four : {S}
      %b = stablehlo.subtract %columns, %four : {S}
      {BODY}
      {"".join(lines)}
      return {", ".join(n + "r" for n in NAMES)} : {types}
    }}"""


def test_formulas_and_folded_constants_match_xla():
    text = _as_shapes()
    function = infer(text)
    for a, b in itertools.product([-4, -1, 0, 5], [-3, 0, 1, 2, 5]):
        (computed,) = run_xla(COMPUTED, np.int32(a), np.int32(b))
        expected = [tuple(pair) for pair in (computed.reshape(-1, 2) + OFFSET).tolist()]
        found = results_at(function, (a + 4, b + 4))
        assert dict(zip(SNIPPETS, found, strict=True)) == dict(zip(SNIPPETS, expected, strict=True)), (a, b)
        if a == -1:
            assert results_at(infer(refine(text, {0: (a + 4, b + 4)})), (a + 4, b + 4)) == expected


@pytest.mark.parametrize("op", ["divide", "remainder"])
def test_division_by_zero_is_legal_and_unknown(op):
    function = infer(f"""func.func @main(%x: tensor<?x?xf32>) -> tensor<?xf32> {{
      %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x?xf32>) -> {S}
      %d = stablehlo.get_dimension_size %x, dim = 1 : (tensor<?x?xf32>) -> {S}
      %q = stablehlo.{op} %n, %d : {S}
      %s = stablehlo.reshape %q : ({S}) -> tensor<1xi32>
      %r = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    assert results_at(function, (7, 2)) == [(3 if op == "divide" else 1,)]
    assert results_at(function, (7, 0)) == [(None,)]


def test_a_sum_from_another_start_than_zero_is_not_guessed():
    """How often the initial value is added is up to the implementation."""
    function = infer(f"""func.func @main() -> tensor<?xf32> {{
      %one = stablehlo.constant dense<1> : {S}
      %k = stablehlo.constant dense<[[2, 3]]> : tensor<1x2xi32>
      %s = stablehlo.reduce(%k init: %one) applies stablehlo.add across dimensions = [1] : (tensor<1x2xi32>, {S}) -> tensor<1xi32>
      %r = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    assert results_at(function) == [(None,)]
