"""Options of the hosts' printers and serialisers that must follow the program."""

import io

import pytest

import dimwise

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
