"""Small programs that the tests of shape functions and costs share."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"

JOIN = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %w: tensor<4x3xf32>) -> (tensor<?x?xf32>, tensor<4x3xf32>) {
  %0 = stablehlo.concatenate %a, %b, dim = 1 : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0, %w : tensor<?x?xf32>, tensor<4x3xf32>
}"""

# %idle matters to nothing, %offset only to what is legal, and %count to the result.
SLICE = """
func.func @main(%idle: i32, %offset: index, %a: tensor<?xf32>, %count: index) -> tensor<?xf32> {
  %0 = tensor.extract_slice %a[%offset] [%count] [1] : tensor<?xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}"""

PICKED_BY_DATA = """
func.func @main(%pick: tensor<i1>, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "stablehlo.if"(%pick) ({ stablehlo.return %a : tensor<?xf32> }, { stablehlo.return %b : tensor<?xf32> }) : (tensor<i1>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}"""

SIZED_BY_DATA = """
func.func @main(%a: tensor<?xf32>, %data: tensor<?xindex>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.extract %data[%c0] : tensor<?xindex>
  %0 = RESULT
  return %0 : tensor<?xf32>
}"""
BOUNDED = SIZED_BY_DATA.replace("RESULT", "tensor.extract_slice %a[0] [%n] [2] : tensor<?xf32> to tensor<?xf32>")
UNBOUNDED = SIZED_BY_DATA.replace("RESULT", "tensor.empty(%n) : tensor<?xf32>")
