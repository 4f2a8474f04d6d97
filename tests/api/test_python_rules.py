"""Rules from functions, files and packages."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import infer

import dimwise
from dimwise import Facts, Op, rule
from dimwise.cli import main
from dimwise.rules.users import functions

PROGRAM = """func.func @main(%a: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "my.op"(%a) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}"""


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("p.mlir").write_text(PROGRAM)
    yield
    functions.registered.clear()
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def file_with(body, name="rules.py", options=""):
    """`body` is on line 5."""
    Path(name).write_text(f'import dimwise\n\n@dimwise.rule("my.op"{options})\ndef shapes(op, facts):\n    {body}\n')
    return Path(name)


def times(factor, *arguments):
    return file_with(f"facts.equal(op.result, [{factor} * op.operand[0]])", *arguments)


def size(rules=()):
    return infer(PROGRAM, args={0: "n"}, rules=rules)["results"][0][0]


def install(target):
    info = Path("shapes_of_mine-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: shapes-of-mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[dimwise.rules]\nmine = {target}\n")


def test_the_rule_of_concatenate_as_a_user_writes_it():
    @rule("stablehlo.concatenate")
    def concatenate(op: Op, facts: Facts) -> None:
        axis = op.int("dimension")
        for operand in op.operands:
            facts.equal(operand.without(axis), op.result.without(axis), "sizes off the joined axis must match")
        facts.equal(op.result[axis], sum(operand[axis] for operand in op.operands))

    text = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %0 = stablehlo.concatenate %a, %b, dim = 1 : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }"""
    assert infer(text, args={0: "n, p", 1: "_, q"})["results"] == [["n", "p + q"]]
    (joined,) = dimwise.infer_op("stablehlo.concatenate", ["tensor<2x3xf32>", (None, "q")], {"dimension": 1})
    assert (joined.shape, joined.element) == ((2, "q + 3"), None)  # the built-in rule would give the element type
    with pytest.raises(dimwise.ShapeError, match="sizes off the joined axis must match"):
        infer(text, args={0: (2, 3), 1: (4, 3)})


def test_a_file_holds_for_one_analysis():
    assert [size(times(2)), size(), size([str(times(3))]), size()] == ["2*n", "d0", "3*n", "d0"]


@pytest.mark.parametrize("statement", ["import helper", "from helper import *"])
def test_what_a_file_imports_holds_each_time_and_only_then(statement):
    times(2, "helper.py")
    Path("rules.py").write_text(statement)
    assert [size("rules.py"), size(), size("rules.py")] == ["2*n", "d0", "2*n"]


def test_the_later_rule_wins(capsys):
    times(2, "packaged.py")
    install("packaged")
    assert size() == "2*n"
    assert main(["ops", "my"]) == 0 and capsys.readouterr().out == "my.op  package shapes-of-mine\n"
    earlier = dimwise.load(PROGRAM).infer()

    @rule("my.op")
    def triple(op, facts):
        facts.equal(op.result, [3 * op.operand[0]])

    assert size() == "3*n"
    assert size([times(4)]) == "4*n"
    assert size([times(4), "my.op: [n] -> [5*n]"]) == "5*n"
    assert size(["my.op: [n] -> [5*n]", triple]) == "3*n"
    assert "-> tensor<2xf32> {" in str(earlier.refine(args={0: (1,)}))
    assert main(["infer", "p.mlir", "--arg", "0=1", "--rule", "my.op: [n] -> [5*n]", "--rules", "rules.py"]) == 0
    assert "(1) -> (5)" in capsys.readouterr().out


@pytest.mark.parametrize(("target", "expected"), [("packaged:shapes", "2*n"), ("packaged:TEXTS", "7*n")])
def test_an_entry_point_may_name_an_object(target, expected):
    path = times(2, "packaged.py")
    path.write_text(path.read_text() + "TEXTS = ['my.op: [n] -> [7*n]']\n")
    install(target)
    assert size() == expected


def test_a_broken_package_is_named():
    install("not_there")
    with pytest.raises(dimwise.InputError, match="package shapes-of-mine: cannot load the rules: ModuleNotFoundError"):
        size()


def test_without_such_a_package_the_slow_scan_is_not_even_imported():
    code = "import sys, dimwise; dimwise.load(sys.argv[1]).infer(); print('importlib.metadata' in sys.modules)"
    program = "func.func @main() { return }"
    assert subprocess.check_output([sys.executable, "-c", code, program], text=True) == "False\n"


def test_an_unused_op_goes_only_if_its_rule_says_that_it_is_pure():
    text = """func.func @main(%a: tensor<?xf32>) -> index {
      %0 = "my.op"(%a) : (tensor<?xf32>) -> tensor<?xf32>
      %axis = arith.constant 0 : index
      %size = tensor.dim %0, %axis : tensor<?xf32>
      return %size : index
    }"""

    def count(rules):
        return str(dimwise.load(text).infer(rules=rules).refine(args={0: (1,)})).count('"my.op"')

    assert [count("my.op: Elementwise"), count(times(2)), count(times(2, "rules.py", ", pure=True"))] == [1, 1, 0]


