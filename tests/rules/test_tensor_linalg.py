"""Sizes that are computed in tensors, the directions in which facts flow, and the edges of each rule."""

import pytest
from support import infer, results_at

import dimwise
from dimwise.algebra import Store, Symbol, lift
from dimwise.ir.graph import make_op_key
from dimwise.ir.types import parse_type
from dimwise.rules.apply import attempt, conclude, view
from dimwise.rules.facts import Facts, Options
from dimwise.rules.registry import builtin
from dimwise.rules.values import known, scalar

ID = "affine_map<(i) -> (i)>"


def size_from(lines):
    """The value of `%size`, when `%m` is 3, `%n` is 10 and `%v` holds both. None if it is unknown."""
    function = infer(f"""func.func @main(%a: tensor<?x?xf32>, %data: tensor<2xindex>) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %m = tensor.dim %a, %c0 : tensor<?x?xf32>
      %n = tensor.dim %a, %c1 : tensor<?x?xf32>
      %v = tensor.from_elements %m, %n : tensor<2xindex>
      {lines}
      %r = tensor.empty(%size) : tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    return results_at(function, (3, 10), (2,))[0][0]


def second_of(op):
    return f"%w = {op}\n%size = tensor.extract %w[%c1] : tensor<2xindex>"


def generic(inputs, maps, body):
    return second_of(f"""linalg.generic {{indexing_maps = [{maps}, {ID}], iterator_types = ["parallel"]}}
      ins({inputs} : tensor<2xindex>) outs(%v : tensor<2xindex>) {{
      ^bb0(%x: index, %o: index):
        {body}
        linalg.yield %y : index
    }} -> tensor<2xindex>""")


def generate(body):
    return second_of(f"tensor.generate {{ ^bb0(%i: index):\n{body}\ntensor.yield %y : index }} : tensor<2xindex>")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (second_of("tensor.insert %m into %v[%c1] : tensor<2xindex>"), 3),
        (second_of("tensor.insert %c2 into %v[%c0] : tensor<2xindex>"), 10),
        (second_of("tensor.splat %m : tensor<2xindex>"), 3),
        (second_of("linalg.fill ins(%m : index) outs(%v : tensor<2xindex>) -> tensor<2xindex>"), 3),
        (second_of("tensor.extract_slice %v[1] [2] [-1] : tensor<2xindex> to tensor<2xindex>"), 3),
        (second_of("tensor.insert_slice %v into %data[1] [2] [-1] : tensor<2xindex> into tensor<2xindex>"), 3),
        (generate("%y = tensor.dim %a, %i : tensor<?x?xf32>"), 10),
        (generic("%v", "affine_map<(i) -> (1 - i)>", "%y = arith.muli %x, %o : index"), 30),
        (generic("%v", ID, "%i = linalg.index 0 : index\n%y = arith.addi %x, %i : index"), 11),
        (generic("%v", ID, "%y = arith.xori %x, %m : index"), None),
        (generic("%data", ID, "%y = arith.addi %x, %c0 : index"), None),
        ("%size = tensor.rank %a : tensor<?x?xf32>", 2),
        ("%size = tensor.extract %v[%c2] : tensor<2xindex>", None),
        (
            """%e = tensor.expand_shape %v [[0, 1]] output_shape [2, 1] : tensor<2xindex> into tensor<2x1xindex>
            %s = tensor.splat %c2 : tensor<2x1xindex>
            %c = tensor.concat dim(1) %s, %e : (tensor<2x1xindex>, tensor<2x1xindex>) -> tensor<2x2xindex>
            %f = tensor.collapse_shape %c [[0, 1]] : tensor<2x2xindex> into tensor<4xindex>
            %d = tensor.cast %f : tensor<4xindex> to tensor<?xindex>
            %size = tensor.extract %d[%c1] : tensor<?xindex>""",
            3,
        ),
        (
            """%i = arith.index_cast %n : index to i64
            %e = tensor.empty() : tensor<i64>
            %t = linalg.fill ins(%i : i64) outs(%e : tensor<i64>) -> tensor<i64>
            %d = linalg.map {arith.muli} ins(%t, %t : tensor<i64>, tensor<i64>) outs(%e : tensor<i64>)
            %x = tensor.extract %d[] : tensor<i64>
            %size = arith.index_cast %x : i64 to index""",
            100,
        ),
        (
            """%b = bufferization.to_buffer %v : tensor<2xindex> to memref<2xindex>
            memref.store %c2, %b[%c1] : memref<2xindex>
            %size = memref.load %b[%c1] : memref<2xindex>""",
            None,
        ),
        (
            """%b = bufferization.to_buffer %a : tensor<?x?xf32> to memref<?x?xf32>
            %base, %offset, %rows, %size, %s:2 = memref.extract_strided_metadata %b : memref<?x?xf32> -> memref<f32>, index, index, index, index, index""",
            10,
        ),
    ],
)
def test_sizes_flow_through_elements(lines, expected):
    assert size_from(lines) == expected


def test_data_that_a_body_reads_differs_from_index_to_index():
    function = infer("""func.func @main(%data: memref<2xindex>) -> tensor<?x?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %v = tensor.generate { ^bb0(%i: index):
        %x = memref.load %data[%i] : memref<2xindex>
        tensor.yield %x : index
      } : tensor<2xindex>
      %m = tensor.extract %v[%c0] : tensor<2xindex>
      %n = tensor.extract %v[%c1] : tensor<2xindex>
      %r = tensor.empty(%m, %n) : tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }""")
    rows, columns = function["results"][0]
    assert rows != columns


def test_an_assertion_on_a_loop_index_limits_the_size():
    function = infer(f"""func.func @main(%o: tensor<?xf32>) -> tensor<?xf32> {{
      %limit = arith.constant 128 : index
      %r = linalg.generic {{indexing_maps = [{ID}], iterator_types = ["parallel"]}} outs(%o : tensor<?xf32>) {{
        ^bb0(%x: f32):
          %i = linalg.index 0 : index
          %ok = arith.cmpi slt, %i, %limit : index
          cf.assert %ok, "too long"
          linalg.yield %x : f32
      }} -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    assert [results_at(function, (n,)) for n in (0, 128, 129)] == [[(0,)], [(128,)], None]


def test_a_convolution_may_have_too_much_input_or_nothing_to_do():
    function = infer("""func.func @main(%a: tensor<?xf32>, %k: tensor<?xf32>, %o: tensor<?xf32>) {
      %r = linalg.conv_1d ins(%a, %k : tensor<?xf32>, tensor<?xf32>) outs(%o : tensor<?xf32>) -> tensor<?xf32>
      return
    }""")
    for size, window, output, runs in [(9, 3, 2, True), (3, 3, 2, False), (1, 5, 0, True), (1, 0, 5, True)]:
        assert (results_at(function, (size,), (window,), (output,)) is not None) == runs


def test_a_split_by_a_run_time_size_follows_from_the_source():
    function = infer("""func.func @main(%a: tensor<?xf32>, %n: index) -> tensor<?x4xf32> {
      %r = tensor.expand_shape %a [[0, 1]] output_shape [%n, 4] : tensor<?xf32> into tensor<?x4xf32>
      return %r : tensor<?x4xf32>
    }""")
    assert results_at(function, (12,), 3) == [(3, 4)]
    assert results_at(function, (13,), 3) is None
    assert results_at(function, (12,), 2) is None


def test_a_reshape_by_data_keeps_the_number_of_elements():
    function = infer("""func.func @main(%a: memref<?x?xf32>, %s: memref<2xindex>) -> memref<?x2xf32> {
      %r = memref.reshape %a(%s) : (memref<?x?xf32>, memref<2xindex>) -> memref<?x2xf32>
      return %r : memref<?x2xf32>
    }""")
    assert results_at(function, (3, 4), (2,)) == [(6, 2)]
    assert results_at(function, (3, 3), (2,)) is None


def pack(padding, source, destination):
    return f"""func.func @main(%a: tensor<{source}xf32>, %d: tensor<{destination}x8xf32>, %z: f32) {{
      %r = linalg.pack %a {padding} inner_dims_pos = [0] inner_tiles = [8] into %d : tensor<{source}xf32> -> tensor<{destination}x8xf32>
      return
    }}"""


def test_a_packed_size_tells_of_its_source():
    assert infer(pack("", "?", 3))["arguments"][0] == ["24"]
    padded = infer(pack("padding_value(%z : f32)", "?", 3))
    assert [n for n in range(40) if results_at(padded, (n,), (3, 8), ()) is not None] == list(range(17, 25))


def test_a_pack_with_no_padding_value_says_what_it_needs():
    with pytest.raises(dimwise.ShapeError, match="must be a multiple of its tile"):
        infer(pack("", "?", "?"), args={0: (20,)})


class Unattached:
    """The context for an op outside any program."""

    options, assumes_preconditions, indices = Options(), True, ()

    def __init__(self):
        self.store = Store()


def test_pack_needs_neither_destination_nor_result_type():
    rows, tile = Symbol("rows", low=0).expr, Symbol("tile", low=1).expr
    layout = f"inner_dims_pos = array<i64: 0, 1>, outer_dims_perm = array<i64: 1, 0>, static_inner_tiles = array<i64: {-(2**63)}, 2>"
    form = make_op_key("linalg.pack", map_types("tensor<?x5xf16>", "f16", "index"), (), layout)
    op, facts = view(form, [known([rows, lift(5)]), known(), scalar(tile)], [None]), Facts(Unattached())
    attempt(lambda: builtin.lookup(form).shapes(op, facts), op, facts)
    (result,) = conclude(op.results, facts, "").results
    assert result is known([lift(3), (rows - 1) // tile + 1, tile, lift(2)])
    assert op.result.element == "f16"


def map_types(*texts):
    return [parse_type(text) for text in texts]


@pytest.mark.parametrize("name", ["linalg.copy", "linalg.pack", "linalg.softmax"])
def test_an_op_on_memrefs_has_effects(name):
    for kind in ("tensor", "memref"):
        form = make_op_key(name, map_types(f"{kind}<4xf32>", f"{kind}<4xf32>"))
        assert builtin.lookup(form).pure == (kind == "tensor")
