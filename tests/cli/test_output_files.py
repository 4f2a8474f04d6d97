"""`-o` never loses an input."""

import pytest

PROGRAM = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n  return %x : tensor<?xf32>\n}\n"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.mlir").write_text(PROGRAM)
    (tmp_path / "link").symlink_to("m.mlir")
    return tmp_path / "m.mlir"


@pytest.mark.parametrize("spelling", ["m.mlir", "link"])
@pytest.mark.parametrize("command", ["report", "reify --to python", "infer", "infer --annotate", "infer --json"])
def test_only_a_program_may_replace_the_program(run, model, command, spelling):
    done = run(*command.split(), model, "-o", model.with_name(spelling))
    assert done.status == 2 and "would replace an input" in done.err
    assert model.read_text() == PROGRAM


@pytest.mark.parametrize("command", ["refine", "simplify", "reify"])
def test_a_rewrite_may_replace_the_program_but_not_the_rules(run, model, command):
    rules = model.with_name("rules.py")
    rules.write_text('import dimwise\ndimwise.rule("my.op")(lambda op, facts: None)\n')
    assert run(command, model, "--rules", rules, "-o", rules).status == 2
    assert rules.read_text().startswith("import")
    assert run(command, model, "-o", model).status == 0
    assert "func.func @main(%arg0: tensor<?xf32>)" in model.read_text()


@pytest.mark.parametrize("name", ["new/", "new/."])
def test_a_directory_is_not_taken_for_a_file(run, model, name):
    done = run("refine", model, "-o", f"{model.parent}/{name}")
    assert done.status == 2 and "names a directory" in done.err
    assert not model.with_name("new").exists()
