"""Summaries, explanations, conflicts and recorded promises."""

import pytest

import dimwise
from dimwise.cli import main

CHECKED = """
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c512 = arith.constant 512 : index
  %m = tensor.dim %x, %c0 : tensor<?xf32>
  %n = tensor.dim %y, %c0 : tensor<?xf32>
  %same = arith.cmpi eq, %m, %n : index
  cf.assert %same, "same"
  %short = arith.cmpi sle, %n, %c512 : index
  cf.assert %short, "short"
  return
}"""


def simplify(text, explain=False, **options):
    return dimwise.load(text).infer(**options).simplify(explain=explain)


def test_a_proof_names_just_the_facts_that_it_needs():
    notes = simplify(CHECKED, True, args={0: "s"}, assume=["s >= 2", "s <= 128"]).notes
    assert notes[0].splitlines() == [
        "kept cf.assert at <text>:8: same",
        "  it checks arg0.shape[0] == arg1.shape[0]",
        "  no type, assumption or earlier check proves that",
    ]
    assert notes[1].splitlines() == [
        "removed cf.assert at <text>:10: short",
        "  it checks arg1.shape[0] <= 512",
        "  by what was given: s <= 128",
        "  by cf.assert at <text>:8, which checks arg0.shape[0] == arg1.shape[0]",
    ]
    assert notes[2] == "2 checks: 1 removed, 0 merged, 1 kept"


def test_the_summary_goes_to_standard_error(tmp_path, capsys):
    (path := tmp_path / "checked.mlir").write_text(CHECKED)
    assert main(["simplify", str(path), "--arg", "0=s", "--arg", "1=s"]) == 0
    out, err = capsys.readouterr()
    assert err.startswith("2 checks: 1 removed, 0 merged, 1 kept\n")
    assert '"short"' in out and '"same"' not in out


def test_the_analysis_and_its_program_stay_as_they_were():
    program = dimwise.load(CHECKED)
    analysis = program.infer(args={0: "s", 1: "s"})
    before = str(program), analysis.to_dict()
    assert str(analysis.simplify(explain=True)) == str(analysis.simplify())
    assert (str(program), analysis.to_dict()) == before


@pytest.mark.parametrize("use", ["", "shape.assuming %w {\n}"])
def test_a_constraint_that_never_passes_is_a_conflict(use, tmp_path, capsys):
    (path := tmp_path / "never.mlir").write_text(f"""
    func.func @main(%x: tensor<?x2xf32>, %y: tensor<3xf32>) {{
      %a = shape.shape_of %x : tensor<?x2xf32> -> tensor<2xindex>
      %b = shape.shape_of %y : tensor<3xf32> -> tensor<1xindex>
      %w = shape.cstr_broadcastable %a, %b : tensor<2xindex>, tensor<1xindex>
      {use}
      return
    }}""")
    assert main(["simplify", str(path)]) == 1
    out, err = capsys.readouterr()
    assert not out and "cannot run on any input" in err and "always fails" in err


def test_a_promise_that_a_check_rules_out_is_a_conflict():
    with pytest.raises(dimwise.ShapeError, match="512"):
        simplify(CHECKED, args={1: "600"})


def test_a_branch_that_is_there_to_fail_stays():
    text = """
    func.func @main(%p: i1) {
      %false = arith.constant false
      scf.if %p {
        cf.assert %false, "unsupported"
      }
      return
    }"""
    assert '"unsupported"' in str(simplify(text))


def test_later_commands_hold_to_recorded_promises():
    promised = dimwise.load(str(simplify(CHECKED, args={0: "s", 1: "s"}, assume=["s <= 128"])))
    assert "cf.assert" not in str(promised)
    assert promised.infer().to_dict()["functions"]["main"]["requires"] == ["s0 <= 128"]
    static = str(promised.infer().refine(args={0: (128,)}))
    assert static.count("tensor<128xf32>") == 2
    assert "tensor<128xf32>" in str(simplify(static))
    with pytest.raises(dimwise.ShapeError, match="128"):
        promised.infer().refine(args={0: (129,)})


def test_ranks_and_integer_arguments_can_be_promised():
    text = """
    func.func @main(%x: tensor<*xf32>, %k: index) {
      %rank = tensor.rank %x : tensor<*xf32>
      %fits = arith.cmpi slt, %k, %rank : index
      cf.assert %fits, "axis"
      return
    }"""
    once = str(simplify(text, args={0: "a, 3"}, assume=["n1 <= 1"]))
    assert '["len(arg0.shape) == 2", "arg0.shape[1] == 3", "int(arg1) <= 1"]' in once
    assert "cf.assert" not in once
    assert str(simplify(once)) == once


