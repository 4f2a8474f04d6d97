"""Small programs that several of these tests ask about."""

VECTOR = "tensor<?xf32>"


def concat(name, first, second, second_type=VECTOR):
    return f"{name} = stablehlo.concatenate {first}, {second}, dim = 0 : ({VECTOR}, {second_type}) -> {VECTOR}"


def function(arguments, *lines, returns="%r", types=VECTOR, name="main"):
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @{name}({arguments}) -> ({types}) {{\n{body}  return {returns} : {types}\n}}\n"


def tiled(size):
    """A loop over tiles of 16, of which the one at %i has this size."""
    return function(
        f"%a: {VECTOR}",
        "%c0 = arith.constant 0 : index",
        "%c16 = arith.constant 16 : index",
        f"%n = tensor.dim %a, %c0 : {VECTOR}",
        f"%r = scf.for %i = %c0 to %n step %c16 iter_args(%o = %a) -> {VECTOR} {{",
        f"  %size = {size}",
        f"  %s = tensor.extract_slice %a[%i] [%size] [1] : {VECTOR} to {VECTOR}",
        f"  %w = tensor.insert_slice %s into %o[%i] [%size] [1] : {VECTOR} into {VECTOR}",
        f"  scf.yield %w : {VECTOR}",
        "}",
    )


TILED = tiled("affine.min affine_map<(i)[n] -> (16, n - i)>(%i)[%n]")
WHOLE_TILES = tiled("arith.constant 16 : index")

# Three values are called %x.
ALIKE = function(
    f"%a: {VECTOR}, %b: {VECTOR}, %c: i1, %n: index",
    f"%p = scf.if %c -> {VECTOR} {{",
    f"  %x = math.exp %a : {VECTOR}",
    f"  scf.yield %x : {VECTOR}",
    "} else {",
    f"  %x = math.exp %b : {VECTOR}",
    f"  scf.yield %x : {VECTOR}",
    "}",
    "%c0 = arith.constant 0 : index",
    "%c1 = arith.constant 1 : index",
    f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%kept = %a) -> {VECTOR} {{",
    f"  %x = tensor.concat dim(0) %kept, %b : ({VECTOR}, {VECTOR}) -> {VECTOR}",
    f"  scf.yield %kept : {VECTOR}",
    "}",
)


def pooled(window, stride, high=0):
    return function(
        f"%a: {VECTOR}",
        "%zero = stablehlo.constant dense<0.0> : tensor<f32>",
        f'%r = "stablehlo.reduce_window"(%a, %zero) <{{window_dimensions = array<i64: {window}>, window_strides = array<i64: {stride}>, padding = dense<[[0, {high}]]> : tensor<1x2xi64>}}> ({{',
        "^bb0(%p: tensor<f32>, %q: tensor<f32>):",
        "  stablehlo.return %p : tensor<f32>",
        f"}}) : ({VECTOR}, tensor<f32>) -> {VECTOR}",
    )
