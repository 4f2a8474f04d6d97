"""Loops whose sizes do more than grow evenly, recursion, and branches that data picks."""

import re

import numpy as np
import pytest
from executors import run_xla
from support import infer, refine, results_at

import dimwise

T = "tensor<?xf32>"


def joined(a, b):
    return f"tensor.concat dim(0) {a}, {b} : ({T}, {T}) -> {T}"


def for_loop(body):
    return f"""%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> ({T}, {T}) {{
        {body.replace("NEXT", "scf.yield")} : {T}, {T} }}
      return %r#0, %r#1 : {T}, {T}"""


def while_loop(body):
    types = f"index, {T}, {T}"
    return f"""%r:3 = scf.while (%k = %c0, %u = %a, %v = %b) : ({types}) -> ({types}) {{
        %go = arith.cmpi slt, %k, %n : index
        scf.condition(%go) %k, %u, %v : {types}
      }} do {{ ^bb0(%i: index, %x: {T}, %y: {T}):
        %j = arith.addi %i, %c1 : index
        {body.replace("NEXT", "scf.yield %j,")} : {types} }}
      return %r#1, %r#2 : {T}, {T}"""


def cycle(body):
    return f"""cf.br ^head(%c0, %a, %b : index, {T}, {T})
    ^head(%i: index, %x: {T}, %y: {T}):
      %go = arith.cmpi slt, %i, %n : index
      cf.cond_br %go, ^body, ^end
    ^body:
      %j = arith.addi %i, %c1 : index
      {body.replace("NEXT", "cf.br ^head(%j,")} : index, {T}, {T})
    ^end:
      return %x, %y : {T}, {T}"""


def program(loop, body):
    """The loop carries `%a` and `%b` as `%x` and `%y`, and makes a trip `%i` for each element of `%trips`."""
    return f"""
    func.func @main(%a: {T}, %b: {T}, %trips: {T}) -> ({T}, {T}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = tensor.dim %trips, %c0 : {T}
      {loop(body)}
    }}"""


def executed(step, trips):
    sizes = (2, 3)
    for trip in range(trips):
        sizes = step(trip, *sizes)
    return [(size,) for size in sizes]


def result_types(text):
    return re.search(r"@main\(.*\) -> (.*) \{", text)[1]


WITH_A_FORMULA = {
    "grows": (f"%g = {joined('%x', '%y')}\n NEXT %g, %y", lambda i, x, y: (x + y, y)),
    "swaps": ("NEXT %y, %x", lambda i, x, y: (y, x)),
    "shifts": (f"%e = tensor.empty(%c1) : {T}\n NEXT %y, %e", lambda i, x, y: (y, 1)),
    "is set by the trip": (f"%e = tensor.empty(%i) : {T}\n NEXT %e, %y", lambda i, x, y: (i, y)),
    "grows by the trip": (
        f"%e = tensor.empty(%i) : {T}\n %g = {joined('%x', '%e')}\n NEXT %g, %y",
        lambda i, x, y: (x + i, y),
    ),
}
WITHOUT = {
    "doubles": (f"%g = {joined('%x', '%x')}\n NEXT %g, %y", lambda i, x, y: (2 * x, y)),
    "adds the last two": (f"%g = {joined('%x', '%y')}\n NEXT %y, %g", lambda i, x, y: (y, x + y)),
}


@pytest.mark.parametrize("loop", [for_loop, while_loop, cycle])
@pytest.mark.parametrize("kind", WITH_A_FORMULA)
def test_a_formula_holds_for_any_number_of_trips(loop, kind):
    body, step = WITH_A_FORMULA[kind]
    function = infer(program(loop, body))
    for trips in range(6):
        assert results_at(function, (2,), (3,), (trips,)) == executed(step, trips)


@pytest.mark.parametrize("loop", [for_loop, while_loop])
@pytest.mark.parametrize("kind", WITHOUT)
def test_a_known_number_of_trips_is_followed(loop, kind):
    body, step = WITHOUT[kind]
    text = program(loop, body)
    for trips in (0, 1, 5):
        assert results_at(infer(text, args={2: (trips,)}), (2,), (3,), (trips,)) == executed(step, trips)
    [(x,), (y,)] = executed(step, 4)
    assert result_types(refine(text, {0: (2,), 1: (3,), 2: (4,)})) == f"(tensor<{x}xf32>, tensor<{y}xf32>)"


def test_data_that_a_trip_reads_is_not_taken_for_the_next_trip_s():
    body = f"""%count = "my.read"() : () -> index
        %e = tensor.empty(%count) : {T}
        NEXT %y, %e"""
    first, second = infer(program(for_loop, body), args={2: (2,)})["results"]
    assert first != second


def test_a_long_loop_is_left_open():
    function = infer(program(for_loop, WITHOUT["doubles"][0]), args={2: (10**9,)})
    assert results_at(function, (2,), (3,), (10**9,)) == [(None,), (3,)]


