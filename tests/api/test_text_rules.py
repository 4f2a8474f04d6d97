"""Traits and signatures, on ops in programs."""

import itertools
import random
import re

import pytest
from support import evaluate, infer, refine, results_at

import dimwise
from dimwise.hosts import bindings


def spelt(short):
    """`2x?` is a tensor of f32; anything with a letter other than x is a type already."""
    return short if re.search("[a-wyz]", short) else f"tensor<{short}{'x' if short else ''}f32>"


def program(operands, results, name="my.op"):
    ins, outs = [spelt(t) for t in operands], ", ".join(map(spelt, results))
    names = ", ".join(f"%r{i}" for i in range(len(results)))
    return f"""func.func @main({", ".join(f"%a{i}: {t}" for i, t in enumerate(ins))}) -> ({outs}) {{
      {names}{" = " if names else ""}"{name}"({", ".join(f"%a{i}" for i in range(len(ins)))}) : ({", ".join(ins)}) -> ({outs})
      return {names}{" : " if names else ""}{outs}
    }}"""


def analyse(rule, operands, results, **options):
    return infer(program(operands, results), rules=[f"my.op: {rule}"], **options)


def accepts(*arguments, **options):
    try:
        analyse(*arguments, **options)
    except dimwise.ShapeError:
        return False
    return True


@pytest.mark.parametrize(
    ("trait", "operands", "results", "accepted"),
    [
        ("SameOperandsShape", ["2x3", "memref<2x3xi8>"], ["5"], True),
        ("SameOperandsShape", ["2x3", "memref<2x4xi8>"], [], False),
        ("SameOperandsShape", ["*", "2", "memref<*xf32>"], [], True),
        ("SameOperandsShape", ["*", "2", "3"], [], False),
        ("SameOperandsShape", ["*", "2", "2x1"], [], False),
        ("SameOperandsShape", ["?", "3", "4"], [], False),
        ("SameOperandsShape", ["i1", "i2"], ["7"], True),
        ("SameOperandsShape", ["f32", ""], [], False),
        ("SameOperandsShape", ["*", "f32"], [], False),
        ("SameOperandsShape", [], ["1"], False),
        ("SameOperandsAndResultShape", ["i1", "i2"], ["i3"], True),
        ("SameOperandsAndResultShape", ["i1"], [""], False),
        ("SameOperandsAndResultShape", ["?"], ["3", "4"], False),
        ("SameOperandsAndResultShape", ["vector<3xi8>"], ["memref<?xf32>"], True),
        ("SameOperandsAndResultShape", ["1"], [], False),
        ("SameOperandsAndResultElementType", ["f32", "2"], ["memref<3x3xf32>"], True),
        ("SameOperandsAndResultElementType", ["2"], ["tensor<2xi32>"], False),
        ("SameOperandsAndResultType", ["?", "*"], ["2"], True),
        ("SameOperandsAndResultType", ["i1", "i2"], ["i1"], False),
        ("SameOperandsAndResultType", ["f32"], [""], False),
        ("SameOperandsAndResultType", ["2"], ['tensor<2xf32, "a">'], False),
        ("SameOperandsAndResultType", ['tensor<2xf32, "a">'], ["2"], True),
        ("Elementwise", ["i1", "2", "memref<5xf32>"], ["tensor<2xi8>"], True),
        ("Elementwise", ["memref<5xf32>"], ["memref<6xf32>"], True),
        ("Elementwise", ["2", "vector<2xf32>"], ["2"], False),
        ("Elementwise", ["2"], ["2", "f32"], False),
        ("Elementwise", ["2"], [], False),
        ("Elementwise", ["f32"], ["2"], False),
        ("Broadcastable", ["2x1", "3", "f32"], ["2x3"], True),
        ("Broadcastable", ["0", "1"], ["0"], True),
        ("Broadcastable", ["0", "1"], ["1"], False),
        ("Broadcastable", ["2", "?", "3"], ["?"], False),
        ("Broadcastable", ["*", "3"], ["5x3"], True),
        ("Broadcastable", ["*", "3"], ["5x4"], False),
        ("Broadcastable", ["2", "vector<2xf32>"], ["2"], False),
        ("Elementwise, SameOperandsAndResultElementType", ["2"], ["tensor<2xi8>"], False),
    ],
)
def test_trait(trait, operands, results, accepted):
    assert accepts(trait, operands, results) == accepted


def test_a_trait_refuses_what_mlirs_verifier_refuses_under_it():
    """`math.fpowi` has SameOperandsAndResultShape, and no other trait that looks at its power's shape."""
    ir, context = bindings.iree()
    forms = [
        "{}",
        *(f"tensor<{sizes}{{}}>" for sizes in ("", "*x", "?x", "2x", "3x", "?x2x")),
        "vector<2x{}>",
    ]
    outcomes = set()
    for base, power in itertools.product(forms, repeat=2):
        types = [base.format("f32"), power.format("i32")], [base.format("f32")]
        try:
            ir.Module.parse(program(*types, "math.fpowi"), context)
            refused = False
        except ir.MLIRError as error:
            refused = "requires the same shape for all operands and results" in str(error)
        assert accepts("SameOperandsAndResultShape", *types) != refused, types
        outcomes.add(refused)
    assert outcomes == {False, True}


