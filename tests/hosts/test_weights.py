"""Weights stay in the host, and come back intact."""

import io
import random
import re

import pytest

import dimwise
from dimwise import hosts
from dimwise.errors import InputError
from dimwise.hosts import bindings, weights
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Operation, make_op_key
from dimwise.ir.writer import write_module

A, B, C = (random.Random(seed).randbytes(20_000).hex().upper() for seed in range(3))
T = "tensor<5000xf32>"
PROGRAM = f"""
func.func @main() {{
  %a = arith.constant dense<"0x{A}"> : {T}
  %b = arith.constant dense<"0x{B}"> : {T}
  %c = arith.constant dense_resource<blob> : {T}
  %gone = arith.constant dense_resource<__elided__> : {T}
  %shape = arith.constant dense_resource<shape> : tensor<2xi32>
  return
}}
{{-# dialect_resources: {{ builtin: {{ blob: "0x40000000{C}", shape: "0x0400000003000000FFFFFFFF" }} }} #-}}
"""


def body(document):
    return SymbolTable(document.module).functions["main"].body[0].ops


def test_the_graph_holds_no_weights_but_small_integers():
    document = hosts.load(PROGRAM)
    assert len(write_module(document.module)) < 2000
    assert [op.key.get("value").values for op in body(document)[:5]] == [None, None, None, None, [3, -1]]
    assert [text for text, _ in document.listing()][1] == f"  %a = arith.constant dense<...> : {T}"


@pytest.mark.parametrize("through", ["text", "bytecode", "bytecode file"])
def test_weights_come_back(through, tmp_path):
    stream = io.BytesIO()
    hosts.load(PROGRAM).write(stream, through.split()[0])
    (tmp_path / "m").write_bytes(stream.getvalue())
    document = hosts.load(tmp_path / "m" if "file" in through else stream.getvalue())
    (tmp_path / "m").write_bytes(b"")
    text = document.text()
    for piece in (A, B, f'blob: "0x40000000{C}"', "<__elided__>", "<shape>", '"0x0400000003000000FFFFFFFF"'):
        assert piece in text
    assert document.text() == text


def test_a_rewrite_may_move_clone_rename_and_drop_constants():
    document = hosts.load(PROGRAM)
    ops = body(document)
    _, b, c, *_, end = ops
    renamed = make_op_key("stablehlo.constant", (), b.key.result_types, b.key.properties)
    ops[:] = [c, Operation(renamed, (), ["%r1"]), b, end]
    text = document.derive(document.module).text()
    assert (text.count(A), text.count(B), text.count(C)) == (0, 2, 1)
    assert f'stablehlo.constant dense<"0x{B}">' in text


@pytest.mark.parametrize(
    "op",
    [
        f'"my.op"() {{data = dense<"0x{A}"> : {T}}} : () -> ()',
        f'"my.op"() <{{data = dense<"0x{A}"> : {T}}}> : () -> ()',
        f'"my.op"() <{{p = 1 : i64}}> {{data = dense<"0x{A}"> : {T}}} : () -> ()',
        f'"my.op"() {{data = [dense<"0x{A}"> : {T}, dense<"0x{B}"> : {T}]}} : () -> ()',
        f'memref.global constant @g : memref<5000xf32> = dense<"0x{A}">',
    ],
    ids=["attribute", "property", "both", "nested", "global"],
)
def test_weights_in_other_places(op):
    assert op in hosts.load(op).text()


def test_a_large_attribute_that_the_verifier_reads():
    groups = "".join(index.to_bytes(8, "little").hex() for index in range(4096)).upper()
    document = hosts.load(f"""func.func @main(%x: tensor<f32>) {{
      %0 = "stablehlo.collective_broadcast"(%x) {{replica_groups = dense<"0x{groups}"> : tensor<1x4096xi64>}} : (tensor<f32>) -> tensor<f32>
      return
    }}""")
    assert groups in document.text()
    assert "collective_broadcast" in document.line(body(document)[0])[1]


def test_weights_in_a_portable_artifact():
    stream = io.BytesIO()
    hosts.load(f'func.func @main() -> {T} {{\n%a = stablehlo.constant dense<"0x{A}"> : {T}\nreturn %a : {T}\n}}').write(stream, "portable")  # fmt: skip
    assert A in hosts.load(stream.getvalue()).text()


