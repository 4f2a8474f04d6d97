module {
  func.func @main(%arg0: tensor<?x2x?xf32>) -> tensor<?x?xf32> {
    %c4_i64 = arith.constant 4 : i64
    %c-1_i64 = arith.constant -1 : i64
    %c1_i64 = arith.constant 1 : i64
    %cst = stablehlo.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_0 = stablehlo.constant dense_resource<torch_tensor_4_2_3_torch.float32> : tensor<4x2x3xf32>
    %c2_i64 = arith.constant 2 : i64
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c1 = arith.constant 1 : index
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = shape.const_shape [4, 1] : tensor<2xindex>
    %c4 = arith.constant 4 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x2x?xf32>
    %1 = arith.index_cast %dim : index to i64
    %dim_2 = tensor.dim %arg0, %c2 : tensor<?x2x?xf32>
    %2 = arith.index_cast %dim_2 : index to i64
    %3 = stablehlo.convolution(%arg0, %cst_0) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {stride = [2], pad = [[1, 1]], rhs_dilate = [1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x2x?xf32>, tensor<4x2x3xf32>) -> tensor<?x4x?xf32>
    %4 = stablehlo.reshape %cst : (tensor<4xf32>) -> tensor<4x1xf32>
    %5 = shape.shape_of %3 : tensor<?x4x?xf32> -> tensor<3xindex>
    %6 = shape.broadcast %5, %0 : tensor<3xindex>, tensor<2xindex> -> tensor<3xindex>
    %7 = stablehlo.dynamic_broadcast_in_dim %3, %6, dims = [0, 1, 2] : (tensor<?x4x?xf32>, tensor<3xindex>) -> tensor<?x4x?xf32>
    %8 = stablehlo.dynamic_broadcast_in_dim %4, %6, dims = [1, 2] : (tensor<4x1xf32>, tensor<3xindex>) -> tensor<?x4x?xf32>
    %9 = stablehlo.add %7, %8 : tensor<?x4x?xf32>
    %10 = arith.addi %2, %c-1_i64 : i64
    %11 = arith.floordivsi %10, %c2_i64 : i64
    %12 = arith.addi %11, %c1_i64 : i64
    %13 = shape.shape_of %9 : tensor<?x4x?xf32> -> tensor<3xindex>
    %14 = stablehlo.dynamic_broadcast_in_dim %cst_1, %13, dims = [] : (tensor<f32>, tensor<3xindex>) -> tensor<?x4x?xf32>
    %15 = stablehlo.maximum %9, %14 : tensor<?x4x?xf32>
    %16 = stablehlo.reduce(%15 init: %cst_1) applies stablehlo.add across dimensions = [2] : (tensor<?x4x?xf32>, tensor<f32>) -> tensor<?x4xf32>
    %dim_3 = tensor.dim %15, %c0 : tensor<?x4x?xf32>
    %from_elements = tensor.from_elements %dim_3, %c4, %c1 : tensor<3xindex>
    %17 = stablehlo.dynamic_reshape %16, %from_elements : (tensor<?x4xf32>, tensor<3xindex>) -> tensor<?x4x1xf32>
    %dim_4 = tensor.dim %15, %c2 : tensor<?x4x?xf32>
    %18 = arith.index_cast %dim_4 : index to i64
    %from_elements_5 = tensor.from_elements %18 : tensor<1xi64>
    %19 = stablehlo.convert %from_elements_5 : (tensor<1xi64>) -> tensor<1xf32>
    %20 = stablehlo.reshape %19 : (tensor<1xf32>) -> tensor<f32>
    %21 = shape.shape_of %17 : tensor<?x4x1xf32> -> tensor<3xindex>
    %22 = stablehlo.dynamic_broadcast_in_dim %17, %21, dims = [0, 1, 2] : (tensor<?x4x1xf32>, tensor<3xindex>) -> tensor<?x4x1xf32>
    %23 = stablehlo.dynamic_broadcast_in_dim %20, %21, dims = [] : (tensor<f32>, tensor<3xindex>) -> tensor<?x4x1xf32>
    %24 = stablehlo.divide %22, %23 : tensor<?x4x1xf32>
    %25 = shape.shape_of %15 : tensor<?x4x?xf32> -> tensor<3xindex>
    %26 = shape.shape_of %24 : tensor<?x4x1xf32> -> tensor<3xindex>
    %27 = shape.cstr_broadcastable %25, %26 : tensor<3xindex>, tensor<3xindex>
    %28 = shape.assuming %27 -> (tensor<?x4x?xf32>) {
      %31 = shape.broadcast %25, %26 : tensor<3xindex>, tensor<3xindex> -> tensor<3xindex>
      %32 = stablehlo.dynamic_broadcast_in_dim %15, %31, dims = [0, 1, 2] : (tensor<?x4x?xf32>, tensor<3xindex>) -> tensor<?x4x?xf32>
      %33 = stablehlo.dynamic_broadcast_in_dim %24, %31, dims = [0, 1, 2] : (tensor<?x4x1xf32>, tensor<3xindex>) -> tensor<?x4x?xf32>
      %34 = stablehlo.subtract %32, %33 : tensor<?x4x?xf32>
      shape.assuming_yield %34 : tensor<?x4x?xf32>
    }
    %29 = arith.muli %12, %c4_i64 : i64
    %from_elements_6 = tensor.from_elements %1, %29 : tensor<2xi64>
    %30 = stablehlo.dynamic_reshape %28, %from_elements_6 : (tensor<?x4x?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
    return %30 : tensor<?x?xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x04000000A3C386BDD5F0303DF643BD3E92E7C1BE",
      torch_tensor_4_2_3_torch.float32: "0x04000000414F48BB1C42603E1509ACBE0AD499BE290321BE5134E03D748604BC74BBA53E7F6514BD973DDD3D97ADFCBDCB58A4BDA0B0C7BEAA6E8ABE0D542CBE5BC6773CB644253E58D67A3E93B48DBE2A0B36BE70D7173EFF91AD3E6811ACBD1B6A9C3E"
    }
  }
#-}

