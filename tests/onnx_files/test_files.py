"""Names, declared shapes, weights and damaged files, through the command and the library."""

import io
import json
import os
import subprocess
import sys
import tracemalloc
from random import Random

import numpy as np
import onnx
import pytest
from onnx_support import Runtime, agree, described, model, op_types, refined, shapes_in, written

import dimwise
from dimwise.cli import main
from dimwise.dialects.onnx import node
from dimwise.hosts.onnx import reader
from dimwise.rules.registry import builtin

HEADS = """(float[batch,length,8] x, float[batch,"length + 0"] mask) => (float[1,7,2,4] y)
    <int64[1] first = {0}, int64[1] last = {2}, int64[2] heads = {2, 4}> {
    sizes = Shape(x) leading = Slice(sizes, first, last) shape = Concat<axis=0>(leading, heads)
    column = Unsqueeze(mask, last) ["masking"] masked = Mul(x, column) projected = MatMul(masked, w)
    y = Reshape<allowzero=1>(projected, shape) }"""


def with_weight(columns=8):
    proto = model(HEADS if columns == 8 else "(float[batch,8] x) => (y) { y = MatMul(x, w) }")
    proto.graph.initializer.append(
        onnx.numpy_helper.from_array(np.random.default_rng(0).random((8, columns), "f"), "w")
    )
    onnx.helper.set_model_props(proto, {"author": "somebody"})
    return proto


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(with_weight(), "m.onnx")
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_every_op_of_the_default_domain_has_a_rule():
    schemas = [
        s for s in onnx.defs.get_all_schemas_with_history() if not s.domain and s.since_version <= node.NEWEST_OPSET
    ]
    assert not {schema.name for schema in schemas if builtin.find(f"onnx.{schema.name}") is None}
    assert node.NEWEST_OPSET == reader.NEWEST_OPSET


def test_a_name_is_a_symbol_and_any_other_text_a_label():
    function = described(with_weight())
    assert function["arguments"] == [["batch", "length", "8"], ["batch", "s3"]]
    assert function["assumes"][0] == "x.shape[0] and mask.shape[0] are both named batch"
    assert (function["argument_names"], function["result_names"]) == (["x", "mask"], ["y"])
    assert {"name": "masked", "op": "onnx.Mul", "location": "node masking (Mul)"}.items() <= function["values"][
        -3
    ].items()


def test_declared_shapes_are_not_trusted(run):
    status, out, err = run("infer", "m.onnx")
    assert status == 0 and "-> (batch, length, 2, 4)" in out
    assert "y is declared as (1, 7, 2, 4), but is (batch, length, 2, 4)" in err
    assert "declared as" not in run("infer", "m.onnx", "--set", "batch=1,length=7")[2]


def test_a_conflict_names_the_node(run):
    status, _, err = run("check", "m.onnx", "--arg", "x=1,5,8", "--arg", "mask=1,3")
    assert status == 1 and "node masking" in err


def test_refining_folds_shape_arithmetic_and_keeps_the_rest(run):
    assert run("refine", "m.onnx", "--arg", "x=2,5,8", "--arg", "mask=2,5", "-o", "static.onnx")[0] == 0
    before, after = onnx.load("m.onnx"), onnx.load("static.onnx")
    onnx.checker.check_model(after, full_check=True)
    assert op_types(after.graph) == ["Unsqueeze", "Mul", "MatMul", "Reshape"]
    assert shapes_in(after.graph)["projected"] == [2, 5, 8]
    assert list(after.graph.initializer) == [t for t in before.graph.initializer if t.name in ("last", "w")]
    assert (after.metadata_props, after.opset_import) == (before.metadata_props, before.opset_import)


def test_without_sizes_refining_writes_formulas():
    proto = model(
        "(float[b,c,n] x) => (y) { t = MaxPool<kernel_shape=[3], strides=[2], pads=[1,1]>(x) y = Flatten(t) }"
    )
    result = refined(proto, assume="n >= 1")
    assert shapes_in(result.graph)["t"] == ["b", "c", "(n + 1)//2"]
    assert refined(result, assume="n >= 1") == result


def test_names_need_no_record_in_the_metadata():
    assert refined(with_weight()).metadata_props == with_weight().metadata_props


def test_sizes_of_one_name_move_together_to_the_nearest_legal_one():
    proto = model("(float[n] a, float[n] b) => (y, i) <int64[1] k = {4}> { t = Add(a, b) y, i = TopK(t, k) }")
    with pytest.raises(dimwise.ShapeError, match=r"breaks n >= 4(?s:.*)nearest legal size: 4"):
        dimwise.load(proto).infer(sizes={"n": 2})


