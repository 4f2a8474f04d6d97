// RUN: dimwise simplify --split-input-file

// Equality is transitive, so checks that share a shape become one.
// CHECK-LABEL: @chain_of_equalities
// CHECK-NEXT: %[[W:.*]] = shape.cstr_eq %arg0, %arg1, %arg2 :
// CHECK-NEXT: return %[[W]]
func.func @chain_of_equalities(%a: !shape.shape, %b: !shape.shape, %c: !shape.shape) -> !shape.witness {
  %ab = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  %bc = shape.cstr_eq %b, %c : !shape.shape, !shape.shape
  %all = shape.assuming_all %ab, %bc
  return %all : !shape.witness
}

// -----

// a = b and c = d do not give a = c.
// CHECK-LABEL: @separate_equalities
// CHECK-NEXT: shape.cstr_eq %arg0, %arg1 :
// CHECK-NEXT: shape.cstr_eq %arg2, %arg3 :
// CHECK-NEXT: shape.assuming_all
func.func @separate_equalities(%a: !shape.shape, %b: !shape.shape, %c: !shape.shape, %d: !shape.shape) -> !shape.witness {
  %ab = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  %cd = shape.cstr_eq %c, %d : !shape.shape, !shape.shape
  %all = shape.assuming_all %ab, %cd
  return %all : !shape.witness
}

// -----

// Broadcastability is not transitive. 1x4x1, 1x1x4 and 1x3x4 pass these two checks, and fail one over all three.
// CHECK-LABEL: @chain_of_broadcasts
// CHECK-NEXT: shape.cstr_broadcastable %arg0, %arg1 :
// CHECK-NEXT: shape.cstr_broadcastable %arg1, %arg2 :
// CHECK-NEXT: shape.assuming_all
func.func @chain_of_broadcasts(%a: tensor<3xindex>, %b: tensor<3xindex>, %c: tensor<3xindex>) -> !shape.witness {
  %ab = shape.cstr_broadcastable %a, %b : tensor<3xindex>, tensor<3xindex>
  %bc = shape.cstr_broadcastable %b, %c : tensor<3xindex>, tensor<3xindex>
  %all = shape.assuming_all %ab, %bc
  return %all : !shape.witness
}

// -----

// With every pair covered, one check says the same. Nested conjunctions are flattened first.
// CHECK-LABEL: @every_pair
// CHECK-NEXT: %[[W:.*]] = shape.cstr_broadcastable %arg0, %arg1, %arg2 :
// CHECK-NEXT: return %[[W]]
func.func @every_pair(%a: !shape.shape, %b: !shape.shape, %c: !shape.shape) -> !shape.witness {
  %ab = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  %bc = shape.cstr_broadcastable %b, %c : !shape.shape, !shape.shape
  %ac = shape.cstr_broadcastable %a, %c : !shape.shape, !shape.shape
  %two = shape.assuming_all %ab, %bc
  %all = shape.assuming_all %two, %ac
  return %all : !shape.witness
}

// -----

// The missing pair may be proved instead: ?x1 and 1x? always broadcast.
// CHECK-LABEL: @pair_proved
// CHECK: %[[W:.*]] = shape.cstr_broadcastable %0, %1, %2 :
// CHECK-NEXT: return %[[W]]
func.func @pair_proved(%x: tensor<?x1xf32>, %y: tensor<?x?xf32>, %z: tensor<1x?xf32>) -> !shape.witness {
  %a = shape.shape_of %x : tensor<?x1xf32> -> tensor<2xindex>
  %b = shape.shape_of %y : tensor<?x?xf32> -> tensor<2xindex>
  %c = shape.shape_of %z : tensor<1x?xf32> -> tensor<2xindex>
  %ab = shape.cstr_broadcastable %a, %b : tensor<2xindex>, tensor<2xindex>
  %bc = shape.cstr_broadcastable %b, %c : tensor<2xindex>, tensor<2xindex>
  %all = shape.assuming_all %ab, %bc
  return %all : !shape.witness
}

// -----

// A check on some of another's shapes goes, and so do duplicate and true operands.
// CHECK-LABEL: @subset
// CHECK-NEXT: %[[W:.*]] = shape.cstr_broadcastable %arg0, %arg1, %arg2 :
// CHECK-NEXT: return %[[W]]
func.func @subset(%a: !shape.shape, %b: !shape.shape, %c: !shape.shape) -> !shape.witness {
  %true = shape.const_witness true
  %ab = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  %abc = shape.cstr_broadcastable %a, %b, %c : !shape.shape, !shape.shape, !shape.shape
  %all = shape.assuming_all %ab, %true, %abc, %ab
  return %all : !shape.witness
}

// -----

// Equal shapes broadcast, whatever their rank.
// CHECK-LABEL: @implied_by_what_is_assumed
// CHECK: shape.cstr_eq
// CHECK: shape.assuming
// CHECK-NOT: shape.cstr_broadcastable
// CHECK-NOT: shape.assuming %
// CHECK: return
func.func @implied_by_what_is_assumed(%x: tensor<*xf32>, %y: tensor<*xf32>) -> tensor<?xindex> {
  %a = shape.shape_of %x : tensor<*xf32> -> tensor<?xindex>
  %b = shape.shape_of %y : tensor<*xf32> -> tensor<?xindex>
  %equal = shape.cstr_eq %a, %b : tensor<?xindex>, tensor<?xindex>
  shape.assuming %equal {
  }
  %again = shape.shape_of %x : tensor<*xf32> -> tensor<?xindex>
  %fits = shape.cstr_broadcastable %again, %b : tensor<?xindex>, tensor<?xindex>
  %common = shape.assuming %fits -> (tensor<?xindex>) {
    %0 = shape.broadcast %again, %b : tensor<?xindex>, tensor<?xindex> -> tensor<?xindex>
    shape.assuming_yield %0 : tensor<?xindex>
  }
  return %common : tensor<?xindex>
}

// -----

// Nothing uses this witness, but it becomes an assertion when it is lowered.
// CHECK-LABEL: @unused
// CHECK-NEXT: shape.cstr_require %arg0, "must hold"
// CHECK-NEXT: return
func.func @unused(%p: i1) {
  %first = shape.cstr_require %p, "must hold"
  %second = shape.cstr_require %p, "must still hold"
  return
}

// -----

// Adjacent regions join...
// CHECK-LABEL: @adjacent
// CHECK: %[[BOTH:.*]] = shape.assuming_all
// CHECK-NEXT: shape.assuming %[[BOTH]]
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.log
// CHECK-NEXT: shape.assuming_yield
func.func @adjacent(%v: !shape.witness, %p: i1, %x: f32) -> f32 {
  %0 = shape.assuming %v -> (f32) {
    %e = math.exp %x : f32
    shape.assuming_yield %e : f32
  }
  %w = shape.cstr_require %p, "must hold"
  %1 = shape.assuming %w -> (f32) {
    %l = math.log %0 : f32
    shape.assuming_yield %l : f32
  }
  return %1 : f32
}

// -----

// ...unless the first does something that must happen even if the second witness is false.
// CHECK-LABEL: @adjacent_after_a_store
// CHECK: shape.assuming %arg0
// CHECK: shape.assuming %arg1
func.func @adjacent_after_a_store(%v: !shape.witness, %w: !shape.witness, %x: f32, %out: memref<f32>) {
  shape.assuming %v {
    memref.store %x, %out[] : memref<f32>
  }
  shape.assuming %w {
  }
  return
}
