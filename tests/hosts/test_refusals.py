"""What cannot be read gets a short message with the cause."""

import gzip
import io
import sys

import pytest

from dimwise import hosts
from dimwise.errors import InputError

PROGRAM = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n  %0 = stablehlo.abs %x : tensor<?xf32>\n  return %0 : tensor<?xf32>\n}\n"


def binary(format):
    stream = io.BytesIO()
    hosts.load(PROGRAM).write(stream, format)
    return stream.getvalue()


def refusal(source):
    with pytest.raises(InputError) as caught:
        hosts.load(source, "m.mlir")
    assert len(str(caught.value)) < 600 and str(caught.value).count("\n") < 3
    return str(caught.value)


def chain(first, link, count):
    return f"#a0 = {first}\n" + "".join(f"#a{i + 1} = {link.replace('@', f'#a{i}')}\n" for i in range(count))


CASES = {
    "is empty": "",
    "is empty but for comments": "// nothing\n",
    "m.mlir:1:1: `func` is from an older MLIR; write `func.func`": PROGRAM.replace("func.func", "func"),
    "m.mlir:2:8: `addf` is not an op": PROGRAM.replace("stablehlo.abs", "addf"),
    "no installed host knows the dialect `mine`": PROGRAM.replace("stablehlo", "mine"),
    "Only jaxlib reads mhlo": PROGRAM.replace("stablehlo", "mhlo").replace(
        "  return", "  %1 = index.constant 1\n  return"
    ),
    "has no op `stablehlo.absolute`": PROGRAM.replace("abs", "absolute"),
    "m.mlir:2:22: use of undeclared SSA value name\n    %0 = stablehlo.abs %y": PROGRAM.replace("abs %x", "abs %y"),
    "m.mlir:2:8: 'stablehlo.not' op operand #0": PROGRAM.replace("abs", "not"),
    "it may be truncated": PROGRAM[:68],
    "in the middle of the program": PROGRAM[:-2],
    "divided by `// -----`: pass --split-input-file": f"{PROGRAM}// -----\n{PROGRAM}",
    "holds 2 IR dumps": f"// -----// IR Dump After CSE //----- //\n{PROGRAM}" * 2,
    "pathlib.Path": "models/bert.mlir",
    "a zip archive": b"PK\x03\x04\0\0",
    "decompress it": gzip.compress(PROGRAM.encode()),
    "HLO text": "HloModule jit_f\n\nENTRY main {}",
    "a binary file": bytes(range(256)),
    "UTF-16 text that is damaged at byte 4": b'\xff\xfe"\0\0\xd8"\0',
    "character 1 is a lone surrogate": '"\ud800"',
    "m.mlir:1:": b'\xe9\xff "\xe9',
    "cannot load a int": 3,
    "brackets are nested more than 1000 deep": "module {" * 100_000 + "}" * 100_000,
    "more than 1000 operators": f"#m = affine_map<(d0) -> ({'-' * 100_000}d0)>",
    "aliases are nested": chain("loc(unknown)", 'loc("f"(@))', 5000),
    "expands to more than": chain("[1]", "[@, @]", 60),
    "expands to more": chain("[1]", "[@, @]", 60).replace("\n", " "),
    "expands to": chain("[1]", "[\n@,\n@\n]", 60),
    "expands": chain("i1", "(@)\n -> (@)", 60).replace("#", "!"),
    "aliases are nested more": chain("[1]", "[@]", 50_000).replace("\n", " "),
    "brackets are nested": f"#s = affine_set<(d0) : ({'d0 > = 0, ' * 50_000}d0 >= 0)>" + "module {" * 50_000,
    "a rank above 256": f"!t = tensor<{'1x' * 100_000}f32>",
    "m.mlir:2:1: unexpected character (U+00A0 no-break space)": PROGRAM.replace("  %0", "\u00a0%0"),
    "write `linalg.elementwise`": PROGRAM.replace("stablehlo.abs", "linalg.abs"),
    "syntax of an older MLIR: export": PROGRAM.replace("?x", "*x"),
    "older MLIR: export the program again": '%0 = arith.constant opaque<"elided", "0xDEAD"> : tensor<9xf32>',
    "`dense_resource<__elided__>`": "%0 = arith.constant dense<...> : tensor<9xf32>",
    "only a part of a program": PROGRAM.replace("f32>\n  ret", "f32> loc(#loc3)\n  ret"),
    "`repr` of a Python string": repr(PROGRAM),
    "this is not MLIR": "{ lambda ; a:f32[3]. let b:f32[3] = sin a in (b,) }",
    "ONNX model written as text": "<\n ir_version: 10\n>\nmain (float[n] x) => (float[n] y) { y = Relu (x) }",
    "Markdown fence": f"```mlir\n{PROGRAM}```\n",
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input(message):
    assert message in refusal(CASES[message])


def test_bad_paths(tmp_path):
    assert "No such file" in refusal(tmp_path / "missing.mlir")
    assert "is a directory" in refusal(tmp_path)
    (tmp_path / "empty").touch()
    assert "is empty" in refusal(tmp_path / "empty")
    (tmp_path / "größe").write_text(PROGRAM.replace("abs %x", "abs %y"))
    assert "m.mlir:2:22:" in refusal(tmp_path / "größe")


@pytest.mark.parametrize("format", ["bytecode", "portable"])
def test_truncated_bytecode(format):
    data = binary(format)
    for length in range(30, len(data), 7):
        assert "truncated" in refusal(data[:length])


@pytest.mark.parametrize("format", ["bytecode", "portable"])
def test_a_damaged_name_that_is_not_utf8(format, capfd, monkeypatch):
    if format == "bytecode":
        # Some versions of jaxlib crash on this file, and nothing here guards the process.
        monkeypatch.setitem(sys.modules, "jaxlib.mlir", None)
    assert "damaged" in refusal(binary(format).replace(b"abs", b"a\xffs"))
    assert capfd.readouterr().err == ""


def test_bytecode_from_a_newer_version():
    data = binary("bytecode")
    assert "version 63 is newer" in refusal(data[:4] + b"\x7f" + data[5:])
    newer = binary("portable").replace(b"StableHLO_v1", b"StableHLO_v9").replace(b"abs_v1", b"abs_v9")
    assert "upgrade jaxlib" in refusal(newer)


def test_a_missing_extra_is_named(monkeypatch):
    artifact = binary("portable")
    monkeypatch.setitem(sys.modules, "jaxlib.mlir", None)
    assert "pip install jax" in refusal(artifact)
    assert "pip install jax" in refusal(PROGRAM.replace("stablehlo", "mhlo"))
    assert "pip install jax" not in refusal(PROGRAM.replace("stablehlo", "mine"))


def test_nesting_up_to_the_limit_is_read():
    text = "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * 995 + "}\n" * 995 + "return\n}"
    assert hosts.load(text).text().count("scf.if") == 995
    assert hosts.load(chain("loc(unknown)", 'loc("f"(@))', 1990) + "module {} loc(#a1990)").text().count('"f"') == 1990
