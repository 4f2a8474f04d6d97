"""The traced op and the recipe of docs/architecture.md are true."""

import re

import pytest
from support import EXAMPLES

import dimwise
import dimwise.dialects
from dimwise.ir.dialects import load_dialect

PAGE = (EXAMPLES.parent / "docs" / "architecture.md").read_text()


def test_the_traced_op():
    before, after = re.findall(r"```mlir\n(.*?)\n```", PAGE)
    analysis = dimwise.load(f"""
      func.func @main(%x: tensor<?x8xf32>) -> tensor<?x4xf32> {{
        %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x8xf32>) -> tensor<i32>
        %twice = stablehlo.add %n, %n : tensor<i32>
        %rows = stablehlo.reshape %twice : (tensor<i32>) -> tensor<1xi32>
        %four = stablehlo.constant dense<4> : tensor<1xi32>
        %shape = stablehlo.concatenate %rows, %four, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
        {before}
        return %y : tensor<?x4xf32>
      }}""").infer()
    assert analysis.to_dict()["functions"]["main"]["results"] == [["2*s0", "4"]]
    ops = re.findall(r"%\w+ = stablehlo.*", str(analysis.refine(args={0: (3, 8)})))
    assert ops == [after.replace("%y", "%0").replace("%x", "%arg0")]


def test_a_dialect_is_one_folder(tmp_path, monkeypatch):
    """It gets a name of its own here, since a dialect stays loaded and other tests leave `sig` unknown."""
    (folder := tmp_path / "recipe").mkdir()
    (folder / "__init__.py").touch()
    for name, code in re.findall(r"```python\n# sig/(\S+)\n(.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(code.replace("sig.", "recipe."))
    monkeypatch.setattr(dimwise.dialects, "__path__", [*dimwise.dialects.__path__, str(tmp_path)])
    load_dialect.cache_clear()
    text = """
      func.func @main(%a: BUF, %b: BUF) -> BUF {
        %0 = "recipe.upsample"(%a) {factor = 2 : i64} : (BUF) -> BUF
        %1 = "recipe.mix"(%0, %b) : (BUF, BUF) -> BUF
        return %1 : BUF
      }"""
    analysis = dimwise.load(text.replace("BUF", "!recipe.buf<?xf32>")).infer()
    assert analysis.to_dict()["functions"]["main"]["arguments"] == [["s0"], ["2*s0"]]
    refined = str(analysis.refine(args={1: (6,)}))
    assert "!recipe.buf<3xf32>" in refined and "?" not in refined
    with pytest.raises(dimwise.ShapeError):
        analysis.refine(args={1: (7,)})
