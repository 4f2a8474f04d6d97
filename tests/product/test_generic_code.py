"""Only a dialect's own folder, or a host, knows the names of ops."""

import ast
import re
from pathlib import Path

import pytest

import dimwise

ROOT = Path(dimwise.__file__).parent
DIALECTS = "|".join(folder.name for folder in (ROOT / "dialects").iterdir() if (folder / "__init__.py").exists())
NAME_OR_PREFIX = re.compile(rf"(?:{DIALECTS})\.[\w.*]*")
# These are the attributes in which exporters record the names of arguments.
NOT_OPS = {"onnx.name", "onnx.dim_params", "ml_program.identifier"}
# Users' rules are documented to serve the ops named `*call` of dialects that we do not know, and so cannot declare.
DOCUMENTED = "op_key.name.lower().endswith('call')"
PACKAGES = sorted({path.parent.name for path in ROOT.glob("*/__init__.py")} - {"dialects", "hosts"})


def offences(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if NAME_OR_PREFIX.fullmatch(node.value) and node.value not in NOT_OPS:
                yield node.lineno, node.value
        elif isinstance(node, ast.Call) and re.search(
            r"(op|key)\.name(\.lower\(\))?\.endswith$", ast.unparse(node.func)
        ):
            yield node.lineno, ast.unparse(node)


@pytest.mark.parametrize("package", PACKAGES)
def test_generic_code_names_no_op(package):
    files = (ROOT / package).rglob("*.py")
    assert not [
        f"{file}:{line}: {text}" for file in files for line, text in offences(file.read_text()) if text != DOCUMENTED
    ]


@pytest.mark.parametrize(
    "source", ['op.name == "tensor.cast"', 'f"arith.{name}"', 'name.startswith("scf.")', 'op.name.endswith(".call")']
)
def test_it_sees_each_way_to_name_one(source):
    assert list(offences(source))
