"""IREE's util dialect."""

from itertools import product

import numpy as np
import pytest
from executors import run_iree
from iree_stages import compile_to
from support import infer, refine, results_at

import dimwise

WEIGHTS = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<16x8xf32>
util.func private @project(%x: tensor<?x16xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x16xf32>
  %w = util.global.load @w : tensor<16x8xf32>
  %e = tensor.empty(%n) : tensor<?x8xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x16xf32>, tensor<16x8xf32>) outs(%e : tensor<?x8xf32>) -> tensor<?x8xf32>
  %b = util.optimization_barrier %y : tensor<?x8xf32>
  %r = tensor.cast %b : tensor<?x8xf32> to tensor<?x?xf32>
  util.return %r : tensor<?x?xf32>
}
util.func public @main(%x: tensor<?x16xf32>) -> tensor<?x?xf32> {
  %y = util.call @project(%x) : (tensor<?x16xf32>) -> tensor<?x?xf32>
  util.return %y : tensor<?x?xf32>
}"""


def sized_by(body, arguments="", before=""):
    """The result has the size %n."""
    return infer(
        f"""{before} util.func public @main({arguments}) -> tensor<?xf32> {{
          {body}
          %r = tensor.empty(%n) : tensor<?xf32>
          util.return %r : tensor<?xf32>
        }}""",
        strict=True,
    )


def test_calls_and_external_weights():
    assert infer(WEIGHTS, strict=True)["results"] == [["s0", "8"]]
    assert "?" not in refine(WEIGHTS, {0: (3, 16)})
    assert dimwise.load(WEIGHTS).infer().costs().flops(s0=3) == 2 * 3 * 16 * 8


@pytest.mark.parametrize(("kind", "size"), [("", 5), ("mutable", None)])
def test_only_an_immutable_global_keeps_its_initial_value(kind, size):
    function = sized_by("%n = util.global.load @g : index", before=f"util.global private {kind} @g = 5 : index")
    assert results_at(function) == [(size,)]


def test_one_case_of_an_assumption_holds_of_all_operands():
    function = sized_by(
        "%n, %m = util.assume.int %a[<umin = 1, umax = 4>, <umin = 8, umax = 9>], %b[<udiv = 2>, <umax = 7, udiv = 3>] : index, index",
        "%a: index, %b: index",
    )
    for a, b in product(range(11), repeat=2):
        legal = (1 <= a <= 4 and b % 2 == 0) or (8 <= a <= 9 and b <= 7 and b % 3 == 0)
        assert results_at(function, a, b) == ([(a,)] if legal else None)


def test_an_assumption_reads_bits_without_a_sign():
    function = sized_by(
        "%b = util.assume.int %a<umin = 100, umax = 200> : i8\n%n = arith.index_castui %b : i8 to index", "%a: i8"
    )
    for a in range(-128, 128):
        assert results_at(function, a) == ([(a % 256,)] if 100 <= a % 256 <= 200 else None)


def test_the_limit_that_iree_puts_on_every_size_is_not_listed():
    function = sized_by(
        """%c0 = arith.constant 0 : index
        %d = tensor.dim %x, %c0 : tensor<?xf32>
        %n = util.assume.int %d<umin = 0, umax = 9007199254740991> : index""",
        "%x: tensor<?xf32>",
    )
    assert function["requires"] == [] and function["results"] == [["s0"]]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("util.align %a, %c8 : index", lambda a: -(-a // 8) * 8),
        ("util.range.min %a, %c8, %c3 : index", lambda a: min(a, 3)),
        ("util.range.max %a, %c3, %c8 : index", lambda a: max(a, 8)),
        ("util.switch index from [%c8, %c3] at %a else %a : index", lambda a: {0: 8, 1: 3}.get(a, a)),
    ],
)
def test_size_arithmetic(op, expected):
    values = "%c0 = arith.constant 0 : index %c3 = arith.constant 3 : index %c8 = arith.constant 8 : index"
    function = sized_by(f"{values} %a = tensor.dim %x, %c0 : tensor<?xf32> %n = {op}", "%x: tensor<?xf32>")
    assert [results_at(function, (a,)) for a in range(18)] == [[(expected(a),)] for a in range(18)]


def initializer(name, value):
    return f"""util.global private @{name} : index
      util.initializer {{ %c3 = arith.constant 3 : index {value}
        util.global.store %v, @{name} : index
        util.return }}"""


def test_globals_that_initializers_compute_from_each_other():
    first = initializer("a", "%v = arith.muli %c3, %c3 : index")
    second = initializer("b", "%a = util.global.load @a : index %v = arith.addi %a, %c3 : index")
    assert results_at(sized_by("%n = util.global.load @b : index", before=first + second)) == [(12,)]


@pytest.mark.parametrize(
    "before",
    [
        initializer("g", "%v = arith.addi %c3, %c3 : index").replace("private", "private mutable"),
        initializer("g", "%v = hal.devices.count : index"),
        initializer("g", '%v = "my.size"(%c3) : (index) -> index'),
        initializer("g", "%v = util.global.load @g : index"),
        initializer("g", "%v = arith.addi %c3, %c3 : index util.global.store %c3, @g : index"),
        """util.global private @g : index
        util.initializer { %c3 = arith.constant 3 : index %n = hal.devices.count : index
          %few = arith.cmpi slt, %n, %c3 : index
          scf.if %few { util.global.store %c3, @g : index }
          util.return }""",
    ],
    ids=["mutable", "data", "no rule", "itself", "two stores", "in a branch"],
)
def test_an_initializer_that_settles_nothing(before):
    assert results_at(sized_by("%n = util.global.load @g : index", before=before)) == [(None,)]


def test_a_dynamic_global_has_the_shape_that_its_initializer_gives_it():
    t = "tensor<?xf32>"
    text = f"""util.global private @g : {t}
      util.initializer {{ %n = arith.constant 5 : index %one = arith.constant 1.0 : f32
        %t = flow.tensor.splat %one : {t}{{%n}}
        util.global.store %t, @g : {t}
        util.return }}
      util.func public @main(%x: {t}) -> {t} {{ %g = util.global.load @g : {t}
        %r = arith.addf %x, %g : {t}
        util.return %r : {t} }}"""
    for program in (text, compile_to("flow", text, "--iree-opt-const-eval=false").stdout):
        assert infer(program, strict=True)["results"] == [["5"]]
    assert run_iree(refine(text), np.ones(5, np.float32))[0].tolist() == [2] * 5
