"""Random graphs in which sizes become numbers and numbers become sizes, held against onnxruntime."""

import random

import numpy as np
import pytest
from onnx_support import Runtime, agree, model

INPUTS = "float[a,b] x, float[a,c,d] z"
FUNCTION = """<domain: "local", opset_import: ["": 22]> Twice <along> (v) => (w) {
    both = Concat<axis: int = @along>(v, v) shape = Shape(both) w = Expand(both, shape) }"""
BASE = [(4, 6), (4, 3, 5)]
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
    "$i = NonZero({tensor}) $ = Cast<to=1>($i)",
    "$ = local.Twice<along={axis}>({tensor})",
    "$r = Range({scalar}, {scalar}, {step}) $ = Cast<to=1>($r)",
    "$s = Concat<axis=0>({number}, {number}) $ = ConstantOfShape($s)",
    "$f = Flatten({tensor}) $s = Concat<axis=0>({number}, {number}) $ = Tile($f, $s)",
    "$f = Flatten({tensor}) $s = Concat<axis=0>({scale}, {scale}) $ = Resize($f, , $s)",
    "$q = SplitToSequence<axis={axis}>({tensor}, {scalar}) $ = SequenceAt($q, {scalar})",
    "$q = SequenceConstruct({tensor}, {tensor}) $r = SequenceInsert($q, {tensor}, {scalar}) $ = SequenceAt($r, {scalar})",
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
    "width": "2 3",
    "flag": "0 1",
    "axis": "0 1 -1",
    "small": "-2 -1 0 1 3",
}
ITERATIONS = [
    "$w = Concat<axis=0>($v, $f)",
    "$w = Transpose($v)",
    "$w = Slice($v, {number}, {index}, {axes})",
    "$k = Unsqueeze($i, {first}) $w = Slice($f, $k, {index}, {axes})",
    "$k = Unsqueeze($i, {first}) $p = Concat<axis=0>($k, {number}) $w = Pad($v, $p, , {axes})",
]


class Graph:
    """Grows by a few nodes at a time, and keeps those that run at the base shapes. It fills in the templates."""

    def __init__(self, seed):
        self.random, self.lines, self.pending = random.Random(seed), [], []
        self.tensors, self.numbers = ["x", "z"], []

    def _node(self, text):
        name = f"v{len(self.lines)}_{len(self.pending)}"
        self.pending.append(f"{name} = {text}")
        return name

    def _integer(self, *values):
        return self._node(f"Constant<value_ints=[{self.random.choice(values)}]>()")

    def __getitem__(self, kind):
        pick = self.random.choice
        match kind:
            case "tensor":
                return pick(self.tensors + self.tensors[-1:] * 2)
            case "number" if self.numbers and pick([0, 1, 1]):
                return pick(self.numbers)
            case "number" | "axes" | "divisor" | "rest" | "first":
                fixed = {"axes": (0, 1, -1), "divisor": (2, 3, -1, -2), "rest": (-1,), "first": (0,)}
                return self._integer(*fixed.get(kind, (-2, -1, 0, 1, 1, 2, 3)))
            case "index":
                return self["number"] if pick([0, 1]) else self._integer(*FAR)
            case "scalar" | "step":
                return self._node(f"Squeeze({self['number' if kind == 'scalar' else 'divisor']})")
            case "scale":
                return self._node(f"Constant<value_floats=[{pick([0.5, 1.0, 1.5, 2.0, 3.0, 0.7, 1.1, 0.3333333])}]>()")
            case "iteration":
                return pick(ITERATIONS).format_map(self)
        return pick(CHOICES[kind].split())

    def model(self, *more):
        nodes = " ".join([*self.lines, *more])
        return model(f"({INPUTS}) => (out) {{ {nodes} out = Size({self.tensors[-1]}) }}", functions=FUNCTION)

    def grow(self, templates, names):
        name, self.pending = f"n{len(self.lines)}", []
        nodes = self.random.choice(templates).format_map(self).replace("$", name)
        line = " ".join([*self.pending, nodes])
        try:
            values = Runtime(self.model(line))(BASE)
        except Exception as error:
            if "onnxruntime" not in type(error).__module__:
                raise
            return
        if values and (0 < values[name].size <= MOST_ELEMENTS) and np.abs(values[name]).max() < 40:
            self.lines.append(line)
            names.append(name)


def check(seed):
    graph = Graph(seed)
    for _ in range(2):
        graph.grow(NUMBERS[-2:], graph.numbers)
    for _ in range(4):
        graph.grow(NUMBERS, graph.numbers)
        graph.grow(TENSORS, graph.tensors)
        graph.grow(TENSORS, graph.tensors)
    sizes = [[graph.random.choice([0, 1, 1, 2, 3, 4, 6]) for _ in range(4)] for _ in range(10)]
    shape_sets = [[(a, b), (a, c, d)] for a, b, c, d in sizes]
    assert agree(graph.model(), [*shape_sets, BASE], exact=False, refuses=False, refines=2)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_keeps_its_shapes_and_its_numbers(seed):
    check(seed)
