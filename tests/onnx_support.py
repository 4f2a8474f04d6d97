"""Builds ONNX models from text, and holds dimwise's answers against onnxruntime."""

import dimwise
from fuzz.onnx.oracle import Examination, shapes_in, written
from fuzz.onnx.runtime import Runtime, model

__all__ = ["Runtime", "agree", "described", "model", "op_types", "refined", "shapes_in", "written"]


def described(source, **options):
    return dimwise.load(source).infer(**options).to_dict()["functions"]["main"]


def refined(source, **options):
    return written(dimwise.load(source).infer().refine(**options))


def op_types(graph):
    return [node.op_type for node in graph.node if node.op_type != "Constant"]


def agree(proto, input_sets, *, exact=True, refuses=True, refines=1):
    """Returns how many sets ran."""
    examination = Examination(proto, exact=exact, refuses=refuses)
    examination.run(input_sets, refines)
    return examination.tally["legal runs"]
