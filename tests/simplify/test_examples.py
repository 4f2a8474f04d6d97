"""Each file in `examples` is run as its first line says, and held against its own CHECK lines."""

import subprocess
import sys
from pathlib import Path

import pytest

from dimwise.cli import main

EXAMPLES = sorted((Path(__file__).parent / "examples").glob("*.mlir"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example, tmp_path):
    command = example.read_text().partition("\n")[0].removeprefix("// RUN: dimwise ").split()
    once, twice, without_flags = (tmp_path / name for name in ("once", "twice", "without_flags"))
    assert main([*command, str(example), "--explain", "-o", str(once)]) == 0
    filecheck = [sys.executable, "-m", "filecheck", str(example)]
    checked = subprocess.run(filecheck, input=once.read_text(), text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr + once.read_text()

    assert main([*command, str(once), "-o", str(twice)]) == 0
    assert main(["simplify", "--split-input-file", str(once), "-o", str(without_flags)]) == 0
    assert once.read_text() == twice.read_text() == without_flags.read_text()
