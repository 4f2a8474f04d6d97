import sys
import tomllib
from pathlib import Path

import pytest

TOY = Path(__file__).parents[2] / "examples" / "toy"


@pytest.fixture
def toy(monkeypatch):
    """The example's dialect, which no package registers."""
    monkeypatch.syspath_prepend(TOY)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from toy_dialect import Toy

    return Toy


@pytest.fixture
def toy_program():
    return (TOY / "program.mlir").read_text()


@pytest.fixture
def toy_installed(toy, tmp_path, monkeypatch):
    """What pip would leave of the example's package. Returns the folders that it needs on the path."""
    points = tomllib.loads((TOY / "pyproject.toml").read_text())["project"]["entry-points"]["xdsl.universe"]
    info = tmp_path / "dimwise_toy-0.1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: dimwise-toy\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.syspath_prepend(tmp_path)
    return [str(tmp_path), str(TOY)]
