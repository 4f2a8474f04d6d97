"""The tables and the package of the page on rules are true."""

import re
import sys
import tomllib

from support import EXAMPLES, infer

from dimwise.rules.signatures import parse_rule
from dimwise.rules.traits import TRAITS

PAGE = (EXAMPLES.parent / "docs" / "reference" / "rules.md").read_text()


def test_the_tables_list_every_trait_and_only_valid_signatures():
    cells = re.findall(r"^\| `([^`]+)` \|", PAGE, re.MULTILINE)
    assert set(TRAITS) <= set(cells)
    counts = [parse_rule(cell).result_count for cell in cells if "->" in cell]
    assert counts == [1, 1, 1, 1, 1, 1, 2, 1, 0, 1]


def test_package(tmp_path, monkeypatch):
    files = dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    (tmp_path / "my_rules.py").write_text(files["my_rules.py"])
    ((group, points),) = tomllib.loads(files["pyproject.toml"])["project"]["entry-points"].items()
    info = tmp_path / "my_dialect-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-dialect\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.syspath_prepend(tmp_path)
    program = """
      func.func @main(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
        %0 = "my.gelu"(%a) : (tensor<?x?xf32>) -> tensor<?x?xf32>
        %1 = "my.pool"(%0) {axis = 1, window = 4} : (tensor<?x?xf32>) -> tensor<?x?xf32>
        return %1 : tensor<?x?xf32>
      }"""
    try:
        assert infer(program, args={0: (8, 9)}, strict=True)["results"] == [["8", "3"]]
    finally:
        sys.modules.pop("my_rules", None)
