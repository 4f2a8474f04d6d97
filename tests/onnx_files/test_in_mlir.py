"""The same rules, for ONNX's ops as iree-import-onnx and onnx-mlir write them."""

import numpy as np
import onnx
import pytest
from iree.compiler.tools.import_onnx.__main__ import main, parse_arguments
from onnx_support import described, model
from support import infer, refine

MODELS = {
    "resize": """(float[?,3,?,?] x) => (float[?,?,?,?] y) <float[4] scales = {1, 1, 2, 0.5}> {
        t = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x) y = Resize(t, , scales) }""",
    "shape": """(float[?,?,8] x) => (float[?,?] y) <int64[1] rest = {-1}> {
        b = Shape<end=1>(x) shape = Concat<axis=0>(b, rest) y = Reshape(x, shape) }""",
    "branch": """(float[?] x) => (float[?] y) <int64 four = {4}> { n = Size(x) big = Greater(n, four)
        y = If(big) <then_branch = t () => (float[?] a) { a = Concat<axis=0>(x, x) }, else_branch = e () => (float[?] b) { b = Neg(x) }> }""",
    "loop": """(float[?] x) => (float[?] y) <int64 three = {3}, bool yes = {1}> {
        y = Loop(three, yes, x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) { d = Identity(c) w = Concat<axis=0>(v, x) }> }""",
    "sequence": "(float[?,2] x) => (float[?,?] y) { s = SequenceConstruct(x, x) y = ConcatFromSequence<axis=0>(s) }",
    "fusion": """(float[?,?,8] x, float[8,12] w, float[12] c) => (float[?,?,?] y) {
        y = com.microsoft.Attention<num_heads=2>(x, w, c) }""",
}


@pytest.mark.parametrize("name", MODELS)
def test_iree_import_onnx_changes_no_signature(name, tmp_path):
    proto = model(MODELS[name])
    for tensor in proto.graph.initializer:  # Raw data becomes a resource, as that of real exports does.
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(onnx.numpy_helper.to_array(tensor)), tensor.name))
    onnx.save(proto, tmp_path / "m.onnx")
    main(parse_arguments([str(tmp_path / "m.onnx"), "-o", str(tmp_path / "m.mlir")]))
    text = (tmp_path / "m.mlir").read_text()
    imported, direct = infer(text), described(proto)
    for key in ("arguments", "results", "requires", "unknown_ops"):
        assert imported[key] == direct[key]
    assert not any("d0" in size for size in direct["results"][0])
    static = refine(text, {0: [6 if size.startswith("s") else int(size) for size in direct["arguments"][0]]})
    assert "?" not in next(line for line in static.splitlines() if "func.func" in line)
    assert "onnx.If" not in static


ONNX_MLIR = """
func.func @main_graph(%x: tensor<?x3x?xf32> {onnx.dim_params = "0:batch,2:n", onnx.name = "x"}, %w: tensor<4x3x3xf32>) -> tensor<*xf32> {
  %none = "onnx.NoValue"() {value} : () -> none
  %0 = "onnx.Conv"(%x, %w, %none) {auto_pad = "NOTSET", group = 1 : si64, strides = [2]} : (tensor<?x3x?xf32>, tensor<4x3x3xf32>, none) -> tensor<*xf32>
  %1 = "onnx.MaxPoolSingleOut"(%0) {ceil_mode = 1 : si64, kernel_shape = [2], strides = [2]} : (tensor<*xf32>) -> tensor<*xf32>
  %b = "onnx.Dim"(%x) {axis = 0 : si64} : (tensor<?x3x?xf32>) -> tensor<1xi64>
  %rest = "onnx.Constant"() {value = dense<-1> : tensor<1xi64>} : () -> tensor<1xi64>
  %shape = "onnx.Concat"(%b, %rest) {axis = 0 : si64} : (tensor<1xi64>, tensor<1xi64>) -> tensor<2xi64>
  %2 = "onnx.Reshape"(%1, %shape) {allowzero = 0 : si64} : (tensor<*xf32>, tensor<2xi64>) -> tensor<*xf32>
  %3 = "onnx.UnsqueezeV11"(%2) {axes = [0]} : (tensor<*xf32>) -> tensor<*xf32>
  "onnx.Return"(%3) : (tensor<*xf32>) -> ()
}
"onnx.EntryPoint"() {func = @main_graph} : () -> ()
"""


def test_onnx_mlir():
    function = infer(ONNX_MLIR, "main_graph")
    assert function["results"] == [["1", "batch", "4*((n + 1)//4)"]]
    assert function["requires"] == ["batch >= 1", "n >= 3"]
    static = refine(ONNX_MLIR, entry="main_graph", sizes={"batch": 2, "n": 11})
    assert "-> tensor<1x2x12xf32>" in static
    assert "onnx.Dim" not in static and "arith." not in static and "tensor.cast" not in static
