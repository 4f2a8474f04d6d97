"""Writing models as text, and running them in onnxruntime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

onnxruntime.set_default_logger_severity(4)

Proto = Any
Inputs = Sequence[Any]  # each a shape, or an array


def model(graph: str, opset: int = 22, functions: str = "", ir_version: int = 10) -> Proto:
    """`graph` is like `(float[b,3] x) => (y) { y = Relu(x) }`, in ONNX's text syntax."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    return onnx.parser.parse_model(f"{header} main {graph} {functions}")


def feed(proto: Proto, inputs: Inputs) -> dict[str, Any]:
    """Small numbers, so that they may serve as indices."""
    random, arrays = np.random.default_rng(0), {}
    for info, given in zip(proto.graph.input, inputs, strict=False):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        is_array = isinstance(given, np.ndarray)
        arrays[info.name] = given if is_array else np.asarray(random.random(given) * 1.9).astype(dtype)
    return arrays


class Runtime:
    """Runs a model as it is written, and gives every tensor that its main graph computes."""

    def __init__(self, proto: Proto) -> None:
        self._proto = onnx.load_from_string(proto.SerializeToString())
        graph = self._proto.graph
        self.outputs = [info.name for info in graph.output]
        inner = [name for node in graph.node for name in node.output if name and name not in self.outputs]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self._session = None
        try:
            self._session = onnxruntime.InferenceSession(self._proto.SerializeToString(), options)
        except Exception as error:
            _raise_unless_refusal(error)

    def __call__(self, inputs: Inputs) -> dict[str, Any] | None:
        """None if onnxruntime refuses the model or the inputs."""
        try:
            values = self._session and self._session.run(None, feed(self._proto, inputs))
        except Exception as error:
            _raise_unless_refusal(error)
            return None
        return values and dict(zip([info.name for info in self._proto.graph.output], values, strict=True))


def _raise_unless_refusal(error: Exception) -> None:
    """onnxruntime's exceptions have no base class of their own."""
    if "onnxruntime" not in type(error).__module__:
        raise error
