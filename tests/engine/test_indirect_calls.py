"""Calls whose callee is not simply the function that they name."""

import pytest
from support import infer, refine, results_at

import dimwise

T = "tensor<?xf32>"
SIGNATURE = f"({T}, {T}) -> {T}"
FUNCTIONS = f"""func.func private @twice(%a: {T}, %b: {T}) -> {T} {{
  %c0 = arith.constant 0 : index
  %size = tensor.dim %a, %c0 : {T}
  %ok = arith.cmpi ne, %size, %c0 : index
  cf.assert %ok, "it is empty"
  %sum = arith.addf %a, %b : {T}
  %r = tensor.concat dim(0) %sum, %a : {SIGNATURE}
  return %r : {T}
}}
func.func private @once(%a: {T}, %b: {T}) -> {T} {{ return %a : {T} }}"""


def calling(callee="%twice", before=""):
    return f"""{FUNCTIONS}
    func.func @main(%x: {T}, %y: {T}, %p: i1) -> {T} {{
      %twice = func.constant @twice : {SIGNATURE}
      %once = func.constant @once : {SIGNATURE}
      %either = arith.select %p, %twice, %once : {SIGNATURE}
      {before}
      %r = func.call_indirect {callee}(%x, %y) : {SIGNATURE}
      return %r : {T}
    }}"""


def test_a_constant_callee_is_followed():
    function = infer(calling())
    assert function["arguments"] == [["s0"], ["s0"], []]
    assert (function["results"], function["requires"], function["unknown_ops"]) == ([["2*s0"]], ["s0 >= 1"], [])
    assert {value["name"]: value["shape"] for value in function["values"]}["@twice:%sum"] == ["s0"]


def test_any_other_callee_is_unknown():
    function = infer(calling("%either"))
    assert results_at(function, (0,), (3,), ()) == [(None,)]
    assert function["unknown_ops"] == ["func.call_indirect"]


DIRECT = f"""%c3 = arith.constant 3 : index
%e = tensor.empty(%c3) : {T}
%direct = func.call @twice(%e, %e) : {SIGNATURE}"""


@pytest.mark.parametrize("before", ["", DIRECT])
def test_rewrites_leave_the_callee_as_it_is(before):
    text = calling(before=before)
    for rewritten in (refine(text, {0: (4,), 1: (4,)}), str(dimwise.load(text).infer().simplify())):
        assert f"func.func private @twice(%arg0: {T}, %arg1: {T}) -> {T}" in rewritten
        assert "it is empty" in rewritten and "call_indirect" in rewritten
        assert results_at(infer(rewritten), (4,), (4,), ()) == [(8,)]


def test_the_costs_say_that_they_leave_the_callee_out():
    assert "func.call_indirect" in str(dimwise.load(calling()).infer().costs())


def test_recursion_through_a_constant_ends():
    text = f"""func.func @main(%x: {T}, %n: index) -> {T} {{
      %c1 = arith.constant 1 : index
      %done = arith.cmpi slt, %n, %c1 : index
      %r = scf.if %done -> {T} {{
        scf.yield %x : {T}
      }} else {{
        %self = func.constant @main : ({T}, index) -> {T}
        %m = arith.subi %n, %c1 : index
        %inner = func.call_indirect %self(%x, %m) : ({T}, index) -> {T}
        scf.yield %inner : {T}
      }}
      return %r : {T}
    }}"""
    assert infer(text)["results"] == [["s0"]]
    assert results_at(infer(refine(text, {0: (3,)})), (3,), 2) == [(3,)]


def test_a_module_inside_a_function_has_symbols_of_its_own():
    text = f"""func.func private @f(%x: {T}) -> {T} {{ return %x : {T} }}
    func.func @main() {{
      builtin.module {{
        func.func private @f(%z: {T}) -> {T} {{
          %u = tensor.concat dim(0) %z, %z : {SIGNATURE}
          return %u : {T}
        }}
        func.func @g(%z: {T}) -> {T} {{
          %same = math.absf %z : {T}
          %doubled = func.call @f(%z) : ({T}) -> {T}
          return %doubled : {T}
        }}
      }}
      return
    }}"""
    shapes = {value["name"]: value["shape"] for value in infer(text)["values"]}
    assert shapes["%same"] != shapes["%doubled"]
