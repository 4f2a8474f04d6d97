"""Programs written to make a proof circular, a reference go unseen, or the result invalid."""

import numpy as np
import pytest

import dimwise
from fuzz.executor import Outcome, execute, read


def simplify(text, **options):
    once = str(dimwise.load(text).infer(**options).simplify())
    assert str(dimwise.load(once).infer().simplify()) == once
    return once


CALLEE = """
func.func private @checked(%p: i1) {
  cf.assert %p, "checked"
  return
}
func.func @main(%q: i1) {
  %true = arith.constant true
  call @checked(%true) : (i1) -> ()
  INSIDE
  return
}
"""


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ('"my.run"(%q) {f = #my.fn<target = @checked>} : (i1) -> ()', ""),
        ('"my.run"(%q) {f = #my<call @"checked"->now>} : (i1) -> ()', ""),
        ('%f = "my.close"(%q) : (i1) -> !my.closure<@checked>', ""),
        ("", "llvm.func @low(%p: i1) { func.call @checked(%p) : (i1) -> ()\n llvm.return }"),
    ],
)
def test_a_reference_is_seen_wherever_it_stands(inside, outside):
    assert 'cf.assert %arg0, "checked"' in simplify(CALLEE.replace("INSIDE", inside) + outside)


def test_a_name_in_a_string_is_no_reference():
    assert "cf.assert" not in simplify(CALLEE.replace("INSIDE", '"my.log"() {text = "see @checked"} : () -> ()'))


def test_a_function_that_the_module_names_survives_a_refinement():
    text = f"module attributes {{my.hook = @checked}} {{ {CALLEE.replace('INSIDE', '')} }}"
    assert 'cf.assert %arg0, "checked"' in str(dimwise.load(text).infer().refine())


ENTRY = """
func.func @main(%x: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %ok = arith.cmpi sgt, %n, %c0 : index
  cf.assert %ok, "nonempty"
  return
}
"my.export"() {function = @main} : () -> ()
"""
CALL = '%x = "my.get"() : () -> tensor<?xf32>\n func.call @main(%x) : (tensor<?xf32>) -> ()\n'


@pytest.mark.parametrize("rewrite", ["simplify", "refine"])
@pytest.mark.parametrize(
    ("user", "redirected"),
    [
        ('func.func @other() { "my.run"() {f = {g = @main}} : () -> ()\n return }', "{g = @main_1}"),
        ('func.func @other() { "my.run"() {f = #my.fn<@main>} : () -> ()\n return }', "#my.fn<@main_1>"),
        (f"util.initializer {{ {CALL} util.return }}", "call @main_1("),
        (f"llvm.func @low() {{ {CALL} llvm.return }}", "call @main_1("),
    ],
)
def test_any_other_user_of_a_promised_entry_gets_the_checked_copy(user, redirected, rewrite):
    text = str(getattr(dimwise.load(ENTRY + user).infer(args={0: "4"}), rewrite)())
    assert redirected in text and "{function = @main}" in text
    assert '"nonempty"' in text.split("@main_1(")[1].split("return")[0]


def test_a_constraint_is_not_left_to_one_that_tests_what_it_guards():
    text = """
    func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) {
      %a = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
      %b = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
      %w = shape.cstr_broadcastable %a, %b : tensor<1xindex>, tensor<1xindex>
      %c = shape.broadcast %a, %b : tensor<1xindex>, tensor<1xindex> -> tensor<1xindex>
      %v = shape.cstr_eq %c, %b : tensor<1xindex>, tensor<1xindex>
      return
    }"""
    for program in (text, simplify(text)):
        assert execute(read(program), [np.ones(2), np.ones(3)]).outcome is Outcome.CHECK_FAILED


def guarded(declared, steps):
    return f'func.func @main(%n: {declared}) -> i1 {{\n{steps}\n cf.assert %ok, "overflow"\n return %ok : i1 }}'


ROUND_TRIP = "%m = arith.trunci %n : i64 to i32\n%b = arith.extsi %m : i32 to i64\n%ok = arith.cmpi eq, %b, %n : i64"
SUM = "%c = arith.constant 1 : T\n%m = arith.addi %n, %c : T\n%ok = arith.cmpi sgt, %m, %n : T"
PRODUCT = """%c = arith.constant 4 : i32
%m = arith.muli %n, %c : i32
%b = arith.divsi %m, %c : i32
%same = arith.cmpi eq, %n, %b : i32
%true = arith.constant true
%ok = arith.andi %same, %true : i1"""


@pytest.mark.parametrize(
    ("declared", "steps", "large"),
    [
        ("i64", ROUND_TRIP, 1 << 31),
        ("i32", SUM.replace("T", "i32"), (1 << 31) - 1),
        ("i64", SUM.replace("T", "i64"), (1 << 63) - 1),
        ("i32", PRODUCT, 1 << 30),
    ],
)
def test_a_test_for_overflow_goes_only_if_bounds_rule_that_out(declared, steps, large):
    text = guarded(declared, steps)
    for program in (text, simplify(text)):
        assert execute(read(program), [large]).outcome is Outcome.CHECK_FAILED
        assert execute(read(program), [5]).outcome is Outcome.COMPLETED
    assert "tests for an overflow" in dimwise.load(text).infer().simplify(explain=True).notes[0]
    assert "cf.assert" not in simplify(text, assume=["0 <= n0 <= 512"])


