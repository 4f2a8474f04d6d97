"""A line break in a name cannot start a line of its own in what is printed."""

import json

import pytest

PROGRAM = r"""func.func @"f\0Aforged"(%a: tensor<?xf32> loc("a\0Aforged"), %b: tensor<?xf32>) -> tensor<?xf32> {
  %s = stablehlo.add %a, %b : tensor<?xf32> loc("m\0Aforged.py":4:2)
  %c = tensor.cast %s : tensor<?xf32> to tensor<3xf32> loc("m\0Aforged.py":5:2)
  %u = "my.op\0Aforged"(%s) : (tensor<?xf32>) -> tensor<?xf32> loc("m\0Aforged.py":6:2)
  %k = stablehlo.custom_call @"t\0Aforged"(%u) : (tensor<?xf32>) -> tensor<?xf32>
  return %k : tensor<?xf32>
}"""
COMMANDS = "infer; infer --annotate --cost; infer --strict; check; check --arg 0=4; refine; reify; simplify --explain"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m\nforged.mlir").write_text(PROGRAM)
    return tmp_path / "m\nforged.mlir"


@pytest.mark.parametrize("command", COMMANDS.split("; "))
def test_it_is_escaped(run, model, command):
    done = run(*command.split(), model)
    assert "forged" in done.out + done.err
    assert [line for line in (done.out + done.err).splitlines() if line.lstrip("/ ").startswith("forged")] == []


def test_json_and_entry_keep_the_name_itself(run, model):
    assert list(json.loads(run("infer", "--json", "--entry", "f\nforged", model).out)["functions"]) == ["f\nforged"]
