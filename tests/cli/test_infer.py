import json

import pytest
from support import TRANSFORMER, UNET

import dimwise


def test_the_default_is_the_signature_and_the_legal_inputs(run):
    done = run("infer", TRANSFORMER)
    assert (done.status, done.err) == (0, "")
    assert done.out == (
        "@main: (b, s), (b, s) -> (b, s, 1000)\n"
        "  shown    arguments 0 and 1 of 16; the others are static\n"
        "  names    arg 0: tokens, arg 1: mask\n"
        "  requires b >= 1\n"
        "           1 <= s <= 512\n"
        "  where    b = arg0.shape[0]\n"
        "           s = arg0.shape[1]\n"
    )


def test_json_follows_the_design(run):
    data = json.loads(run("infer", UNET, "--json").out)
    main = data["functions"]["main"]
    assert data["version"] == 1
    assert main["symbols"] == {"b": "arg0.shape[0]", "h": "arg0.shape[1] // 16", "w": "arg0.shape[2] // 16"}
    assert main["arguments"][0] == ["b", "16*h", "16*w", "3"]
    assert main["results"] == [["b", "16*h", "16*w", "2"]]
    assert main["requires"] == ["b >= 1", "h >= 1", "w >= 1"]
    assert main["assumes"] == ["arithmetic of 32 bits or more on sizes does not overflow"]
    convolutions = [value for value in main["values"] if value["op"] == "stablehlo.convolution"]
    assert convolutions[4]["shape"] == ["b", "h", "w", "8"]
    assert convolutions[4]["location"].startswith("models.py:")
    assert data == dimwise.load(UNET).infer().to_dict()


def test_annotate_puts_shapes_beside_values_and_still_parses(run):
    text = run("infer", TRANSFORMER, "--annotate").out
    assert any("dot_general" in line and line.endswith("// (b, 4, s, s)") for line in text.splitlines())
    assert dimwise.load(text).infer().to_dict()["functions"]["main"]["results"] == [["b", "s", "1000"]]


@pytest.mark.parametrize("shape", ["8,128", "8x128", "(8, 128)", "[8, 128]", "tensor<8x128xi32>", " 8 , 128 ,"])
def test_shapes_as_people_type_them(run, shape):
    assert run("infer", TRANSFORMER, "--arg", f"0={shape}").out.startswith(
        "@main: (8, 128), (8, 128) -> (8, 128, 1000)"
    )


@pytest.mark.parametrize(
    ("flags", "signature", "more"),
    [
        (["--set", "b=8"], "(8, 16*h, 16*w, 3)", "h >= 1"),
        (["--set", "h=2,w=3"], "(b, 32, 48, 3)", "b >= 1"),
        (["--arg", "0=n,H,_,_"], "(n, H, 16*w, 3)", "H % 16 == 0"),
        (["--arg", "0=_,32*k,32*k,3"], "(b, 32*k, 32*k, 3)", "k = arg0.shape[1] // 32"),
        (["--assume", "h <= 4 and w == h"], "(b, 16*h, 16*h, 3)", "1 <= h <= 4"),
    ],
)
def test_promises(run, flags, signature, more):
    out = run("infer", UNET, *flags).out
    assert out.startswith(f"@main: {signature}") and more in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--entry", "nope"], "there is no function @nope; there are @main"),
        (["--arg", "b,s"], "--arg takes KEY=SHAPE"),
        (["--arg", "99=1"], "there is no argument 99"),
        (["--arg", "0=b,,s"], "a size is missing"),
        (["--arg", "0=b+,s"], "cannot read the formula 'b+'"),
        (["--arg", "0=-1,s"], "write _ to leave it open"),
        (["--arg", "0=b*s,4"], "do not determine"),
        (["--arg", "0=tensor<8x8xf32>"], "holds i32, not f32"),
        (["--arg", "0=__import__('os'),1"], "is not a size"),
        (["--set", "b"], "--set takes NAME=INTEGER"),
        (["--set", "b=1,2"], "one value for each symbol"),
        (["--set", "batch=8"], "there is no symbol 'batch'; there are b, s"),
        (["--assume", "s=4"], "equality is written =="),
        (["--assume", "s + 1"], "is not a condition"),
        (["--frobnicate"], "unrecognized arguments"),
    ],
)
def test_a_bad_call_is_told_briefly(run, flags, cause):
    done = run("infer", TRANSFORMER, *flags)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err and len(done.err.splitlines()) <= 2


def test_each_part_of_a_split_file_stands_alone(run, tmp_path):
    part = "func.func @main(%x: tensor<?x{0}xf32>) -> tensor<?x{0}xf32> {{\n  return %x : tensor<?x{0}xf32>\n}}\n"
    file = tmp_path / "parts.mlir"
    file.write_text("// -----\n".join([part.format(2), "nonsense\n", part.format(3)]))
    done = run("infer", file, "--split-input-file")
    assert done.status == 2 and "parts.mlir:5" in done.err
    assert "(s0, 2) -> (s0, 2)" in done.out and "(s0, 3) -> (s0, 3)" in done.out


def test_an_op_without_a_rule_is_listed_or_with_strict_refused(run, tmp_path):
    file = tmp_path / "mine.mlir"
    file.write_text("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = "my.op\\1B[2J"(%x) : (tensor<?xf32>) -> tensor<?xf32>
      return %y : tensor<?xf32>
    }""")
    done = run("infer", file)
    assert done.status == 0 and "(s0) -> (d0)" in done.out and "no rule" in done.out
    assert "\x1b" not in done.out + done.err
    assert run("infer", file, "--strict").status == 2


def test_an_exporters_name_survives_a_congruence(run):
    out = run("infer", TRANSFORMER, "--assume", "s % 16 == 3").out
    assert out.startswith("@main: (b, s), (b, s) -> (b, s, 1000)") and "s % 16 == 3" in out


@pytest.mark.parametrize("command", ["infer", "check", "refine", "simplify", "reify", "report"])
def test_every_command_tells_of_a_missing_file(run, command, tmp_path):
    done = run(command, "missing.mlir", *(["-o", tmp_path / "page.html"] if command == "report" else []))
    assert done.status == 2 and "cannot read missing.mlir" in done.err
