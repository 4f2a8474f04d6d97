"""Random graphs in which sizes become numbers and numbers become sizes."""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np

from fuzz.onnx.runtime import Inputs, Proto, Runtime, model

INPUTS = "float[a,b] x, float[a,c,d] z"
FUNCTION = """<domain: "local", opset_import: ["": 22]> Twice <along> (v) => (w) {
    both = Concat<axis: int = @along>(v, v) shape = Shape(both) w = Expand(both, shape) }"""
BASE = [(4, 6), (4, 4, 6)]  # Free sizes are equal here, so that ops which need that are kept.
MOST_ELEMENTS = 2000
FAR = (2**63 - 1, -(2**63), 2**31 - 1, -(2**31))

# The result's name is `$`. In a subgraph, other names start with it.
NUMBERS = [
    "$ = {arithmetic}({number}, {number})",
    "$ = {arithmetic}({number}, {number})",
    "$ = {division}({number}, {divisor})",
    "$ = Mod<fmod=1>({number}, {divisor})",
    "$ = {unary}({number})",
    "$ = Clip({number}, {number}, {number})",
    "$c = {comparison}({number}, {number}) $ = Where($c, {number}, {number})",
    "$c = {comparison}({number}, {number}) $n = Not($c) $ = Cast<to=7>($n)",
    "$n = Cast<to={narrow}>({number}) $m = {arithmetic}($n, $n) $ = Cast<to=7>($m)",
    "$f = Cast<to=1>({number}) $m = {scaling}($f, {scale}) $r = {rounding}($m) $ = Cast<to=7>($r)",
    "$s = Shape({tensor}) $ = Gather($s, {axes})",
    "$s = Shape<start={small}>({tensor}) $ = {reduction}($s)",
]
TENSORS = [
    "$ = Slice({tensor}, {index}, {index}, {axes}, {divisor})",
    "$ = Slice({tensor}, {number}, {index}, {axes})",
    "$s = Concat<axis=0>({number}, {rest}) $ = Reshape<allowzero={flag}>({tensor}, $s)",
    "$s = Concat<axis=0>({rest}, {number}, {number}) $ = Reshape<allowzero={flag}>({tensor}, $s)",
    "$s = Shape({tensor}) $ = {reshaping}({tensor}, $s)",
    "$ = Expand({tensor}, {number})",
    "$ = Add({tensor}, {tensor})",
    "$ = MatMul({tensor}, {tensor})",
    "$ = Transpose({tensor})",
    "$ = Flatten<axis={axis}>({tensor})",
    "$ = {squeezing}({tensor}, {axes})",
    "$ = ReduceSum<keepdims={flag}>({tensor}, {axes})",
    "$ = Gather<axis={axis}>({tensor}, {number})",
    "$, $i = TopK<axis={axis}>({tensor}, {number})",
    "$o, $ = Split<axis={axis}, num_outputs=2>({tensor})",
    "$p = Concat<axis=0>({number}, {number}) $ = Pad({tensor}, $p, , {axes})",
    "$ = {pooling}<kernel_shape=[{width}], strides=[{width}], ceil_mode={flag}, pads=[{flag}, {flag}]>({tensor})",
    """$w = Constant<value=float[1,1,3] {{1, 0, 1}}>() $f = Flatten({tensor}) $u = Unsqueeze($f, {second})
        $ = {convolution}<strides=[{width}], pads=[{flag}, {flag}]>($u, $w)""",
    "$ = Concat<axis={axis}>({tensor}, {tensor})",
    "$f = Flatten<axis=-1>({tensor}) $g = Flatten<axis=-1>({tensor}) $ = Concat<axis={axis}>($f, $g, $f)",
    """$f = Flatten({tensor}) $r = ReduceSum<keepdims=0>($f, {first}) $e, $ = Scan($r, $f) <num_scan_inputs=1,
        body = step($a, $b) => ($c, $d) {{ $c = Max($a, $b) $d = Concat<axis=0>($a, $b) }}>""",
    "$i = NonZero({tensor}) $ = Cast<to=1>($i)",
    "$ = local.Twice<along={axis}>({tensor})",
    "$r = Range({scalar}, {scalar}, {step}) $ = Cast<to=1>($r)",
    "$s = Concat<axis=0>({number}, {number}) $ = ConstantOfShape($s)",
    "$f = Flatten({tensor}) $s = Concat<axis=0>({number}, {number}) $ = Tile($f, $s)",
    "$f = Flatten({tensor}) $s = Concat<axis=0>({scale}, {scale}) $ = Resize($f, , $s)",
    "$q = SplitToSequence<axis={axis}>({tensor}, {scalar}) $ = SequenceAt($q, {scalar})",
    """$q = SequenceConstruct({tensor}, {tensor}) $r = SequenceInsert($q, {tensor}, {scalar})
        $ = SequenceAt($r, {scalar})""",
    """$c = {comparison}({number}, {number}) $f = Flatten({tensor}) $ = If($c) <
        then_branch = yes() => (float[?,?] $y) {{ $y = Slice($f, {number}, {index}, {axes}) }},
        else_branch = no() => (float[?,?] $y) {{ $y = Flatten<axis=0>({tensor}) }}>""",
    """$f = Flatten({tensor}) $ = Loop({scalar}, , $f) <body = step(int64 $i, bool $c, float[?,?] $v)
        => (bool $d, float[?,?] $w) {{ $d = Identity($c) {iteration} }}>""",
]
CHOICES = {
    "arithmetic": "Add Sub Mul Min Max",
    "division": "Div Mod",
    "unary": "Neg Abs Sign BitwiseNot",
    "comparison": "Equal Less GreaterOrEqual",
    "narrow": "2 3 6 11 12",
    "scaling": "Mul Div Add",
    "rounding": "Floor Ceil Round Identity",
    "reduction": "ReduceProd ReduceSum",
    "reshaping": "Reshape Expand",
    "squeezing": "Squeeze Unsqueeze",
    "pooling": "MaxPool AveragePool",
    "convolution": "Conv ConvTranspose",
    "width": "2 3",
    "flag": "0 1",
    "axis": "0 1 -1",
    "small": "-2 -1 0 1 3",
}
ITERATIONS = [
    "$w = Concat<axis=0>($v, $f)",
    "$g = Flatten({tensor}) $w = Concat<axis={axis}>($v, $g)",
    "$w = Transpose($v)",
    "$w = Slice($v, {number}, {index}, {axes})",
    "$k = Unsqueeze($i, {first}) $w = Slice($f, $k, {index}, {axes})",
    "$k = Unsqueeze($i, {first}) $p = Concat<axis=0>($k, {number}) $w = Pad($v, $p, , {axes})",
]


