// RUN: dimwise simplify --split-input-file

// The types prove the first check, and the second proves the third.
// CHECK-LABEL: @earlier_checks_count
// CHECK-NOT: "not negative"
// CHECK: cf.assert %{{.*}}, "at least 8"
// CHECK-NOT: cf.assert
// CHECK: return
func.func @earlier_checks_count(%x: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %0 = arith.cmpi sge, %n, %c0 : index
  cf.assert %0, "not negative"
  %1 = arith.cmpi sge, %n, %c8 : index
  cf.assert %1, "at least 8"
  %2 = arith.cmpi ne, %n, %c0 : index
  cf.assert %2, "not empty"
  return
}

// -----

// The addition needs equal sizes, but that is what the check is there for. It proves nothing.
// CHECK-LABEL: @no_circular_proof
// CHECK: arith.cmpi eq
// CHECK-NEXT: cf.assert
func.func @no_circular_proof(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?xf32>
  %n = tensor.dim %y, %c0 : tensor<?xf32>
  %same = arith.cmpi eq, %m, %n : index
  cf.assert %same, "sizes must match"
  %sum = arith.addf %x, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}

// -----

// What a branch checks holds in that branch only.
// CHECK-LABEL: @branches
// CHECK: "inside"
// CHECK-NOT: "inside again"
// CHECK: "outside"
func.func @branches(%p: i1, %q: i1) {
  scf.if %p {
    cf.assert %q, "inside"
    cf.assert %q, "inside again"
  }
  cf.assert %q, "outside"
  return
}

// -----

// Positions count up to the size that was checked, so they are in range. Tokens are data.
// CHECK-LABEL: @index_checks
// CHECK: "too long"
// CHECK-NOT: "position"
// CHECK: "token"
// CHECK-NOT: "position"
// CHECK: return
#same = affine_map<(i) -> (i)>
func.func @index_checks(%tokens: tensor<?xi64>, %table: tensor<128xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %n = tensor.dim %tokens, %c0 : tensor<?xi64>
  %short = arith.cmpi sle, %n, %c128 : index
  cf.assert %short, "too long"
  %blank = tensor.empty(%n) : tensor<?xi64>
  %positions = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]} outs(%blank : tensor<?xi64>) {
  ^bb0(%out: i64):
    %i = linalg.index 0 : index
    %wide = arith.index_cast %i : index to i64
    linalg.yield %wide : i64
  } -> tensor<?xi64>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %rows = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
      ins(%positions, %tokens : tensor<?xi64>, tensor<?xi64>) outs(%empty : tensor<?xf32>) {
  ^bb0(%position: i64, %token: i64, %out: f32):
    %p = arith.index_cast %position : i64 to index
    %p_fits = arith.cmpi ult, %p, %c128 : index
    cf.assert %p_fits, "position"
    %t = arith.index_cast %token : i64 to index
    %t_fits = arith.cmpi ult, %t, %c128 : index
    cf.assert %t_fits, "token"
    %a = tensor.extract %table[%p] : tensor<128xf32>
    %b = tensor.extract %table[%t] : tensor<128xf32>
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  return %rows : tensor<?xf32>
}

// -----

// A callee's check goes only if every call proves it. A public function may be called with anything.
// CHECK-LABEL: @always
// CHECK-NOT: cf.assert
// CHECK-LABEL: @sometimes
// CHECK: cf.assert
// CHECK-LABEL: @exported
// CHECK: cf.assert
func.func private @always(%p: i1, %x: f32) -> f32 {
  cf.assert %p, "always"
  return %x : f32
}
func.func private @sometimes(%p: i1) {
  cf.assert %p, "sometimes"
  return
}
func.func @exported(%p: i1) {
  cf.assert %p, "exported"
  return
}
func.func @main(%p: i1, %x: f32) -> f32 {
  %true = arith.constant true
  call @sometimes(%true) : (i1) -> ()
  call @sometimes(%p) : (i1) -> ()
  call @exported(%true) : (i1) -> ()
  %0 = call @always(%true, %x) : (i1, f32) -> f32
  %1 = call @always(%p, %0) : (i1, f32) -> f32
  return %1 : f32
}
