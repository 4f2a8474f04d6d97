import io

import pytest

from dimwise import hosts
from dimwise.ir.functions import SymbolTable

PROGRAM = """\
#here = loc("model.py":12:4)
// größe: %decoy = loc(
func.func @main(%x: tensor<?xf32> loc("é"), %n: tensor<i32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32> loc(callsite("jax/_src/lax.py":1:1 at #here))
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
  %pair:2, %last =
    "my.op"() {note = "é %y = loc(", at = loc("kept")} : () -> (i1, i1, i1)  %same_line = stablehlo.abs %sum : tensor<f32>
  %loop = stablehlo.while(%i = %n) : tensor<i32> cond {
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    stablehlo.return %i : tensor<i32>
  }
  return %sum : tensor<f32> loc("jax/_src/lax.py":5:1)
}
"""


def load(source):
    document = hosts.load(source, "m.mlir")
    main = SymbolTable(document.module).functions["main"]
    return document, main, main.body[0].ops


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_values_have_the_names_in_the_source(newline):
    document, main, ops = load(PROGRAM.replace("\n", newline))
    condition = ops[4].regions[0][0]
    values = [*main.body[0].arguments, *(v for op in ops for v in op.results), *condition.arguments, *condition.ops[0].results]  # fmt: skip
    names = " ".join(document.value_name(main.op, value) for value in values)
    assert names == "%x %n %zero %sum %pair#0 %pair#1 %last %same_line %loop %i %go"


def test_a_hidden_body_belongs_to_its_parent():
    document, main, ops = load(PROGRAM)
    add = ops[1].regions[0][0].ops[0]
    assert document.line(add)[0] == 5
    assert document.value_name(main.op, add.results[0]).startswith("%implicit.")


def test_where_prefers_the_users_python_line():
    document, _, ops = load(PROGRAM)
    assert [document.where(ops[index]) for index in (0, 1, 5)] == ["model.py:12", "m.mlir:5", "m.mlir:14"]
    assert document.line(ops[0]) == (4, "  %zero = stablehlo.constant dense<0.0> : tensor<f32>")


def test_listing():
    document, main, ops = load(PROGRAM)
    assert document.listing()[:3] == [
        ("// größe: %decoy = loc(", None),
        ("func.func @main(%x: tensor<?xf32>, %n: tensor<i32>) -> tensor<f32> {", main.op),
        ("  %zero = stablehlo.constant dense<0.0> : tensor<f32>", ops[0]),
    ]
    assert document.listing()[3][1] is ops[1]


def test_binary_input_is_mapped_to_the_hosts_print():
    stream = io.BytesIO()
    hosts.load(PROGRAM).write(stream, "bytecode")
    document, main, ops = load(stream.getvalue())
    assert document.where(ops[0]) == "model.py:12"
    assert document.value_name(main.op, ops[0].results[0]) == "%cst"
    assert ("    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>", ops[0]) in document.listing()
