// The buffer's rows follow from the operands. The columns of %x follow from the result, through the buffer.
func.func @main(%x: tensor<2x?xf64>) -> tensor<?x3xf64> {
  %buffer = toy.record %x, %x : tensor<2x?xf64>, tensor<2x?xf64> -> !toy.buffer<?x?xf64>
  %rows = toy.load %buffer : !toy.buffer<?x?xf64> -> tensor<?x3xf64>
  func.return %rows : tensor<?x3xf64>
}
