"""Facts about a tensor's elements prove an index check exactly as far as they reach."""

import pytest

import dimwise

IOTA = """linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%blank : tensor<?xi64>) {
  ^bb0(%out: i64):
    %i = linalg.index 0 : index
    %wide = arith.index_cast %i : index to i64
    linalg.yield %wide : i64
  } -> tensor<?xi64>"""
# Where %other is empty the result is still %data.
REDUCTION = """linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
    ins(%other : tensor<?xi64>) outs(%data : tensor<?xi64>) {
  ^bb0(%in: i64, %out: i64):
    linalg.yield %seven : i64
  } -> tensor<?xi64>"""


def kept(indices, limit, test="%element"):
    """Whether `test < limit` is still checked for each element, with at most 100 elements."""
    text = f"""
    func.func @main(%data: tensor<?xi64>, %other: tensor<?xi64>) -> tensor<?xi64> {{
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7 : i64
      %limit = arith.constant {limit} : i64
      %table = arith.constant dense<{[i % 10 for i in range(100)]}> : tensor<100xi64>
      %n = tensor.dim %data, %c0 : tensor<?xi64>
      %blank = tensor.empty(%n) : tensor<?xi64>
      %indices = {indices}
      %0 = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          ins(%indices : tensor<?xi64>) outs(%blank : tensor<?xi64>) {{
      ^bb0(%element: i64, %out: i64):
        %first = tensor.extract %indices[%c0] : tensor<?xi64>
        %past = tensor.extract %indices[%n] : tensor<?xi64>
        %gap = arith.subi %element, %first : i64
        %fits = arith.cmpi slt, {test}, %limit : i64
        cf.assert %fits, "in range"
        linalg.yield %element : i64
      }} -> tensor<?xi64>
      return %0 : tensor<?xi64>
    }}"""
    return "in range" in str(dimwise.load(text).infer(args={0: "n"}, assume=["n <= 100"]).simplify())


@pytest.mark.parametrize(
    ("indices", "greatest"),
    [
        (IOTA, 99),
        ("linalg.fill ins(%seven : i64) outs(%blank : tensor<?xi64>) -> tensor<?xi64>", 7),
        ("tensor.extract_slice %table[0] [%n] [1] : tensor<100xi64> to tensor<?xi64>", 9),
    ],
    ids=["iota", "fill", "constant"],
)
def test_the_bound_is_exact(indices, greatest):
    assert not kept(indices, greatest + 1)
    assert kept(indices, greatest)


def test_a_reduction_may_leave_its_destination_as_it_was():
    assert kept(REDUCTION, 8)


def test_two_reads_are_of_different_elements():
    assert kept(IOTA, 1, "%gap")


def test_a_read_out_of_bounds_tells_nothing():
    assert not kept(IOTA, 100, "%first")
    assert kept(IOTA, 100, "%past")
