"""Programs as IREE's compiler leaves them after each of its stages."""

import json
import re

import numpy as np
import pytest
from executors import run_iree
from iree_stages import MODEL, compile_to
from support import infer, results_at

import dimwise
from dimwise.cli import main

STAGES = [
    ("abi",),
    ("global-optimization",),
    ("dispatch-creation",),
    ("flow",),
    ("dispatch-creation", MODEL, "--iree-dispatch-creation-data-tiling"),
    ("flow", MODEL, "--iree-dispatch-creation-data-tiling"),
]
DUMPS = "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", "--mlir-print-ir-after-change"


def arrays():
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype(np.float32) for shape in ((2, 8), (3, 8), (8, 8))]


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage[0] + "-encoded" * (len(stage) > 1))
def test_each_stage_has_the_models_shapes_and_costs(stage):
    analysis = dimwise.load(compile_to(*stage).stdout).infer(args={0: "a, 8", 1: "b, 8"}, strict=True)
    assert str(analysis).startswith("@main: (a, 8), (b, 8), (8, 8) -> (a + b, 8), (a + b, a + b - 1)")
    assert analysis.shape_function()((2, 8), (3, 8), (8, 8)) == ((5, 8), (5, 4))
    costs = analysis.costs()
    assert costs.flops(a=2, b=3) == 2 * (5 * 8 * 8 + 5 * 5 * 8)
    assert (costs.argument_bytes(a=2, b=3), costs.result_bytes(a=2, b=3)) == (4 * 13 * 8, 4 * 5 * 12)
    with pytest.raises(dimwise.ShapeError):
        analysis.refine(sizes={"a": 0, "b": 0})
    assert "-> (5, 8), (5, 4)" in str(analysis.refine(sizes={"a": 2, "b": 3}).infer())


@pytest.mark.parametrize("stage", ["abi", "dispatch-creation", "flow"])
def test_a_refined_stage_compiles_on_and_gives_the_same_numbers(stage):
    refined = dimwise.load(compile_to(stage).stdout).infer().refine(args={0: (2, 8), 1: (3, 8)})
    body = str(refined).partition("util.func public @main")[2].partition("\n")[2]
    assert "?" not in body and "tensor.cast" not in body
    assert any("stops at flow.dispatch" in note for note in refined.notes) == (stage == "flow")
    x, y, w = arrays()
    h, gram = run_iree(str(refined), x, y, w, flags=[f"--compile-from={stage}"])
    np.testing.assert_array_equal(h, np.vstack([x, y]) @ w)
    np.testing.assert_array_equal(gram, (h @ h.T)[:, 1:])


@pytest.mark.parametrize("stage", ["stream", "hal", "vm"])
def test_later_stages_are_said_to_have_no_shapes(stage, tmp_path, capsys):
    (path := tmp_path / "model.mlir").write_text(compile_to(stage).stdout)
    for command in ("infer", "check"):
        assert main([command, str(path)]) == 2
        assert "shapes are gone" in "".join(capsys.readouterr())


def test_why_leads_from_an_exported_view_to_the_arguments():
    analysis = dimwise.load(compile_to("flow").stdout).infer(args={0: "a, 8", 1: "b, 8"})
    exported = re.findall(r"(%\w+) = hal.tensor.export", compile_to("flow").stdout)[0]
    explanation = str(analysis.why(f"@main:{exported}"))
    assert "(a + b, 8)" in explanation and "arith.addi" in explanation and "a is argument 0" in explanation
    assert "@main_dispatch" in str(analysis.why("a + b >= 1"))


def diff_of(dumps, tmp_path, capsys):
    (path := tmp_path / "dumps.mlir").write_text(dumps)
    main(["diff", str(path), "--json"])
    return json.loads(capsys.readouterr().out)


def test_diff_finds_one_compilation_unchanged_until_shapes_are_gone(tmp_path, capsys):
    dumps = compile_to("stream", MODEL, *DUMPS).stderr
    assert all(op in dumps for op in ("hal.tensor.import", "flow.dispatch.region", "flow.dispatch.workgroups"))
    found = diff_of(dumps, tmp_path, capsys)
    assert found["verdict"] == "same", found
    assert re.search("from ConvertToStream.* on, shapes are gone", found["message"])


