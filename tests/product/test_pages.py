"""The examples of the README and the docs run, and print what the pages say."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cli.conftest import run  # noqa: F401
from support import EXAMPLES
from xdsl_pass.conftest import toy, toy_installed  # noqa: F401

import dimwise
import dimwise.xdsl
from dimwise.cli.parser import build_parser

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = "".join(page.read_text() for page in PAGES if page.parent.name == "reference")
# These need a download or run for minutes. The architecture page has tests of its own.
NOT_RUN = {"onnx.md", "performance.md", "trust.md", "architecture.md"}
SETUP = ("make ", "pip ", ". ")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text().replace("\\\n", ""), re.DOTALL | re.MULTILINE)


def label(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def shell(run, toy_installed, tmp_path, monkeypatch):  # noqa: F811
    """Runs a line in a scratch folder that has the examples, and returns its status and all that it printed."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(toy_installed), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def command(line):
        if line.startswith("dimwise "):
            done = run(*shlex.split(line)[1:])
            return done.status, done.err + done.out
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        return done.returncode, done.stderr + done.stdout

    return command


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in NOT_RUN and blocks(page)], ids=label)
def test_examples(page, shell):
    """A page is followed from top to bottom. A block that starts with a file's name in a comment is that file."""
    if page.name == "pytorch.md":
        pytest.importorskip("torch", reason="PyTorch is not installed; it comes with the torch extra")
    names = {"__name__": "page"}
    for language, text in blocks(page):
        if file := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            Path(file[1]).write_text(text)
        if language == "python" and "@rule" not in text:  # Run here, it would register its rule for all later tests.
            exec(compile(text, file[1] if file else page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(text, names, page.name, page.name, 0)
            assert not doctest.DocTestRunner().run(test).failed
        elif language == "sh":
            for line in text.splitlines():
                if not line.startswith(SETUP):
                    status, printed = shell(line)
                    assert status == 0, printed
        elif language == "console":
            for shown in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                line, _, expected = shown.partition("\n")
                status, printed = shell(line)
                assert status == int(expected.startswith(("error", "different"))), printed
                pattern = ".*".join(re.escape(part.strip()) for part in expected.split("..."))
                assert re.fullmatch(pattern, printed.strip(), re.DOTALL), printed


def test_the_public_names_are_listed():
    assert [name for name in dimwise.__all__ + dimwise.xdsl.__all__ if f"`{name}" not in REFERENCE] == []


def test_the_flags_are_listed(run):  # noqa: F811
    commands = re.findall(r"^    (\w+)", build_parser().format_help(), re.MULTILINE)
    flags = {flag for command in commands for flag in re.findall(r"\[(--[\w-]+)", run(command, "--help").out)}
    assert "--bucket" in flags
    assert [flag for flag in flags if not re.search(rf"`{flag}[ `]", REFERENCE)] == []


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