@pytest.mark.parametrize("loop", [for_loop, while_loop, cycle])
def test_a_body_needs_nothing_unless_it_runs(loop):
    function = infer(program(loop, f"%s = arith.addf %x, %y : {T}\n NEXT %s, %y"))
    assert [results_at(function, (2,), (3,), (trips,)) for trips in (0, 1)] == [[(2,), (3,)], None]


def test_a_while_loop_needs_what_its_last_trip_does():
    body = f"%s = arith.addf %x, %a : {T}\n %g = {joined('%x', '%y')}\n NEXT %g, %y"
    function = infer(program(while_loop, body))
    assert [results_at(function, (2,), (3,), (trips,)) for trips in (1, 2)] == [[(5,), (3,)], None]


def test_a_product_over_the_dimensions():
    function = infer(f"""
    func.func @main(%x: tensor<?x?x?xf32>) -> {T} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rank = tensor.rank %x : tensor<?x?x?xf32>
      %count = scf.for %i = %c0 to %rank step %c1 iter_args(%so_far = %c1) -> index {{
        %size = tensor.dim %x, %i : tensor<?x?x?xf32>
        %next = arith.muli %so_far, %size : index
        scf.yield %next : index
      }}
      %r = tensor.empty(%count) : {T}
      return %r : {T}
    }}""")
    assert function["results"] == [["s0*s1*s2"]]


# Adds `%b` to `%a` as many times as `%a` is longer than `%c`.
HLO_LOOP = f"""
func.func @main(%a: {T}, %b: {T}, %c: {T}) -> {T} {{
  %end = stablehlo.get_dimension_size %a, dim = 0 : ({T}) -> tensor<i32>
  %start = stablehlo.get_dimension_size %c, dim = 0 : ({T}) -> tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %start, %x = %a) : tensor<i32>, {T}
  cond {{
    %go = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %j = stablehlo.add %i, %one : tensor<i32>
    %s = stablehlo.add %x, %b : {T}
    stablehlo.return %j, %s : tensor<i32>, {T}
  }}
  return %r#1 : {T}
}}"""


def test_a_body_that_never_runs_leaves_nothing_dynamic():
    text = refine(HLO_LOOP, {0: (2,), 1: (3,), 2: (4,)})
    assert "?" not in text
    assert run_xla(text, *(np.ones(n, np.float32) for n in (2, 3, 4)))[0].tolist() == [1, 1]


def test_later_sizes_get_the_body_that_earlier_ones_did_not_need():
    analysis = dimwise.load(HLO_LOOP).infer()
    for n, start in [*((n, 10 * n) for n in range(70, 80)), (90, 87)]:
        text = str(analysis.refine(args={0: (n,), 1: (n,), 2: (start,)}))
    assert run_xla(text, *(np.ones(n, np.float32) for n in (90, 90, 87)))[0].tolist() == [4] * 90


def recursive(step, count="%n"):
    """`@even` and `@odd` call each other `count` times, and `step` makes `%next` of `%x`."""
    matrix = "tensor<?x?xf32>"
    signature = f"({matrix}, index) -> {matrix}"
    return f"""
    func.func @main(%x: {matrix}, %n: index) -> {matrix} {{
      %three = arith.constant 3 : index
      %r = call @even(%x, {count}) : {signature}
      return %r : {matrix}
    }}
    func.func private @even(%x: {matrix}, %n: index) -> {matrix} {{
      %c1 = arith.constant 1 : index
      %done = arith.cmpi slt, %n, %c1 : index
      %r = scf.if %done -> {matrix} {{
        scf.yield %x : {matrix}
      }} else {{
        %fewer = arith.subi %n, %c1 : index
        %y = func.call @odd(%x, %fewer) : {signature}
        scf.yield %y : {matrix}
      }}
      return %r : {matrix}
    }}
    func.func private @odd(%x: {matrix}, %n: index) -> {matrix} {{
      %next = {step.replace("M", matrix)}
      %r = call @even(%next, %n) : {signature}
      return %r : {matrix}
    }}"""


STACKS = "tensor.concat dim(0) %x, %x : (M, M) -> M"


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        ("arith.negf %x : M", (2, 3)),
        (STACKS, (None, 3)),
        ("stablehlo.transpose %x, dims = [1, 0] : (M) -> M", (None, None)),
    ],
)
def test_recursion_keeps_just_the_sizes_that_every_call_keeps(step, shape):
    assert results_at(infer(recursive(step)), (2, 3), 5) == [shape]


def test_recursion_with_a_constant_count_is_followed():
    assert infer(recursive(STACKS, "%three"))["results"] == [["8*s0", "s1"]]


def test_inputs_must_suit_one_of_the_branches_that_data_picks():
    function = infer(f"""
    func.func @main(%flag: i1, %a: {T}, %b: {T}, %c: {T}) -> {T} {{
      %r = scf.if %flag -> {T} {{
        %s = arith.addf %a, %b : {T}
        scf.yield %s : {T}
      }} else {{
        %s = arith.addf %a, %c : {T}
        scf.yield %s : {T}
      }}
      return %r : {T}
    }}""")
    taken = [results_at(function, (), (2,), (b,), (c,)) for b, c in ((2, 3), (3, 2), (3, 4))]
    assert taken == [[(2,)], [(2,)], None]