def test_strict_scalars():
    for trait in ("SameOperandsShape", "SameOperandsAndResultShape"):
        assert not accepts(trait, ["i1", "i2"], ["i1"], strict_scalars=True)
        assert accepts(trait, ["", "memref<i2>"], [""], strict_scalars=True)
    for trait in ("SameOperandsAndResultType", "Elementwise", "Broadcastable"):
        assert accepts(trait, ["i1", "i1"], ["i1"], strict_scalars=True)
    for name, operands, result in [("arith.addi", ["i32"] * 2, "i32"), ("math.exp", ["f32"], "f32")]:
        assert infer(program(operands, [result], name), strict_scalars=True)["results"] == [[]]
    with pytest.raises(dimwise.ShapeError, match="scalars are refused"):
        infer(program(["i32"], ["i64"], "arith.extsi"), strict_scalars=True)


@pytest.mark.parametrize(
    ("rule", "operands", "results", "arguments", "shapes"),
    [
        ("SameOperandsAndResultShape", ["*", "?x3"], ["2x?"], [["2", "3"]] * 2, [["2", "3"]]),
        ("SameOperandsShape", ["*", "*", "4"], [], [["4"]] * 3, []),
        ("Broadcastable", ["*", "f32"], ["4"], [["4"], []], [["4"]]),
        ("[n, p], [n, q] -> [n, p + q]", ["?x2", "?x?"], ["5x9"], [["5", "2"], ["5", "7"]], [["5", "9"]]),
        ("[2*n] -> [n]", ["*"], ["4"], [["8"]], [["4"]]),
        ("[..., n] -> [..., 2*n]", ["*"], ["3x5x8"], [["3", "5", "4"]], [["3", "5", "8"]]),
        ("[n, ...] -> [...]", ["2x3x4"], ["*"], [["2", "3", "4"]], [["3", "4"]]),
        ("[..., n], [n] -> [n + 1]", ["*", "4"], ["*"], [None, ["4"]], [["5"]]),
        ("[n], [], _ -> [n, _]", ["2", "i32", "*"], ["?x?"], [["2"], [], None], [["2", "d0"]]),
        ("[n] -> [k], [k + n]", ["2"], ["?", "?"], [["2"]], [["d0"], ["d0 + 2"]]),
        ("[n//2] -> [n]", ["2"], ["?"], [["2"]], [["d0"]]),
        ("[a + b], [a - b] -> [a]", ["7", "3"], ["?"], [["7"], ["3"]], [["5"]]),
        ("[n*m], [m] -> [n]", ["0", "0"], ["?"], [["0"], ["0"]], [["d0"]]),
        ("() -> [3]", [], ["*"], [], [["3"]]),
    ],
)
def test_both_directions(rule, operands, results, arguments, shapes):
    function = analyse(rule, operands, results)
    assert (function["arguments"], function["results"], function["unknown_ops"]) == (arguments, shapes, [])


@pytest.mark.parametrize(
    ("operands", "result", "condition"),
    [
        (["2*n"], "n", ""),
        (["3*n + 2"], "n + 1", ""),
        (["5 - n"], "n", ""),
        (["n + m", "m"], "n*m", ""),
        (["n*m", "m"], "n + m", "m > 0"),
        (["n*m + n", "m"], "n", ""),
        (["n", "m"], "n - m", "n != 3"),
        (["n", "m"], "n // m", ""),
        (["n", "m"], "n % m if m > 0 else n", "n < 4 or m < 2"),
        (["n", "min(n, 3)"], "max(n - 2, 0)//2", ""),
    ],
)
def test_a_signature_agrees_with_trying_every_value_of_its_names(operands, result, condition):
    rule = f"{', '.join(f'[{size}]' for size in operands)} -> [{result}]" + (f" where {condition}" if condition else "")
    function = analyse(rule, ["?"] * len(operands), ["?"])
    expected = {}
    for n, m in itertools.product(range(10), repeat=2):
        try:
            sizes = [evaluate(formula, {"n": n, "m": m}) for formula in (*operands, result)]
        except ZeroDivisionError:
            continue
        if min(sizes) >= 0 and evaluate(condition or "True", {"n": n, "m": m}):
            expected[tuple(sizes[:-1])] = [(sizes[-1],)]
    for sizes in itertools.product(range(9), repeat=len(operands)):
        assert results_at(function, *((size,) for size in sizes)) == expected.get(sizes), sizes


@pytest.mark.parametrize(
    ("rule", "operands", "results"),
    [
        ("[2*n] -> [n]", ["7"], ["?"]),
        ("[n], [n] -> ()", ["2", "3"], []),
        ("[n, m] -> [n]", ["2"], ["?"]),
        ("[..., n, m] -> [n]", ["2"], ["?"]),
        ("[..., n], [..., m] -> ()", ["2x3", "4x3"], []),
        ("[..., n], [..., m] -> ()", ["2x3", "3"], []),
        ("[n] -> [k] where k <= n", ["2"], ["3"]),
        ("[n*m], [m] -> [n]", ["1", "0"], ["?"]),
    ],
)
def test_a_signature_refuses(rule, operands, results):
    assert not accepts(rule, operands, results)