def test_the_other_commands(run):
    assert run("reify", "m.onnx", "-o", "shapes.py")[0] == run("report", "m.onnx", "-o", "page.html")[0] == 0
    assert dimwise.load(with_weight()).infer().shape_function()((2, 5, 8), (2, 1)) == ((2, 5, 2, 4),)
    assert "column = Unsqueeze (mask, last)  // (batch, s3, 1)" in run("infer", "m.onnx", "--annotate")[1]
    assert "node masking" in run("why", "m.onnx", "masked")[1]
    assert (
        json.loads(run("infer", "m.onnx", "--cost", "--json")[1])["functions"]["main"]["cost"]["flops"]
        == "128*batch*(length if length != 1 else s3)"
    )
    assert "MatMul (masked, w)" in run("refine", "m.onnx", "--format", "text")[1]
    for command in (["simplify"], ["reify"], ["refine", "--format", "bytecode"]):
        status, _, err = run(*command, "m.onnx", "-o", "out")
        assert status == 2 and "ONNX model" in err and not os.path.exists("out")


def test_binary_output_is_not_written_to_a_terminal(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, _, err = run("refine", "m.onnx")
    assert status == 2 and "binary" in err


def test_nodes_may_come_in_any_order():
    proto = model("(float[n] x) => (y) { y = Concat<axis=0>(t, t) t = Relu(x) }")
    assert agree(proto, [[(3,)]]) == 1


def test_an_initializer_that_is_also_an_input_may_be_fed():
    graph = "(float[6] x, int64[2] s) => (y) <int64[2] s = {2, 3}> { y = Reshape(x, s) }"
    assert described(model(graph, 8, ir_version=3))["results"] == [["2", "3"]]
    assert "s is also an input" in dimwise.load(model(graph)).infer().warnings[0]
    assert Runtime(refined(model(graph)))([(6,), np.array([3, 2])])["y"].shape == (3, 2)


def test_a_large_weight_is_not_read_until_it_is_written(tmp_path):
    proto = with_weight(1 << 18)
    onnx.save(proto, path := tmp_path / "large.onnx")
    dimwise.load(model("(float[n] x) => (y) { y = Relu(x) }")).infer().refine()
    tracemalloc.start()
    program = dimwise.load(path).infer().refine(sizes={"batch": 2})
    assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    tracemalloc.stop()
    assert written(program).graph.initializer == proto.graph.initializer
    program.save(path)
    assert written(program).graph.initializer == onnx.load(path).graph.initializer == proto.graph.initializer


def test_a_file_that_changes_under_us_is_noticed(tmp_path):
    onnx.save(with_weight(1 << 12), path := tmp_path / "large.onnx")
    program = dimwise.load(path)
    onnx.save(with_weight(), path)
    with pytest.raises(dimwise.InputError, match="has changed"):
        program.write(io.BytesIO())


def external(folder):
    folder.mkdir(exist_ok=True)
    onnx.save(with_weight(), folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return folder / "m.onnx"


def test_external_data_stays_beside_the_model(tmp_path):
    program = dimwise.load(external(tmp_path / "a")).infer().refine(sizes={"batch": 2})
    weight = with_weight().graph.initializer[-1]
    assert written(program).graph.initializer[-1] == weight
    (tmp_path / "b").mkdir(), (tmp_path / "c").mkdir(), (tmp_path / "c/m.data").write_text("another model's")
    for folder, files in {"a": ["m.data", "m.onnx"], "b": ["m.data"], "c": ["m.data", "out.onnx.m.data"]}.items():
        program.save(path := tmp_path / folder / "out.onnx")
        assert sorted(os.listdir(path.parent)) == sorted([*files, "out.onnx"])
        assert onnx.load(path).graph.initializer[-1].raw_data == weight.raw_data
    with pytest.raises(dimwise.InputError, match="it is a data file"):
        program.save(tmp_path / "a/m.data")


def test_a_model_over_two_gigabytes(tmp_path):
    proto = model("(float[b,32768] x) => (y) { y = MatMul(x, w) }")
    weight = proto.graph.initializer.add(name="w", data_type=1, dims=[1 << 15] * 2, data_location=1)
    weight.external_data.add(key="location", value="w.data")
    with (tmp_path / "w.data").open("wb") as sparse:
        sparse.truncate(4 << 30)
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    program = dimwise.load(tmp_path / "m.onnx").infer().refine(sizes={"b": 2})
    program.save(tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx")
    with pytest.raises(dimwise.InputError, match="over 2 GB"):
        program.write(io.BytesIO())


@pytest.mark.parametrize("given", [lambda proto: proto, lambda proto: proto.SerializeToString()])
def test_weights_that_no_longer_fit_go_to_a_data_file(tmp_path, monkeypatch, given):
    monkeypatch.setattr("dimwise.hosts.onnx.weights.MAX_BYTES", 1 << 16)
    dimwise.load(given(proto := with_weight(1 << 12))).save(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 1000
    assert onnx.load(tmp_path / "m.onnx").graph.initializer[0].raw_data == proto.graph.initializer[0].raw_data


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda data: data.unlink(), "data file m.data is missing"),
        (lambda data: data.write_bytes(b"short"), "it is truncated"),
        (lambda data: data.symlink_to(data.rename(data.parent.parent / "elsewhere")), "is not beside it"),
    ],
)
def test_a_bad_data_file(tmp_path, harm, cause):
    path = external(tmp_path / "a")
    harm(path.with_name("m.data"))
    with pytest.raises(dimwise.InputError, match=cause):
        dimwise.load(path)


@pytest.mark.parametrize("location", ["../m.data", "{folder}/m.data"])
def test_data_is_sought_only_beside_the_model(tmp_path, location):
    proto = onnx.load(external(tmp_path), load_external_data=False)
    proto.graph.initializer[-1].external_data[0].value = location.format(folder=tmp_path)
    (tmp_path / "a").mkdir()
    (path := tmp_path / "a/m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(dimwise.InputError, match="is not beside it"):
        dimwise.load(path)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ('{ ["a"] t = Relu(y) y = Relu(t) }', "has a cycle"),
        ('{ ["a"] y = Add(x, ghost) }', "node a (Add) uses 'ghost', which nothing defines"),
        ("{ t = Relu(x) }", "nothing defines the output 'y'"),
        ("{ y = Relu(x) y = Neg(x) }", "'y' is defined twice"),
        ('{ ["a"] y = Concat(x, x) }', "no attribute 'axis' (at node a (Concat))"),
    ],
)
def test_a_malformed_graph(run, graph, cause):
    onnx.save(model(f"(float[n] x) => (y) {graph}"), "bad.onnx")
    status, _, err = run("infer", "bad.onnx")
    assert status == 2 and cause in err and len(err.splitlines()) == 1


