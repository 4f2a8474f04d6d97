"""Options of the hosts' printers and serialisers that must follow the program."""

import io

import pytest

import dimwise
from dimwise.hosts.scratch import print_to_bytes

SHARDING = '<mesh<["x"=2]>, [{"x"}]>'


@pytest.mark.parametrize(
    ("attributes", "op"),
    [
        ("", f"sdy.sharding_constraint %x {SHARDING}"),
        (f"{{sdy.sharding = #sdy.sharding{SHARDING}}}", "stablehlo.abs %x"),
    ],
)
def test_a_sharding_with_its_mesh_inline_survives_a_portable_artifact(attributes, op):
    pytest.importorskip("jaxlib")
    program = dimwise.load(f"""func.func @main(%x: tensor<8xf32> {attributes}) -> tensor<8xf32> {{
      %r = {op} : tensor<8xf32>
      return %r : tensor<8xf32>
    }}""")
    artifact = io.BytesIO()
    program.write(artifact, "portable")
    assert SHARDING in str(dimwise.load(artifact.getvalue()))


@pytest.mark.parametrize("location", ["", ' loc("model.py":3:1)'])
def test_xdsl_prints_locations_only_if_the_input_has_some(location):
    pytest.importorskip("xdsl")
    text = str(
        dimwise.load(f"""func.func @main(%field: !stencil.field<[0,8]xf64>) {{
          %buffer = memref.alloc() : memref<4xf32>{location}
          func.return
        }}""")
    )
    assert (" loc(" in text) == bool(location)
    assert location in text


def test_xdsl_keeps_the_locations_of_arguments():
    pytest.importorskip("xdsl")
    program = dimwise.load("""func.func @main(%f: !stencil.field<[0,8]xf64> loc("model.py":3:1), %x: tensor<?xf32> loc("model.py":4:1)) {
      func.return
    }""")
    for text in (str(program), str(program.infer().refine(args={1: (2,)}))):
        assert 'loc("model.py":3:1)' in text and 'loc("model.py":4:1)' in text


@pytest.mark.parametrize("properties", ["<[1, 2]>", "<3 : i32>", '<"a>">', "<#my.p<x = 1>>", "<tensor<2xf32>>"])
def test_properties_need_not_be_a_dictionary(properties):
    program = dimwise.load(f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
      %r = "my.op"(%x) {properties} {{k = 1}} : (tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    text = str(program.infer(rules=["my.op: Elementwise"]).refine(args={0: (2,)}))
    assert f"{properties} {{k = 1 : i64}} : (tensor<2xf32>) -> tensor<2xf32>" in text


def test_strings_are_not_respelled_or_stripped():
    text = str(
        dimwise.load("""func.func @main(%x: tensor<8xf32>, %y: tensor<2x4xf32>) {
          \x1b[1m"my.op"\x1b[0m() {a = "tensor.pack %x", b = "or linalg.pack %x", c = "\x1b[1m"} : () -> ()
          %0 = tensor.pack %x inner_dims_pos = [0] inner_tiles = [4] into %y : tensor<8xf32> -> tensor<2x4xf32>
          return
        }""")
    )
    assert '{a = "tensor.pack %x", b = "or linalg.pack %x", c = "\\1B[1m"}' in text and "= tensor.pack %arg0" in text


def test_a_build_that_prints_only_to_file_objects_is_served():
    class Operation:
        def print(self, file, **options):
            file.write(b"text")

    assert print_to_bytes(Operation()) == b"text"


def test_an_artifact_whose_header_does_not_name_stablehlo():
    pytest.importorskip("jaxlib")
    artifact = io.BytesIO()
    dimwise.load("func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }").write(
        artifact, "portable"
    )
    oldest = artifact.getvalue().replace(b"StableHLO_v", b"MLIR-trunk-")
    assert str(dimwise.load(oldest).infer()).startswith("@main: (s0) -> (s0)")