@pytest.mark.parametrize("format", ["text", "bytecode"])
@pytest.mark.parametrize("failure", [BrokenPipeError, KeyboardInterrupt])
def test_a_failing_stream_does_not_crash_the_host(format, failure):
    class Failing(io.BytesIO):
        def write(self, data):
            raise failure

    with pytest.raises(failure):
        hosts.load(PROGRAM).write(Failing(), format)


@pytest.mark.parametrize(
    "op",
    [
        '"my.op"() <{v = @}> {v = 3} : () -> ()',
        '"my.op"() <{v = 3}> {v = @} : () -> ()',
        '"my.op"() <@> : () -> ()',
        '%0 = "my.op"() : () -> tensor<?xf32, @>',
        '"my.op"() ({ ^bb0(%x: tensor<?xf32, @>): "my.end"() : () -> () }) : () -> ()',
        '"my.op"() : () -> () loc(fused<@>["a"])',
    ],
)
def test_a_weight_that_the_bindings_cannot_reach_is_not_lost(op):
    assert A in hosts.load(op.replace("@", f'dense<"0x{A}"> : {T}')).text()


def test_a_resource_that_would_be_lost_stops_the_writing():
    document = hosts.load(PROGRAM.replace("return", f'"my.op"() <dense_resource<blob> : {T}> : () -> ()\nreturn'))
    with pytest.raises(InputError, match="would lose its data"):
        document.text()


ELEMENTS = "i1 i4 i8 ui16 si32 i64 i128 index f4E2M1FN f8E4M3FN f8E8M0FNU bf16 f16 tf32 f32 f64 f80 f128"


def large(element):
    one, other = {"i1": ("true", "false"), "!my.text": ('"a"', '"b"')}.get(element, ("1.0", "2.0") if "f" in element else "12")  # fmt: skip
    if element.startswith("complex"):
        one, other = f"({one}, {other})", f"({other}, {one})"
    return f"dense<[{f'{one}, {other}, ' * 512}{one}]> : tensor<1025x{element}>"


@pytest.mark.parametrize("first_line", ["", "%m = mhlo.constant dense<1> : tensor<i32>"], ids=["iree", "jaxlib"])
def test_large_attributes_of_every_kind_come_back_as_mlir_prints_them(first_line):
    attributes = [large(element) for element in [*ELEMENTS.split(), "complex<f32>", "complex<f64>", "complex<i16>", "!my.text"]]  # fmt: skip
    attributes += [f"[{large('complex<f32>')}]", f"{{a = {large('complex<f64>')}}}", f"array<i32: {'1, ' * 2000}2>"]
    attributes += [f"sparse<{[[i] for i in range(1100)]}, {list(range(1100))}> : tensor<4000xi32>"]
    attributes += [
        f"{data} : tensor<2000xcomplex<f32>>" for data in ("dense<(1.0, 2.0)>", "dense_resource<__elided__>")
    ]
    ops = [f'"my.op"() {place} : () -> ()' for a in attributes for place in (f"{{value = {a}}}", f"<{{table = {a}}}>")]
    text = "\n".join([first_line, *ops])
    ir, context = bindings.jaxlib() if first_line else bindings.iree()
    assert hosts.load(text).text().strip() == str(ir.Module.parse(text, context)).strip()


def test_a_complex_resource_is_kept_or_written_inline_for_xla():
    C = "tensor<2500xcomplex<f32>>"
    document = hosts.load(f"""func.func @main() {{
      %i = arith.constant 1 : index
      %c = stablehlo.constant dense_resource<table> : {C}
      return
    }}
    {{-# dialect_resources: {{ builtin: {{ table: "0x04000000{A}" }} }} #-}}""")
    assert f'table: "0x04000000{A}"' in document.text()
    del body(document)[0]
    assert f'dense<"0x{A}"> : {C}' in document.derive(document.module).text()


