"""The examples of the README and the usage page run, and print what the pages say."""

import re
import shlex
from pathlib import Path

import pytest
from support import EXAMPLES

import dimwise
from dimwise.cli import main

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in ("usage", "queries", "diff"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.split("\n")[4][:30])
def test_python_examples(code):
    assert "assert " in code
    exec(code, {})


@pytest.mark.parametrize("line", re.findall(r"^dimwise .*", "".join(blocks("sh")), re.MULTILINE))
def test_commands(line):
    assert main(shlex.split(line)[1:]) == 0


@pytest.mark.parametrize("shown", "".join(blocks("console")).split("$ ")[1:], ids=lambda shown: shown.split()[1])
def test_transcripts(shown, capfd):
    command, _, expected = shown.partition("\n")
    main(shlex.split(command)[1:])
    pattern = ".*".join(map(re.escape, expected.strip().split("  ...\n")))
    assert re.fullmatch(pattern, "".join(capfd.readouterr()).strip(), re.DOTALL)


def test_the_public_names_are_listed():
    assert [name for name in dimwise.__all__ if f"`{name}" not in PAGES[1].read_text()] == []


@pytest.mark.parametrize("page", [PAGES[0], *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+\.\w+)[^)]*\)", page.read_text())
    assert [target for target in targets if not Path(page.parent, target).exists()] == []
