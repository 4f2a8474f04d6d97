// @gram is generic. @main calls it at two shapes, one of them twice.
func.func private @gram(%x: tensor<*xf64>) -> tensor<*xf64> {
  %xt = toy.transpose %x : tensor<*xf64> -> tensor<*xf64>
  %product = toy.matmul %x, %xt : tensor<*xf64>, tensor<*xf64> -> tensor<*xf64>
  func.return %product : tensor<*xf64>
}

func.func @main() {
  %flat = toy.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : tensor<6xf64> -> tensor<*xf64>
  %wide = toy.reshape %flat to [2, 3] : tensor<*xf64> -> tensor<*xf64>
  %tall = toy.transpose %wide : tensor<*xf64> -> tensor<*xf64>
  %squares = toy.multiply %wide, %wide : tensor<*xf64>, tensor<*xf64> -> tensor<*xf64>
  %small = toy.call @gram(%wide) : (tensor<*xf64>) -> tensor<*xf64>
  %large = toy.call @gram(%tall) : (tensor<*xf64>) -> tensor<*xf64>
  %again = toy.call @gram(%squares) : (tensor<*xf64>) -> tensor<*xf64>
  %both = toy.multiply %small, %again : tensor<*xf64>, tensor<*xf64> -> tensor<*xf64>
  toy.print %both : tensor<*xf64>
  toy.print %large : tensor<*xf64>
  func.return
}
