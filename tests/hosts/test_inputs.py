"""Every form of a program gives the same graph, and is written back in its own style."""

import io
import subprocess
import sys

import pytest

import dimwise
from dimwise import hosts
from dimwise.errors import Error, InputError
from dimwise.hosts import bindings, scratch
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import make_op_key
from dimwise.ir.writer import write_module

PROGRAM = """\
module {
  func.func @main(%arg0: tensor<?x4xf32>) -> tensor<?x4xf32> {
    %0 = stablehlo.abs %arg0 : tensor<?x4xf32>
    return %0 : tensor<?x4xf32>
  }
}
"""


def written(document, format):
    stream = io.BytesIO()
    document.write(stream, format)
    return stream.getvalue()


def op_names(document):
    return [op.name for op in document.module.root.walk()]


@pytest.mark.parametrize(
    "data",
    [
        PROGRAM.encode(),
        PROGRAM.replace("\n", "\r\n").encode(),
        PROGRAM.encode("utf-8-sig"),
        PROGRAM.replace("\n", "\r\n").encode("utf-16"),
        PROGRAM.encode("utf-16-be"),
        PROGRAM.encode("utf-32"),
        PROGRAM.encode("utf-32-le"),
        PROGRAM.encode("utf-32-be"),
        ("// 模型\n" + PROGRAM).encode("utf-16-le"),
        b"\xef\xbb\xbf// gr\xf6\xdfe\n" + PROGRAM.encode(),
        ("// größe\n" + PROGRAM).encode("latin-1"),
        ("// -----// IR Dump After CSE (cse) //----- //\n" + PROGRAM).encode(),
        ("*** IR Dump After CSE ***\n" + PROGRAM).encode(),
        PROGRAM.replace("\n", " ").encode(),
        PROGRAM.encode() + b"\0",
        PROGRAM.replace("%arg0", "\x1b[1;95m%arg0\x1b[0m").encode(),
    ],
    ids=str.split(
        "plain crlf bom powershell utf-16-be utf-32 utf-32-le utf-32-be chinese bom-latin-1 latin-1 banner old-banner one-line nul colours"
    ),
)
def test_encodings_and_banners(data, tmp_path):
    path = tmp_path / "模型 é.mlir"
    path.write_bytes(data)
    for source in (data, path):
        document = hosts.load(source)
        assert (document.format, document.text()) == ("text", PROGRAM)


def test_lines_may_end_in_a_carriage_return_alone():
    document = hosts.load(("// a comment\n" + PROGRAM).replace("\n", "\r"), "m.mlir")
    assert document.where(list(document.module.root.walk())[2]) == "m.mlir:4"


def test_generic_syntax():
    assert hosts.load(write_module(hosts.load(PROGRAM).module, locations=False)).text() == PROGRAM


@pytest.mark.parametrize("format", ["bytecode", "portable"])
def test_binary_formats(format):
    document = hosts.load(written(hosts.load(PROGRAM), format))
    assert document.format == format
    assert document.text().rstrip() == PROGRAM.rstrip()


@pytest.mark.parametrize("build", [bindings.iree, bindings.jaxlib])
def test_a_module_object(build):
    ir, context = build()
    assert op_names(hosts.load(ir.Module.parse(PROGRAM, context))) == op_names(hosts.load(PROGRAM))


def test_without_a_memory_file(monkeypatch):
    monkeypatch.setattr(scratch, "_memory_file", lambda: None)
    assert hosts.load(written(hosts.load(PROGRAM), "bytecode")).text() == PROGRAM


def test_jax_exports():
    import jax
    import jax.numpy as jnp

    mesh = jax.sharding.Mesh(jax.devices()[:1], ("x",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))

    def model(x):
        return jax.lax.with_sharding_constraint(jax.lax.erf(jnp.sin(x)), sharding)

    exported = jax.export.export(jax.jit(model))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), jnp.float32))
    document = hosts.load(exported)
    (sine,) = (op for op in document.module.root.walk() if op.name == "stablehlo.sine")
    assert document.where(sine).endswith(f"test_inputs.py:{model.__code__.co_firstlineno + 1}")
    assert "sdy.sharding_constraint" in op_names(document)
    artifact = written(document, "portable")
    assert artifact[:20] == exported.mlir_module_serialized[:20]
    for source in (exported.serialize(), exported.mlir_module(), artifact, written(document, "bytecode")):
        assert sorted(op_names(hosts.load(source))) == sorted(op_names(document))
    with pytest.raises(InputError, match="truncated"):
        hosts.load(exported.serialize()[:-900])


def test_mhlo_goes_to_jaxlib():
    assert "%0 = mhlo.abs %arg0" in hosts.load(PROGRAM.replace("stablehlo", "mhlo")).text()