def test_a_signature_with_the_wrong_number_of_values_is_the_rules_fault():
    with pytest.raises(dimwise.InputError, match=r"my\.op has 2 operands, but its rule has 1"):
        analyse("[n] -> [n]", ["?", "?"], ["?"])


@pytest.mark.parametrize(
    ("marked", "complaint"),
    [
        ("my.op: §SameOperandShape", "did you mean SameOperandsShape"),
        ("my.op: §", "expected a trait"),
        ("my.op §Elementwise", "expected `:`"),
        ("§op: Elementwise", "an op's name"),
        ("§[n] -> [n]", "an op's name"),
        ("my.op: [n §-> [n]", "expected `,` or `]`"),
        ("my.op: [n] §[m] -> [n]", "`->`"),
        ("my.op: [n] -> §n", "expected a shape"),
        ("my.op: [n, §] -> [n]", "expected a formula"),
        ("my.op: [n] -> [§n +]", "cannot read the formula"),
        ("my.op: [n] -> [§n // 0]", "divides by zero"),
        ("my.op: [n] -> [§-1]", "write _"),
        ("my.op: [n] -> [§_ + 1]", "give the size a name"),
        ("my.op: [n] -> [§open('x')]", "is not a size"),
        ("my.op: [..., §...] -> []", "at most one `...`"),
        ("my.op: [n] -> [n] where §m > 0", "m is in none of the shapes"),
        ("my.op: [n] -> [n] where §n", "is not a condition"),
        ("my.op: [n] -> [n]; §[n] -> [n]", "at most one signature"),
        ("my.op: " + "[n], " * 40 + "§oops -> [n]", "expected a shape"),
    ],
)
def test_a_malformed_rule_gets_a_caret(marked, complaint):
    with pytest.raises(dimwise.InputError, match=complaint) as caught:
        dimwise.infer_op("my.op", rules=[marked.replace("§", "")])
    first, quoted, carets = str(caught.value).split("\n")
    before, after = marked.split("§")
    assert f"column {len(before) + 1}:" in first and quoted[carets.index("^") :] == after


def test_a_damaged_rule_gives_an_answer_or_a_message():
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        text = list("my.op: [..., 2*n], [n, min(n, m)] -> [..., n % m] where m > 0; Elementwise")
        for _ in range(rng.randint(1, 2)):
            text[rng.randrange(len(text))] = rng.choice(["", *'[](),.:;_->@"n0 \n\0é'])
        try:
            outcomes.add(type(dimwise.infer_op("my.op", [None, None], rules=["".join(text)])))
        except dimwise.Error as error:
            outcomes.add(type(error))
    assert {list, dimwise.InputError} <= outcomes


CALLS = """
func.func private @outside(tensor<?xf32>) -> tensor<?xf32>
func.func private @inside(%a: tensor<?xf32>) -> tensor<?xf32> { return %a : tensor<?xf32> }
func.func @main(%a: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %0 = call @outside(%a) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = call @inside(%a) : (tensor<?xf32>) -> tensor<?xf32>
  %2 = stablehlo.custom_call @"a target"(%a) : (tensor<?xf32>) -> tensor<?xf32>
  %3 = stablehlo.custom_call @aliased(%a) {output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]} : (tensor<?xf32>) -> tensor<?xf32>
  return %0, %1, %2, %3 : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}"""


def test_targets_are_custom_calls_and_declared_functions():
    rules = ["@outside: [n] -> [2*n]", "@inside: [n] -> [9*n]", '@"a target": [n] -> [3*n]', "@aliased: _ -> _"]
    assert infer(CALLS, args={0: "n"}, rules=rules, strict=True)["results"] == [["2*n"], ["n"], ["3*n"], ["n"]]
    refined = str(dimwise.load(CALLS).infer(rules=rules).refine(args={0: (2,)}))
    assert "-> (tensor<4xf32>, tensor<2xf32>, tensor<6xf32>, tensor<2xf32>)" in refined
    assert "-> (tensor<?xf32>, tensor<2xf32>, tensor<?xf32>, tensor<2xf32>)" in refine(CALLS, {0: (2,)})


def test_an_op_with_regions_keeps_its_types():
    text = """func.func @main(%a: tensor<?xf32>) -> tensor<?xf32> {
      %0 = "my.op"(%a) ({ ^bb0(%x: tensor<?xf32>): "my.end"(%x) : (tensor<?xf32>) -> () }) : (tensor<?xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    refined = str(dimwise.load(text).infer(rules="my.op: [n] -> [2*n]").refine(args={0: (2,)}))
    assert "}) : (tensor<?xf32>) -> tensor<?xf32>" in refined and "(%arg0: tensor<2xf32>) -> tensor<4xf32>" in refined
