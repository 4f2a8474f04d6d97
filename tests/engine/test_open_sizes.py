"""Sizes that loops with unsigned tests and bitwise ops give, the reasons for those left open, and plain conditions."""

import itertools
import operator

import pytest
from support import infer, results_at

from dimwise.algebra import Store, Symbol, holds, show
from dimwise.algebra.tidying import tidy_condition

T = "tensor<?xf32>"


def of_two_sizes(body):
    return f"""func.func @main(%x: {T}, %y: {T}) -> {T} {{
      %c0 = arith.constant 0 : index
      %a = tensor.dim %x, %c0 : {T}
      %b = tensor.dim %y, %c0 : {T}
      {body}
      %r = tensor.empty(%n) : {T}
      return %r : {T}
    }}"""


@pytest.mark.parametrize(("test", "step"), [("lt", 1), ("lt", 3), ("le", 2), ("gt", -1), ("gt", -3), ("ge", -1)])
@pytest.mark.parametrize(("of", "bits"), [("index", 64), ("i32", 32)])
def test_a_loop_with_an_unsigned_test_is_counted_unless_it_wraps(test, step, of, bits):
    def cast(name, value, source, target):
        return f"{name} = arith.{'maxsi' if of == 'index' else 'index_cast'} " + (
            f"{value}, {value} : index" if of == "index" else f"{value} : {source} to {target}"
        )

    function = infer(
        of_two_sizes(f"""{cast("%from", "%a", "index", of)}
      {cast("%to", "%b", "index", of)}
      %step = arith.constant {step} : {of}
      %end = scf.while (%i = %from) : ({of}) -> {of} {{
        %go = arith.cmpi u{test}, %i, %to : {of}
        scf.condition(%go) %i : {of}
      }} do {{
      ^bb0(%j: {of}):
        %next = arith.addi %j, %step : {of}
        scf.yield %next : {of}
      }}
      {cast("%n", "%end", of, "index")}""")
    )
    for a, b in itertools.product(range(8), repeat=2):
        i = a
        while i >= 0 and getattr(operator, test)(i, b):
            i += step
        # Below 0 it wraps and goes on, so no count is right.
        assert results_at(function, (a,), (b,)) == [(i if i >= 0 else None,)]


@pytest.mark.parametrize(("op", "compute"), [("andi", operator.and_), ("ori", operator.or_), ("xori", operator.xor)])
@pytest.mark.parametrize("mask", [1, 6, 15, 20])
def test_a_bitwise_op_with_a_constant_is_exact(op, compute, mask):
    function = infer(of_two_sizes(f"%m = arith.constant {mask} : index\n%n = arith.{op} %m, %a : index"))
    assert [results_at(function, (a,), (0,)) for a in range(70)] == [[(compute(a, mask),)] for a in range(70)]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("%n = arith.xori %a, %b : index", "there is no formula for what arith.xori computes"),
        ("%n = arith.shli %a, %b : index", "there is no formula for what arith.shli computes"),
        ('%n = "my.size"(%a) : (index) -> index', "my.size has no rule"),
        (
            f"%f = tensor.extract %x[%c0] : {T}\n%i = arith.fptosi %f : f32 to i64\n%n = arith.index_cast %i : i64 to index",
            "it is computed from run-time data",
        ),
    ],
)
def test_the_reason_for_an_open_size_is_true(body, why):
    assert list(infer(of_two_sizes(body))["unknown_sizes"].values()) == [why]


def test_a_forgotten_last_tile_asks_for_a_multiple():
    tiles = f"""%c16 = arith.constant 16 : index
      scf.for %i = %c0 to %a step %c16 {{
        %tile = tensor.extract_slice %x[%i] [16] [1] : {T} to tensor<16xf32>
      }}
      %n = arith.addi %a, %c0 : index"""
    assert infer(of_two_sizes(tiles))["requires"] == ["s0 % 16 == 0"]


def test_a_tidied_condition_holds_at_the_same_sizes():
    n, m = Symbol("n", low=0), Symbol("m", low=0)
    for compare in (operator.ge, operator.le, operator.eq, operator.ne):
        for numerator, limit in itertools.product((n.expr, n.expr + 3, n.expr - m.expr + 1), range(-1, 5)):
            condition = (n.expr <= 0) | compare(numerator % 4, limit)
            tidied = tidy_condition(Store(), condition)
            points = [{n: i, m: j} for i in range(9) for j in range(5)]
            assert [holds(tidied, point) for point in points] == [holds(condition, point) for point in points]
    assert show(tidy_condition(Store(), (n.expr + 3) % 4 <= 2)) == "n % 4 != 0"
