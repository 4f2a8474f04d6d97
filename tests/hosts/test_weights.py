"""Weights stay in the host, and come back intact."""

import io
import random

import pytest

from dimwise import hosts
from dimwise.errors import InputError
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