def test_a_rule_that_asks_what_is_not_known_keeps_what_it_has_said():
    path = file_with(
        "facts.require(op.operand[0] > 1, 'two at least'); facts.equal(op.result, [max(op.operand[0], 9)])"
    )
    function = infer(PROGRAM, args={0: "n"}, rules=path)
    assert (function["results"], function["requires"]) == ([["d0"]], ["n >= 2"])
    assert infer(PROGRAM, args={0: (3,)}, rules=path)["results"] == [["9"]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("op.operands[3]", "rules.py:5: the rule for my.op failed: IndexError"),
        ("op.int('axis')", "rules.py:5: the rule for my.op failed: LookupError: it has no attribute 'axis'"),
        ("facts.equal(op.result, [op.operand[0] / 2])", "rules.py:5: the rule for my.op failed: TypeError"),
        ("facts.equal(op.result, [1.5])", "rules.py:5: the rule for my.op failed: TypeError"),
        ("facts.equal(op.result, [op.operand[0] + 0.5])", "rules.py:5: the rule for my.op failed: TypeError"),
        ("facts.equal(op.result, [op.operand[0] * 1.5])", "rules.py:5: the rule for my.op failed: TypeError"),
        ("undefined", "rules.py:5: the rule for my.op failed: NameError"),
        ("assert False", "rules.py:5: the rule for my.op failed: AssertionError\n  5 | assert False"),
        ("raise SystemExit(0)", "rules.py:5: the rule for my.op failed: SystemExit"),
        ("raise BrokenPipeError", "rules.py:5: the rule for my.op failed: BrokenPipeError"),
        ("shapes(op, facts)", "rules.py:5: the rule for my.op failed: RecursionError"),
        ("import json; json.loads('{')", "rules.py:5: the rule for my.op failed: JSONDecodeError"),
        ("return [3]", "rules.py:3: the rule for my.op returned a list"),
        ("facts.fail(3)", "rules.py:3: the rule for my.op gave a reason that is not a text"),
        ("if", "rules.py:5: cannot load the rules: SyntaxError"),
        ("pass\nimport not_there", "rules.py:6: cannot load the rules: ModuleNotFoundError"),
        ("pass\nraise SystemExit", "rules.py:6: cannot load the rules: SystemExit"),
        ("pass\n@dimwise.rule\ndef other(op, facts): pass", "rules.py:6: cannot load the rules: @rule takes"),
        ("pass\n@dimwise.rule('my.op')\ndef other(op): pass", "rules.py:6: the rule for my.op failed: TypeError"),
        ("pass\nRULES = ['my.op: [n']", "rules.py: in a rule, at column 10"),
        ("pass\nRULES = [3]", "rules.py: a rule is a text or a function"),
    ],
)
def test_a_faulty_file_is_pointed_at(body, message, capsys):
    file_with(body)
    assert main(["infer", "p.mlir", "--rules", "rules.py"]) == 2
    out, err = capsys.readouterr()
    assert message in err and not out and len(err.splitlines()) <= 3


@pytest.mark.parametrize(
    ("content", "message"), [(None, "cannot read"), (b"", "has no rule"), (b"\0\xff", "cannot load")]
)
def test_a_file_that_holds_no_rules(content, message):
    if content is not None:
        Path("rules.py").write_bytes(content)
    with pytest.raises(dimwise.InputError, match=message):
        size(Path("rules.py"))


@pytest.mark.parametrize("rules", [3, [None], b"my.op: Elementwise", [lambda op, facts: None]])
def test_what_is_not_a_rule(rules):
    with pytest.raises(dimwise.InputError, match="a rule is a text"):
        size(rules)


def test_check_uses_rules_on_many_files_and_tells_a_malformed_one_once():
    def check(*flags):
        command = [sys.executable, "-m", "dimwise", "check", "p.mlir", "p.mlir", "--arg", "0=2", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    assert check("--rules", times(3)).stdout.count("(2) -> (6)") == 2
    assert check("--rule", "my.op: [").stderr.count("error:") == 1


def test_ops_lists_every_dialect(capsys):
    assert main(["ops"]) == 0
    lines = dict(line.split(None, 1) for line in capsys.readouterr().out.splitlines())
    assert {"stablehlo.add", "mhlo.add", "chlo.top_k", "linalg.pack", "scf.for", "@Sharding"} <= lines.keys()
    assert set(lines.values()) == {"built in"}
    assert main(["ops", "tensor"]) == 0
    assert all(line.startswith("tensor.") for line in capsys.readouterr().out.splitlines())
    assert main(["ops", "no_such_op"]) == 2


def test_every_public_name_exists():
    assert all(getattr(dimwise, name) is not None for name in dimwise.__all__)
