// Two stages: a difference along the first dimension, then a sum of two of its points.
func.func @main(%in: !stencil.field<[-4,68]x[-4,36]xf64>, %out: !stencil.field<[0,64]x[0,32]xf64>) {
  %u = stencil.load %in : !stencil.field<[-4,68]x[-4,36]xf64> -> !stencil.temp<?x?xf64>
  %flux = stencil.apply(%a = %u : !stencil.temp<?x?xf64>) -> (!stencil.temp<?x?xf64>) {
    %west = stencil.access %a[-2, 0] : !stencil.temp<?x?xf64>
    %east = stencil.access %a[1, 0] : !stencil.temp<?x?xf64>
    %difference = arith.subf %east, %west : f64
    stencil.return %difference : f64
  }
  %new = stencil.apply(%f = %flux : !stencil.temp<?x?xf64>) -> (!stencil.temp<?x?xf64>) {
    %here = stencil.access %f[0, 0] : !stencil.temp<?x?xf64>
    %there = stencil.access %f[-1, 3] : !stencil.temp<?x?xf64>
    %sum = arith.addf %here, %there : f64
    stencil.return %sum : f64
  }
  stencil.store %new to %out(<[0, 0], [64, 32]>) : !stencil.temp<?x?xf64> to !stencil.field<[0,64]x[0,32]xf64>
  func.return
}
