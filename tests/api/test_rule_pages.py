"""Runs the examples of the pages on rules and on single ops."""

import doctest
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import dimwise
from dimwise.cli import main
from dimwise.rules.signatures import parse_rule
from dimwise.rules.traits import TRAITS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A block that starts with a file's name in a comment is that file."""
    monkeypatch.chdir(tmp_path)
    for text in blocks("rules.md", "mlir", "python", "toml"):
        Path(text.split()[1]).write_text(text)


@pytest.mark.parametrize("example", re.split(r"^\$ ", "".join(blocks("rules.md", "console")), flags=re.MULTILINE)[1:])
def test_command(example, capsys):
    command, _, expected = example.partition("\n")
    status = main(shlex.split(command)[1:])
    out, err = capsys.readouterr()
    assert status == (2 if expected.startswith("error") else 0)
    shown = err if status else out
    assert doctest.OutputChecker().check_output(expected, shown, doctest.ELLIPSIS), shown


@pytest.mark.parametrize("page", ["rules.md", "infer-op.md"])
def test_python(page):
    test = doctest.DocTestParser().get_doctest("".join(blocks(page, "pycon")), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 5 and not failed


def test_the_tables_list_every_trait_and_only_valid_signatures():
    cells = re.findall(r"^\| `([^`]+)` \|", (DOCS / "rules.md").read_text(), re.MULTILINE)
    assert set(TRAITS) <= set(cells)
    counts = [parse_rule(cell).result_count for cell in cells if "->" in cell]
    assert counts == [1, 1, 1, 1, 1, 1, 2, 1, 0, 1]


def test_package(tmp_path, monkeypatch):
    ((group, points),) = tomllib.loads(Path("pyproject.toml").read_text())["project"]["entry-points"].items()
    info = tmp_path / "my_dialect-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-dialect\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.syspath_prepend(tmp_path)
    try:
        analysis = dimwise.load(Path("model.mlir")).infer(args={0: (8, 6), 1: (8, 3)}, strict=True)
    finally:
        sys.modules.pop("my_rules", None)
    assert analysis.to_dict()["functions"]["main"]["results"] == [["8", "3"]]
