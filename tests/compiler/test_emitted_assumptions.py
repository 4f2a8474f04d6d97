"""`refine --emit-assumptions`"""

import re

import numpy as np
import pytest
from executors import run_iree
from iree_stages import MODEL, compile_to

import dimwise
from dimwise.cli import main

GIVEN = {"args": {0: "a, 8", 1: "b, 8"}, "assume": ["1 <= a <= 64", "a % 4 == 0"]}


def assumptions(text):
    return re.findall(r"util.assume.int %\w+<(.*)>", str(text))


@pytest.mark.parametrize("stage", [None, "abi", "dispatch-creation", "flow"])
def test_iree_compiles_them_and_gives_the_same_numbers(stage):
    text = compile_to(stage).stdout if stage else MODEL
    emitted = str(dimwise.load(text).infer(**GIVEN).refine(emit_assumptions=True))
    assert assumptions(emitted) == ["umin = 4, umax = 64, udiv = 4"]
    flags = [f"--compile-from={stage}"] if stage else []
    inputs = [np.random.default_rng(0).random(shape, np.float32) for shape in ((12, 8), (3, 8), (8, 8))]
    for ours, theirs in zip(run_iree(emitted, *inputs, flags=flags), run_iree(MODEL, *inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_they_reach_the_dispatches_of_a_model_from_pytorch():
    t = "!torch.vtensor<[?],si64>"
    text = f"func.func @main(%x: {t}) -> {t} {{ %r = torch.aten.neg %x : {t} -> {t}\n return %r : {t} }}"
    emitted = str(dimwise.load(text).infer(assume=["s0 <= 96", "s0 % 8 == 0"]).refine(emit_assumptions=True))
    assert "umax = 96, udiv = 8" in compile_to("stream", emitted).stdout.partition("util.func public")[0]
    assert run_iree(emitted, np.arange(16))[0].tolist() == [-n for n in range(16)]


@pytest.mark.parametrize("stage", ["abi", "dispatch-creation", "flow"])
def test_they_reach_the_dispatches_from_each_stage(stage):
    t = "tensor<?xf32>"
    text = f"func.func @main(%x: {t}) -> {t} {{ %r = math.absf %x : {t}\n return %r : {t} }}"
    analysis = dimwise.load(compile_to(stage, text).stdout).infer(assume=["s0 <= 96", "s0 % 8 == 0"])
    compiled = compile_to("stream", str(analysis.refine(emit_assumptions=True)), f"--compile-from={stage}").stdout
    assert "umax = 96, udiv = 8" in compiled.partition("util.func public")[0]


CHECKED = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %short = arith.cmpi sle, %n, %c9 : index
  cf.assert %short, "too long"
  %r = math.absf %x : tensor<?xf32>
  return %r : tensor<?xf32>
}"""


def test_a_check_is_not_assumed_to_pass_before_it_has():
    emitted = dimwise.load(CHECKED).infer(assume="s0 >= 2").refine(emit_assumptions=True)
    before, _, after = str(emitted).partition("cf.assert")
    assert (assumptions(before), assumptions(after)) == ([f"umin = 2, umax = {2**53 - 1}"], ["umin = 2, umax = 9"])
    assert "2 <= s0 <= 9" in str(emitted.infer().refine(emit_assumptions=True).infer())
    with pytest.raises(Exception, match="too long"):
        run_iree(str(emitted), np.ones(10, np.float32))


def test_a_size_that_data_decides():
    text = """func.func @main(%sizes: tensor<100xindex>, %i: index) -> tensor<?xf32> {
      %c2 = arith.constant 2 : index
      %c127 = arith.constant 127 : index
      %any = tensor.extract %sizes[%i] : tensor<100xindex>
      %n = arith.minsi %any, %c127 : index
      %m = arith.muli %n, %c2 : index
      %r = tensor.empty(%m) : tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    assert assumptions(dimwise.load(text).infer().refine(emit_assumptions=True)) == ["umin = 0, umax = 254, udiv = 2"]


def test_each_bucket_gets_its_own(tmp_path, capsys):
    (path := tmp_path / "model.mlir").write_text(CHECKED)
    flags = ["--bucket", "short:s0<=4", "--bucket", "long:s0>=5", "--emit-assumptions", "--format", "generic"]
    assert main(["refine", str(path), *flags]) == 0
    written = capsys.readouterr().out
    assert "<umin = 0, umax = 4>" in written and "<umin = 5, umax = 9>" in written and '"func.func"' in written


@pytest.mark.parametrize(("element", "count"), [("ui8", 1), ("f64", 1), ("!quant.uniform<i8:f32, 0.5:1>", 0)])
def test_elements_that_iree_converts_on_import(element, count):
    t = f"tensor<?x{element}>"
    text = f"func.func @main(%x: {t}) -> {t} {{ %r = stablehlo.add %x, %x : {t}\n return %r : {t} }}"
    emitted = dimwise.load(text).infer(assume="s0 <= 8").refine(emit_assumptions=True)
    assert len(assumptions(emitted)) == count and "(s0) -> (s0)" in str(emitted.infer())
    assert ("umax = 8" in compile_to("flow", str(emitted)).stdout) == bool(count)


@pytest.mark.parametrize("stage", [None, "abi"])
def test_simplify_keeps_them(stage):
    emitted = dimwise.load(compile_to(stage).stdout if stage else MODEL).infer(**GIVEN).refine(emit_assumptions=True)
    assert assumptions(emitted.infer().simplify()) == ["umin = 4, umax = 64, udiv = 4"]
