"""The fuzzer finds faults that are planted in dimwise, and shrinks them."""

import sys

import pytest

from dimwise.algebra import maximum
from dimwise.dialects.stablehlo.rules import slicing
from fuzz.__main__ import main
from fuzz.campaign import judge, report
from fuzz.executor import read
from fuzz.formulas import Claims, Fault
from fuzz.inputs import attempt


def first_fault(kind, family):
    verdicts = (judge(seed, 3, family) for seed in range(300))
    return next(verdict for verdict in verdicts if verdict.fault and kind in verdict.fault.kind)


def test_a_wrong_rule_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(slicing, "maximum", lambda a, b: maximum(a, b) + 1)
    seed, _, fault = first_fault("", "stablehlo")
    text = report(seed, fault, 3, "stablehlo")
    assert fault.kind in text
    assert len(list(read(text)["main"].walk())) <= 20


@pytest.mark.parametrize(
    ("name", "family", "kind"),
    [
        ("cf.assert", "upstream", "lost a check"),
        ("memref.store", "memory", "changed a result"),
        ("opaque.note", "memory", "changed an effect"),
    ],
)
def test_an_op_removed_without_proof_is_found(monkeypatch, name, family, kind):
    from dimwise.api import simplifying

    simplify = simplifying.simplify

    def careless(*arguments):
        module, ledger = simplify(*arguments)
        for op in module.root.walk():
            for block in (block for region in op.regions for block in region):
                block.ops = [inner for inner in block.ops if inner.name != name]
        return module, ledger

    monkeypatch.setattr(simplifying, "simplify", careless)
    assert first_fault(f"simplify: {kind}", family)


PROGRAM = """func.func @main(%a: tensor<?xf32>) {
  %0 = tensor.concat dim(0) %a, %a : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %1 = tensor.concat dim(0) %0, %a : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return
}"""


@pytest.mark.parametrize(
    ("first", "second", "requires", "fault"),
    [
        ("2*n", "3*n", [], None),
        ("2*d", "3*d", [], None),
        ("d - 100", "d - 98", [], None),
        ("2*n", "3*n + 1", [], "wrong size"),
        ("d", "d", [], "wrong size"),
        ("2*d", "2*d + 1", [], "wrong size"),
        ("2*n", "3*n", ["n >= 3"], "refused"),
    ],
)
def test_unknown_sizes_must_have_one_solution_for_all_values(first, second, requires, fault):
    values = [{"name": f"%{i}", "location": f"x:{i + 2}", "shape": [size]} for i, size in enumerate([first, second])]
    described = {"symbols": {"n": "arg0.shape[0]", "d": None}, "arguments": [["n"]], "results": [], "data_facts": []}
    claims, module = Claims({**described, "requires": requires, "values": values}, PROGRAM), read(PROGRAM)
    if fault is None:
        assert claims.verify(module, attempt(module, [(2,)]))
    else:
        with pytest.raises(Fault, match=fault):
            claims.verify(module, attempt(module, [(2,)]))


def test_the_command_prints_its_figures(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["fuzz", "--programs", "3", "--out", str(tmp_path)])
    assert main() == 0
    assert "sizes in closed form" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_program_that_never_ends_is_a_fault(monkeypatch):
    def endless(*arguments, **options):
        while True:
            pass

    monkeypatch.setattr("dimwise.Program.infer", endless)
    monkeypatch.setattr("fuzz.timing.SECONDS", 0.05)
    fault = judge(0).fault
    assert fault.kind == "too slow" and "in endless" in report(0, fault)
