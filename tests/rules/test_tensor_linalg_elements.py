"""Tensors whose elements are not plain numbers, and tensors whose elements count their positions."""

import pytest
from support import infer, refine, results_at

import dimwise

PAIR = "vector<2xi32>"
PAIRS, ROW = f"tensor<?x{PAIR}>", "tensor<?xi64>"


def test_a_tensor_may_hold_vectors():
    text = f"""func.func @main(%x: {PAIRS}) -> ({PAIR}, {PAIRS}, tensor<1x{PAIR}>) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : {PAIRS}
      %first = tensor.extract %x[%c0] : {PAIRS}
      %all = tensor.splat %first[%n] : {PAIRS}
      %one = tensor.from_elements %first : tensor<1x{PAIR}>
      return %first, %all, %one : {PAIR}, {PAIRS}, tensor<1x{PAIR}>
    }}"""
    assert results_at(infer(text), (5,)) == [(2,), (5,), (1,)]
    assert "?" not in refine(text, {0: (5,)})


@pytest.mark.parametrize("result", ["tensor<?xi32>", "tensor<3xi32>"])
def test_a_body_may_take_vectors(result):
    text = f"""#same = affine_map<(i) -> (i)>
    func.func @main(%x: {PAIRS}, %v: {PAIR}, %out: {result}) -> {result} {{
      %r = linalg.generic {{indexing_maps = [#same, affine_map<(i) -> ()>, #same], iterator_types = ["parallel"]}}
          ins(%x, %v : {PAIRS}, {PAIR}) outs(%out : {result}) {{
      ^bb0(%pair: {PAIR}, %other: {PAIR}, %old: i32):
        %lane = vector.extract %pair[0] : i32 from {PAIR}
        linalg.yield %lane : i32
      }} -> {result}
      return %r : {result}
    }}"""
    assert results_at(infer(text), (3,), (2,), (3,)) == [(3,)]


@pytest.mark.parametrize(
    "holder",
    [
        "tensor.from_elements %shape : tensor<1x!shape.shape>",
        "tensor.splat %shape : tensor<1x!shape.shape>",
        "tensor.insert %shape into %empty[%c0] : tensor<1x!shape.shape>",
    ],
)
def test_a_shape_in_a_tensor_is_not_taken_for_its_first_extent(holder):
    function = infer(f"""func.func @main() -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %shape = shape.const_shape [2, 3] : !shape.shape
      %empty = tensor.empty() : tensor<1x!shape.shape>
      %held = {holder}
      %back = tensor.extract %held[%c0] : tensor<1x!shape.shape>
      %count = shape.num_elements %back : !shape.shape -> !shape.size
      %n = shape.size_to_index %count : !shape.size
      %r = tensor.empty(%n) : tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    assert results_at(function) in ([(6,)], [(None,)])


def lookup(position, shift="arith.addi %in, %zero : i64"):
    """Looks up `arange(n)` in a table of 8 rows, as torch-mlir does. `position` is computed from the index %i."""
    return f"""#same = affine_map<(i) -> (i)>
    #both = affine_map<(i, j) -> (i, j)>
    func.func @main(%x: {ROW}, %past: tensor<?xf32>, %table: tensor<8xf32>) -> tensor<1x?xf32> {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i64
      %two = arith.constant 2 : i64
      %rows = arith.constant 8 : i64
      %n = tensor.dim %x, %c0 : {ROW}
      %seen = tensor.dim %past, %c0 : tensor<?xf32>
      %start = arith.index_cast %seen : index to i64
      %counted = linalg.generic {{indexing_maps = [#same], iterator_types = ["parallel"]}} outs(%x : {ROW}) {{
      ^bb0(%old: i64):
        %index = linalg.index 0 : index
        %i = arith.index_cast %index : index to i64
        %position = {position}
        linalg.yield %position : i64
      }} -> {ROW}
      %moved = linalg.generic {{indexing_maps = [#same, #same], iterator_types = ["parallel"]}}
          ins(%counted : {ROW}) outs(%x : {ROW}) {{
      ^bb0(%in: i64, %old: i64):
        %shifted = {shift}
        linalg.yield %shifted : i64
      }} -> {ROW}
      %wide = tensor.expand_shape %moved [[0, 1]] output_shape [1, %n] : {ROW} into tensor<1x?xi64>
      %out = tensor.empty(%n) : tensor<1x?xf32>
      %r = linalg.generic {{indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]}}
          ins(%wide : tensor<1x?xi64>) outs(%out : tensor<1x?xf32>) {{
      ^bb0(%in: i64, %old: f32):
        %inside = arith.cmpi slt, %in, %rows : i64
        cf.assert %inside, "past the table"
        %natural = arith.cmpi sge, %in, %zero : i64
        cf.assert %natural, "before the table"
        %row = arith.index_cast %in : i64 to index
        %found = tensor.extract %table[%row] : tensor<8xf32>
        linalg.yield %found : f32
      }} -> tensor<1x?xf32>
      return %r : tensor<1x?xf32>
    }}"""


PLAIN = "arith.addi %i, %zero : i64"


@pytest.mark.parametrize(
    ("text", "position"),
    [
        (lookup(PLAIN), lambda i, past: i),
        (lookup("arith.addi %i, %start : i64"), lambda i, past: i + past),
        (lookup("arith.subi %start, %i : i64"), lambda i, past: past - i),
        (lookup("arith.muli %i, %two : i64", "arith.addi %in, %two : i64"), lambda i, past: 2 * i + 2),
    ],
    ids=["plain", "after the past", "backward", "scaled and moved"],
)
def test_a_lookup_by_position_limits_the_length(text, position):
    function = infer(text)
    for n in range(11):
        for past in (0, 1, 7, 8):
            fits = all(0 <= position(i, past) < 8 for i in range(n))
            assert results_at(function, (n,), (past,), (8,)) == ([(1, n)] if fits else None), (n, past)


@pytest.mark.parametrize("position", ["arith.addi %i, %old : i64", "arith.remsi %i, %rows : i64"])
def test_other_positions_limit_nothing(position):
    assert results_at(infer(lookup(position)), (100,), (0,), (8,)) == [(1, 100)]


def test_the_lookup_s_check_goes_only_at_a_length_that_fits():
    text = lookup(PLAIN)
    assert "past the table" in refine(text)
    assert "past the table" in str(dimwise.load(text).infer().simplify())
    assert "cf.assert" not in refine(text, {0: (8,)})
    with pytest.raises(dimwise.ShapeError, match="past the table"):
        refine(text, {0: (9,)})