class Graph:
    """Grows by a few nodes at a time, and keeps those that run at the base shapes. It fills in the templates."""

    def __init__(self, seed: int) -> None:
        self.random, self.lines, self.pending = random.Random(seed), list[str](), list[str]()
        self.tensors, self.numbers = ["x", "z"], list[str]()

    def _node(self, text: str) -> str:
        name = f"v{len(self.lines)}_{len(self.pending)}"
        self.pending.append(f"{name} = {text}")
        return name

    def _integer(self, *values: int) -> str:
        return self._node(f"Constant<value_ints=[{self.random.choice(values)}]>()")

    def __getitem__(self, kind: str) -> str:
        pick = self.random.choice
        match kind:
            case "tensor":
                return pick(self.tensors + self.tensors[-1:] * 2)
            case "number" if self.numbers and self.random.random() < 2 / 3:
                return pick(self.numbers)
            case "number" | "axes" | "divisor" | "rest" | "first" | "second":
                fixed = {"axes": (0, 1, -1), "divisor": (2, 3, -1, -2), "rest": (-1,), "first": (0,), "second": (1,)}
                return self._integer(*fixed.get(kind, (-2, -1, 0, 1, 1, 2, 3)))
            case "index":
                return self["number"] if self.random.random() < 0.5 else self._integer(*FAR)
            case "scalar" | "step":
                return self._node(f"Squeeze({self['number' if kind == 'scalar' else 'divisor']})")
            case "scale":
                return self._node(f"Constant<value_floats=[{pick([0.5, 1.0, 1.5, 2.0, 3.0, 0.7, 1.1, 0.3333333])}]>()")
            case "iteration":
                return pick(ITERATIONS).format_map(self)
        return pick(CHOICES[kind].split())

    def model(self, *more: str) -> Proto:
        nodes, last = " ".join([*self.lines, *more]), self.tensors[-1]
        # Its own elements are no output, as a Concat with an empty input may leave some unwritten.
        outputs = f"""count = Size({last}) sizes = Shape({last}) one = Constant<value_ints=[1]>()
            longer = Concat<axis=0>(sizes, one) zeros = ConstantOfShape(longer) blank = Flatten(zeros)"""
        return model(f"({INPUTS}) => (count, blank) {{ {nodes} {outputs} }}", functions=FUNCTION)

    def grow(self, templates: Sequence[str], names: list[str]) -> None:
        name, self.pending = f"n{len(self.lines)}", []
        nodes = self.random.choice(templates).format_map(self).replace("$", name)
        line = " ".join([*self.pending, nodes])
        values = Runtime(self.model(line))(BASE)
        if values and (0 < values[name].size <= MOST_ELEMENTS) and np.abs(values[name]).max() < 40:
            self.lines.append(line)
            names.append(name)


def generate(seed: int, steps: int) -> tuple[Proto, list[Inputs]]:
    """A model, and inputs of which at least the last runs."""
    graph = Graph(seed)
    for _ in range(2):
        graph.grow(NUMBERS[-2:], graph.numbers)
    for _ in range(steps):
        graph.grow(NUMBERS, graph.numbers)
        graph.grow(TENSORS, graph.tensors)
        graph.grow(TENSORS, graph.tensors)
    sizes = [[graph.random.choice([0, 1, 1, 2, 3, 4, 6]) for _ in range(4)] for _ in range(10)]
    return graph.model(), [*([(a, b), (a, c, d)] for a, b, c, d in sizes), BASE]