def test_diff_names_the_pass_whose_dump_has_a_fault(tmp_path, capsys):
    """The slice loses two columns, and not one."""
    dumps = re.split(r"(?=// -----// IR Dump)", compile_to("stream", MODEL, *DUMPS).stderr)
    planted = next(i for i, dump in enumerate(dumps) if "flow.dispatch @" in dump)
    dumps[planted], changes = re.subn(
        r"( +)(%\w+) = (arith.subi %\w+), %c1 :",
        r"\1%once = \3, %c1 : index\n\1\2 = arith.subi %once, %c1 :",
        dumps[planted],
    )
    assert changes == 1
    found = diff_of("".join(dumps), tmp_path, capsys)
    assert found["verdict"] == "different" and found["pass"] in dumps[planted].partition("\n")[0]
    assert "OutlineDispatchRegions" in found["pass"]


def test_a_view_that_is_never_imported_has_its_declared_type():
    text = (
        "func.func @main(%x: tensor<?x3xf32>, %unused: tensor<?xi8>) -> tensor<?x3xf32> { return %x : tensor<?x3xf32> }"
    )
    function = infer(compile_to("abi", text).stdout)
    assert (function["arguments"], function["results"]) == ([["s0", "3"], ["s1"]], [["s0", "3"]])


def test_a_model_from_pytorch_is_imported_in_the_function_that_main_calls():
    t = "!torch.vtensor<[?,4],f32>"
    text = f"func.func @main(%x: {t}) -> {t} {{ %r = torch.aten.tanh %x : {t} -> {t}\n return %r : {t} }}"
    function = infer(compile_to("flow", text).stdout, strict=True)
    assert function["arguments"] == function["results"] == [["s0", "4"]]


@pytest.mark.parametrize("stage", ["dispatch-creation", "flow"])
def test_a_size_that_a_dispatch_computes(stage):
    text = """func.func @main(%n: tensor<i32>) -> tensor<?xf32> {
      %twice = stablehlo.add %n, %n : tensor<i32>
      %shape = stablehlo.reshape %twice : (tensor<i32>) -> tensor<1xi32>
      %r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    program = compile_to(stage, text).stdout
    assert "flow.tensor.load" in program and results_at(infer(program, strict=True), 7) == [(14,)]


@pytest.mark.parametrize("stage", ["abi", "dispatch-creation", "flow"])
def test_a_constant_is_a_weight_inside_a_dispatch_too(stage):
    text = """func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
      %r = stablehlo.dot %x, %w : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
      return %r : tensor<?x2xf32>
    }"""
    assert dimwise.load(compile_to(stage, text).stdout).infer().costs().weight_bytes(s0=1) == 16


V = "tensor<?xf32>"
GROWING = {
    "loop": f"""func.func @main(%x: {V}) -> {V} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x) -> {V} {{
        %b = tensor.concat dim(0) %a, %x : ({V}, {V}) -> {V}
        scf.yield %b : {V}
      }}
      return %r : {V}
    }}""",
    "global": f"""util.global private mutable @last : {V}
    util.initializer {{
      %n = arith.constant 9 : index
      %one = arith.constant 1.0 : f32
      %t = flow.tensor.splat %one : {V}{{%n}}
      util.global.store %t, @last : {V}
      util.return
    }}
    func.func @main(%x: {V}) -> {V} {{
      %last = util.global.load @last : {V}
      util.global.store %x, @last : {V}
      %r = tensor.concat dim(0) %last, %x : ({V}, {V}) -> {V}
      return %r : {V}
    }}""",
}


@pytest.mark.parametrize("stage", ["dispatch-creation", "flow"])
@pytest.mark.parametrize("name", GROWING)
def test_what_stays_dynamic_beside_static_types_compiles_on(name, stage):
    analysis = dimwise.load(compile_to(stage, GROWING[name]).stdout).infer()
    refined = analysis.refine(args={0: (3,)}, emit_assumptions=True)
    assert run_iree(str(refined), np.ones(3, np.float32), flags=[f"--compile-from={stage}"])[0].tolist() == [1] * 12
