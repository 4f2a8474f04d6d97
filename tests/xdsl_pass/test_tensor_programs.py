"""The pass on tensor programs: the example dialect, upstream dialects, and what it leaves alone."""

import pytest
from xdsl.utils.exceptions import PassFailedException
from xdsl_pass.running import ours, parsed, run, types

import dimwise
from dimwise.xdsl import InferPass, infer_shapes


def test_a_generic_function_is_copied_once_for_each_shape(toy, toy_program):
    text = ours(toy_program, toy)
    assert "*" not in text and text.count("func.func") == 3
    assert "private @gram(%x: tensor<2x3xf64>) -> tensor<2x2xf64>" in text
    assert "private @gram_1(%x: tensor<3x2xf64>) -> tensor<3x3xf64>" in text
    assert "%again = toy.call @gram(%squares)" in text and text.count("%xt = toy.transpose %x") == 2
    assert ours(text, toy) == text


def test_a_public_function_stays_generic_beside_its_copies(toy, toy_program):
    text = ours(toy_program.replace("private @gram", "@gram"), toy)
    assert text.count("func.func") == 4 and "func.func @gram(%x: tensor<?x?xf64>) -> tensor<?x?xf64>" in text


def test_ops_that_stay_keep_their_identity(toy, toy_program):
    context, module = parsed(toy_program, toy)
    before = list(module.walk())
    infer_shapes(module, context)
    after = list(module.walk())
    assert all(op in after for op in before) and len(after) == len(before) + 4
    assert all(use.operation in after for op in after for value in op.results for use in value.uses)


def test_a_conflict_fails_the_pass_and_changes_nothing(toy, toy_program):
    context, module = parsed(toy_program.replace("%small, %again", "%small, %large"), toy)
    before = str(module)
    with pytest.raises(PassFailedException, match=r"toy.multiply meets the sizes 2 and 3"):
        InferPass().apply(context, module)
    with pytest.raises(dimwise.ShapeError):
        infer_shapes(module)
    assert str(module) == before


def test_a_full_rule_works_backward(toy):
    text = """func.func @main(%x: tensor<2x?xf64>) {
      %y = toy.reshape %x to [3, 4] : tensor<2x?xf64> -> tensor<*xf64>
      func.return
    }"""
    assert types(text, toy) == {"x": "tensor<2x6xf64>", "y": "tensor<3x4xf64>"}


UPSTREAM = """
func.func private @double(%v: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %twice = arith.addf %v, %v : tensor<?x?xf32>
  func.return %twice : tensor<?x?xf32>
}
func.func @main(%a: tensor<4x8xf32>, %b: tensor<8x3xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %left = tensor.cast %a : tensor<4x8xf32> to tensor<?x?xf32>
  %right = tensor.cast %b : tensor<8x3xf32> to tensor<?x?xf32>
  %l2 = func.call @double(%left) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %r2 = func.call @double(%right) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %m = tensor.dim %l2, %c0 : tensor<?x?xf32>
  %n = tensor.dim %r2, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %product = linalg.matmul ins(%l2, %r2 : tensor<?x?xf32>, tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %joined = "stablehlo.concatenate"(%product, %product) <{dimension = 1 : i64}> : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %opaque = "my.op"(%joined) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  func.return %joined : tensor<?x?xf32>
}"""


def test_upstream_dialects_and_unregistered_stablehlo():
    found, text = types(UPSTREAM), ours(UPSTREAM)
    assert [found[name] for name in ("l2", "r2", "product", "joined", "opaque")] == [
        "tensor<4x8xf32>", "tensor<8x3xf32>", "tensor<4x3xf32>", "tensor<4x6xf32>", "tensor<?x?xf32>",
    ]  # fmt: skip
    assert "tensor.dim" not in text and text.count("%twice = arith.addf") == 2
    # MLIR's own parser and verifier accept it too.
    assert str(dimwise.load(text).infer()).startswith("@main: (4, 8), (8, 3) -> (4, 6)")


def test_strict_refuses_an_op_without_a_rule():
    with pytest.raises(PassFailedException, match=r"there is no rule for my.op"):
        run(InferPass(strict=True), UPSTREAM)


def test_a_function_with_nothing_to_infer_is_not_touched():
    text = """func.func @main(%x: tensor<?xf32>) -> index {
      %two = arith.constant 2 : index
      %four = arith.addi %two, %two : index
      func.return %four : index
    }"""
    assert ours(text) == str(parsed(text)[1])


def test_branches_jumps_and_weights_survive():
    weights = ", ".join(f"{i}.0" for i in range(1100))
    text = f"""func.func @main(%c: i1) -> tensor<?xf32> {{
      %weights = arith.constant dense<[{weights}]> : tensor<1100xf32>
      %x = tensor.cast %weights : tensor<1100xf32> to tensor<?xf32>
      %true = arith.constant true
      %y = scf.if %true -> (tensor<?xf32>) {{
        %negated = arith.negf %x : tensor<?xf32>
        scf.yield %negated : tensor<?xf32>
      }} else {{
        scf.yield %x : tensor<?xf32>
      }}
      cf.cond_br %c, ^exit(%x : tensor<?xf32>), ^exit(%y : tensor<?xf32>)
    ^exit(%z: tensor<?xf32>):
      func.return %z : tensor<?xf32>
    }}"""
    context, module = parsed(text)
    constant = next(op for op in module.walk() if op.name == "arith.constant").value
    infer_shapes(module, context)
    module.verify()
    assert "?" not in str(module) and "^exit(%z: tensor<1100xf32>)" in str(module) and "%negated" in str(module)
    assert next(op for op in module.walk() if op.name == "arith.constant").value is constant


def test_tensor_ops_outside_any_function(toy):
    text = """%x = "test.op"() : () -> tensor<2x3xf64>
    %y = toy.transpose %x : tensor<2x3xf64> -> tensor<*xf64>"""
    assert ours(text, toy) == str(parsed(text.replace("*x", "3x2x"), toy)[1])