def test_a_truncated_file(run, tmp_path):
    data = (tmp_path / "m.onnx").read_bytes()
    for length in range(3, len(data) - 80, 37):
        (tmp_path / "cut.onnx").write_bytes(data[:length])
        status, _, err = run("infer", "cut.onnx")
        assert status == 2 and "truncated" in err


def test_damage_never_ends_in_a_traceback():
    random, data, refused = Random(0), with_weight().SerializeToString(), 0
    for _ in range(400):
        damaged = bytearray(data)
        damaged[random.randrange(len(data))] = random.choice([0, 1, 2, 7, 255, random.randrange(256)])
        try:
            analysis = dimwise.load(bytes(damaged)).infer()
            str(analysis), analysis.warnings, json.dumps(analysis.to_dict()), analysis.refine().write(io.BytesIO())
        except dimwise.Error:
            refused += 1
    assert 50 < refused < 400


def test_a_missing_extra(run):
    code = "import sys; sys.modules['onnx'] = None; from dimwise.cli import main; sys.exit(main(['infer', 'm.onnx']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install onnx" in done.stderr


@pytest.mark.parametrize("with_weight", [False, True])
def test_data_that_no_rule_looks_at_is_written_too(tmp_path, with_weight):
    proto, table = model("(float[n] x) => (float[n] y) { y = custom.Lookup(x) }"), np.arange(300, dtype=np.float32)
    proto.graph.node[0].attribute.append(onnx.helper.make_attribute("table", onnx.numpy_helper.from_array(table, "t")))
    proto.graph.initializer.extend([onnx.numpy_helper.from_array(table, "w")] * with_weight)
    onnx.save(
        proto, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False, convert_attribute=True
    )
    (tmp_path / "out").mkdir()
    result = dimwise.load(tmp_path / "m.onnx").infer().refine()
    result.save(tmp_path / "out" / "m.onnx")
    for again in (onnx.load(tmp_path / "out" / "m.onnx"), written(result)):
        assert again.graph.node[0].attribute[0].t.raw_data == table.tobytes()
