"""Builds ONNX models from text, and holds dimwise's answers against onnxruntime."""

import io

import numpy as np
import onnx
import onnxruntime
from support import bind, results_at, shape_at

import dimwise

onnxruntime.set_default_logger_severity(4)


def model(graph, opset=22, functions="", ir_version=10):
    """`graph` is like `(float[b,3] x) => (y) { y = Relu(x) }`, in ONNX's text syntax."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    return onnx.parser.parse_model(f"{header} main {graph} {functions}")


def described(source, **options):
    return dimwise.load(source).infer(**options).to_dict()["functions"]["main"]


def written(program):
    program.write(stream := io.BytesIO())
    return onnx.load_from_string(stream.getvalue())


def refined(source, **options):
    return written(dimwise.load(source).infer().refine(**options))


def op_types(graph):
    return [node.op_type for node in graph.node if node.op_type != "Constant"]


def shapes_in(graph):
    found = {}
    for info in [*graph.input, *graph.value_info, *graph.output]:
        if info.type.tensor_type.HasField("shape"):
            found[info.name] = [d.dim_param or d.dim_value for d in info.type.tensor_type.shape.dim]
    return found


class Runtime:
    """Runs a model as it is written, and gives every tensor that its main graph computes."""

    def __init__(self, proto):
        self.proto = onnx.load_from_string(proto.SerializeToString())
        graph = self.proto.graph
        given = {info.name for info in graph.output}
        self.outputs = [info.name for info in graph.output]
        graph.output.extend(
            onnx.ValueInfoProto(name=n) for node in graph.node for n in node.output if n and n not in given
        )
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.proto.SerializeToString(), options)

    def feed(self, shapes):
        """Small numbers, so that they may serve as indices. An array stands for itself."""
        random, feed = np.random.default_rng(0), {}
        for info, shape in zip(self.proto.graph.input, shapes, strict=False):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            feed[info.name] = (
                shape if isinstance(shape, np.ndarray) else np.asarray(random.random(shape) * 1.9).astype(dtype)
            )
        return feed

    def __call__(self, shapes):
        """None if onnxruntime refuses the inputs."""
        try:
            values = self.session.run(None, self.feed(shapes))
        except Exception as error:
            if "onnxruntime" not in type(error).__module__:
                raise
            return None
        return dict(zip([info.name for info in self.proto.graph.output], values, strict=True))


def agree(proto, shape_sets, *, exact=True, refuses=True, refines=1):
    """Returns how many sets ran. With `refuses`, dimwise must also refuse all that onnxruntime does.

    The model is refined without sizes, and at the first `refines` sets that run.
    """
    analysis, runtime = dimwise.load(proto).infer(), Runtime(proto)
    function, symbolic, ran = analysis.to_dict()["functions"]["main"], written(analysis.refine()), 0
    assert not function["unknown_ops"]
    for inputs in shape_sets:
        shapes = [getattr(shape, "shape", shape) for shape in inputs]
        context = f"{onnx.printer.to_text(proto.graph)} at {shapes}: {function['results']} {function['requires']}"
        values, results = runtime(inputs), results_at(function, *shapes)
        if values is None:
            assert results is None or not refuses, context
            continue
        assert results is not None, context
        names, ran = bind(function, shapes), ran + 1
        for name, shape in shapes_in(symbolic.graph).items():
            if name in values:
                found = shape_at(list(map(str, shape)), names)
                assert all(a in (b, None) for a, b in zip(found, values[name].shape, strict=True)), (
                    f"{name} in {context}"
                )
        if exact:
            assert results == [values[name].shape for name in runtime.outputs], context
        if ran <= refines:
            static = written(analysis.refine(args=dict(enumerate(shapes))))
            for name, shape in shapes_in(static.graph).items():
                if name in values and exact:
                    assert tuple(shape) == values[name].shape, f"{name} in {context}"
            for result in (static, symbolic):
                onnx.checker.check_model(result)
                again = Runtime(result)(inputs)
                for name in runtime.outputs:
                    np.testing.assert_array_equal(again[name], values[name], context)
    return ran