def test_a_size_is_not_rebuilt_in_arithmetic_too_narrow_for_it():
    text = """
    func.func @main(%x: tensor<?x?xi8>) -> tensor<i32> {
      %a = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x?xi8>) -> tensor<i32>
      %b = stablehlo.get_dimension_size %x, dim = 1 : (tensor<?x?xi8>) -> tensor<i32>
      %rows = stablehlo.convert %a : (tensor<i32>) -> tensor<i64>
      %columns = stablehlo.convert %b : (tensor<i32>) -> tensor<i64>
      %block = stablehlo.constant dense<1024> : tensor<i64>
      %count = stablehlo.multiply %rows, %columns : tensor<i64>
      %blocks = stablehlo.divide %count, %block : tensor<i64>
      %shape = stablehlo.reshape %blocks : (tensor<i64>) -> tensor<1xi64>
      %y = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> tensor<?xf32>
      %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      return %n : tensor<i32>
    }"""
    products = [line for line in simplify(text).splitlines() if "multiply" in line]
    assert products and all("i64" in line for line in products)


def test_a_known_custom_call_that_declares_an_effect_stays():
    text = """
    func.func @main(%x: tensor<?xf32>) -> tensor<i32> {
      %y = stablehlo.custom_call @Sharding(%x) {has_side_effect = true} : (tensor<?xf32>) -> tensor<?xf32>
      %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      return %n : tensor<i32>
    }"""
    assert "@Sharding" in simplify(text)
    assert "@Sharding" not in simplify(text.replace("true", "false"))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            """func.func @main(%m: memref<?xf32>, %w: !shape.witness, %v: !shape.witness, %t: tensor<?xindex>) -> f32 {
              %i = shape.assuming %w -> index {
                %z = scf.execute_region -> index {
                  %c0 = arith.constant 0 : index
                  %e = tensor.extract %t[%c0] : tensor<?xindex>
                  scf.yield %e : index
                }
                shape.assuming_yield %z : index
              }
              %r = shape.assuming %v -> f32 {
                %l = affine.load %m[symbol(%i)] : memref<?xf32>
                shape.assuming_yield %l : f32
              }
              return %r : f32
            }""",
            "affine.load",
        ),
        (
            """func.func @main(%m: memref<?xf32>, %k: index) {
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %r = scf.for %i = %c0 to %k step %c1 iter_args(%same = %k) -> index {
                %j = arith.addi %same, %c1 : index
                "my.use"(%j) : (index) -> ()
                %s = affine.apply affine_map<()[s] -> (s + 1)>()[%k]
                %v = affine.vector_load %m[symbol(%s)] : memref<?xf32>, vector<2xf32>
                "my.use"(%v) : (vector<2xf32>) -> ()
                scf.yield %same : index
              }
              return
            }""",
            "affine.vector_load",
        ),
        (
            """func.func @main(%x: tensor<?xi3>) -> tensor<i32> {
              %y = arith.extsi %x : tensor<?xi3> to tensor<?xi32>
              %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xi32>) -> tensor<i32>
              return %n : tensor<i32>
            }""",
            "get_dimension_size",
        ),
        (
            """func.func private @one() -> tensor<i3> {
              %c = arith.constant dense<1> : tensor<i3>
              return %c : tensor<i3>
            }
            func.func @main(%x: tensor<?xf32>) -> (tensor<i3>, tensor<?xf32>) {
              %y = stablehlo.abs %x : tensor<?xf32>
              %c = call @one() : () -> tensor<i3>
              return %c, %y : tensor<i3>, tensor<?xf32>
            }""",
            "arith.constant dense<1>",
        ),
    ],
)
def test_the_result_verifies_where_ops_are_particular_about_their_operands(text, kept):
    assert kept in simplify(text)


def test_a_promise_about_a_size_of_an_unranked_argument_records_the_rank():
    text = """
    func.func @main(%x: tensor<*xf32>) {
      %y = tensor.cast %x : tensor<*xf32> to tensor<?xf32>
      %c0 = arith.constant 0 : index
      %n = tensor.dim %y, %c0 : tensor<?xf32>
      %ok = arith.cmpi sgt, %n, %c0 : index
      cf.assert %ok, "nonempty"
      return
    }"""
    once = simplify(text, assume=["s0_0 >= 4"])
    assert '["len(arg0.shape) == 1", "arg0.shape[0] >= 4"]' in once and "cf.assert" not in once


def test_a_value_that_a_graph_uses_before_its_definition_stays():
    text = """
    ml_program.subgraph @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %a = math.exp %b : tensor<?xf32>
      %b = math.absf %x : tensor<?xf32>
      ml_program.output %a : tensor<?xf32>
    }"""
    assert "math.absf" in simplify(text)