@pytest.mark.parametrize("argument", ["", ", %f: !stencil.field<[0,8]xf64>"], ids=["mlir", "xdsl"])
def test_a_switch_with_more_cases_than_a_constant_may_have_elements(argument):
    cases = "".join(f", {case}: ^{'small' if case < 1024 else 'last'}" for case in range(1025))
    program = dimwise.load(f"""func.func @main(%i: i32, %a: tensor<?xf32>, %b: tensor<?xf32>{argument}) -> tensor<?xf32> {{
      cf.switch %i : i32, [default: ^small{cases}]
    ^small:
      func.return %a : tensor<?xf32>
    ^last:
      func.return %b : tensor<?xf32>
    }}""")
    for flag, size in ((1023, 3), (1024, 5)):
        assert f"-> tensor<{size}xf32>" in str(program.infer().refine(args={1: (3,), 2: (5,)}, sizes={"n0": flag}))


def weighty(element, count):
    """A program that loses its one `arith` op when it is refined, and the data of its weights."""
    tensor, width = f"tensor<2048x{element}>", {"i8": 1, "bf16": 2, "f32": 4}[element]
    data = [random.Random(seed).randbytes(2048 * width).hex().upper() for seed in range(count)]
    ops = [f"%w{i} = stablehlo.constant dense_resource<w{i}> : {tensor}" for i in range(count)]
    # These are the first splats that would be tried in the weights' places.
    ops += [f'%s{n} = stablehlo.constant dense<"0x{n.to_bytes(width, "little").hex()}"> : {tensor}' for n in (1, 2)]
    names = [op.split()[0] for op in ops]
    types = ", ".join([tensor] * len(names))
    blobs = ", ".join(f'w{i}: "0x04000000{each}"' for i, each in enumerate(data))
    text = f"""func.func @main() -> ({types}) {{
      %i = arith.constant 1 : index
      {chr(10).join(ops)}
      return {", ".join(names)} : {types}
    }}
    {{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"""
    return text, data


@pytest.mark.parametrize("format", ["bytecode", "portable"])
@pytest.mark.parametrize(("element", "count"), [("f32", 3), ("bf16", 3), ("i8", 260)])
def test_weights_are_spliced_into_bytecode(format, element, count, monkeypatch):
    monkeypatch.setattr(weights, "_LEAST_SPLICED", 2048)
    text, data = weighty(element, count)
    refined, stream = dimwise.load(text).infer().refine(), io.BytesIO()
    refined.write(stream, format)
    written = re.findall(r"stablehlo.constant (dense.*?) :", str(hosts.load(stream.getvalue()).text()))
    assert written[:count] == [f'dense<"0x{each}">' for each in data]
    assert written == re.findall(r"stablehlo.constant (dense.*?) :", str(refined))


def test_every_write_of_the_text_is_the_same():
    """From the second on, the weights come from a file."""
    document = hosts.load(PROGRAM)
    ir, context = bindings.iree()
    assert [document.text() for _ in range(3)] == [str(ir.Module.parse(PROGRAM, context))] * 3


@pytest.mark.parametrize("attribute", ["", "attributes {my.type = !mhlo.token}"], ids=["iree", "jaxlib"])
@pytest.mark.parametrize("elements", [4, 2000])
def test_the_context_for_writing_is_renewed_and_the_output_stays(monkeypatch, attribute, elements):
    monkeypatch.setattr("dimwise.hosts.mlir._WRITES_PER_CONTEXT", 2)
    document = hosts.load(f"""func.func @main() -> tensor<{elements}xi8> {attribute} {{
      %0 = stablehlo.constant dense<"0x{"0102" * (elements // 2)}"> : tensor<{elements}xi8>
      return %0 : tensor<{elements}xi8>
    }}""")
    rounds = []
    for _ in range(3):
        document.write(binary := io.BytesIO(), "bytecode")
        rounds.append((document.text(), binary.getvalue(), document._host._scratch.context))
        document.text()
    texts, binaries, contexts = map(set, zip(*rounds, strict=True))
    assert (len(texts), len(binaries), len(contexts)) == (1, 1, 3) and ("0x0102" in texts.pop()) == (elements > 4)


def test_a_forked_process_does_not_add_to_the_kept_weights(monkeypatch):
    """Two processes that appended to the one file would take each other's weights for their own."""
    document = hosts.load(PROGRAM)
    document.expect_many_writes()
    with monkeypatch.context() as patched:
        patched.setattr("os.getpid", lambda: -1)
        patched.setattr("tempfile.TemporaryFile", pytest.fail)
        text = document.text()
    assert A in text and [document.text(), document.text()] == [text, text]
