"""Choosing xDSL as the host, and reading and writing with it."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from xdsl_pass.pipelines import Pipeline, chain
from xdsl_pass.running import ours, parsed

import dimwise


@pytest.mark.parametrize("seed", range(4))
def test_a_program_is_written_as_xdsl_prints_it(seed):
    text = str(Pipeline(seed))
    assert str(dimwise.load(text)) == f"{parsed(text)[1]!s}\n"


def test_a_module_is_loaded_as_a_copy():
    _, module = parsed(chain(2, margin=2))
    before, program = str(module), dimwise.load(module)
    assert str(program.infer().refine()) == f"{ours(before)}\n"
    assert str(module) == before
    module.body.block.erase_op(module.body.block.first_op)
    assert str(program) == f"{before}\n"


def test_a_module_brings_its_dialect_and_its_names(toy, toy_program):
    analysis = dimwise.load(parsed(toy_program, toy)[1]).infer()
    shapes = {value["name"]: value["shape"] for value in analysis.to_dict()["functions"]["main"]["values"]}
    assert shapes["%large"] == ["3", "3"]
    assert str(analysis.refine()) == f"{ours(toy_program, toy)}\n"


def test_an_installed_dialect_is_read_in_either_syntax(toy_installed, toy_program):
    assert str(dimwise.load(toy_program).infer("gram", args={0: "m, k"})).startswith("@gram: (m, k) -> (m, m)")
    generic = """func.func @main(%x: tensor<2x?xf64>) -> tensor<*xf64> {
      %y = "toy.transpose"(%x) : (tensor<2x?xf64>) -> tensor<*xf64>
      func.return %y : tensor<*xf64>
    }"""
    assert str(dimwise.load(generic).infer()).startswith("@main: (2, s0) -> (s0, 2)")
    overridden = dimwise.load(generic).infer(rules=["toy.transpose: [a, b] -> [a]"])
    assert str(overridden).startswith("@main: (2, s0) -> (2)")


def test_xdsl_opt_finds_the_pass_and_the_dialect(toy_installed, toy_program):
    command = [Path(sys.executable).with_name("xdsl-opt"), "-p", "dimwise-infer"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(toy_installed), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, input=toy_program, capture_output=True, text=True, env=environment, check=True)
    assert "%large = toy.call @gram_1(%tall) : (tensor<3x2xf64>) -> tensor<3x3xf64>" in done.stdout


def modules_after(code):
    done = subprocess.run([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], capture_output=True, text=True, check=True)  # fmt: skip
    return done.stdout.split()


def test_the_entry_point_is_light():
    loaded = modules_after("from xdsl.universe import Universe; assert 'dimwise-infer' in Universe.get_multiverse().all_passes")  # fmt: skip
    assert {name for name in loaded if name.startswith(("dimwise", "iree"))} == {
        "dimwise", "dimwise.errors", "dimwise.xdsl", "dimwise.xdsl.universe",
    }  # fmt: skip


def test_each_host_is_imported_only_for_its_own_inputs():
    other = '// !stencil.temp\nfunc.func @main() {\n"my.op"() : () -> ()\nreturn\n}'
    assert "xdsl" not in modules_after(f"import dimwise; dimwise.load({other!r}).infer()")
    assert "iree" not in modules_after(f"import dimwise; dimwise.load({chain(1, 1)!r}).infer()")


@pytest.mark.parametrize("text", [chain(1, 1), "func.func @main() {\nmine.op\nreturn\n}"])
def test_a_missing_extra_is_named(text, monkeypatch):
    monkeypatch.setattr("dimwise.hosts.xdsl.choice.installed", lambda: False)
    with pytest.raises(dimwise.InputError, match="pip install xdsl"):
        dimwise.load(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%x[-1]", "%x[-1", r"<text>:5:\d+: Expected"),
        ("%x[-1]", "%x[-1, 0]", r"<text>:5:9: stencil.access is not valid"),
        ("%t0 : ", "%nothing : ", r"not defined"),
        ("func.return", "mine.op\nfunc.return", r"<text>:9:1: xDSL knows no custom syntax for `mine.op`"),
        ("<[0], [64]>", "<[64], [0]>", r"<text>:8:\d+: .*upper bound"),
        ("func.return\n}", "", r"<text>:\d+:\d+: "),
        ("%here =", "%h\u00e9re =", r"<text>:4:\d+: "),
    ],
)
def test_bad_input_is_told_briefly_with_its_place(old, new, message):
    with pytest.raises(dimwise.InputError, match=message) as raised:
        dimwise.load(chain(1, 1).replace(old, new))
    assert len(str(raised.value).splitlines()) <= 2


def test_only_text_is_written():
    with pytest.raises(dimwise.InputError, match="writes only text"):
        dimwise.load(chain(1, 1)).write(io.BytesIO(), "bytecode")


def test_locations_name_the_users_source_and_are_kept():
    text = chain(2, margin=1).replace(
        "%x[-1] : !stencil.temp<?xf64>", '%x[-1] : !stencil.temp<?xf64> loc("heat.py":12:4)'
    )
    with pytest.raises(dimwise.ShapeError, match=r"stencil.access at heat.py:12 reads"):
        dimwise.load(text).infer()
    assert 'loc("heat.py":12:4)' in str(dimwise.load(text.replace("[-1,64]", "[-2,64]")).infer().refine())


@pytest.mark.parametrize(("constraint", "size"), [("s0 <= 5", 1), ("s0 <= 4", 2), ("4 >= s0", 2), ("2 * s0 == 10", 1)])
def test_an_affine_set_may_compare_either_way(constraint, size):
    text = f"""func.func @main(%f: !stencil.field<[0,8]xf64>) -> tensor<?xf32> {{
      %five = arith.constant 5 : index
      %n = "affine.if"(%five) <{{condition = affine_set<()[s0] : ({constraint})>}}> ({{
        %one = arith.constant 1 : index
        "affine.yield"(%one) : (index) -> ()
      }}, {{
        %two = arith.constant 2 : index
        "affine.yield"(%two) : (index) -> ()
      }}) : (index) -> index
      %e = tensor.empty(%n) : tensor<?xf32>
      func.return %e : tensor<?xf32>
    }}"""
    assert dimwise.load(text).infer().to_dict()["functions"]["main"]["results"] == [[str(size)]]
