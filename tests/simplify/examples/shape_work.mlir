// RUN: dimwise simplify --split-input-file

// x + exp(x), as an exporter writes it. The check, the region and both broadcasts go.
// CHECK-LABEL: @guarded_add
// CHECK-NEXT: %[[E:.*]] = stablehlo.exponential %arg0
// CHECK-NEXT: %[[SUM:.*]] = stablehlo.add %arg0, %[[E]]
// CHECK-NEXT: return %[[SUM]]
func.func @guarded_add(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %e = stablehlo.exponential %x : tensor<?x8xf32>
  %a = shape.shape_of %x : tensor<?x8xf32> -> tensor<2xindex>
  %b = shape.shape_of %e : tensor<?x8xf32> -> tensor<2xindex>
  %fits = shape.cstr_broadcastable %a, %b : tensor<2xindex>, tensor<2xindex>
  %sum = shape.assuming %fits -> (tensor<?x8xf32>) {
    %common = shape.broadcast %a, %b : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
    %0 = stablehlo.dynamic_broadcast_in_dim %x, %common, dims = [0, 1] : (tensor<?x8xf32>, tensor<2xindex>) -> tensor<?x8xf32>
    %1 = stablehlo.dynamic_broadcast_in_dim %e, %common, dims = [0, 1] : (tensor<?x8xf32>, tensor<2xindex>) -> tensor<?x8xf32>
    %2 = stablehlo.add %0, %1 : tensor<?x8xf32>
    shape.assuming_yield %2 : tensor<?x8xf32>
  }
  return %sum : tensor<?x8xf32>
}

// -----

// A tensor that is kept only for its size is no longer computed...
// CHECK-LABEL: @only_the_size
// CHECK-NOT: tensor.concat
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg1
// CHECK: %[[SUM:.*]] = arith.addi %[[M]], %[[N]]
// CHECK-NEXT: return %[[SUM]]
func.func @only_the_size(%x: tensor<?xf32>, %y: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %joined = tensor.concat dim(0) %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %n = tensor.dim %joined, %c0 : tensor<?xf32>
  return %n : index
}

// -----

// ...and StableHLO stays StableHLO.
// CHECK-LABEL: @only_the_size_in_stablehlo
// CHECK-NEXT: %[[M:.*]] = stablehlo.get_dimension_size %arg0
// CHECK-NEXT: %[[N:.*]] = stablehlo.get_dimension_size %arg1
// CHECK-NEXT: %[[SUM:.*]] = stablehlo.add %[[M]], %[[N]]
// CHECK-NEXT: return %[[SUM]]
func.func @only_the_size_in_stablehlo(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<i32> {
  %joined = stablehlo.concatenate %x, %y, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %n = stablehlo.get_dimension_size %joined, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  return %n : tensor<i32>
}

// -----

// Removing a computation never removes a check.
// CHECK-LABEL: @checked_computation
// CHECK: shape.assuming %arg1
// CHECK-NOT: math.exp
// CHECK: tensor.dim %arg0
func.func @checked_computation(%x: tensor<?xf32>, %w: !shape.witness) -> index {
  %c0 = arith.constant 0 : index
  %y = shape.assuming %w -> (tensor<?xf32>) {
    shape.assuming_yield %x : tensor<?xf32>
  }
  %e = math.exp %y : tensor<?xf32>
  %n = tensor.dim %e, %c0 : tensor<?xf32>
  return %n : index
}

// -----

// Equal sizes are shared, however they are spelt.
// CHECK-LABEL: @shared
// CHECK: %[[TWICE:.*]] = arith.addi
// CHECK-NEXT: return %[[TWICE]], %[[TWICE]]
func.func @shared(%n: index) -> (index, index) {
  %c2 = arith.constant 2 : index
  %a = arith.addi %n, %n : index
  %b = arith.muli %n, %c2 : index
  return %a, %b : index, index
}

// -----

// A cast there and back changes nothing. One to a static size is a claim that nothing proves.
// CHECK-LABEL: @casts
// CHECK-NEXT: %[[CLAIMED:.*]] = tensor.cast %arg1
// CHECK-NEXT: return %arg0, %[[CLAIMED]]
func.func @casts(%x: tensor<4xf32>, %y: tensor<?xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %1 = tensor.cast %0 : tensor<?xf32> to tensor<4xf32>
  %2 = tensor.cast %y : tensor<?xf32> to tensor<4xf32>
  return %1, %2 : tensor<4xf32>, tensor<4xf32>
}

// -----

// Equal sizes are not enough: this broadcast transposes.
// CHECK-LABEL: @transposing
// CHECK: stablehlo.broadcast_in_dim
func.func @transposing(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = stablehlo.broadcast_in_dim %x, dims = [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

// Dimension 0 keeps its size, 1 expands to 8, and 2 may do either.
// CHECK-LABEL: @hints
// CHECK: {known_expanding_dimensions = array<i64: 1>, known_nonexpanding_dimensions = array<i64: 0>}
func.func @hints(%x: tensor<?x1x?xf32>, %k: index) -> tensor<?x8x?xf32> {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?x1x?xf32>
  %shape = tensor.from_elements %n, %c8, %k : tensor<3xindex>
  %0 = stablehlo.dynamic_broadcast_in_dim %x, %shape, dims = [0, 1, 2] : (tensor<?x1x?xf32>, tensor<3xindex>) -> tensor<?x8x?xf32>
  return %0 : tensor<?x8x?xf32>
}

// -----

// A broadcast in linalg, as torch-mlir writes it, to the size that the tensor has already.
// CHECK-LABEL: @linalg_broadcast
// CHECK-NEXT: return %arg0
func.func @linalg_broadcast(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%empty : tensor<?xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %is_one = arith.cmpi eq, %n, %c1 : index
    %at = arith.select %is_one, %c0, %i : index
    %element = tensor.extract %x[%at] : tensor<?xf32>
    linalg.yield %element : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
