// RUN: dimwise simplify --arg 0=b,16*h --arg 1=b --assume b>=1

// The promises prove JAX's assertions, and are recorded in terms of the arguments.
// CHECK: dimwise.promises = ["arg0.shape[1] % 16 == 0", "arg0.shape[0] == arg1.shape[0]", "arg0.shape[0] >= 1"]
// CHECK-NOT: "b >= 1"
// CHECK-NOT: "one batch"
// CHECK-NOT: "whole patches"
// CHECK: "h >= 1"
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?xf32>) -> tensor<?x?xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %patch = stablehlo.constant dense<16> : tensor<i32>
  %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
  %w = stablehlo.get_dimension_size %x, dim = 1 : (tensor<?x?xf32>) -> tensor<i32>
  %n = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %0 = stablehlo.compare GE, %b, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%0) {error_message = "b >= 1", has_side_effect = true} : (tensor<i1>) -> ()
  %1 = stablehlo.compare EQ, %b, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%1) {error_message = "one batch", has_side_effect = true} : (tensor<i1>) -> ()
  %rest = stablehlo.remainder %w, %patch : tensor<i32>
  %2 = stablehlo.compare EQ, %rest, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%2) {error_message = "whole patches", has_side_effect = true} : (tensor<i1>) -> ()
  %3 = stablehlo.compare GE, %w, %patch : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%3) {error_message = "h >= 1", has_side_effect = true} : (tensor<i1>) -> ()
  return %x : tensor<?x?xf32>
}
