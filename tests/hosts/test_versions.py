"""A release that lacks a private name gives a message that says which release to install."""

import importlib
import io
import re
import sys
from pathlib import Path

import pytest

import dimwise
from dimwise.hosts import bindings
from dimwise.hosts.versions import SUPPORTED

PROGRAM = "func.func @main() { return }"


def advice(package, name):
    return rf"{package} [\d.]+ lacks a name .*{name}.*pip install '{re.escape(package + SUPPORTED[package])}'"


def test_the_ranges_are_those_of_the_package():
    declared = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert [package for package, versions in SUPPORTED.items() if f'"{package}{versions}"' not in declared] == []


def test_iree_without_its_bindings_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "iree.compiler._mlir_libs._mlir", None)
    with pytest.raises(dimwise.InputError, match=advice("iree-base-compiler", "_mlir")):
        bindings.iree()


@pytest.mark.parametrize(("module", "name"), [("_sdy", "register_dialect"), ("_stablehlo", "get_current_version")])
def test_jaxlib_without_a_function(monkeypatch, module, name):
    monkeypatch.delattr(importlib.import_module(f"jaxlib.mlir._mlir_libs.{module}"), name)
    with pytest.raises(dimwise.InputError, match=advice("jax", name)):
        dimwise.load(PROGRAM).write(io.BytesIO(), "portable")


def test_xdsl_without_a_method_that_we_override(monkeypatch):
    monkeypatch.delattr("xdsl.parser.Parser._register_ssa_definition")
    for module in ("host", "parsing"):
        monkeypatch.delitem(sys.modules, f"dimwise.hosts.xdsl.{module}", raising=False)
    with pytest.raises(dimwise.InputError, match=advice("xdsl", "_register_ssa_definition")):
        dimwise.load(PROGRAM.replace("()", "(%f: !stencil.field<[0,8]xf64>)"))
