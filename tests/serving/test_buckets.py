"""One module with a function for each set of sizes, and what `refine` records."""

import re

import numpy as np
import pytest
from executors import run_iree

import dimwise
from examples import llm

T = "tensor<?xf32>"
CALLS = f"""
func.func @main(%a: {T}, %b: {T}) -> ({T}, {T}) {{
  %0 = call @twice(%a) : ({T}) -> {T}
  %1 = call @twice(%b) : ({T}) -> {T}
  call @forever() : () -> ()
  return %0, %1 : {T}, {T}
}}
func.func private @twice(%x: {T}) -> {T} {{
  %0 = tensor.concat dim(0) %x, %x : ({T}, {T}) -> {T}
  return %0 : {T}
}}
func.func private @outside() -> i1
func.func private @forever() {{
  %more = call @outside() : () -> i1
  scf.if %more {{ func.call @forever() : () -> () }}
  return
}}
func.func @other(%x: {T}) -> {T} {{
  %0 = call @twice(%x) : ({T}) -> {T}
  return %0 : {T}
}}"""


def test_each_bucket_gives_the_numbers_of_the_model_in_iree(model):
    config, weights, exported = model
    program = dimwise.load(exported).infer().buckets({"prefill": {"b": 1, "s": 4, "p": 1}, "decode": "b=1, s=1, p=5"})
    assert program.infer().entries == ["prefill", "decode"] and not program.notes
    ids, cache = np.array([[3, 1, 4, 1]], np.int32), [dict.fromkeys("kv", np.ones((1, 2, 1, 16), np.float32))] * 3
    for name in ("prefill", "decode"):
        *_, logits = run_iree(str(program), ids, *(layer[key] for layer in cache for key in "kv"), entry=name)
        expected, cache = llm.step(config, weights, ids, cache)
        np.testing.assert_allclose(logits, expected, atol=1e-4)
        ids = ids[:, :1]


@pytest.mark.parametrize("format", ["text", "bytecode", "portable"])
def test_the_weights_are_there_once(run, tmp_path, format):
    config = llm.Config(layers=1, width=128, vocabulary=4000)
    (source := tmp_path / "llm").write_bytes(llm.exported(config, llm.initial_weights(config)).serialize())
    buckets = [flag for s in (1, 2, 4, 8) for flag in ("--bucket", f"length_{s}:s={s}")]
    for name, flags in (("one", ["--set", "s=1"]), ("four", buckets)):
        assert run("refine", source, "--set", "b=1,p=3", *flags, "--format", format, "-o", tmp_path / name).status == 0
    assert (tmp_path / "four").stat().st_size < 1.1 * (tmp_path / "one").stat().st_size
    weights = [
        dimwise.load(tmp_path / name).infer(entry).costs().weight_bytes()
        for name, entry in (("one", "main"), ("four", "length_8"))
    ]
    assert weights[0] == weights[1] == 4 * 128 * (4000 + 256 + 12 * 128)


def test_callees_are_shared_where_they_agree_and_other_functions_stay():
    text = str(dimwise.load(CALLS).infer().buckets({"a": "s0=1,s1=2", "main": "s0=2,s1=3"}))
    assert re.findall(r"func.func @(\w+)", text) == ["a", "main", "other"]
    assert sorted(re.findall(r"private @twice\w*\(%\w+: tensor<(.)x", text)) == ["1", "2", "3", "?"]
    assert text.count("private @outside") == 1


def test_only_assumptions_that_still_matter_are_recorded():
    analysis = dimwise.load(CALLS).infer(args={0: "p", 1: "s"}, assume=["p + s <= 512"])
    assert "promises" not in str(analysis.refine(sizes={"p": 3, "s": 1}))
    for program, entry in ((analysis.refine(sizes={"s": 1}), "main"), (analysis.buckets({"decode": "s=1"}), "decode")):
        again = dimwise.load(str(program))
        assert 'dimwise.promises = ["arg0.shape[0] <= 511"]' in str(program)
        assert "promises" not in str(again.infer(entry).refine(args={0: [511]}))
        with pytest.raises(dimwise.ShapeError, match="511"):
            again.infer(entry, args={0: [9000]})


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        (["--bucket", "s=1"], 2, "takes NAME:SIZES"),
        (["--bucket", 'a"b:s=1'], 2, "name is that of a function"),
        (["--bucket", "a:s=1", "--bucket", "a:s=2"], 2, "two buckets are called a"),
        (["--bucket", "a:s=one"], 2, "takes NAME=INTEGER or a condition"),
        (["--bucket", "a:t=1"], 2, "in bucket a, there is no symbol 't'"),
        (["--bucket", "a:s=1", "--set", "s=2"], 2, "gives s twice"),
        (["--bucket", "a:s=1", "--set", "b=1,2"], 2, "one value for each symbol"),
        (["--bucket", "a:s=1", "--bucket", "empty:s=0"], 1, "in bucket empty, argument 0 (ids), dimension 1 is 0"),
    ],
)
def test_a_bad_bucket_writes_nothing(run, model_file, tmp_path, flags, status, complaint):
    refused = run("refine", model_file, *flags, "-o", tmp_path / "out.mlir")
    assert (refused.status, complaint in refused.err) == (status, True), refused.err
    assert not (tmp_path / "out.mlir").exists()


def test_a_bucket_cannot_take_a_name_that_is_needed():
    with pytest.raises(dimwise.InputError, match="needs the name @other"):
        dimwise.load(CALLS).infer().buckets({"other": "s0=1"})


def test_onnx_buckets_are_files_over_one_set_of_weights(run, tmp_path):
    import onnx
    import onnxruntime

    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
        step (float[s, 200] x, float[p, 200] past) => (float[t, 200] present) {
          y = MatMul(x, w)
          present = Concat <axis = 0> (past, y)
        }""")
    weights = np.random.default_rng(0).normal(size=(200, 200)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, source := tmp_path / "model.onnx")
    buckets = ["--bucket", "prefill:s=4,p=0", "--bucket", "decode:s=1,p<=9"]
    assert "holds one function" in run("refine", source, *buckets, "-o", tmp_path / "all.onnx").err
    assert run("refine", source, *buckets, "-o", tmp_path / "out_{bucket}.onnx").status == 0
    assert sum(file.stat().st_size for file in tmp_path.glob("out_*")) < 1.1 * source.stat().st_size
    for name, s, p in (("prefill", 4, 0), ("decode", 1, 4)):
        x, past = np.ones((s, 200), np.float32), np.ones((p, 200), np.float32)
        (present,) = onnxruntime.InferenceSession(tmp_path / f"out_{name}.onnx").run(None, {"x": x, "past": past})
        np.testing.assert_allclose(present, np.concatenate([past, x @ weights]), atol=1e-4)
    assert [run("check", tmp_path / "out_decode.onnx", "--arg", f"past={p},200").status for p in (9, 10)] == [0, 1]


def test_an_external_function_keeps_its_name():
    analysis = dimwise.load("""func.func private @helper_b(tensor<?xf32>)
    func.func private @helper(%a: tensor<?xf32>) { call @helper_b(%a) : (tensor<?xf32>) -> ()\n return }
    func.func @main(%a: tensor<?xf32>) { call @helper(%a) : (tensor<?xf32>) -> ()\n return }""").infer()
    assert str(analysis.buckets({"a": "s0=1", "b": "s0=2"})).count("call @helper_b(") == 2
    with pytest.raises(dimwise.InputError, match="needs the name @helper_b itself"):
        analysis.buckets({"helper_b": "s0=1"})
