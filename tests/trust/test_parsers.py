"""Whatever a user types as a formula, a shape or a rule gives a result or a short InputError."""

import re
from random import Random

import pytest
from algebra.random_formulas import condition, formula

import dimwise
from dimwise.algebra import Symbol, show
from dimwise.algebra.parsing import parse_condition, parse_formula
from dimwise.api.shapes import read_shape
from dimwise.rules.signatures import parse_rule

SHAPES = ["8,128", "8x128", "(8, 128)", "[b, _]", "tensor<8x?xf32>", "2*h + 1, min(a, b)", "memref<4x4xf32, strided<[4, 1]>>", "vector<[4]x2xf32>", "a, (a + 1)*(b + 1)"]  # fmt: skip
RULES = ["[n, p], [n, q] -> [n, p + q]", "SameOperandsShape, Elementwise", "([..., n], _) -> [..., n // 2] where n % 2 == 0, n > 0", "-> []", "[a, b] -> [max(a, b), ?]; SameOperandsShape"]  # fmt: skip
NOISE = [
    *"()[]{}<>,;:._?*+-/%=!'\"\\#@x \n\t\0",
    *["//", "**", "->", "...", "where", "if", "else", "not", "lambda", "min", "int", "None", "True", "tensor<", "tuple<"],
    *["0", "-1", "1e9", "0x10", "1_0", "1j", "9" * 25, "9" * 5000, "\u00d7", "\u00b2", "\u0663", "\ud800", "\u00e9", "\ufeff", "\u2028"],
    *["(" * 1200, "[" * 1200, "-" * 3000, "*a" * 900, "+a" * 1500, "//(a+1)" * 300, "*(a+b+c+1)" * 40, "not " * 900],
]  # fmt: skip
PROGRAM = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = "my.op"(%a, %b) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}"""


def mutated(rng, text):
    tokens = re.findall(r"\w+|.", text)
    for _ in range(rng.randint(0, 3)):
        at = rng.randint(0, len(tokens))
        tokens[at : at + rng.randint(0, 2)] = rng.choice([[], [rng.choice(NOISE)], rng.sample(tokens, len(tokens) > 0)])
    if rng.random() < 0.02:
        opening, closing = rng.choice(["()", "[]"])
        return opening * 1500 + "".join(tokens) + closing * 1500
    return "".join(tokens)


def symbol(name):
    return Symbol(name).expr


PARSERS = {
    "formula": (lambda rng: formula(rng, 2), lambda text: show(parse_formula(text, symbol))),
    "condition": (lambda rng: condition(rng, 1), lambda text: show(parse_condition(text, symbol))),
    "shape": (lambda rng: rng.choice(SHAPES), read_shape),
    "rule": (lambda rng: rng.choice(RULES), parse_rule),
}


def accepts(read, text, errors=dimwise.InputError):
    try:
        read(text)
    except errors as error:
        assert 0 < len(str(error)) < 1500, text[:200]
        return False
    return True


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_gives_a_result_or_an_input_error(name):
    rng, (sample, read) = Random(name), PARSERS[name]
    assert {accepts(read, mutated(rng, sample(rng))) for _ in range(2000)} == {True, False}


@pytest.mark.parametrize("option", ["args", "assume", "rules"])
def test_what_a_parser_accepts_can_be_analysed(option):
    rng, program = Random(option), dimwise.load(PROGRAM)

    def analyse(text):
        given = {"args": {0: text}, "assume": [text], "rules": [f"my.op: {text}"]}[option]
        analysis = program.infer(**{"args": {0: "a, b", 1: "c, _"}, option: given})
        return str(analysis), analysis.to_dict()

    def sample():
        written = {"args": f"a, {formula(rng, 2, 'a')}", "rules": f"[a, b], [c, _] -> [a, {formula(rng, 2)}]"}
        if option == "assume":
            return condition(rng, 1)
        return written[option] if rng.random() < 0.5 else rng.choice(SHAPES if option == "args" else RULES)

    assert {accepts(analyse, mutated(rng, sample()), dimwise.Error) for _ in range(400)} == {True, False}
