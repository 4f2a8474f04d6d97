"""Names, formulas and advice must mean to a reader, and to Python, what they mean to the analysis."""

import itertools
import re

import pytest
from support import bind, evaluate, infer, results_at

import dimwise

T = "tensor<?xf32>"
MICRO, LONG_S = "\u00b5", "\u017f"  # Python reads these as mu and s
CUBE = 'func.func @main(%x: tensor<?x?x?xf32>) { "my.op"(%x) : (tensor<?x?x?xf32>) -> ()\n return }'


@pytest.mark.parametrize("name", [MICRO, f"{LONG_S}1", "__debug__", "s1", "d0", "arg1", "min", "lambda", "b c"])
def test_an_exporters_name_stands_for_its_own_size(name):
    text = f"""func.func @main(%x: {T}, %y: {T}) -> ({T}, {T}, {T}) {{
      %c0 = arith.constant 0 : index
      %size = tensor.dim %x, %c0 : {T}
      func.call @named(%size) : (index) -> ()
      %data = "my.op"() : () -> {T}
      return %x, %y, %data : {T}, {T}, {T}
    }}
    func.func private @named(%n: index {{jax.global_constant = "{name}"}}) {{ return }}"""
    assert results_at(infer(text), (3,), (5,)) == [(3,), (5,), (None,)]


def test_a_name_is_set_as_it_was_typed():
    analysis = dimwise.load(f"func.func @main(%x: {T}) {{ return }}").infer(args={0: MICRO})
    assert "tensor<3xf32>" in str(analysis.refine(sizes={MICRO: 3}))


def test_a_definition_does_not_divide_by_zero():
    function = infer("func.func @main(%x: tensor<?x?x?xf32>) { return }", args={0: "a, b, c + a//b"})
    assert bind(function, [(4, 0, 7)])["c"] == 7
    assert bind(function, [(4, 2, 7)])["c"] == 5


@pytest.mark.parametrize("where", ["b == 0 or a % b == 0", "a//b >= 1", "a == b or a//(a - b) <= 2"])
def test_what_one_op_requires_can_be_evaluated(where):
    (result,) = dimwise.infer_op("my.op", [("a",), ("b",)], rules=[f"my.op: [a], [b] -> [b] where {where}"])
    for a, b in itertools.product(range(5), repeat=2):
        if b or "a//b" not in where:
            names = {"a": a, "b": b}
            assert all(evaluate(condition, names) for condition in result.requires) == evaluate(where, names)


@pytest.mark.parametrize(
    ("op", "own", "size"),
    [("func.call", [], 6), ("my.call", [], 6), ("my.iterate", [], None), ("my.iterate", ["my.iterate: [n] -> [8*n]"], 24)],
)  # fmt: skip
def test_a_functions_rule_serves_only_calls(op, own, size):
    text = f"""func.func private @f({T}) -> {T}
    func.func @main(%x: {T}) -> {T} {{
      %r = "{op}"(%x) {{callee = @f}} : ({T}) -> {T}
      return %r : {T}
    }}"""
    assert results_at(infer(text, rules=["@f: [n] -> [2*n]", *own]), (3,)) == [(size,)]


@pytest.mark.parametrize(
    "where",
    ["a % 4 == 0, b % 3 == 0", "a == 2*b, a >= 2", "b >= 2, a % b == 0, c >= a", "a > b, b > c, a < 5", "a*b == 16, a + b == 8"],
)  # fmt: skip
def test_the_nearest_legal_size_is_legal_or_says_what_else_must_change(where):
    analysis = dimwise.load(CUBE).infer(rules=[f"my.op: [a, b, c] -> () where {where}"])
    condition, advised = compile(where.replace(",", " and"), "", "eval"), 0
    for shape in itertools.product([1, 4, 6, None], repeat=3):
        try:
            analysis.refine(args={0: shape})
        except dimwise.ShapeError as error:
            advice = re.search(r"nearest legal size: (\d+(?: or \d+)?)$", str(error.diagnostics[0]))
            for size in advice[1].split(" or ") if advice else ():
                choices = [range(13) if given is None else [given] for given in shape]
                choices[int(re.search(r"dimension (\d)", str(error))[1])] = [int(size)]
                completions = (dict(zip("abc", sizes, strict=True)) for sizes in itertools.product(*choices))
                assert any(evaluate(condition, names) for names in completions), error
                advised += 1
    assert advised


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ("a % 4 == 0, b % 3 == 0", "0 or 4; other sizes must change too"),
        ("b >= 2, a % b == 0, c >= a", "2, in the place of each 1 that was given"),
    ],
)
def test_advice_that_is_not_enough_says_so(where, advice):
    analysis = dimwise.load(CUBE).infer(rules=[f"my.op: [a, b, c] -> () where {where}"])
    with pytest.raises(dimwise.ShapeError, match=f"(?m)nearest legal size: {advice}$"):
        analysis.refine(args={0: (1, 1, 1)})