def test_loading_imports_only_what_it_needs_and_leaves_iree_whole():
    program = PROGRAM.replace("module", "module attributes {mhlo.num_replicas = 1 : i32}")
    script = f"""
import sys
from dimwise import hosts
assert "iree" not in sys.modules
hosts.load({program!r}).text()
assert not {{"numpy", "jaxlib", "iree.compiler.tools"}} & set(sys.modules)
from iree.compiler import compile_str, ir
ir.Module.parse("module {{}}", ir.Context())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_unregistered_ops_and_non_ascii_names_survive():
    text = 'func.func @"größe"() {\n  "my.op"() <{p = 1}> {a = #my.attr<é>} : () -> ()\n  return\n}'
    document = hosts.load(text)
    assert list(SymbolTable(document.module).functions) == ["größe"]
    assert '"my.op"() <{p = 1 : i64}> {a = #my.attr<é>} : () -> ()' in document.text()


def test_locations_are_printed_only_if_the_input_had_them():
    located = hosts.load(PROGRAM.replace("abs %arg0 : tensor<?x4xf32>", 'abs %arg0 : tensor<?x4xf32> loc("m.py":3:1)'))
    assert 'loc("m.py":3:1)' in located.text()
    assert " loc(" not in hosts.load("func.func @f() {\n%0 = memref.alloc() : memref<f32>\nreturn\n}").text()


def test_the_old_spelling_of_pack_is_kept():
    document = hosts.load("""
        func.func @f(%a: tensor<8xf32>, %b: tensor<2x4xf32>) -> tensor<8xf32> {
          %p = tensor.pack %a inner_dims_pos = [0] inner_tiles = [4] into %b : tensor<8xf32> -> tensor<2x4xf32>
          %u = tensor.unpack %p inner_dims_pos = [0] inner_tiles = [4] into %a : tensor<2x4xf32> -> tensor<8xf32>
          return %u : tensor<8xf32>
        }""")
    assert op_names(document)[2:4] == ["linalg.pack", "linalg.unpack"]
    text = document.derive(document.module).text()
    assert "tensor.pack %" in text and "tensor.unpack %" in text and "linalg" not in text
    assert "%p = tensor.pack" in document.listing()[1][0]


def test_split_input_keeps_line_numbers():
    parts = hosts.split_input(f"// RUN: x\n// -----\n{PROGRAM}// -----\r\n{PROGRAM}", "t.mlir")
    documents = [hosts.load(part) for part in parts]
    assert [document.where(list(document.module.root.walk())[2]) for document in documents] == ["t.mlir:5", "t.mlir:12"]


def test_an_invalid_rewrite_is_not_written():
    document = hosts.load(PROGRAM)
    op = list(document.module.root.walk())[2]
    op.key = make_op_key("stablehlo.not", op.key.operand_types, op.key.result_types)
    with pytest.raises(Error, match=r"not valid MLIR: 'stablehlo\.not' op operand #0 must be"):
        document.derive(document.module).text()


def test_only_stablehlo_is_portable():
    with pytest.raises(InputError, match=r"only StableHLO, not math\.absf"):
        written(hosts.load(PROGRAM.replace("stablehlo.abs", "math.absf")), "portable")


@pytest.mark.parametrize("source", [b'"my.op"() {s = "\xff\ra"} : () -> ()', '"my.op"() {s = "\udcff\ra"} : () -> ()'])
def test_the_bytes_of_a_string_are_kept(source):
    assert r's = "\FF\0Da"' in hosts.load(source).text()


BODIES = [
    "a // note\n  b",
    "tensor<4xf32>=1",
    "a<=b>",
    "http://a, %b",
    'x ({\n"a.b"() : () -> ()\n^bb0:\n}, {\n\n}) ',
    "(a):\n loc(#loc1) #map !t ",
    "affine_set<(d0) : (d0 == 0)>, a->b",
]


@pytest.mark.parametrize("location", ["", ' loc("m.py":1:1)'])
@pytest.mark.parametrize("body", BODIES)
def test_the_body_of_an_unregistered_attribute_or_type_is_kept(body, location):
    attribute, of = f"#my.a<{body}>", f"!my.t<{body}>"
    text = f"""func.func @main(%a: {of} {{my.k = {attribute}}}, %b: tensor<?xf32, {attribute}>) -> {of} {{
      %0 = "my.op"(%a) <{{p = {attribute}}}> ({{
      ^bb0(%c: {of}, %d: i1):
        "my.end"() {{k = {attribute}, m = affine_map<(d0) -> (d0)>, s = affine_set<(d0) : (d0 <= 5)>}} : () -> ()
      }}) {{k = {attribute}}} : ({of}) -> {of}{location and f' loc(fused<{attribute}>["a"])'}
      return %0 : {of}{location}
    }}"""
    refined = str(dimwise.load(text).infer().refine(args={1: (3,)}))
    ir, context = bindings.iree()
    assert str(ir.Module.parse(refined, context)) == str(ir.Module.parse(text.replace("?", "3"), context))
    assert refined.count(attribute) == text.count(attribute)


def test_brackets_in_unregistered_bodies_do_not_add_up_to_a_limit():
    text = '"my.op"() {a = #my.a<http://a>, b = #my.b<c<d>=1>, m = affine_map<() -> ()>} : () -> ()\n' * 1100
    assert len(op_names(hosts.load(text))) == 1101


@pytest.mark.parametrize(("element", "version"), [("f32", "0.9.0"), ("f8E4M3FNUZ", "0.10.0"), ("f8E3M4", "1.7.0")])
def test_an_artifact_that_names_no_version_is_written_for_the_oldest_that_holds_it(element, version):
    from jaxlib.mlir._mlir_libs import _stablehlo

    ir, context = bindings.jaxlib()
    artifact = _stablehlo.serialize_portable_artifact(
        ir.Module.parse(PROGRAM.replace("f32", element), context), version
    )
    header = f"StableHLO_v{version}".encode()
    assert header in written(hosts.load(artifact.replace(header, b"MLIR17.0.0git")), "portable")[:30]
