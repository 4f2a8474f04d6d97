"""Installed outside the checkout with no extras, it does the main job."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import TRANSFORMER

ROOT = Path(__file__).parents[2]


def call(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def wheel(tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, check=True)
    return next(tmp_path.glob("*.whl"))


def git_url(tmp_path):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_plain_install(source, tmp_path):
    environment = tmp_path / "environment"
    call(sys.executable, "-m", "venv", "--without-pip", environment, check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python", "install", "--no-compile"]
    call(*pip, source(tmp_path), check=True)
    shutil.copy(TRANSFORMER, tmp_path / "model.mlir")

    def dimwise(*arguments):
        return call(environment / "bin" / "dimwise", *arguments, cwd=tmp_path)

    assert "1 <= s <= 512" in dimwise("infer", "model.mlir").stdout
    assert "tensor<8x16x1000xf32>" in dimwise("refine", "model.mlir", "--set", "b=8,s=16").stdout
    assert dimwise("report", "model.mlir", "-o", "page.html").returncode == 0
    missing = dimwise("refine", "model.mlir", "--format", "portable", "-o", "model.bin")
    assert missing.returncode == 2 and "pip install jax" in missing.stderr
    assert list(environment.glob("lib/*/site-packages/dimwise/py.typed"))
