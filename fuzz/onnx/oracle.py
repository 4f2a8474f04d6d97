"""Holds what dimwise says of a model, and what it writes, against onnxruntime."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
import onnx

import dimwise
from fuzz.formulas import Claims, Fault
from fuzz.onnx.runtime import Inputs, Proto, Runtime
from fuzz.oracle import Tally

Shapes = Sequence[tuple[int, ...]]
_SAYS_WHAT_IT_ASSUMES = "# It assumes that"


def written(program: dimwise.Program) -> Proto:
    program.write(stream := io.BytesIO())
    return onnx.load_from_string(stream.getvalue())


def shapes_in(graph: Proto) -> dict[str, list[Any]]:
    """Each size is a number or a formula."""
    tensors = {info.name: info.type.tensor_type for info in [*graph.input, *graph.value_info, *graph.output]}
    return {
        name: [d.dim_param or d.dim_value for d in t.shape.dim] for name, t in tensors.items() if t.HasField("shape")
    }


def _leaves_unwritten(graph: Proto) -> bool:
    """Whether a Concat gives more elements than it takes, as with (1, 12) and (6, 0) along axis 0."""
    counts = {name: prod(shape) for name, shape in shapes_in(graph).items() if all(isinstance(n, int) for n in shape)}
    joins = [node for node in graph.node if node.op_type == "Concat" and {*node.input, *node.output} <= counts.keys()]
    return any(counts[node.output[0]] > sum(counts[name] for name in node.input) for node in joins)


def _claims(analysis: dimwise.Analysis) -> Claims:
    """The shapes of the values are read from the refined model instead."""
    return Claims({**analysis.to_dict()["functions"]["main"], "values": []}, "")


class Examination:
    """With `exact`, no size may be unknown. With `refuses`, dimwise must refuse all that onnxruntime does."""

    def __init__(self, proto: Proto, *, exact: bool, refuses: bool) -> None:
        self._exact, self._refuses, self.tally = exact, refuses, Tally()
        self._analysis, self._runtime = dimwise.load(proto).infer(), Runtime(proto)
        self._claims, self._symbolic = _claims(self._analysis), written(self._analysis.refine())
        self._presumes = "\n  assumes " in str(self._analysis)
        if unknown := self._claims.described["unknown_ops"]:
            raise Fault("infer: no rule", str(unknown))
        self._reified: Any = None
        with suppress(dimwise.InputError):  # A size depends on data.
            self._reified = self._analysis.shape_function()
        sizes = [size for shape in shapes_in(self._symbolic.graph).values() for size in shape if isinstance(size, str)]
        self.tally.update({"sizes": len(sizes), "closed sizes": sum(map(self._claims.is_closed, sizes))})

    def run(self, input_sets: Iterable[Inputs], refines: int) -> None:
        """The model is refined at each set that breaks an assumption, and at the first `refines` others that run."""
        for inputs in input_sets:
            shapes = [given.shape if isinstance(given, np.ndarray) else tuple(given) for given in inputs]
            values, admitted = self._runtime(inputs), self._claims.admits(shapes)
            if values is None:
                self.tally.update({"illegal runs": 1, "illegal runs refused": int(not admitted)})
                if admitted and self._refuses:
                    raise Fault("infer: admitted", str(self._analysis), shapes)
                continue
            self.tally["legal runs"] += 1
            if admitted:
                self._hold("infer", self._symbolic, self._claims, shapes, values)
            elif not self._presumes:
                raise Fault("infer: refused", str(self._analysis), shapes)
            self._hold_reified(shapes, values, admitted)
            if refines > 0 or not admitted:
                refines -= admitted
                try:
                    program = self._analysis.refine(args=dict(enumerate(shapes)))
                except dimwise.ShapeError as error:
                    raise Fault("refine: refused", str(error), shapes) from None
                self._hold("refine", static := written(program), None, shapes, values)
                # onnxruntime may not load a static model that breaks the specification, or that ONNX infers wrongly.
                loads = not _leaves_unwritten(static.graph) and "may not load" not in str(program.warnings)
                for refined in (static, self._symbolic) if admitted and loads else ():
                    self._run_again(refined, inputs, values)

    def _hold(self, stage: str, refined: Proto, claims: Claims | None, at: Shapes, values: Mapping[str, Any]) -> None:
        claimed = shapes_in(refined.graph)
        for name, value in values.items():
            if name not in claimed or not hasattr(value, "shape"):
                if self._exact and name in self._runtime.outputs:
                    raise Fault(f"{stage}: open", f"{name} has no rank", at)
                continue
            shape = [size if isinstance(size, int) else claims and claims.size_at(size, at) for size in claimed[name]]
            if len(shape) != value.ndim or any(a not in (b, None) for a, b in zip(shape, value.shape, strict=True)):
                raise Fault(f"{stage}: wrong size", f"{name} is {claimed[name]}, for {value.shape}", at)
            if self._exact and None in shape and (claims is None or name in self._runtime.outputs):
                raise Fault(f"{stage}: open", f"{name} is {claimed[name]}", at)

    def _hold_reified(self, shapes: Shapes, values: Mapping[str, Any], admitted: bool) -> None:
        if self._reified is None or (not admitted and _SAYS_WHAT_IT_ASSUMES in self._analysis.reify("python")):
            return
        expected = tuple(getattr(values[name], "shape", ()) for name in self._runtime.outputs)
        try:
            found = self._reified(*shapes)
        except ValueError as error:
            raise Fault("reify: refused", str(error), shapes) from None
        if found != expected:
            raise Fault("reify: wrong size", f"{found} for {expected}", shapes)
        self.tally["reified runs"] += 1

    def _run_again(self, refined: Proto, inputs: Inputs, values: Mapping[str, Any]) -> None:
        onnx.checker.check_model(refined)
        if (again := Runtime(refined)(inputs)) is None:
            raise Fault("refine: does not run", onnx.printer.to_text(refined.graph), inputs)
        for name in self._runtime.outputs:
            if not np.array_equal(again[name], values[name], equal_nan=True):
                raise Fault("refine: changed a result", name, inputs)
        self.tally["rewritten runs"] += 1