@pytest.mark.parametrize(
    "attribute", ["3", '["arg0.shape[1] > 0"]', '["len(arg0.shape) == 2"]', '["b >"]', '["b > 0"]']
)
def test_a_garbled_record_is_refused(attribute):
    text = f"func.func @main(%x: tensor<?xf32>) attributes {{dimwise.promises = {attribute}}} {{ return }}"
    with pytest.raises(dimwise.InputError, match=r"dimwise\.promises"):
        simplify(text)


def test_a_caller_in_the_module_has_promised_nothing():
    caller = """
    func.func @other(%x: tensor<?xf32>, %y: tensor<?xf32>) {
      call @main(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> ()
      return
    }"""
    once = str(simplify(CHECKED + caller, args={0: "s", 1: "s"}))
    unpromised, promised, other = once.split("func.func")[1:]
    assert "private @main_1" in unpromised and '"same"' in unpromised
    assert "@main(" in promised and '"same"' not in promised
    assert "call @main_1" in other
    assert str(simplify(once)) == once


def test_a_callee_that_something_unanalysed_calls_keeps_its_checks():
    text = """
    func.func private @checked(%p: i1) {
      cf.assert %p, "checked"
      return
    }
    func.func @main() -> ((i1) -> ()) {
      %true = arith.constant true
      call @checked(%true) : (i1) -> ()
      %f = func.constant @checked : (i1) -> ()
      return %f : (i1) -> ()
    }"""
    program = simplify(text, True)
    assert '"checked"' in str(program) and "not analysed" in program.notes[0]


def test_a_function_called_only_for_a_size_goes():
    text = """
    func.func private @heavy(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = math.exp %x : tensor<?xf32>
      return %0 : tensor<?xf32>
    }
    func.func private @never_called() { return }
    func.func @main(%x: tensor<?xf32>) -> index {
      %c0 = arith.constant 0 : index
      %y = call @heavy(%x) : (tensor<?xf32>) -> tensor<?xf32>
      %n = tensor.dim %y, %c0 : tensor<?xf32>
      return %n : index
    }"""
    simplified = str(simplify(text))
    assert "@heavy" not in simplified and "@never_called" in simplified


def test_a_check_that_fails_only_deep_in_a_recursion_or_late_in_a_loop_stays():
    text = """
    func.func private @grow(%x: tensor<?xf32>, %left: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %small = arith.cmpi slt, %n, %c8 : index
      cf.assert %small, "deep"
      %more = arith.cmpi sgt, %left, %c0 : index
      %0 = scf.if %more -> tensor<?xf32> {
        %twice = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        %fewer = arith.subi %left, %c1 : index
        %1 = func.call @grow(%twice, %fewer) : (tensor<?xf32>, index) -> tensor<?xf32>
        scf.yield %1 : tensor<?xf32>
      } else {
        scf.yield %x : tensor<?xf32>
      }
      return %0 : tensor<?xf32>
    }
    func.func @main(%x: tensor<?xf32>, %depth: index) -> (tensor<?xf32>, tensor<?xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c8 = arith.constant 8 : index
      %0 = call @grow(%x, %depth) : (tensor<?xf32>, index) -> tensor<?xf32>
      %1 = scf.for %i = %c0 to %c3 step %c1 iter_args(%y = %x) -> tensor<?xf32> {
        %n = tensor.dim %y, %c0 : tensor<?xf32>
        %small = arith.cmpi slt, %n, %c8 : index
        cf.assert %small, "late"
        %twice = tensor.concat dim(0) %y, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        scf.yield %twice : tensor<?xf32>
      }
      return %0, %1 : tensor<?xf32>, tensor<?xf32>
    }"""
    simplified = str(simplify(text, args={0: "n"}, assume=["n <= 3"]))
    assert '"deep"' in simplified and '"late"' in simplified


def test_the_proof_of_a_check_in_a_shared_callee_is_always_told_alike():
    program = dimwise.load("""
        func.func private @checked(%p: i1) {
          cf.assert %p, "again"
          return
        }
        func.func @main(%p: i1) {
          %true = arith.constant true
          cf.assert %p, "first"
          call @checked(%true) : (i1) -> ()
          call @checked(%p) : (i1) -> ()
          return
        }""")
    analyses = [program.infer() for _ in range(20)]
    (proof,) = {analysis.simplify(explain=True).notes[0] for analysis in analyses}
    assert "which checks d0 != 0" in proof
